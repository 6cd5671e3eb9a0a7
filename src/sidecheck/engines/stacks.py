"""Profile many small batches for the price of one.

Planning a query takes DuckDB far longer than running it on a few thousand rows. So the batches go
into one table, and a query that a second batch repeats is run for all of them.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import duckdb

from sidecheck.engines import embedded
from sidecheck.engines.queries import Rows
from sidecheck.engines.table import SAMPLE_ABOVE, Table

_SMALL, _FULL = 400_000, 4_000_000  # the most cells in a batch that is stacked, and in a stack
_ROWS = "(SELECT * EXCLUDE (batch) FROM stack WHERE batch = {}) AS slice"


def _stack(held: Sequence[tuple[Table, Any]]) -> Iterator[Table]:
    import pyarrow as pa

    answers: dict[str, list[Rows] | None] = {}
    asked = set()
    with embedded.for_small_tables() as (db, engine):
        parts = [
            rows.append_column("batch", pa.repeat(n, len(rows))) for n, (_, rows) in enumerate(held)
        ]
        db.register("parts", pa.concat_tables(parts))
        db.execute("CREATE TEMP TABLE stack AS FROM parts")

        def for_all(query: str) -> list[Rows] | None:
            """Run a query for every batch at once.

            None if it fails, which may be for only some of them.
            """
            with suppress(duckdb.Error):
                found: list[Rows] = [[] for _ in held]
                numbers = f"range({len(held)}) AS numbers(number)"
                for row in engine.run(f"SELECT number, q.* FROM {numbers}, LATERAL ({query}) AS q"):
                    found[row[0]].append(row[1:])
                return found
            return None

        def run_for(number: int) -> Callable[[str], Rows]:
            def run(query: str) -> Rows:
                general = query.replace(_ROWS.format(number), _ROWS.format("number"))
                if general in asked and general not in answers:
                    answers[general] = for_all(general)
                asked.add(general)
                found = answers.get(general)
                return found[number] if found else engine.run(query)

            return run

        for number, (table, _) in enumerate(held):
            own = replace(engine, run=run_for(number))
            yield replace(table, engine=own, relation=_ROWS.format(number), is_part=False)


def in_stacks(batches: Iterable[AbstractContextManager[Table]]) -> Generator[Table, None, None]:
    """Yield each batch, open until the next is asked for. A query's rows may come in any order."""
    held: list[tuple[Table, Any]] = []
    cells = 0
    for batch in batches:
        with batch as table:
            rows: Any = None
            if table.engine.arrow and table.rows <= min(_SMALL // len(table.fields), SAMPLE_ABOVE):
                rows = table.engine.arrow(f"SELECT * FROM {table.relation}")
            is_small = rows is not None
            if held and not (is_small and cells < _FULL and rows.schema == held[0][1].schema):
                yield from _stack(held)
                held, cells = [], 0
            if is_small:
                held.append((table, rows))
                cells += len(rows) * len(table.fields)
            else:
                yield table
    if held:
        yield from _stack(held)
