"""Count, day by day, the rows in which two matched tables differ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from sidecheck.engines import census
from sidecheck.engines.matching import ADDED, LOST, REPEATED, DifferenceKind, KeyState, Matching
from sidecheck.engines.table import Field, Table
from sidecheck.periods import Schedule

_OF_ROWS = (ADDED, LOST, REPEATED)


@dataclass(frozen=True)
class DayDifferences:
    """How the rows of one day differ."""

    counts: Counter[DifferenceKind] = field(default_factory=Counter)
    changed: int = 0  # rows that differ in any column
    latest: float | None = None  # the time of the last row that differs, in seconds

    def __add__(self, other: "DayDifferences") -> "DayDifferences":
        times = [own for own in (self.latest, other.latest) if own is not None]
        return DayDifferences(
            self.counts + other.counts, self.changed + other.changed, max(times, default=None)
        )


Days = dict[datetime | None, DayDifferences]  # rows without a time come under None


class Part(NamedTuple):
    """The rows of some keys, and the days on which they differ."""

    matching: Matching
    days: Days


def _key_hash(matching: Matching, index: int) -> str:
    # DuckDB combines several values' hashes by XOR. Without hashing again, two changes could cancel out.
    return f"hash(hash({', '.join(matching.key_values(index))}))"


def _irregular_keys(matching: Matching) -> str | None:
    """A relation with the hashes, h, of the keys that do not come exactly once on each side."""
    engine, sides = matching.base.engine, []
    for index, table in enumerate((matching.base, matching.candidate)):
        sides.append(
            f"SELECT {_key_hash(matching, index)} AS h, {index} AS side FROM {table.relation}"
        )
    base, candidate = sides
    if any(state.repeats for state in matching.states):
        both = f"({base} UNION ALL {candidate})"
        return engine.keep(
            f"SELECT h FROM {both} GROUP BY h HAVING count(*) <> 2 OR sum(side) <> 1"
        )
    old, new = (engine.run(f"SELECT count(*), bit_xor(h) FROM ({side})") for side in sides)
    if old == new:
        return None
    both = f"({base}) AS b FULL JOIN ({candidate}) AS c USING (h)"  # faster than grouping
    return engine.keep(f"SELECT h FROM {both} WHERE b.side IS NULL OR c.side IS NULL")


def _restricted(matching: Matching, join: str, keys: str) -> Matching:
    tables = []
    for index, table in enumerate((matching.base, matching.candidate)):
        rows = f"FROM {table.relation} {join} JOIN {keys} ON h = {_key_hash(matching, index)}"
        tables.append(replace(table, relation=f"(SELECT * {rows}) AS part"))
    return replace(matching, base=tables[0], candidate=tables[1])


def _with_other_checksums(matching: Matching) -> list[str]:
    """The compared columns that may differ, where each key comes once on each side."""
    names, checksums = matching.compared, []
    if not names:
        return []
    key = ", ".join(matching.key_aliases)
    sums = ", ".join(f"bit_xor(hash(hash(own, v{matching.columns[n].number})))" for n in names)
    for index in (0, 1):
        rows = f"SELECT *, hash({key}) AS own FROM ({matching.side(index, names)})"
        checksums.append(matching.base.run(f"SELECT {sums} FROM ({rows})")[0])
    return [name for name, old, new in zip(names, *checksums, strict=True) if old != new]


def _parts(matching: Matching) -> Iterator[tuple[Matching, Sequence[str]]]:
    """Split the rows into sets to match, each with the columns that may differ in it.

    DuckDB takes checksums many times faster than it joins wide rows, so it joins only the columns
    whose checksums differ, and the few rows that checksums cannot cover. A server joins everything.
    """
    if not matching.base.engine.is_local:
        yield matching, matching.compared
        return
    regular = matching
    if irregular := _irregular_keys(matching):
        yield _restricted(matching, "SEMI", irregular), matching.compared
        regular = _restricted(matching, "ANTI", irregular)
    regular = replace(regular, states=(KeyState(repeats=False), KeyState(repeats=False)))
    if names := _with_other_checksums(regular):
        yield regular, names


def _count(matching: Matching, names: Sequence[str], schedule: Schedule) -> Days:
    subjects = [*_OF_ROWS, *(DifferenceKind("changed", name) for name in names)]
    flags = [f"d{place}" for place in range(len(subjects))]
    outputs = ["dated"] if matching.time else []
    for subject, flag in zip(subjects, flags, strict=True):
        outputs.append(f"CASE WHEN {matching.test(subject)} THEN 1 END AS {flag}")
    flagged = f"SELECT {', '.join(outputs)} FROM ({matching.rows(names)}) AS m"
    any_flag = f"coalesce({', '.join(flags)})"
    differing = f"(SELECT * FROM ({flagged}) AS f WHERE {any_flag} = 1) AS differing"
    table = replace(matching.base, relation=differing)
    if matching.time:
        time = replace(table[matching.time], alias="dated")
        found = census.by_day(table, time, schedule, flags, [time.number])
    else:
        sums = ", ".join(f"sum({flag}) AS s{flag}" for flag in flags)
        (totals,) = table.run(f"SELECT count(*) AS n, {sums} FROM {differing}")
        found = [(None, *totals, None)] if totals[0] else []

    days = {}
    for step, rows, *cells, latest in found:
        counts = Counter({own: int(n) for own, n in zip(subjects, cells, strict=True) if n})
        changed = int(rows) - sum(counts[subject] for subject in _OF_ROWS)
        days[None if step is None else census.day_of(step)] = DayDifferences(
            counts, changed, latest
        )
    return days


def count(matching: Matching, schedule: Schedule) -> list[Part]:
    return [Part(part, _count(part, names, schedule)) for part, names in _parts(matching)]


def steady_columns(matching: Matching) -> list[str]:
    """The key's columns that hold the same values on both sides, regardless of which rows hold them."""
    checksums = []
    for index, table in enumerate((matching.base, matching.candidate)):
        outputs = []
        for name, value in zip(matching.key, matching.key_values(index), strict=True):
            text = Field(f"({value})", matching.columns[name].kind, None).text
            outputs.append(f"sum(hash(coalesce({text}, '\\N'), 0))")
        found = table.aggregate(outputs)
        checksums.append([found[output] for output in outputs])
    return [name for name, old, new in zip(matching.key, *checksums, strict=True) if old == new]


def days_of(parts: Iterable[Part]) -> Days:
    days: Days = {}
    for part in parts:
        for day, own in part.days.items():
            days[day] = days.get(day, DayDifferences()) + own
    return days


def rows_by_day(table: Table, column: str | None, schedule: Schedule) -> dict[datetime | None, int]:
    if column is None:
        return {None: table.rows}
    found = census.by_day(table, table[column], schedule, [], [])
    return {None if step is None else census.day_of(step): int(rows) for step, rows in found}
