"""Copy a database table's rows into a Parquet file, without changing any value."""

import json
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pyarrow import parquet

from sidecheck.engines import period_filter
from sidecheck.engines.dialects import generic
from sidecheck.errors import SidecheckError, suggest
from sidecheck.periods import Calendar, Period
from sidecheck.pipelines import parquet_files
from sidecheck.pipelines.config import DatasetSource
from sidecheck.pipelines.connections import CHUNK_CELLS, opened, split_name
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.storage import emptied
from sidecheck.sources import ReadOptions

_SIMPLE = (sa.Integer, sa.Float, sa.Boolean, sa.String, sa.Date, sa.DateTime, sa.LargeBinary)


def _survives_python(type_: Any) -> bool:
    """Whether the driver reads this type without loss. Intervals, zoned times and JSON lose detail."""
    if isinstance(type_, sa.ARRAY):
        return isinstance(type_.item_type, _SIMPLE)
    if isinstance(type_, sa.Time):
        return not type_.timezone
    return isinstance(type_, (*_SIMPLE, sa.Numeric))


def _selected(name: str, type_: Any, dialect: str, as_text: bool) -> Any:
    # SQLite does not enforce declared types, and SQLAlchemy would round to them
    if dialect == "sqlite":
        return sa.column(name)
    type_ = getattr(type_, "data_type", type_)  # a domain's underlying type
    column = sa.column(name, type_)
    if dialect == "postgresql" and (as_text or not _survives_python(type_)):
        # concat() writes a value as the server shows it, which a cast to text does not always.
        return sa.case((sa.func.num_nulls(column) == 0, sa.func.concat(column, type_=sa.Text)))
    return column


def _text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _array(values: Sequence[Any], type_: Any) -> Any:
    """An Arrow array of the values.

    If no one type holds them, as with NaN among decimals, it is text.
    """
    if isinstance(type_, sa.JSON):  # Arrow would give every object the keys of all the others
        return pa.array(None if v is None else json.dumps(v, ensure_ascii=False) for v in values)
    if all(value.is_finite() for value in values if isinstance(value, Decimal)):
        try:
            array = pa.array(values)
            if parquet_files.wider(array.type, array.type) == array.type:
                return array
        except (pa.ArrowException, OverflowError, TypeError):
            pass
    return pa.array(map(_text, values), pa.string())


def _within(column: str, period: Period, dialect: str) -> Any:
    time: Any = sa.column(column)
    ranges = period_filter.ranges("clock", period, Calendar())
    if dialect == "sqlite":
        return generic.among(
            sa.func.datetime(time), [(str(low), str(high)) for low, high in ranges]
        )
    return generic.among(time, ranges)


def _check_times(db: sa.Connection, table: sa.TableClause, column: str) -> None:
    """Raise if the column has no ISO times.

    SQLite reads others as null, so every period would be empty.
    """
    time: Any = sa.column(column)
    filled = sa.select(time).select_from(table).where(time.is_not(None))
    readable = filled.where(sa.func.datetime(time).is_not(None))
    if db.scalar(sa.select(filled.exists() & ~readable.exists())):
        raise SidecheckError(
            f'"{column}" holds no times such as 2024-02-08 06:00. Name a view of {table.name} '
            "that converts them."
        )


def _query(db: sa.Connection, source: DatasetSource, period: Period) -> tuple[Any, list[str]]:
    """The query for the period's rows, and the names of its columns."""
    name, schema = split_name(source.table)
    inspector, dialect = sa.inspect(db), db.dialect.name
    if not inspector.has_table(name, schema):
        advice = suggest(name, inspector.get_table_names(schema))
        raise SidecheckError(f'{source.connection} has no table "{source.table}". {advice}')
    types = {found["name"]: found["type"] for found in inspector.get_columns(name, schema)}
    outputs = [
        _selected(column, type_, dialect, source.types.get(column) == "text")
        for column, type_ in types.items()
    ]
    table = sa.table(name, schema=schema)
    query = sa.select(*outputs).select_from(table)
    if source.time_column:
        if source.time_column not in types:
            advice = suggest(source.time_column, types)
            raise SidecheckError(f'{name} has no column "{source.time_column}". {advice}')
        if dialect == "sqlite":
            _check_times(db, table, source.time_column)
        query = query.where(_within(source.time_column, period, dialect))
    return query, list(types)


def download(job: Job, period: Period, path: Path) -> None:
    """Copy a period's rows in one query, keeping their types: a decimal stays exact, and a date a date.

    The time limit applies to each fetch, so that a table may be of any size.
    """
    source, parts = job.dataset.source, emptied(job.kept.folder / "chunks")
    timeout = (source.read or ReadOptions()).timeout
    with opened(job, source.connection) as db:
        with generic.limited(db, timeout):
            query, names = _query(db, source, period)
            size = max(1, CHUNK_CELLS // len(names))
            result = db.execute(query.execution_options(yield_per=size))
        files = [parts / "0"]
        parquet.write_table(pa.schema(dict.fromkeys(names, pa.string())).empty_table(), files[0])
        while True:
            with generic.limited(db, timeout):
                rows = result.fetchmany(size)
            if not rows:
                break
            columns = zip(zip(*rows, strict=True), query.selected_columns, strict=True)
            arrays = [_array(values, output.type) for values, output in columns]
            files.append(parts / str(len(files)))
            parquet.write_table(pa.table(arrays, names=names), files[-1])
    parquet_files.join(files, path)
    emptied(parts)
