"""Compare one candidate with its base."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath

import duckdb

from sidecheck.contract import editor, parser
from sidecheck.contract.baseline import Fit
from sidecheck.engines import Table, matching, pairs
from sidecheck.engines.differences import Days, Part, count, days_of, rows_by_day, steady_columns
from sidecheck.engines.matching import ADDED, LOST, REPEATED, DifferenceKind, KeyState, Matching
from sidecheck.errors import SidecheckError
from sidecheck.measures.ledger import schedule_of
from sidecheck.periods import Schedule
from sidecheck.project import Project
from sidecheck.project.downstream import downstream
from sidecheck.project.history import as_decided
from sidecheck.reports import words
from sidecheck.sources import Sql
from sidecheck.warehouse.compare import causes, columns, rules
from sidecheck.warehouse.compare.comparison import ColumnChange, Comparison, Difference, PeriodRows
from sidecheck.warehouse.compare.diagnosis import diagnose
from sidecheck.warehouse.compare.sides import Options, Sides, open_sides

ByDay = Mapping[datetime | None, int]


def _period(day: datetime | None, schedule: Schedule) -> str | None:
    return None if day is None else str(schedule_of(schedule).containing(day))


def _by_period(days: ByDay, schedule: Schedule) -> Counter[str | None]:
    found = Counter[str | None]()
    for day, rows in days.items():
        found[_period(day, schedule)] += rows
    return found


def _periods(sizes: Sequence[ByDay], days: Days, schedule: Schedule) -> list[PeriodRows]:
    """Every period of either side, in order."""
    by_day = list(sizes)
    for subject in (ADDED, LOST, REPEATED):
        by_day.append({day: own.counts.get(subject, 0) for day, own in days.items()})
    by_day.append({day: own.changed for day, own in days.items()})
    counts = [_by_period(own, schedule) for own in by_day]
    names = sorted({*counts[0], *counts[1]}, key=lambda period: period or "")
    return [PeriodRows(name, *(own[name] for own in counts)) for name in names]


def _differences(days: Days, periods: Sequence[PeriodRows], schedule: Schedule) -> list[Difference]:
    """The differences: those in rows first, and then columns by how many values changed."""
    by_subject: dict[DifferenceKind, dict[datetime | None, int]] = defaultdict(dict)
    for day, own in days.items():
        for subject, rows in own.counts.items():
            by_subject[subject][day] = rows
    found = []
    for subject, by_day in by_subject.items():
        among = {own.period: own.candidate for own in periods}
        if subject == LOST:
            among = {own.period: own.base for own in periods}
        elif subject.column is not None:
            among = {own.period: own.base - own.lost for own in periods}
        rows, span = sum(by_day.values()), causes.span_of(_by_period(by_day, schedule), among)
        # A view may give other rows each time that it is read.
        share = rows / max(sum(among.values()), rows)
        found.append(Difference(subject.way, subject.column, rows, share, span=span))
    return sorted(found, key=lambda own: (own.column is not None, -own.rows, own.name))


def _matching(
    fit: Fit, sides: Sides, tables: tuple[Table, Table], shared: Sequence[str], options: Options
) -> Matching:
    base, candidate = tables
    key = columns.key_of(fit, tables, shared, sides.time, options.key)
    names = list(dict.fromkeys([*shared, *(key.columns if key else ())]))
    paired = matching.pairs_of(base, candidate, names, options.tolerance)
    if key:
        states = key.in_base, matching.state_of(candidate, key.columns)
        return Matching(base, candidate, paired, key.columns, states, time=sides.time)
    # A column that is expected to change must not keep its rows from matching.
    steady = [name for name in shared if not options.expected.has(fit.name, name)]
    states = KeyState(), KeyState()
    return Matching(base, candidate, paired, steady or shared, states, True, sides.time)


def _not_kept(parts: Sequence[Part]) -> int:
    """The rows of the base that are lost or changed."""
    return sum(day.counts[LOST] + day.changed for day in days_of(parts).values())


def _counted(matched: Matching, is_as_long: bool, schedule: Schedule) -> list[Part]:
    """Count the differences.

    Without a key, a changed row looks lost and added. So if the sides are equally long, matching by
    the unchanged columns is tried too, and the better result is kept.
    """
    parts = count(matched, schedule)
    if not (matched.is_by_whole_rows and is_as_long and _not_kept(parts)):
        return parts
    steady = steady_columns(matched)
    if not 0 < len(steady) < len(matched.key):
        return parts
    others = count(replace(matched, key=steady), schedule)
    return min(others, parts, key=_not_kept)


def _notes(
    sides: Sides, matched: Matching, differences: Sequence[Difference], skipped: Sequence[str]
) -> list[str]:
    notes = list(sides.notes)
    if matched.is_by_whole_rows and {"added", "lost"} <= {own.way for own in differences}:
        notes.append(
            "There is no key, so a changed row counts as lost and as added. Name one with --key."
        )
    if differences and not matched.is_by_whole_rows and matched.states[0].repeats:
        notes.append("The key repeats in the base. Rows that share one are matched in order.")
    if skipped:
        notes.append(f"Not compared: {words.listing(skipped, 20)}.")
    for name, side in {"base": sides.base, "candidate": sides.candidate}.items():
        if side.table.rejected:
            notes.append(f"Some lines of the {name} are no rows, and are not compared.")
    return notes


def _column_changes(
    fit: Fit, tables: tuple[Table, Table], spelling: dict[str, str], options: Options
) -> Iterator[ColumnChange]:
    for change in columns.changes(*tables, spelling):
        if not _is_skipped(fit, change.column, options):
            yield replace(change, is_expected=options.expected.has(fit.name, change.name))


def _is_skipped(fit: Fit, column: str, options: Options) -> bool:
    return column in fit.setup.excluded or options.ignored.has(fit.name, column)


def _compare(project: Project, files: Fit, sides: Sides, options: Options) -> Comparison:
    fit, schedule = as_decided(files, []), files.schedule
    base = sides.base.table
    spelling = columns.in_base_spelling(base, sides.candidate.table)
    candidate = columns.respelled(sides.candidate.table, spelling)
    names = dict.fromkeys([*base.fields, *candidate.fields])
    skipped = [name for name in names if _is_skipped(fit, name, options)]
    shared = [name for name in base.fields if name in candidate.fields and name not in skipped]
    if not shared:
        raise SidecheckError("The two sides have no column in common. Is a header missing?")

    tables = base, candidate
    sizes = [rows_by_day(table, sides.time, schedule) for table in tables]
    base_rows, candidate_rows = (sum(own.values()) for own in sizes)
    matched = _matching(fit, sides, tables, shared, options)
    timeout = fit.contract.header.read.timeout
    with pairs.together(base, candidate, sides.share_a_database, timeout) as (old, new):
        matched = replace(matched, base=old, candidate=new)
        parts = _counted(matched, base_rows == candidate_rows, schedule)
        days = days_of(parts)
        periods = _periods(sizes, days, schedule)
        differences = []
        for own in _differences(days, periods, schedule):
            differences.append(replace(own, is_expected=options.expected.has(fit.name, own.name)))
        differences = diagnose(fit, tables, parts, differences, periods)

    judged = rules.periods_to_judge(fit, sides, {*sizes[0], *sizes[1]}, days.values())
    return Comparison(
        fit.name,
        sides.base.label,
        sides.candidate.label,
        base_rows=base_rows,
        candidate_rows=candidate_rows,
        changed_rows=sum(day.changed for day in days.values()),
        key=[] if matched.is_by_whole_rows else matched.key,
        columns=list(_column_changes(fit, tables, spelling, options)),
        differences=differences,
        periods=periods if sides.time else [],
        judged=list(map(str, judged)),
        failures=rules.failures(project, files, sides, judged),
        notes=_notes(sides, matched, differences, skipped),
    )


def _compared(
    project: Project, fit: Fit, base: str | None, candidate: str | Sql, options: Options
) -> Comparison:
    try:
        with open_sides(project.folder, fit, base, candidate, options) as sides:
            return _compare(project, fit, sides, options)
    except duckdb.Error as error:  # the error's text may quote a value
        raise SidecheckError(f"The rows could not be compared ({type(error).__name__}).") from None


def with_contract(
    project: Project, name: str, candidate: str | Sql, options: Options, base: str | None = None
) -> Comparison:
    """Compare a candidate under a contract's rules. By default, the base is the contract's source."""
    fit = project.read(name)
    project.require_baseline(fit)
    found = _compared(project, fit, base, candidate, options)
    below = downstream(project.folder, name)
    return replace(found, tables=below.tables, exposures=list(map(str, below.exposures)))


def without_contract(project: Project, base: str, candidate: str, options: Options) -> Comparison:
    blank = Fit(parser.parse(editor.blank("compare")))
    found = _compared(project, blank, base, candidate, options)
    return replace(found, name=PurePosixPath(found.base).name)
