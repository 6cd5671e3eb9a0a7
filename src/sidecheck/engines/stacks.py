"""Profile many small batches for the price of one.

Planning a query takes DuckDB far longer than running it on a few thousand rows. So the batches go
into one table, and each query is run for all of them at once.
"""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any

import duckdb

from sidecheck.engines import embedded
from sidecheck.engines.queries import Rows
from sidecheck.engines.table import SAMPLE_ABOVE, Engine, Table
from sidecheck.engines.text_formats import candidates
from sidecheck.errors import reading
from sidecheck.measures import Kind
from sidecheck.periods import Calendar, Period, Stretch

_SMALL, _FULL = 400_000, 1_500_000  # the most cells in a batch that is stacked, and in a stack
_MOST_CASES = 128  # the most batches cut from one table at once, since each tests every row

OpenTable = AbstractContextManager[Table]
Tables = Generator[Table, None, None]  # each is open until the next is asked for


def _is_small(rows: int, columns: int) -> bool:
    return rows * columns <= _SMALL and rows <= SAMPLE_ABOVE


def _parts(engine: Engine, stack: str, tables: Sequence[Table]) -> Iterator[Table]:
    """The batches of a relation whose column `batch` numbers them."""
    rows_of = f"(SELECT * EXCLUDE (batch) FROM {stack} WHERE batch = {{}}) AS slice".format
    answers: dict[str, list[Rows] | None] = {}
    asked = set()

    def for_the_rest(query: str, first: int) -> list[Rows] | None:
        """Run a query for the batches from `first` on. None if it fails for any of them."""
        with suppress(duckdb.Error):
            found: list[Rows] = [[] for _ in tables]
            numbers = f"range({first}, {len(tables)}) AS numbers(number)"
            for row in engine.run(f"SELECT number, q.* FROM {numbers}, LATERAL ({query}) AS q"):
                found[row[0]].append(row[1:])
            return found
        return None

    def run_for(number: int) -> Callable[[str], Rows]:
        def run(query: str) -> Rows:
            general = query.replace(rows_of(number), rows_of("number"))
            # A query that the first batch did not need may be peculiar to one, unless it recurs.
            if general not in answers and (number == 0 or general in asked):
                answers[general] = for_the_rest(general, number)
            asked.add(general)
            found = answers.get(general)
            return found[number] if found else engine.run(query)

        return run

    for number, table in enumerate(tables):
        own = replace(engine, run=run_for(number))
        yield replace(table, engine=own, relation=rows_of(number), is_part=False)


def _copied(held: Sequence[tuple[Table, Any]]) -> Iterator[Table]:
    import pyarrow as pa

    with embedded.for_small_tables() as (db, engine):
        parts = [
            rows.append_column("batch", pa.repeat(n, len(rows))) for n, (_, rows) in enumerate(held)
        ]
        db.register("parts", pa.concat_tables(parts))
        yield from _parts(engine, engine.keep("FROM parts"), [table for table, _ in held])


def in_stacks(batches: Sequence[OpenTable]) -> Tables:
    """Yield each batch. Small ones are copied into a stack, where rows may come in any order."""
    held: list[tuple[Table, Any]] = []
    cells = 0
    for batch in batches:
        with batch as table:
            rows: Any = None
            if len(batches) > 1 and table.engine.arrow and _is_small(table.rows, len(table.fields)):
                rows = table.engine.arrow(f"SELECT * FROM {table.relation}")
            is_small = rows is not None
            if held and not (is_small and cells < _FULL and rows.schema == held[0][1].schema):
                yield from _copied(held)
                held, cells = [], 0
            if is_small:
                held.append((table, rows))
                cells += len(rows) * len(table.fields)
            else:
                yield table
    if held:
        yield from _copied(held)


def _runs(sizes: Sequence[int], columns: int) -> Iterator[slice]:
    """Split batches of these sizes into runs that can share a stack. A large one stands alone."""
    first, cells = 0, 0
    for number, rows in enumerate(sizes):
        is_small = _is_small(rows, columns)
        is_full = cells >= _FULL or number - first == _MOST_CASES
        if number > first and (is_full or not is_small):
            yield slice(first, number)
            first, cells = number, 0
        cells += rows * columns if is_small else _FULL  # so that none joins a large one
    if sizes:
        yield slice(first, len(sizes))


def _split(table: Table, tests: Sequence[str]) -> Iterator[Table]:
    """Yield a batch for each condition. A row belongs to the first one that it meets."""
    cases = " ".join(f"WHEN {test} THEN {number}" for number, test in enumerate(tests))
    stack = table.engine.keep(f"SELECT *, CASE {cases} END AS batch FROM {table.relation}")
    yield from _parts(table.engine, stack, [table] * len(tests))
    table.run(f"DROP TABLE {stack}")


def of_periods(
    table: Table, column: str, sizes: Mapping[Period, int], calendar: Calendar
) -> Tables:
    """Yield the rows of each period of a log. `sizes` has roughly their number, oldest first."""
    for run in _runs(list(sizes.values()), len(table.fields)):
        periods = list(sizes)[run]
        if len(periods) == 1 or not table.engine.is_local:
            yield from (table.during(column, period, calendar) for period in periods)
            continue
        stretch = table.during(column, Stretch.of(periods[0], periods[-1]), calendar)
        yield from _split(stretch, [table.is_during(column, own, calendar) for own in periods])


def is_a_small_frame(source: object) -> bool:
    shape = getattr(source, "shape", ())
    return len(shape) == 2 and _is_small(*shape)


def _stays_text(column: Any) -> bool:
    """Whether a column's first value shows that it holds no times, which all start with a year."""
    values = (value.as_py() for value in column if value.is_valid)
    return not re.match(r"\s*\d{4}", next(values, ""))


def _is_read_alike(column: Any, expected: Kind | None) -> bool:
    """Whether an Arrow column is read in the same way whatever its values are.

    Otherwise one batch's values would decide how all are read, as with text that may hold times.
    """
    import pyarrow as pa

    type_ = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if "string" in str(type_) and not type_.num_fields:
        return not candidates(True, expected) or (expected is None and _stays_text(column))
    if pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_):
        return expected != "timestamp"
    return bool(pa.types.is_boolean(type_) or pa.types.is_temporal(type_))


def _together(frames: Sequence[Any], open_batch: Callable[[Any], OpenTable]) -> Iterator[Table]:
    import pyarrow as pa

    with open_batch(pa.concat_tables(frames)) as table:
        if len(frames) == 1:
            yield table
        else:
            yield from _split(table, [f"pos < {end}" for end in accumulate(map(len, frames))])


def of_frames(
    batches: Iterable[Any], types: Mapping[str, Kind], open_batch: Callable[[Any], OpenTable]
) -> Tables:
    """Yield each frame as a batch. Those whose types leave nothing open are opened together."""
    from sidecheck.sources.formats.frames import as_arrow

    def converted(frame: Any) -> Any:
        with reading("the batch"):
            return as_arrow(frame)

    def form(rows: Any) -> tuple[Any, bool]:
        columns = zip(rows.columns, rows.column_names, strict=True)
        return rows.schema, all(_is_read_alike(own, types.get(name)) for own, name in columns)

    for (schema, is_read_alike), alike in groupby(map(converted, batches), form):
        frames = list(alike)
        if not is_read_alike:
            yield from in_stacks(list(map(open_batch, frames)))
            continue
        for run in _runs(list(map(len, frames)), len(schema)):
            yield from _together(frames[run], open_batch)
