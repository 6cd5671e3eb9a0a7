"""A Delta Lake or Iceberg table, whose own library streams the rows of a period."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidecheck.engines import epochs, period_filter, streams
from sidecheck.engines.period_filter import Range, TimeForm
from sidecheck.engines.table import Table
from sidecheck.engines.time_limits import Deadline
from sidecheck.errors import SidecheckError, require
from sidecheck.sources import Guide, LakeTable
from sidecheck.sources.formats.lake import DeltaReader, IcebergReader, Window

_CHUNK_BYTES = 32_000_000


def _reader(source: LakeTable) -> DeltaReader | IcebergReader:
    if source.format == "Delta Lake":
        require("deltalake", "delta")
        return DeltaReader(source.table)
    require("pyiceberg", "iceberg")
    return IcebergReader(source.table)


def _form(column: pa.Field) -> TimeForm:
    if pa.types.is_integer(column.type):
        return "number"
    if pa.types.is_timestamp(column.type):
        return "instant" if column.type.tz else "clock"
    if pa.types.is_date(column.type):
        return "date"
    if "string" in str(column.type):
        return "text"
    raise SidecheckError(f'the time column "{column.name}" holds {column.type}, not times.')


def _window(column: pa.Field, ranges: Sequence[Range]) -> Window:
    """The ranges in the column's own type, so that files and partitions can be skipped."""
    form = _form(column)
    if form == "number":
        largest = 2 ** (column.type.bit_width - 1) - 1
        return column.name, [(low, min(high, largest)) for low, high in ranges if low < largest]

    def written(end: Any) -> str:
        end = end.replace(tzinfo=UTC) if form == "instant" else end
        return end.isoformat() if isinstance(end, date) else str(end)

    return column.name, [(written(low), written(high)) for low, high in ranges]


def _first_value(reader: DeltaReader | IcebergReader, column: str, window: Window | None) -> Any:
    for batch in reader.batches(window, [column]):
        if values := pa.record_batch(batch)[column].drop_null()[:1].to_pylist():
            return values[0]
    return None


def _require_times(reader: DeltaReader | IcebergReader, column: pa.Field) -> None:
    """Raise if a column of numbers or text holds no times, which would make every period look empty."""
    form = _form(column)
    if form not in ("number", "text") or _first_value(reader, column.name, None) is None:
        return
    plausible = epochs.ranges() if form == "number" else period_filter.ANY_TEXT
    first = _first_value(reader, column.name, _window(column, plausible))
    if not period_filter.looks_like_a_time(first):
        raise period_filter.no_times(column.name, form)


def _chunks(batches: Iterable[Any], schema: pa.Schema) -> Iterator[pa.Table]:
    """Gather record batches into larger tables, since each is written as a file."""
    held, size = [], 0
    for batch in batches:
        held.append(pa.record_batch(batch).cast(schema))
        size += held[-1].nbytes
        if size > _CHUNK_BYTES:
            yield pa.Table.from_batches(held, schema)
            held, size = [], 0
    yield pa.Table.from_batches(held, schema)


@contextmanager
def open_batch(source: LakeTable, guide: Guide, scratch: Path) -> Iterator[Table]:
    deadline, column, period = Deadline(guide.options.timeout), source.time_column, guide.period
    reader = deadline.call(lambda: _reader(source))
    window = None
    if column:
        field = reader.schema.field(period_filter.column_index(reader.schema.names, column))
    if column and period:
        window = _window(field, period_filter.ranges(_form(field), period, guide.calendar))
    schema = pa.schema([own for own in reader.schema if guide.wants(own.name)])
    batches = deadline.call(lambda: reader.batches(window, schema.names))
    copy = streams.spool(deadline.each(_chunks(batches, schema)), scratch)
    with streams.open_period(copy, guide, column) as table:
        if window and not table.rows:
            deadline.call(lambda: _require_times(reader, field))
        yield table
