"""Any database that SQLAlchemy reaches: its catalog, and its rows, which are copied out."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import date
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sidecheck.engines import epochs, period_filter, streams, time_limits
from sidecheck.engines.period_filter import TimeForm
from sidecheck.engines.session import CONNECT_SECONDS, TAG, Constraints, Database, require_schemas
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError, first_line
from sidecheck.sources import Guide, Sql, connections
from sidecheck.sources.formats.raw_table import RawColumn
from sidecheck.sources.names import TableName
from sidecheck.sources.sql import Unmatched


@lru_cache(maxsize=16)
def _engine(url: sa.URL) -> sa.Engine:
    """A cached engine.

    It pools no connections, and keeps only what it has learned about the server.
    """
    url = connections.with_driver(url)
    if url.drivername.startswith("postgresql+psycopg") or url.drivername.endswith("+pymysql"):
        url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
    if url.get_backend_name() == "postgresql":
        url = url.set(query={"application_name": TAG, **url.query})
    return sa.create_engine(url, poolclass=sa.NullPool)


@contextmanager
def connection_to(source: Sql) -> Iterator[sa.Connection]:
    """Connect to the source. Errors keep the driver's message, without our SQL."""
    if isinstance(source.connection, sa.Engine):
        engine = source.connection
    elif connections.is_a_file(source.url) and not Path(source.url.database or "").is_file():
        raise SidecheckError("there is no such file.")  # connecting would create it
    else:
        engine = _engine(source.url)
    try:
        with engine.connect() as db:
            yield db
    except sa.exc.DBAPIError as error:
        raise SidecheckError(first_line(error.orig or error)) from None


def limited(db: sa.Connection, seconds: float) -> AbstractContextManager[None]:
    """Cancel a query after so many seconds. The DB-API cannot, so each driver's own way is used."""
    driver: Any = db.connection.dbapi_connection

    def cancel() -> None:
        if hasattr(driver, "thread_id"):  # MySQL's protocol needs a second connection for it
            with closing(db.engine.pool.recreate().connect()) as other:
                other.cursor().execute(f"KILL QUERY {driver.thread_id()}")
                other.invalidate()
            return
        for name in ("interrupt", "cancel", "close"):
            if hasattr(driver, name):
                getattr(driver, name)()
                return

    return time_limits.limited(seconds, cancel)


def lookup(db: sa.Connection, name: TableName) -> TableName | None:
    if name.catalog not in (None, db.engine.url.database):
        return None
    inspector = sa.inspect(db)
    if name.schema and name.schema not in inspector.get_schema_names():
        return None
    return name._replace(catalog=None) if inspector.has_table(name.name, name.schema) else None


def tables(db: sa.Connection, schemas: Collection[str]) -> list[TableName]:
    """List tables and views.

    By default only the URL's schema is listed, since in MariaDB each schema is a database.
    """
    inspector, found = sa.inspect(db), []
    require_schemas(schemas, inspector.get_schema_names())
    for wanted in schemas or [inspector.default_schema_name or ""]:
        schema = None if wanted in ("", inspector.default_schema_name) else wanted
        for name in (*inspector.get_table_names(schema), *inspector.get_view_names(schema)):
            found.append(TableName(None, schema, name))
    return found


def constraints(db: sa.Connection, table: TableName) -> Constraints:
    inspector, place = sa.inspect(db), (table.name, table.schema)
    # MariaDB would need the SHOW VIEW privilege
    if table.name in inspector.get_view_names(table.schema):
        return Constraints()
    key = inspector.get_pk_constraint(*place)["constrained_columns"]
    firsts = (index["column_names"][0] for index in inspector.get_indexes(*place))
    found = Constraints(key, indexed={*key[:1], *filter(None, firsts)})
    for link in inspector.get_foreign_keys(*place):
        if len(link["constrained_columns"]) == len(link["referred_columns"]) == 1:
            parent = str(TableName(None, link["referred_schema"], link["referred_table"]))
            found.references[link["constrained_columns"][0]] = parent, link["referred_columns"][0]
    return found


def among(column: Any, ranges: Sequence[period_filter.Range]) -> Any:
    return sa.or_(*(sa.and_(column >= low, column < high) for low, high in ranges))


class Generic(Database):
    def __init__(self, db: sa.Connection, timeout: float) -> None:
        self.db, self.timeout = db, timeout

    def lookup(self, name: TableName) -> TableName | None:
        return lookup(self.db, name)

    def tables(self, schemas: Collection[str]) -> list[TableName]:
        return tables(self.db, schemas)

    def constraints(self, name: TableName) -> Constraints:
        return constraints(self.db, name)

    def _origin(self, source: Sql) -> Any:
        """The source as a FROM clause."""
        # With named parameters, a % is left as it is.
        spell = type(self.db.dialect)(paramstyle="named").identifier_preparer  # type: ignore[call-arg]

        def written(of: Sql) -> str:
            return self.find(of.table).written(spell.quote) if of.table else of.subquery

        if isinstance(source, Unmatched):
            query = source.rows(written(source), written(source.parent), spell.quote)
        elif source.table:
            name = self.find(source.table)
            return sa.table(name.name, schema=name.schema)
        else:
            query = source.subquery
        return sa.text(query.replace(":", r"\:") + " q")

    def limited(self) -> AbstractContextManager[None]:
        return limited(self.db, self.timeout)

    def _around(self, origin: Any, name: str, guide: Guide) -> Any:
        """A condition that selects the period's rows, and perhaps some of the days around it."""
        assert guide.period is not None
        time: Any = sa.column(name)
        filled = sa.select(time).select_from(origin).where(time.is_not(None)).limit(1)
        first = self.db.scalar(filled)
        form: TimeForm = "number" if isinstance(first, int | float | Decimal) else "text"
        ranges = period_filter.ranges(form, guide.period, guide.calendar)
        if isinstance(first, date):  # the column's zone is unknown here, so take whole days
            return among(time, [tuple(map(date.fromisoformat, ranges[0]))])  # type: ignore[list-item]
        plausible = epochs.ranges() if form == "number" else period_filter.ANY_TEXT
        example = self.db.scalar(filled.where(among(time, plausible)))
        if first is not None and not period_filter.looks_like_a_time(example):
            raise period_filter.no_times(name, form)
        return among(time, ranges)

    def chunks(self, query: Any, origin: Any, size: int) -> Iterator[Sequence[Any]]:
        options = {"stream_results": True, "max_row_buffer": size}
        yield from self.db.execute(query, execution_options=options).partitions(size)

    def _columns(self, origin: Any, guide: Guide) -> list[RawColumn]:
        result = self.db.execute(sa.select(sa.text("*")).select_from(origin).where(sa.false()))
        scales = [description[5] for description in result.cursor.description]
        names = list(result.keys())
        result.close()
        flags = {name for name, kind in guide.types.items() if kind == "boolean"}
        if isinstance(origin, sa.TableClause):
            declared = sa.inspect(self.db).get_columns(origin.name, origin.schema)
            flags = {own["name"] for own in declared if isinstance(own["type"], sa.Boolean)}
        return [
            RawColumn(name, "", "boolean" if name in flags else None, scale=scale)
            for name, scale in zip(names, scales, strict=True)
        ]

    @contextmanager
    def open_batch(self, source: Sql, guide: Guide, scratch: Path) -> Iterator[Table]:
        column = source.time_column
        with self.limited():
            origin = self._origin(source)
            columns = self._columns(origin, guide)
            if column:
                period_filter.column_index([own.name for own in columns], column)
            columns = [own for own in columns if guide.wants(own.name)]
            outputs: list[Any] = [sa.column(own.name) for own in columns]
            query = sa.select(*outputs if guide.only else [sa.text("*")]).select_from(origin)
            if column and guide.period:
                query = query.where(self._around(origin, column, guide))
            rows = self.chunks(query, origin, streams.chunk_rows(len(columns)))
            copy = streams.spool(streams.from_rows(rows, columns), scratch)
        self.db.close()
        with streams.open_period(copy, guide, column) as table:
            yield table


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[Generic]:
    with connection_to(source) as db:
        yield Generic(db, timeout)
