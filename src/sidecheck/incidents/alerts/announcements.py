"""Bring the incidents up to date after something was recorded, and send the alerts that are due."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sidecheck.errors import SidecheckError
from sidecheck.incidents import timelines
from sidecheck.project import Project

log = logging.getLogger("sidecheck")
_HELD: ContextVar[list[str] | None] = ContextVar("held", default=None)


def notify(project: Project, names: list[str] | None) -> None:
    """Send the alerts that are due for these contracts, or for all if None."""
    if names == [] or not (project.folder / "alerts.yaml").exists():
        return
    from sidecheck.incidents.alerts import delivery

    try:
        problems = delivery.notify(project.folder, contract=names)
    except SidecheckError as error:
        problems = [str(error)]
    for problem in problems:
        log.warning("%s", problem)


def announce(project: Project, contract: str) -> None:
    """Update the incidents and send a contract's alerts. Errors are logged, and change no verdict."""
    timelines.catch_up(project.store)
    if (names := _HELD.get()) is None:
        notify(project, [contract])
    else:
        names.append(contract)


@contextmanager
def held() -> Iterator[list[str]]:
    """Hold alerts back within this block. It yields the contracts that may have some."""
    names: list[str] = []
    token = _HELD.set(names)
    try:
        yield names
    finally:
        _HELD.reset(token)


@contextmanager
def together(project: Project) -> Iterator[None]:
    """Send the alerts for everything recorded in this block as one message, at its end."""
    with held() as names:
        try:
            yield
        finally:
            notify(project, sorted(set(names)))
