"""Bring the incidents up to date after something was recorded, and send the alerts that are due."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sidecheck.errors import SidecheckError
from sidecheck.incidents import following
from sidecheck.workflows.project import Project

log = logging.getLogger("sidecheck")
_HELD: ContextVar[list[str] | None] = ContextVar("held", default=None)


def _notify(project: Project, names: list[str]) -> None:
    if not names or not (project.folder / "alerts.yaml").exists():
        return
    from sidecheck.alerts import notify

    try:
        problems = notify(project.folder, contract=names)
    except SidecheckError as error:
        problems = [str(error)]
    for problem in problems:
        log.warning("%s", problem)


def announce(project: Project, contract: str) -> None:
    """Trouble with alerts is logged, and changes no verdict."""
    following.catch_up(project.store)
    if (held := _HELD.get()) is None:
        _notify(project, [contract])
    else:
        held.append(contract)


@contextmanager
def together(project: Project) -> Iterator[None]:
    """What is recorded inside makes one message at the end."""
    held: list[str] = []
    token = _HELD.set(held)
    try:
        yield
    finally:
        _HELD.reset(token)
        _notify(project, sorted(set(held)))
