"""Fetch a batch out of PostgreSQL, for DuckDB to measure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sidecheck.engines import spooling
from sidecheck.engines.postgres_columns import DATE, NUMERIC, column_of
from sidecheck.engines.postgres_snapshot import Snapshot
from sidecheck.sources import Guide

_ARROW_TYPES = {
    "integer": "int64",
    "decimal": "double",
    "text": "string",
    "boolean": "bool",
    "timestamp": "timestamp[us]",
}
_MOST_DIGITS = 38  # of a decimal in DuckDB


def _fetched(index: int, description: Any, objects: str | None, guide: Guide) -> tuple[str, Any]:
    """A column's SQL and its type in Arrow, from which DuckDB gets what PostgreSQL would measure."""
    import pyarrow as pa

    column = column_of(index, description)
    code, precision, scale = description[1], description[4], description[5]
    if objects:
        return f"CAST({objects} AS text)", pa.json_()
    if column.seconds and guide.types.get(column.name) != "text":
        return f"CAST({column.seconds} * 1e6 AS bigint)", pa.duration("us")
    if code == NUMERIC and precision and 0 <= scale <= precision <= _MOST_DIGITS:
        return f"nullif(r{index}, 'NaN')", pa.decimal128(precision, scale)
    if code == NUMERIC and scale == 0:
        return column.value, pa.decimal128(_MOST_DIGITS)
    if code == DATE:
        return f"CAST({column.value} AS date)", pa.date32()
    if column.zone:
        return column.value, pa.timestamp("us", column.zone)
    return column.value, "float" if column.single else _ARROW_TYPES[column.stored or "text"]


def chunks(
    snapshot: Snapshot,
    described: Sequence[Any],
    objects: Mapping[int, str],
    rows: str,
    guide: Guide,
) -> Iterator[Any]:
    """The rows as Arrow tables, from one run of the query."""
    import pyarrow as pa

    columns = [_fetched(n, found, objects.get(n), guide) for n, found in enumerate(described)]
    values = ", ".join(value for value, _ in columns)
    snapshot.run(f"DECLARE batch NO SCROLL CURSOR FOR SELECT {values} {rows}")
    size = spooling.chunk_rows(len(columns))
    while True:
        _, found = snapshot.run(f"FETCH {size} FROM batch", resumable=False)
        cells = list(zip(*found, strict=True)) or [()] * len(columns)
        arrays = [pa.array(own, type_) for own, (_, type_) in zip(cells, columns, strict=True)]
        yield pa.table(arrays, names=[description[0] for description in described])
        if len(found) < size:
            return
