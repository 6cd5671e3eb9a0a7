"""Find where in a batch the failing rows lie.

This runs only after a failure. However many sets of rows are looked for, it takes two scans at most.
The first gathers the failing rows, to find the labels that they share. The second counts all rows
for comparison. A fault that is large enough to show in the sample needs no first scan, since its
labels are guessed there and confirmed in the second.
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

from sidecheck.engines.conditions import as_finite, condition, has_trait
from sidecheck.engines.queries import Answers, Query, Rows, count_of, stacked
from sidecheck.engines.repeats import marked
from sidecheck.engines.table import WELL_SAMPLED, Field, Table
from sidecheck.measures import Measure, measure
from sidecheck.periods import DAYS, Every, Period, containing
from sidecheck.reports.words import EPOCH
from sidecheck.sources.formats.literals import literal

_EXAMPLES = 5
_LONGEST_CELL = 200
_SLACK = 0.15  # by which a share may be off in the sample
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

    def label(self, column: str, least: float) -> Label:
        """The label that at least so many of the rows share. Its counts are 0 if there is none."""
        label = self.labels.get(column)
        return label if label and label.hits >= least else Label("", 0, 0)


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


def _hit(table: Table, index: int, search: RowSearch) -> str:
    return f"CASE WHEN {condition(table, search.rows)} THEN 1 ELSE 0 END AS hit{index}"


def _flagged(
    table: Table, rows: str, searches: Sequence[RowSearch], clock: Clock | None, columns: str = "*"
) -> str:
    """A query for `rows` with their step in time, and a flag for each search: hit0, hit1, ..."""
    outputs = [columns, f"{clock.steps(table) if clock else 0} AS step"]
    for index, search in enumerate(searches):
        outputs.append(_hit(table, index, search))
    return f"SELECT {', '.join(outputs)} FROM {marked(table, [own.rows for own in searches], rows)}"


def _tally_query(flagged: str, searches: int, tests: Sequence[str] = ()) -> Query:
    """Count rows by their step and their flags, which become the bits of one number.

    Each group also has its count of the rows that meet each of `tests`.
    """
    bits = " + ".join(f"hit{index} * {1 << index}" for index in range(searches)) or "0"
    source = f"(SELECT *, {bits} AS hits FROM {flagged}) AS t GROUP BY step, hits"
    return _query("tally", [], ["step", "hits", "count(*)", *map(count_of, tests)], source)


def _among_faulty(
    table: Table,
    searches: Sequence[RowSearch],
    clock: Clock | None,
    share: float,
    chosen: Sequence[int],
) -> dict[Any, Rows]:
    """Run the chosen searches' queries on their failing rows.

    Only those are grouped, since a column may have millions of values.
    """
    if not chosen:
        return {}
    named = [name for n in chosen for name in (*searches[n].labelled, *searches[n].shown)]
    fields = [table[column] for column in dict.fromkeys(named)]
    aliases = ["pos", *(alias for own in fields for alias in (own.alias, own.raw) if alias)]
    flagged = _flagged(table, table.whole, searches, clock, ", ".join(aliases))

    def plan(faulty: str) -> Iterator[Query]:
        yield _tally_query(faulty, len(searches))
        for index in chosen:
            if searches[index].labelled:
                yield _labels_query(table, faulty, index, searches[index], share)
            if searches[index].shown:
                yield _examples_query(table, faulty, index, searches[index])

    hits = " + ".join(f"hit{index}" for index in chosen)
    return dict(table.answer_from(f"SELECT * FROM ({flagged}) AS flagged WHERE {hits} > 0", plan))


def _well_sampled(table: Table, searches: Sequence[RowSearch]) -> list[int]:
    """The searches with many rows in the sample."""
    if not table.has_a_local_sample:
        return []
    sums = ", ".join(f"sum(hit{index})" for index in range(len(searches)))
    (counts,) = table.run(f"SELECT {sums} FROM ({_flagged(table, table.sample, searches, None)})")
    return [index for index, count in enumerate(counts) if count >= WELL_SAMPLED]


def _in_the_sample(table: Table, index: int, search: RowSearch, share: float) -> dict[Any, Rows]:
    """Guess a large fault's labels from the sample, which also shows how far its first rows can lie."""

    def flagged(rows: str) -> str:
        return f"(SELECT *, {_hit(table, index, search)} FROM {marked(table, [search.rows], rows)})"

    sample, queries = flagged(table.sample), []
    if search.labelled:
        queries.append(_labels_query(table, sample, index, search, share))
    if search.shown:
        # The sample has enough examples up to this position, so the batch has too.
        ((last,),) = table.run(f"SELECT min(pos, {_EXAMPLES})[-1] FROM {sample} WHERE hit{index}")
        head = f"(FROM {table.whole} WHERE pos <= {last})"
        queries.append(_examples_query(table, flagged(head), index, search))
    return dict(table.answer(lambda _: queries))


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


def _has_label(table: Table, column: str, text: str) -> str:
    if table[column].kind == "integer":  # which is slow to turn into text
        return condition(table, measure.among(column, [text]))
    return f"{table[column].text} = {literal(text)}"


def _among_all(
    table: Table,
    searches: Sequence[RowSearch],
    counted: Sequence[RowSearch],
    clock: Clock | None,
    labels: Sequence[tuple[str, str]],
) -> dict[Any, Rows]:
    """Tally all rows, with the flags of the `counted` searches, and take each search's medians."""

    def plan(rows: Table) -> Iterator[Query]:
        if labels or clock or counted:
            tests = [_has_label(rows, name, text) for name, text in labels]
            flagged = f"({_flagged(rows, rows.whole, counted, clock)}) AS flagged"
            yield _tally_query(flagged, len(counted), tests)
        for index, search in enumerate(searches):
            if search.number:
                yield _medians_query(rows, index, search)

    return dict(table.answer(plan))


class _Group(NamedTuple):
    """One row of a tally."""

    step: float | None
    hits: int  # a bit for each search that its rows belong to
    rows: int
    labelled: list[int]  # its rows with each label that was asked about


def _groups(found: Rows) -> list[_Group]:
    return [
        _Group(step, int(hits), int(rows), list(map(int, more)))
        for step, hits, rows, *more in found
    ]


def _with_hits(tally: Sequence[_Group], *indexes: int) -> list[_Group]:
    """The groups whose rows belong to all these searches."""
    bits = sum(1 << index for index in set(indexes))
    return [group for group in tally if group.hits & bits == bits]


def _total(tally: Sequence[_Group]) -> int:
    return sum(group.rows for group in tally)


def _by_period(clock: Clock, tally: Sequence[_Group]) -> Counter[datetime]:
    counts: Counter[datetime] = Counter()
    for group in tally:
        if group.step is not None:
            counts[clock.start_of(group.step)] += group.rows
    return counts


def _note_counts(table: Table, searches: Sequence[RowSearch], tally: Sequence[_Group]) -> None:
    """Cache the counts of shared rows, so that grouping failures later needs no further scan."""
    for index, search in enumerate(searches):
        table.counts[search.rows] = _total(_with_hits(tally, index))
    for first, second in combinations(range(len(searches)), 2):
        both = measure.both(searches[first].rows, searches[second].rows)
        table.counts[both] = _total(_with_hits(tally, first, second))


def locate(
    table: Table, searches: Sequence[RowSearch], clock: Clock | None = None, share: float = 1
) -> list[Location]:
    """Locate each search's rows. A label is reported if at least `share` of those rows have it."""
    large = _well_sampled(table, searches)
    small = [index for index in range(len(searches)) if index not in large]
    faulty = _among_faulty(table, searches, clock, share, small)
    for index in large:
        faulty |= _in_the_sample(table, index, searches[index], share - _SLACK)
    guesses: dict[tuple[int, str, str], int] = {}
    for index, search in enumerate(searches):
        for text, place, count in sorted(faulty.get(("labels", index), ())):
            guesses[index, search.labelled[int(place)], text] = int(count)
    labels = list(dict.fromkeys((column, text) for _, column, text in guesses))
    others = _among_all(table, searches, searches if large else (), clock, labels)
    everything = _groups(others.get("tally", []))
    tally = everything if large else _groups(faulty["tally"])
    _note_counts(table, searches, tally)

    locations = [Location(table.counts[search.rows]) for search in searches]
    for (index, column, text), hits in guesses.items():
        place = labels.index((column, text))
        if index in large:
            hits = sum(group.labelled[place] for group in _with_hits(tally, index))
        if index in small or hits >= share * locations[index].count:
            rows = sum(group.labelled[place] for group in everything)
            locations[index].labels[column] = Label(text, hits, rows)
    sizes = _by_period(clock, everything) if clock else Counter()
    for index, (search, location) in enumerate(zip(searches, locations, strict=True)):
        location.examples = _examples(table, search.shown, faulty.get(("examples", index), []))
        medians = {int(hit): float(value) for hit, value in others.get(("medians", index), ())}
        location.median, location.median_of_others = medians.get(1), medians.get(0)
        if clock:
            own = _by_period(clock, _with_hits(tally, index))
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
