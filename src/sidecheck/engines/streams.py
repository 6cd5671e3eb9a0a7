"""Rows that leave their source do so as a stream of Arrow tables, which is written to disk once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from sidecheck.engines import embedded
from sidecheck.engines.table import Table
from sidecheck.sources import Files, Guide, limits
from sidecheck.sources.files import File
from sidecheck.sources.formats.raw_table import RawColumn

_CHUNK_CELLS = 500_000  # how many cells are held as Python objects at a time
_DIGITS = 38  # the precision of DuckDB's widest decimal


@dataclass(frozen=True)
class Spool:
    folder: Path
    names: list[str]
    rows: int


def chunk_rows(columns: int) -> int:
    return max(1, _CHUNK_CELLS // columns)


def _array(cells: Sequence[Any], column: RawColumn) -> Any:
    import pyarrow as pa

    from sidecheck.sources.formats.frames import array_of

    if column.stored == "boolean":  # some databases hand these over as 0 and 1
        cells = [bool(cell) if cell in (0, 1) else cell for cell in cells]
    array = array_of(cells)
    if column.stored == "integer" and "string" in str(array.type):  # integers beyond 64 bits
        array = array_of([cell if cell is None else Decimal(cell) for cell in cells])
    if column.zone and pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp("us", column.zone))
    if not pa.types.is_decimal(array.type):
        return array
    scale = column.scale if column.scale is not None else 0
    if array.type.scale <= scale and array.type.precision - array.type.scale + scale <= _DIGITS:
        return array.cast(pa.decimal128(_DIGITS, scale))
    # Without a declared scale, chunks could differ in scale and be rounded when they are joined.
    return array.cast("string").cast("double")


def from_rows(chunks: Iterable[Sequence[Any]], columns: Sequence[RawColumn]) -> Iterator[Any]:
    """A driver's rows as Arrow tables. There is at least one, so that the names are not lost."""
    import pyarrow as pa

    names, is_empty = [column.name for column in columns], True
    for rows in filter(None, chunks):
        is_empty = False
        yield pa.table(list(map(_array, zip(*rows, strict=True), columns)), names=names)
    if is_empty:
        yield pa.table([pa.nulls(0)] * len(names), names=names)


def spool(chunks: Iterable[Any], folder: Path) -> Spool:
    """Write at least one Arrow table as Parquet files, replacing what the folder held."""
    from pyarrow import parquet

    for earlier in folder.iterdir():
        earlier.unlink()
    names, rows = [], 0
    for index, chunk in enumerate(chunks):
        names, rows = chunk.column_names, rows + len(chunk)
        limits.check_width(len(names))
        numbered = chunk.rename_columns([f"r{number}" for number in range(len(names))])
        parquet.write_table(numbered, folder / f"{index:09}.parquet")
    return Spool(folder, names, rows)


def open_batch(copy: Spool, guide: Guide) -> AbstractContextManager[Table]:
    members = tuple(File(str(path), path.name) for path in sorted(copy.folder.iterdir()))
    return embedded.open_batch(Files("the copy", members, copy.names), guide, copy.folder)


@contextmanager
def open_period(copy: Spool, guide: Guide, column: str | None) -> Iterator[Table]:
    """Open a copy and filter it to the period, since it may hold rows around the period too."""
    with open_batch(copy, guide) as table:
        if column and guide.period:
            yield table.cut(column, guide.period, guide.calendar)
        else:
            yield table
