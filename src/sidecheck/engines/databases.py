"""Pick the dialect for a database source, and ask its catalog about tables."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from pathlib import Path

from sidecheck.engines.session import Constraints, Database
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError, first_line
from sidecheck.sources import Guide, ReadOptions, Sql
from sidecheck.sources.connections import Connector
from sidecheck.sources.names import TableName

_OWN_TABLES = "sidecheck_"  # the prefix of the store's tables, which may be in the same database
_MARKER_SECONDS = 20
# The file in `dialects` for each database that is reached through SQLAlchemy, with any driver.
_BY_BACKEND = {
    "postgres": "postgres",
    "postgresql": "postgres",
    "mariadb": "mariadb",
    "mysql": "mariadb",
    "sqlite": "sqlite",
}
# The same for databases that are reached through their vendor's own driver, by the URL's scheme.
_BY_SCHEME = {
    "bigquery": "bigquery",
    "chdb": "clickhouse",
    "clickhouse": "clickhouse",
    "clickhousedb": "clickhouse",
    "duckdb": "duckdb_file",
    "snowflake": "snowflake",
}
_BILLED = ("bigquery", "snowflake")  # these charge for each query's bytes or seconds


def is_billed(source: Sql) -> bool:
    return source.url.get_backend_name() in _BILLED


def connect(
    source: Sql, options: ReadOptions | None = None, contract: str = ""
) -> AbstractContextManager[Database]:
    """Open the source's database. Nothing is ever committed on this connection."""
    url = source.url
    module = _BY_BACKEND.get(url.get_backend_name(), "generic")
    if isinstance(source.connection, Connector) or not source.has_engine:
        module = _BY_SCHEME.get(url.drivername, module)
    dialect = import_module(f"sidecheck.engines.dialects.{module}")
    timeout = (options or ReadOptions()).timeout
    return dialect.connect(source, timeout, contract)  # type: ignore[no-any-return]


@contextmanager
def open_batch(source: Sql, guide: Guide, scratch: Path) -> Iterator[Table]:
    with (
        connect(source, guide.options, guide.contract) as database,
        database.open_batch(source, guide, scratch) as table,
    ):
        yield table


@contextmanager
def _connected(source: Sql, options: ReadOptions | None = None) -> Iterator[Database]:
    try:
        with connect(source, options) as database:
            yield database
    except Exception as error:  # each driver has its own errors
        place, cause = repr(source).partition("#")[0], getattr(error, "orig", None) or error
        raise SidecheckError(f"Cannot read {place}: {first_line(cause)}") from None


@contextmanager
def _catalog_of(source: Sql) -> Iterator[Database]:
    with _connected(source) as database, database.limited():
        yield database


def tables(source: Sql, schemas: Collection[str]) -> list[TableName]:
    """The tables and views of the source's database."""
    with _catalog_of(source) as database:
        found = database.tables(schemas)
    return sorted((own for own in found if not own.name.lower().startswith(_OWN_TABLES)), key=str)


def looked_up(source: Sql, names: Iterable[TableName]) -> dict[TableName, TableName]:
    """The names that exist in the source's database, each mapped to the catalog's spelling."""
    with _catalog_of(source) as database:
        found = {name: database.lookup(name) for name in names}
    return {name: spelled for name, spelled in found.items() if spelled}


def dialect(source: Sql) -> str:
    """sqlglot's name for the database's dialect, or "duckdb" if it is unknown."""
    with _catalog_of(source) as database:
        return database.sqlglot or "duckdb"


def constraints(source: Sql) -> Constraints:
    with _catalog_of(source) as database:
        return database.constraints(database.find(source.table or ""))


def writes(sources: Sequence[Sql]) -> Iterator[object]:
    """The catalog's signs of writes to each of these sources, which share their database.

    The time limit is short, since the rows can be read instead.
    """
    with _connected(sources[0], ReadOptions(timeout=_MARKER_SECONDS)) as database:
        for source in sources:
            with database.limited():
                found = database.writes(source)
            yield found
