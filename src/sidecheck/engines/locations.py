"""Find where in a batch the failing rows lie.

This runs only after a failure. However many sets of rows are looked for, it takes two scans: one
gathers the failing rows, and the other counts all rows for comparison.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import combinations
from math import isfinite
from typing import Any, NamedTuple

from sidecheck.engines.conditions import as_finite, condition, has_trait, marked
from sidecheck.engines.queries import Answers, Query, Rows, chunks, count_of, stacked
from sidecheck.engines.table import Field, Table
from sidecheck.measures import Measure, measure
from sidecheck.periods import DAYS, Every, Period, containing
from sidecheck.reports.words import EPOCH
from sidecheck.sources.formats.literals import literal

_EXAMPLES = 5
_LONGEST_CELL = 200
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MONDAY = timedelta(days=3)  # 1970 began three days after a Monday


@dataclass(frozen=True)
class RowSearch:
    rows: Measure
    labelled: Sequence[str] = ()  # columns in which most of the rows may share a value
    shown: Sequence[str] = ()  # the columns to show in examples
    number: str | None = None  # a column whose medians are wanted


@dataclass(frozen=True)
class Clock:
    """Buckets rows into periods by a time column, after adding `shift` to it."""

    column: str
    every: Every
    shift: timedelta = timedelta()

    @property
    def step(self) -> timedelta:
        """The bucket size in SQL.

        Longer periods are summed from days, so that no engine needs a calendar.
        """
        return timedelta(days=min(DAYS[self.every], 1))

    def steps(self, table: Table) -> str:
        seconds = f"{table[self.column].number} + ({self.shift.total_seconds()})"
        return f"floor(({seconds}) / {self.step.total_seconds()})"

    def start_of(self, steps: float) -> datetime:
        return containing(EPOCH + steps * self.step, self.every).start


class Label(NamedTuple):
    text: str
    hits: int  # failing rows with this label
    rows: int  # all rows with this label


@dataclass
class Location:
    count: int = 0
    labels: dict[str, Label] = field(default_factory=dict)  # by column
    # The first few rows. Rows from text files have their line, and their file if there are several.
    examples: list[dict[str, Any]] = field(default_factory=list)
    # For each period that has rows: its start, its failing rows, and all its rows.
    over_time: list[tuple[datetime, int, int]] = field(default_factory=list)
    median: float | None = None  # both medians come from the sample
    median_of_others: float | None = None


def _keyed(key: object, found: Rows) -> Answers:
    return [(key, found)]


def _query(key: object, texts: Sequence[str], numbers: Sequence[str], source: str) -> Query:
    """A query whose answer is its raw rows, under `key`."""
    return Query(texts, numbers, source, partial(_keyed, key))


def _labels_query(table: Table, rows: str, index: int, search: RowSearch, share: float) -> Query:
    values = [table[column].text for column in search.labelled]
    long = stacked(f"(SELECT * FROM {rows} WHERE hit{index} = 1) AS own", values)
    counts = f"SELECT i, v, count(*) AS n FROM ({long}) AS l GROUP BY i, v"
    sized = f"SELECT i, v, n, sum(n) OVER (PARTITION BY i) AS total FROM ({counts}) AS c"
    source = f"({sized}) AS s WHERE v IS NOT NULL AND n >= {share} * total"
    return _query(("labels", index), ["v"], ["i", "n"], source)


def _is_a_float(own: Field) -> bool:
    return own.kind == "decimal" and not own.raw


def _examples_query(table: Table, rows: str, index: int, search: RowSearch) -> Query:
    fields = [table[column] for column in search.shown]
    texts = ["CAST(pos AS VARCHAR)" if table.place else "''"]
    for own in fields:
        if not _is_a_float(own):
            text = f"coalesce({own.raw}, {own.text})" if own.raw else own.text
            texts.append(f"left({text}, {_LONGEST_CELL})")
    numbers = ["row_number() OVER (ORDER BY pos)", *(f.alias for f in fields if _is_a_float(f))]
    first = f"SELECT * FROM {rows} WHERE hit{index} = 1 ORDER BY pos LIMIT {_EXAMPLES}"
    return _query(("examples", index), texts, numbers, f"({first}) AS e")


def _cell(own: Field, value: Any) -> Any:
    """Convert a value that was fetched as text or as a float back to its column's type."""
    if value is None or own.raw:
        return value
    if own.kind == "decimal":
        return float(value) if isfinite(value) else str(value)
    if own.kind == "timestamp":
        with suppress(ValueError):
            return str(datetime.fromisoformat(value))
    if own.kind == "boolean":
        return value == "true"
    return int(value) if own.kind == "integer" else value


def _examples(table: Table, columns: Sequence[str], found: Rows) -> list[dict[str, Any]]:
    texts = [name for name in columns if not _is_a_float(table[name])]
    floats = [name for name in columns if _is_a_float(table[name])]
    found = sorted(found, key=lambda row: row[1 + len(texts)])
    places = table.place([int(row[0]) for row in found]) if table.place else [{}] * len(found)
    examples = []
    for place, (_, *cells) in zip(places, found, strict=True):
        del cells[len(texts)]
        values = dict(zip([*texts, *floats], cells, strict=True))
        example = {f"({key})" if key in table.fields else key: own for key, own in place.items()}
        examples.append(example | {name: _cell(table[name], values[name]) for name in columns})
    return examples


def _pairs(searches: Sequence[RowSearch]) -> list[tuple[int, int]]:
    """The index pairs whose shared rows are counted. A search paired with itself gives its size."""
    indexes = range(len(searches))
    return [*zip(indexes, indexes, strict=True), *combinations(indexes, 2)]


def _among_faulty(
    table: Table, searches: Sequence[RowSearch], clock: Clock | None, share: float
) -> dict[Any, Rows]:
    """Run the queries on the failing rows.

    Only those are grouped, since a column may have millions of values.
    """
    named = [column for own in searches for column in (*own.labelled, *own.shown)]
    fields = [table[column] for column in dict.fromkeys(named)]
    outputs = ["pos", *(alias for own in fields for alias in (own.alias, own.raw) if alias)]
    outputs.append(f"{clock.steps(table) if clock else 0} AS step")
    hits = [f"hit{index}" for index in range(len(searches))]
    for hit, search in zip(hits, searches, strict=True):
        outputs.append(f"CASE WHEN {condition(table, search.rows)} THEN 1 ELSE 0 END AS {hit}")
    flagged = f"SELECT {', '.join(outputs)} FROM {marked(table, [own.rows for own in searches])}"

    def plan(rows: str) -> Iterator[Query]:
        for pairs in chunks(_pairs(searches), table.width):
            shared = [f"sum({hits[first]} * {hits[second]})" for first, second in pairs]
            yield _query(("counts", tuple(pairs)), [], shared, rows)
        yield _query(
            "steps", [], ["step", *(f"sum({hit})" for hit in hits)], f"{rows} GROUP BY step"
        )
        for index, search in enumerate(searches):
            if search.labelled:
                yield _labels_query(table, rows, index, search, share)
            if search.shown:
                yield _examples_query(table, rows, index, search)

    faulty = f"SELECT * FROM ({flagged}) AS flagged WHERE {' + '.join(hits)} > 0"
    return dict(table.answer_from(faulty, plan))


def _medians_query(table: Table, index: int, search: RowSearch) -> Query:
    assert search.number is not None
    values = (
        f"SELECT CASE WHEN {condition(table, search.rows)} THEN 1 ELSE 0 END AS hit, "
        f"{as_finite(table[search.number])} AS v FROM {marked(table, [search.rows], table.sample)}"
    )
    ranked = (
        "SELECT hit, v, row_number() OVER (PARTITION BY hit ORDER BY v) AS nth, "
        f"count(*) OVER (PARTITION BY hit) AS size FROM ({values}) AS c WHERE v IS NOT NULL"
    )
    source = f"({ranked}) AS r WHERE nth = floor((size + 1) / 2)"
    return _query(("medians", index), [], ["hit", "v"], source)


def _among_all(
    table: Table,
    searches: Sequence[RowSearch],
    clock: Clock | None,
    labels: Sequence[tuple[str, str]],
) -> dict[Any, Rows]:
    def plan(rows: Table) -> Iterator[Query]:
        if labels or clock:
            sizes = [count_of(f"{rows[name].text} = {literal(text)}") for name, text in labels]
            stepped = f"SELECT *, {clock.steps(rows) if clock else 0} AS step FROM {rows.whole}"
            yield _query(
                "sizes", [], ["step", "count(*)", *sizes], f"({stepped}) AS t GROUP BY step"
            )
        for index, search in enumerate(searches):
            if search.number:
                yield _medians_query(rows, index, search)

    return dict(table.answer(plan))


def _by_period(clock: Clock, found: Rows, place: int) -> Counter[datetime]:
    counts: Counter[datetime] = Counter()
    for row in found:
        if row[0] is not None:
            counts[clock.start_of(row[0])] += int(row[place])
    return counts


def _note_counts(table: Table, searches: Sequence[RowSearch], faulty: dict[Any, Rows]) -> None:
    """Cache the counts of shared rows, so that grouping failures later needs no further scan."""
    for key, found in faulty.items():
        if key[0] == "counts":
            for (first, second), count in zip(key[1], found[0], strict=True):
                one, other = searches[first].rows, searches[second].rows
                counted = one if first == second else measure.both(one, other)
                table.counts[counted] = int(count or 0)


def locate(
    table: Table, searches: Sequence[RowSearch], clock: Clock | None = None, share: float = 1
) -> list[Location]:
    """Locate each search's rows. A label is reported if at least `share` of those rows have it."""
    faulty = _among_faulty(table, searches, clock, share)
    _note_counts(table, searches, faulty)
    hits: dict[tuple[int, str, str], int] = {}
    for index, search in enumerate(searches):
        for text, place, count in sorted(faulty.get(("labels", index), ())):
            hits[index, search.labelled[int(place)], text] = int(count)
    labels = list(dict.fromkeys((column, text) for _, column, text in hits))
    others = _among_all(table, searches, clock, labels)

    locations = [Location(table.counts[search.rows]) for search in searches]
    for (index, column, text), count in hits.items():
        place = 2 + labels.index((column, text))
        rows = sum(int(row[place]) for row in others["sizes"])
        locations[index].labels[column] = Label(text, count, rows)
    for index, (search, location) in enumerate(zip(searches, locations, strict=True)):
        location.examples = _examples(table, search.shown, faulty.get(("examples", index), []))
        medians = {int(hit): float(value) for hit, value in others.get(("medians", index), ())}
        location.median, location.median_of_others = medians.get(1), medians.get(0)
        if clock:
            own, sizes = (
                _by_period(clock, faulty["steps"], 1 + index),
                _by_period(clock, others["sizes"], 1),
            )
            location.over_time = [(start, own[start], sizes[start]) for start in sorted(sizes)]
    return locations


def _seconds(moment: datetime) -> float:
    return (moment - EPOCH).total_seconds()


def time_spans(
    table: Table, column: str, every: Every, most: int, until: Period | None = None
) -> list[tuple[datetime, datetime, int]]:
    """The first time, last time and row count of each of the latest periods in UTC that have rows."""
    time = table[column]
    if every in _MONTHS:
        number = f"floor((year({time.alias}) * 12 + month({time.alias}) - 1) / {_MONTHS[every]})"
    else:
        length = timedelta(days=DAYS[every]).total_seconds()
        number = f"floor(({time.number} + {_MONDAY.total_seconds()}) / {length})"
    first, last = datetime(2, 1, 1), until.end if until else datetime(9998, 1, 1)
    dated = (
        f"SELECT {time.alias} AS moment, {number} AS step FROM {table.relation} "
        f"WHERE {time.number} >= {_seconds(first)} AND {time.number} < {_seconds(last)} "
        f"AND NOT ({has_trait(time, 'placeholder')})"
    )
    found = table.run(
        f"SELECT min(moment), max(moment), count(*) FROM ({dated}) AS d "
        f"GROUP BY step ORDER BY step DESC LIMIT {most}"
    )
    return found[::-1]
