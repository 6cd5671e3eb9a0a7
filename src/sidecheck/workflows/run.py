"""Check everything that is due in a project, and send the alerts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from sidecheck import contracts, periods
from sidecheck.checks import CHECKS
from sidecheck.errors import SidecheckError, suggest
from sidecheck.incidents import following, lateness, listing
from sidecheck.incidents.lateness import Late
from sidecheck.periods import Period
from sidecheck.store import lineage, looks
from sidecheck.store.lineage import Origin
from sidecheck.workflows import announce, workers
from sidecheck.workflows.catch_up import Outcome, catch_up, gave_up
from sidecheck.workflows.project import Project


@dataclass(frozen=True)
class Run:
    contracts: list[str]
    outcomes: list[Outcome]
    late: list[Late]  # by the clock, of all that have ever been checked


def last_to_use(until: str | None) -> Period | None:
    period = periods.parse(until) if until else None
    if period and period.start > datetime.now(UTC).replace(tzinfo=None) + timedelta(days=1):
        raise SidecheckError(f"--until {until} lies in the future.")
    return period


def chosen(project: Project, names: Sequence[str] = ()) -> dict[str, list[str]]:
    """The contracts that have a source and are not retired, each with those that come before it."""
    known = project.names()
    for name in set(names).difference(known):
        raise SidecheckError(f'There is no contract "{name}". {suggest(name, known)}')
    graph, retired = lineage.graph(project.store), following.retired(project.store)
    found = {}
    for name in names or sorted(set(known) - retired):
        parents = graph.parents(name)
        text = project.contract_path(name).read_text("utf-8", "replace")
        has_source = contracts.mentions_a_source(text)  # a broken contract is run, to say so
        with suppress(SidecheckError):
            text = contracts.read_text(project.contract_path(name))
            header = contracts.header_of(text)
            has_source, parents = header.source is not None, [*parents, *header.parents]
            if any(f"{check.name}:" in text for check in CHECKS.values() if check.relates):
                parents += contracts.parse(text).related  # which takes far longer than the header
        if has_source:
            found[name] = parents
        elif names:
            raise SidecheckError(f'{name} has no "source". Give it one, or use sidecheck validate.')
    if not found:
        raise SidecheckError(
            f'No contract in {project.folder} has a "source". Write some with: sidecheck discover'
        )
    return found


def _settled(
    project: Project,
    name: str,
    result: list[Outcome] | SidecheckError,
    until: Period | None,
    origin: Origin,
) -> list[Outcome]:
    if not isinstance(result, SidecheckError):
        return result
    with announce.held(), looks.turn(project.store, name):
        return [gave_up(project, name, until, str(result), origin)]


def run_one(project: Project, name: str, origin: Origin) -> list[Outcome]:
    """In this process, and without sending its alerts."""
    result = workers.attempt(partial(catch_up, project.folder, name, None, origin))
    return _settled(project, name, result, None, origin)


def run(project: Project, names: Sequence[str], until: Period | None, pool: workers.Pool) -> Run:
    parents = chosen(project, names)
    project.store.prepare()
    jobs = {name: partial(catch_up, project.folder, name, until, Origin()) for name in parents}
    outcomes = []
    try:
        for name, result in pool.each(jobs, parents):
            outcomes += _settled(project, name, result, until, Origin())
    finally:
        listing.update(project.store)
        announce.notify(project, list(names) or None)
    late = [entry for entry in lateness.late(project.store) if not names or entry.contract in names]
    return Run(list(parents), sorted(outcomes, key=lambda o: (o.contract, o.period)), late)
