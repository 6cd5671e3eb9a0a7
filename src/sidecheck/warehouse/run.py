"""Check everything that is due in a project, and send the alerts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple

from sidecheck import periods
from sidecheck.checks import CHECKS
from sidecheck.contract import parser
from sidecheck.contract.baseline import Fit
from sidecheck.errors import SidecheckError
from sidecheck.fitting.ledger import log_of
from sidecheck.incidents import lateness, timelines
from sidecheck.incidents.alerts import announcements
from sidecheck.incidents.alerts.announcements import held
from sidecheck.incidents.lateness import Late
from sidecheck.incidents.triage import Item, triage
from sidecheck.periods import Period, Schedule
from sidecheck.project import Project, headers, selection
from sidecheck.reports import Report, Status
from sidecheck.store import batches, decisions, lineage, looks, reports
from sidecheck.store.batches import Span
from sidecheck.store.database import now
from sidecheck.store.lineage import Origin
from sidecheck.store.looks import Look
from sidecheck.validation.audits import Auditor
from sidecheck.validation.validate import (
    UnreadableBatch,
    record,
    record_broken,
    unchecked,
    validate,
)
from sidecheck.warehouse import workers
from sidecheck.warehouse.due import Due, Planner
from sidecheck.warehouse.unchanged import unchanged
from sidecheck.yaml_files import read_text

PATIENCE = 15  # seconds without a contract finishing, after which the alerts so far are sent


@dataclass(frozen=True)
class Outcome:
    contract: str
    period: str
    status: Status
    causes: tuple[str, ...] = ()
    earlier: Status | None = None  # its previous status, if it had been checked
    is_late: bool = False  # it has no rows, and nor has any later period
    is_held: bool = False  # it is not yet due, and its rows may still be coming
    rows: int | None = None  # None where it could not be read

    @property
    def state(self) -> str:
        if self.is_held:
            return "waiting"
        return "late" if self.is_late else self.status


def _verdict(report: Report) -> object:
    """The parts of a report that must differ for a second check of the same rows to be recorded."""
    failures = (found for found in report.findings if found.stops)
    return report.rows, {(found.rule, found.cause, found.periods) for found in failures}


def _may_be_incomplete(report: Report) -> bool:
    is_short = any(found.cause in ("empty", "cut short", "clock") for found in report.failures)
    return is_short or not (report.passed or report.rows)


@dataclass(frozen=True)
class _Turn:
    """One contract's part of a run."""

    project: Project
    fit: Fit
    origin: Origin
    auditor: Auditor | None  # only for a log


def _causes(report: Report, is_empty: bool) -> tuple[str, ...]:
    """The lines that say why a batch did not pass.

    For an empty batch, rules that could not run are omitted.
    """
    unchecked = [found.shareable for found in report.unchecked if found.blocks]
    if is_empty:
        return tuple(report.incidents or unchecked[:1])
    return (*report.incidents, *unchecked)


def _check(turn: _Turn, due: Due, covers_table: bool, may_wait: bool = False) -> Outcome | None:
    """Check one due period. Returns None if it was checked before and the verdict is the same."""
    project, fit, same = turn.project, turn.fit, None
    if due.earlier and not due.has_changed:
        same = _verdict(reports.by_id(project.store, due.earlier.id).report)

    def is_news(report: Report) -> bool:
        return _verdict(report) != same and not (may_wait and _may_be_incomplete(report))

    def judged(batch: object, is_news: Callable[[Report], bool]) -> Report:
        try:
            return validate(
                project,
                fit,
                batch,
                due.period,
                turn.origin,
                is_news=is_news,
                auditor=turn.auditor,
                covers_table=covers_table,
            )
        except UnreadableBatch as error:
            return error.report

    report, source = None, fit.contract.header.source
    # having no files is fine if no rows were expected
    if due.is_empty and source and source.is_template:
        import pyarrow as pa

        report = judged(pa.table({}), lambda report: report.passed and is_news(report))
    if not (report and report.passed):
        report = judged(None, is_news)
    if due.earlier and report.id is None and report.rows is not None:
        return None
    is_of_table = any(found.of_table for found in report.failures)
    return Outcome(
        fit.name,
        report.period,
        report.status,
        _causes(report, due.is_empty),
        earlier=due.earlier.status if due.earlier else None,
        is_late=due.is_empty and due.is_newest and not report.passed and not is_of_table,
        is_held=report.id is None and due.earlier is None,
        rows=report.rows,
    )


def _check_table(turn: _Turn, last: Period) -> Outcome | None:
    """Check the newest recorded period again, since its report carries the whole-table rules."""
    known = batches.of(turn.project.store, turn.fit.name, Span(until=last.end), most=1)
    if not known or known[-1].period.every != last.every:
        return None
    return _check(turn, Due(known[-1].period, known[-1]), covers_table=True)


def _catch_up(project: Project, name: str, until: Period | None, origin: Origin) -> list[Outcome]:
    files, fit = project.digest(name), project.read(name)
    header, last = fit.contract.header, fit.schedule.last_ended(until)
    if header.source is None:
        raise SidecheckError(f'{fit.name} has no "source".')
    before = looks.last(project.store, fit.name)
    log = (
        None
        if header.source.is_template
        else log_of(fit, header.source.whole(project.folder), project.folder)
    )
    turn = _Turn(project, fit, origin, Auditor(project, fit, log) if log else None)
    planned = Planner(project, fit, header.source, last, before, turn.auditor, files).plan()
    # Wait for rows only if runs are frequent. With daily runs, waiting would lose a day.
    is_frequent = now() - before.at < (last.end - last.start) / 2
    is_patient = until is None and (is_frequent or header.due is not None)
    look, outcomes, is_covered = planned.look, [], False
    for due in planned.due:
        may_wait = is_patient and due.is_newest and due.earlier is None and not planned.problem
        may_wait = may_wait and now() < lateness.expected_by(project.store, header, due.period)
        covers_table = due is planned.due[-1] and bool(
            turn.auditor and turn.auditor.is_newest(due.period)
        )
        if outcome := _check(turn, due, covers_table, may_wait):
            outcomes.append(outcome)
        if outcome and outcome.is_held:
            look = replace(look, through=due.period.start)
            break
        is_covered = covers_table
    if planned.has_table_changed and not is_covered and (outcome := _check_table(turn, last)):
        outcomes.append(outcome)
    if planned.problem and all(outcome.status != "not checked" for outcome in outcomes):
        record(project, fit, unchecked(project, fit, last, planned.problem, origin))
        outcomes.append(Outcome(fit.name, str(last), "not checked", (planned.problem,)))
    looks.save(project.store, fit.name, look)
    return outcomes


def gave_up(project: Project, name: str, until: Period | None, why: str, origin: Origin) -> Outcome:
    """Put on record, once, that a contract's last period could not be checked at all."""
    known = batches.of(project.store, name, most=1)
    period = Schedule("day").last_ended(until)
    if known:
        latest = known[-1].period
        period = Schedule(latest.every, weekday=latest.start.weekday()).last_ended(until)
    if not (known and known[-1].period >= period and known[-1].rows is None):
        record_broken(project, name, str(period), why, origin)
    return Outcome(name, str(period), "not checked", (why,))


def catch_up(folder: Path, name: str, until: Period | None, origin: Origin) -> list[Outcome]:
    """Check one contract's due periods. The caller sends the alerts."""
    project = Project(folder)
    with held(), looks.turn(project.store, name):
        return _catch_up(project, name, until, origin)


@dataclass(frozen=True)
class Run:
    contracts: list[str]
    outcomes: list[Outcome]
    late: list[Late]  # overdue batches of the contracts that have ever been checked
    items: list[Item]  # the unresolved incidents of its contracts, the worst first


def last_to_use(until: str | None) -> Period | None:
    period = periods.parse(until) if until else None
    if period and period.start > datetime.now(UTC).replace(tzinfo=None) + timedelta(days=1):
        raise SidecheckError(f"--until {until} lies in the future.")
    return period


def _still_valid(project: Project, names: Sequence[str]) -> dict[str, Look]:
    """The last look at each of these contracts whose files have not changed since."""
    known = looks.of_all(project.store)
    return {n: known[n] for n in names if n in known and known[n].files == project.digest(n)}


def _has_a_source(project: Project, name: str) -> bool:
    """Whether to run a contract. A broken one is run for its error, unless it never had a source."""
    if header := headers.current(project.store, name):
        return header.source is not None
    text = project.contract_path(name).read_text("utf-8", "replace")
    with suppress(SidecheckError):  # the project's defaults may be what is broken
        return parser.header_of(read_text(project.contract_path(name))).source is not None
    header = headers.known(project.store, name)
    return header is None or header.source is not None or parser.mentions_a_source(text)


def _related(project: Project, name: str) -> list[str]:
    with suppress(SidecheckError):
        text = read_text(project.contract_path(name))
        if any(f"{check.name}:" in text for check in CHECKS.values() if check.relates):
            return parser.parse(text).related  # a full parse is far slower than the header
    return []


class Chosen(NamedTuple):
    parents: dict[str, list[str]]  # each contract's
    looks: dict[str, Look]  # of those whose files have not changed since


def chosen(project: Project, names: Sequence[str] = (), tags: Sequence[str] = ()) -> Chosen:
    """The selected contracts that have a source.

    A retired contract is left out unless it is named exactly.
    """
    graph, retired = lineage.graph(project.store), decisions.retired(project.store)
    selected, found = selection.select(project, names, tags, project.names()), {}
    seen = _still_valid(project, selected)
    for name in selected:
        if name in retired and name not in names:
            continue
        if _has_a_source(project, name):
            related = seen[name].related if name in seen else _related(project, name)
            found[name] = [*graph.parents(name), *headers.of(project.store, name).parents, *related]
        elif name in names:
            raise SidecheckError(f'{name} has no "source". Give it one, or use sidecheck validate.')
    if not found and (names or tags):
        raise SidecheckError('None of these contracts has a "source".')
    if not found:
        raise SidecheckError(
            f'No contract in {project.folder} has a "source". Write some with: sidecheck discover'
        )
    return Chosen(found, {name: look for name, look in seen.items() if name in found})


def _outcomes_of(
    project: Project,
    name: str,
    result: list[Outcome] | SidecheckError,
    until: Period | None,
    origin: Origin,
) -> list[Outcome]:
    if not isinstance(result, SidecheckError):
        return result
    with announcements.held(), looks.turn(project.store, name):
        return [gave_up(project, name, until, str(result), origin)]


def run_one(project: Project, name: str, origin: Origin) -> list[Outcome]:
    """Run one contract in this process, without sending its alerts."""
    result = workers.attempt(partial(catch_up, project.folder, name, None, origin))
    return _outcomes_of(project, name, result, None, origin)


def _alert_when_stalled(folder: Path, ended: "SimpleQueue[str | None]") -> None:
    waiting: list[str] = []
    while True:
        try:
            if (name := ended.get(timeout=PATIENCE if waiting else None)) is None:
                return
            waiting.append(name)
        except Empty:
            with suppress(SidecheckError):  # the end of the run retries, and reports the error
                project = Project(folder)
                timelines.update(project.store)
                announcements.notify(project, waiting)
            waiting = []


@contextmanager
def _alerts_that_do_not_wait(folder: Path) -> Iterator["SimpleQueue[str | None]"]:
    """Send finished contracts' alerts early if slow tables hold up the run.

    Otherwise they go out together at the end.
    """
    ended: SimpleQueue[str | None] = SimpleQueue()
    sender = Thread(target=_alert_when_stalled, args=(folder, ended), daemon=True)
    sender.start()
    try:
        yield ended
    finally:
        ended.put(None)
        sender.join()


def _unresolved(project: Project, names: Collection[str]) -> list[Item]:
    found = []
    for item in triage(project.store, timelines.stored(project.store)):
        own = [one for one in item.incidents if one.contract in names and not one.has_ended]
        if own:
            found.append(item.only(own))
    return found


def _due(project: Project, contracts: Chosen, until: Period | None) -> list[str]:
    """The contracts for which anything may be due. The others count as looked at."""
    skipped = workers.attempt(partial(unchanged, project, contracts.looks, until))
    if isinstance(skipped, SidecheckError):  # the contract at fault will report it in its turn
        return list(contracts.parents)
    if skipped:
        looks.renew(project.store, skipped)
    return [name for name in contracts.parents if name not in skipped]


def run(
    project: Project,
    names: Sequence[str],
    until: Period | None,
    pool: workers.Pool,
    tags: Sequence[str] = (),
) -> Run:
    contracts = chosen(project, names, tags)
    parents, is_whole = contracts.parents, not (names or tags)
    project.store.prepare()
    due = _due(project, contracts, until)
    jobs = {name: partial(catch_up, project.folder, name, until, Origin()) for name in due}
    outcomes = []
    try:
        with _alerts_that_do_not_wait(project.folder) as ended:
            for name, result in pool.each(jobs, parents):
                outcomes += _outcomes_of(project, name, result, until, Origin())
                ended.put(name)
    finally:
        timelines.update(project.store)
        announcements.notify(project, None if is_whole else list(parents))
    late = [own for own in lateness.late(project.store) if is_whole or own.contract in parents]
    outcomes.sort(key=lambda outcome: (outcome.contract, outcome.period))
    items = _unresolved(project, {*parents, *(own.contract for own in late)})
    return Run(list(parents), outcomes, late, items)
