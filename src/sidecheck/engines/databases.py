"""A table or query in a database. PostgreSQL measures its own, and others hand their rows over."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sidecheck.engines import embedded, postgres
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError, require, suggest
from sidecheck.sources import Guide, Sql, find, limits

_CHUNK_CELLS = 500_000


def _engine(source: Sql, stack: ExitStack) -> sa.Engine:
    url = source.url
    if url.drivername in ("postgres", "postgresql"):
        require("psycopg", "postgres")
        url = url.set(drivername="postgresql+psycopg")
    if isinstance(source.connection, sa.Engine):
        return source.connection
    if url.drivername.startswith("postgresql+psycopg"):
        url = url.set(query={"connect_timeout": "30", **url.query})
    is_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if is_file and not Path(url.database or "").is_file():  # connecting would create it
        raise SidecheckError("there is no such file.")
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    stack.callback(engine.dispose)
    return engine


def _table(db: sa.Connection, name: str) -> sa.TableClause:
    """A name with a dot is a schema and a table, unless a table has that very name."""
    inspector = sa.inspect(db)
    schema, _, last = name.partition(".")
    if inspector.has_table(name):
        return sa.table(name)
    if last and inspector.has_table(last, schema):
        return sa.table(last, schema=schema)
    known = [*inspector.get_table_names(), *inspector.get_view_names()]
    raise SidecheckError(f'there is no table "{name}". {suggest(name, known)}'.strip())


def _origin(db: sa.Connection, source: Sql) -> Any:
    """A query is nested in another, so it can only be one that reads."""
    if source.table:
        return _table(db, source.table)
    query = (source.query or "").strip().rstrip(";").replace(":", r"\:")
    return sa.text(f"({query}\n) q")


def _spool(db: sa.Connection, source: Sql, guide: Guide, folder: Path) -> list[str]:
    """Write the rows as Parquet, a chunk at a time. Returns the columns' names."""
    import pyarrow as pa
    from pyarrow import parquet

    from sidecheck.readers.frames import array_of

    origin = _origin(db, source)
    query = sa.select(sa.text("*")).select_from(origin)
    names = list(db.execute(query.where(sa.false())).keys())
    limits.check_width(len(names))
    if source.time_column and source.time_column not in names:
        advice = suggest(source.time_column, names)
        raise SidecheckError(f'there is no column "{source.time_column}". {advice}')
    if source.time_column and guide.period:
        # Whole days to either side hold the period in any time zone, and compare well as text.
        first, last = guide.period.start - timedelta(1), guide.period.end + timedelta(2)
        query = query.where(sa.column(source.time_column).between(first.date(), last.date()))
    # Some databases hand over booleans as 0 and 1.
    declared = sa.inspect(db).get_columns(origin.name, origin.schema) if source.table else []
    flags = {column["name"] for column in declared if isinstance(column["type"], sa.Boolean)}
    flags |= {name for name, kind in guide.types.items() if kind == "boolean" and source.query}
    size = max(1, _CHUNK_CELLS // len(names))
    result = db.execution_options(stream_results=True, max_row_buffer=size).execute(query)
    for index, rows in enumerate(iter(lambda: result.fetchmany(size), [])):
        arrays = [
            array_of([bool(v) if v in (0, 1) else v for v in values] if name in flags else values)
            for name, values in zip(names, zip(*rows, strict=True), strict=True)
        ]
        # Decimals of unlike precision in two chunks would be rounded to one of them.
        arrays = [
            a.cast("string").cast("double") if getattr(a.type, "scale", 0) else a for a in arrays
        ]
        table = pa.table(arrays, names=[f"r{n}" for n in range(len(names))])
        parquet.write_table(table, folder / f"{index:09}.parquet")
    if not any(folder.iterdir()):
        empty = {f"r{n}": pa.nulls(0) for n in range(len(names))}
        parquet.write_table(pa.table(empty), folder / "empty.parquet")
    return names


def _with_text_as_times(table: Table) -> Table:
    """SQLite has no other way to hold a time."""
    times = {
        name: replace(field, stored="timestamp")
        for name, field in table.fields.items()
        if field.kind == "timestamp"
    }
    return replace(table, fields=table.fields | times)


@contextmanager
def open_batch(source: Sql, guide: Guide) -> Iterator[Table]:
    """Nothing is ever committed."""
    with ExitStack() as stack:
        try:
            db = stack.enter_context(_engine(source, stack).connect())
            if db.dialect.name == "postgresql":
                postgres.begin(db, guide)
                table = postgres.open_table(db, _origin(db, source), source.time_column, guide)
            else:
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="sidecheck-"))
                names = _spool(db, source, guide, Path(scratch))
                db.close()
                rows = replace(find(scratch), names=names)
                table = stack.enter_context(embedded.open_batch(rows, guide))
                if db.dialect.name == "sqlite":
                    table = _with_text_as_times(table)
        except sa.exc.DBAPIError as error:
            raise postgres.explained(error, guide) from None
        if source.time_column and guide.period and table.rows and db.dialect.name != "postgresql":
            table = table.between(source.time_column, guide.period.start, guide.period.end)
        yield table
