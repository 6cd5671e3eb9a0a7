"""Rows out of a database table, and into one."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy as sa
from pyarrow import parquet

from sidecheck.errors import SidecheckError, first_line, require, suggest
from sidecheck.periods import Period
from sidecheck.pipelines import columns
from sidecheck.pipelines.depot import Depot, emptied
from sidecheck.readers.frames import array_of
from sidecheck.sources import Sql

_CHUNK_CELLS = 500_000
_TYPES: dict[str, Any] = {
    "bool": sa.Boolean(),
    "u?int": sa.BigInteger(),
    "float|double|halffloat": sa.Double(),
    "decimal": sa.Numeric(),
    "date": sa.Date(),
    "timestamp.*tz": sa.DateTime(timezone=True),
    "timestamp": sa.DateTime(),
    "time": sa.Time(),
    "duration": sa.Interval(),
    r"\w*binary": sa.LargeBinary(),
    r"\w*list|struct|map": sa.JSON(none_as_null=True),
}


def from_environment(connection: str) -> sa.Engine:
    variable = "SIDECHECK_CONN_" + re.sub(r"\W", "_", connection).upper()
    if not (text := os.environ.get(variable)):
        raise SidecheckError(f'Set {variable} to the SQLAlchemy URL of "{connection}".')
    url = Sql(text, connection).url
    if url.drivername in ("postgres", "postgresql"):
        require("psycopg", "postgres")
        url = url.set(drivername="postgresql+psycopg")
    return sa.create_engine(url, poolclass=sa.NullPool)


@contextmanager
def _opened(depot: Depot, connection: str | None) -> Iterator[sa.Connection]:
    engine = depot.connect(connection or "")
    try:
        with engine.connect() as db:
            if db.dialect.name == "postgresql":
                db.exec_driver_sql("SET LOCAL TimeZone = 'UTC'")
            yield db
    except sa.exc.StatementError as error:  # its own text quotes the rows
        raise SidecheckError(f"{connection}: {first_line(error.orig or error)}") from None
    finally:
        engine.dispose()


def _split(table: str | None) -> tuple[str, str | None]:
    schema, _, name = (table or "").rpartition(".")
    return name, schema or None


def _array(values: Iterable[Any], type_: Any) -> Any:
    if isinstance(type_, sa.JSON):  # Arrow would give every object the keys of all
        return pa.array(None if v is None else json.dumps(v, ensure_ascii=False) for v in values)
    return array_of([str(value) if isinstance(value, UUID) else value for value in values])


def download(depot: Depot, period: Period, path: Path) -> None:
    """One query, whose rows keep their types: a decimal stays exact, and a date a date."""
    source, parts = depot.dataset.source, emptied(depot.folder / "chunks")
    with _opened(depot, source.connection) as db:
        (name, schema), inspector = _split(source.table), sa.inspect(db)
        if not inspector.has_table(name, schema):
            advice = suggest(name, inspector.get_table_names(schema))
            raise SidecheckError(f'{source.connection} has no table "{source.table}". {advice}')
        types = {found["name"]: found["type"] for found in inspector.get_columns(name, schema)}
        # SQLite's declared types bind nothing, and SQLAlchemy would round to them.
        typed = db.dialect.name != "sqlite"
        listed = (sa.column(column, type_ if typed else None) for column, type_ in types.items())
        query = sa.select(sa.table(name, *listed, schema=schema))
        if source.time_column:
            if source.time_column not in types:
                advice = suggest(source.time_column, types)
                raise SidecheckError(f'{name} has no column "{source.time_column}". {advice}')
            time: Any = sa.column(source.time_column)
            ends: list[Any] = [period.start, period.end]
            if not typed:
                time, ends = sa.func.datetime(time), list(map(str, ends))
            query = query.where(time >= ends[0], time < ends[1])
        size = max(1, _CHUNK_CELLS // len(types))
        result = db.execute(query.execution_options(yield_per=size))
        parquet.write_table(pa.table({c: pa.array([], "string") for c in types}), parts / "0")
        for index, rows in enumerate(result.partitions(), 1):
            cells = zip(zip(*rows, strict=True), query.selected_columns, strict=True)
            arrays = [_array(values, column.type) for values, column in cells]
            parquet.write_table(pa.table(arrays, names=list(types)), parts / str(index))
    columns.join(sorted(parts.iterdir(), key=lambda part: int(part.name)), path)
    emptied(parts)


def exists(depot: Depot) -> bool:
    with _opened(depot, depot.dataset.to.connection) as db:
        return sa.inspect(db).has_table(*_split(depot.dataset.to.table))


def _column(field: Any) -> sa.Column[Any]:
    fits = (type_ for form, type_ in _TYPES.items() if re.match(form, str(field.type)))
    return sa.Column(field.name, next(fits, sa.Text()))


def _fit(db: sa.Connection, table: sa.Table) -> bool:
    """Give the table our columns, and say if that lost its rows. Views and grants stay."""
    inspector, spell = sa.inspect(db), db.dialect.identifier_preparer
    if not inspector.has_table(table.name, table.schema):
        table.create(db)
        return True
    found = inspector.get_columns(table.name, table.schema)
    theirs = {column["name"]: column["type"].compile(db.dialect) for column in found}
    ours = {column.name: column.type.compile(db.dialect) for column in table.columns}
    stale = [name for name in theirs if theirs[name] != ours.get(name)]
    if stale and db.dialect.name == "sqlite":  # which cannot be without columns for a moment
        table.drop(db)
        table.create(db)
        return True
    added = [name for name in ours if ours[name] != theirs.get(name)]
    changes = [f"DROP COLUMN {spell.quote(name)}" for name in stale]
    for change in changes + [f"ADD COLUMN {spell.quote(name)} {ours[name]}" for name in added]:
        db.exec_driver_sql(f"ALTER TABLE {spell.format_table(table)} {change}")
    return bool(stale)


def upload(
    depot: Depot,
    schema: Any,
    rows_of: Callable[[list[str] | None], Iterable[Any]],
    periods: list[str] | None,
) -> None:
    """Replace the rows of some periods, or with None of all, in one transaction."""
    name, namespace = _split(depot.dataset.to.table)
    table = sa.Table(name, sa.MetaData(), *map(_column, schema), schema=namespace)
    with _opened(depot, depot.dataset.to.connection) as db:
        if db.dialect.name not in ("postgresql", "sqlite"):
            raise SidecheckError(
                "Only PostgreSQL and SQLite can change a table in one transaction."
            )
        most = db.dialect.max_identifier_length
        if long := [text for text in (name, *schema.names) if len(text.encode()) > most]:
            raise SidecheckError(f'"{long[0]}" is longer than {most} bytes. Rename it.')
        if db.dialect.name == "sqlite":  # its driver would commit a change of columns at once
            db.exec_driver_sql("BEGIN IMMEDIATE")
        periods = None if _fit(db, table) else periods
        chosen = sa.true() if periods is None else table.c[columns.PERIOD].in_(periods)
        db.execute(table.delete().where(chosen))
        size = max(1, _CHUNK_CELLS // len(schema))
        for chunk in rows_of(periods):
            for start in range(0, len(chunk), size):
                db.execute(table.insert(), chunk.slice(start, size).to_pylist())
        db.commit()
