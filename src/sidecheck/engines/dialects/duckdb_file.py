"""A table or query in a DuckDB file. The rows are copied out, since an open file blocks writers."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines import embedded, period_filter, streams, time_limits
from sidecheck.engines.period_filter import TimeForm
from sidecheck.engines.session import Constraints, Database, WriteTrace, require_schemas
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError
from sidecheck.measures.measure import quoted
from sidecheck.scratch import scratch_folder
from sidecheck.sources import Guide, Sql, stamps
from sidecheck.sources.formats.literals import literal
from sidecheck.sources.names import TableName
from sidecheck.sources.sql import Unmatched

_TABLES = """
    SELECT table_catalog, table_schema, table_name FROM information_schema.tables
    WHERE table_catalog = current_database() ORDER BY ALL
"""
_CONSTRAINTS = """
    SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints() WHERE schema_name = ? AND table_name = ?
"""
# A generated column has its expression where others have their default.
_QUERIES = """
    SELECT sql FROM duckdb_views() WHERE schema_name = $schema AND view_name = $name
    UNION ALL SELECT 'SELECT ' || column_default
    FROM duckdb_columns() AS c JOIN duckdb_tables() AS t USING (database_oid, table_oid)
    WHERE t.schema_name = $schema AND t.table_name = $name AND column_default IS NOT NULL
    AND contains(sql, 'GENERATED ALWAYS AS')
"""
_MACROS = "SELECT lower(function_name) FROM duckdb_functions() WHERE NOT internal"


def _as_listed(schema: str | None, name: str) -> TableName:
    return TableName(None, None if schema == "main" else schema, name)


def _unlocked(path: Path) -> Connection:
    """Open the file without locking it, through fsspec.

    That is safe enough for reading the catalog.
    """
    from fsspec.implementations.local import LocalFileSystem

    db = duckdb.connect(config=embedded.SAFE | {"threads": 1})
    db.register_filesystem(LocalFileSystem())
    db.execute(f"ATTACH {literal(f'local://{path.resolve()}')} (READ_ONLY)")
    ((name,),) = db.execute(
        "SELECT database_name FROM duckdb_databases() WHERE readonly"
    ).fetchall()
    db.execute(f"USE {quoted(name)}")
    return db


class DuckDbFile(Database):
    sqlglot = "duckdb"

    def __init__(self, path: Path, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._resources = ExitStack()

    @cached_property
    def _db(self) -> Connection:
        """The connection. It is opened on first use, since `writes` must not lock the file."""
        spill = self._resources.enter_context(scratch_folder())
        db = duckdb.connect(self._path, read_only=True, config=embedded.SAFE)
        self._resources.callback(db.close)
        # By default DuckDB spills beside the file. It refuses this setting if another thread has
        # spilled already.
        with suppress(duckdb.NotImplementedException):
            db.execute(f"SET temp_directory = {literal(str(spill))}")
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        return db

    def close(self) -> None:
        self._resources.close()

    def _interrupt(self) -> None:
        if "_db" in vars(self):
            self._db.interrupt()

    def limited(self) -> AbstractContextManager[None]:
        return time_limits.limited(self._timeout, self._interrupt)

    def _all_tables(self) -> list[TableName]:
        return [TableName(*row) for row in self._db.execute(_TABLES).fetchall()]

    def lookup(self, name: TableName) -> TableName | None:
        """The table's full name.

        It includes the catalog, since a schema may be named like the file.
        """
        for own in self._all_tables():
            wanted = TableName(name.catalog or own.catalog, name.schema or "main", name.name)
            if str(wanted).casefold() == str(own).casefold():
                return own
        return None

    def tables(self, schemas: Collection[str]) -> list[TableName]:
        found = self._all_tables()
        require_schemas(schemas, {own.schema or "" for own in found})
        chosen = (own for own in found if not schemas or own.schema in schemas)
        return [_as_listed(own.schema, own.name) for own in chosen]

    def constraints(self, name: TableName) -> Constraints:
        found, declared = Constraints(), self._db.execute(_CONSTRAINTS, [name.schema, name.name])
        for kind, columns, parent, theirs in declared.fetchall():
            if kind == "PRIMARY KEY":
                found.key.extend(columns)
            elif kind == "FOREIGN KEY" and len(columns) == 1:
                found.references[columns[0]] = str(_as_listed(name.schema, parent)), theirs[0]
        return found

    def trace(self, name: TableName) -> WriteTrace | None:
        queries = self._db.execute(_QUERIES, {"schema": name.schema, "name": name.name}).fetchall()
        return WriteTrace(stamps.of_database(self._path, ".wal"), [query for (query,) in queries])

    def functions(self) -> dict[str, bool]:
        return {name: False for (name,) in self._db.execute(_MACROS).fetchall()}

    def writes(self, source: Sql) -> list[WriteTrace] | None:
        with _unlocked(self._path) as self._db:
            return super().writes(source)

    def _written(self, source: Sql) -> str:
        return self.find(source.table).written(quoted) if source.table else source.subquery

    def _has_any(self, rows: str, test: str) -> bool:
        return self._db.execute(f"SELECT 1 {rows} WHERE {test} LIMIT 1").fetchone() is not None

    def _form(self, rows: str, column: str) -> TimeForm:
        time = quoted(column)
        type_ = self._db.sql(f"SELECT {time} {rows}").types[0].id
        if type_.startswith(("timestamp", "date")):
            is_zoned = "time zone" in type_ or "tz" in type_
            return period_filter.form_of(column, "timestamp", is_zoned, type_ == "date")
        form: TimeForm = "text" if type_ == "varchar" else "number"
        is_empty = not self._has_any(rows, f"{time} IS NOT NULL")
        if not is_empty and not self._has_any(rows, period_filter.is_a_time(time, form)):
            raise period_filter.no_times(column, form)
        return form

    def _copy(self, source: Sql, guide: Guide, scratch: Path) -> streams.Spool:
        db, column = self._db, source.time_column
        relation = self._written(source)
        if isinstance(source, Unmatched):
            relation = source.rows(relation, self._written(source.parent), quoted)
        rows = f"FROM {relation} AS s"
        names = db.sql(rows).columns
        if column:
            period_filter.column_index(names, column)
        if column and guide.period:
            ranges = period_filter.ranges(self._form(rows, column), guide.period, guide.calendar)
            rows += f" WHERE {period_filter.within(quoted(column), ranges)}"
        if guide.only:
            names = list(filter(guide.wants, names))
            rows = f"SELECT {', '.join(map(quoted, names))} {rows}"
        ((copied,),) = db.execute(f"COPY ({rows}) TO {literal(f'{scratch}/0.parquet')}").fetchall()
        return streams.Spool(scratch, names, copied)

    @contextmanager
    def open_batch(self, source: Sql, guide: Guide, scratch: Path) -> Iterator[Table]:
        with closing(self), self.limited():
            copy = self._copy(source, guide, scratch)
        with streams.open_period(copy, guide, source.time_column) as table:
            yield table


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[DuckDbFile]:
    path = Path(source.url.database or "")
    if not path.is_file():
        raise SidecheckError("there is no such file.")
    with closing(DuckDbFile(path, timeout)) as file:
        yield file
