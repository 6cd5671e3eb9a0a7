"""Measure rows that come as a stream: they are written to disk once, and DuckDB reads that copy."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from sidecheck.engines import embedded
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError, suggest
from sidecheck.periods import Period
from sidecheck.sources import Files, Guide, limits
from sidecheck.sources.files import File

_CHUNK_CELLS = 500_000  # that pass through Python objects at a time


@dataclass(frozen=True)
class Spool:
    folder: Path
    names: list[str]
    rows: int


def chunk_rows(columns: int) -> int:
    return max(1, _CHUNK_CELLS // columns)


def days_around(period: Period) -> tuple[date, date]:
    """Whole days that hold the period in any time zone, and that compare well as text."""
    return (period.start - timedelta(days=1)).date(), (period.end + timedelta(days=2)).date()


def time_column_index(names: Sequence[str], name: str) -> int:
    if name not in names:
        raise SidecheckError(f'there is no column "{name}". {suggest(name, names)}')
    return names.index(name)


def spool(chunks: Iterable[Any], folder: Path) -> Spool:
    """Write Arrow tables as Parquet, in place of what the folder held. There is at least one."""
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
