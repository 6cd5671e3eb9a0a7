"""Run a hand-written query over whole tables of one database."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from sqlglot import exp

from sidecheck.engines import databases, embedded, rewrites, row_files
from sidecheck.engines.dialects.dialect import translate
from sidecheck.engines.session import Database, Session
from sidecheck.engines.table import Table, Unavailable
from sidecheck.errors import SidecheckError, first_line
from sidecheck.measures import Kind, measure, query_text
from sidecheck.scratch import scratch_folder
from sidecheck.sources import Guide, ReadOptions, Sql
from sidecheck.sources.formats.literals import literal

MAX_COPIED = 5_000_000  # the most rows copied from each table, if they are in different databases


def _in_its_dialect(sql: str, dialect: str, database: Database) -> str:
    if dialect == database.sqlglot:
        return query_text.without_ending(sql, dialect)
    tree = query_text.parse(sql, dialect)
    for call in list(filter(rewrites.is_now, tree.find_all(exp.Anonymous))):
        call.replace(exp.CurrentTimestamp())
    if isinstance(database, Session):
        return translate(tree.sql("duckdb"), database.dialect)
    return tree.sql(database.sqlglot)


@dataclass(frozen=True)
class WholeQuery:
    sql: str
    dialect: str
    tables: Mapping[str, Sql]  # by their case-folded names in the query; all in one database
    timeout: float
    contract: str  # the name with which queries are tagged

    def _bound(self, database: Database, is_empty: bool) -> str:
        """The query in the database's dialect, with its real table names."""

        def quote(name: str) -> str:
            return exp.to_identifier(name, quoted=True).sql(database.sqlglot)

        def rows_of(mention: query_text.Mention) -> str:
            source = self.tables[mention.name.casefold()]
            rows = database.find(source.table).written(quote) if source.table else source.subquery
            return f"(SELECT * FROM {rows} AS s WHERE 1 = 0)" if is_empty else rows

        sql = _in_its_dialect(self.sql, self.dialect, database)
        return query_text.with_tables(sql, database.sqlglot, rows_of)

    @contextmanager
    def _opened(self, outputs: str, is_empty: bool = False, copy_rows: int = 0) -> Iterator[Table]:
        """Open the query's result like any source: read-only, with the same locks and time limit."""
        place = next(iter(self.tables.values()))
        options = ReadOptions(timeout=self.timeout)
        guide = Guide({}, options, None, [], verbatim=True, copy_rows=copy_rows)
        with (
            scratch_folder() as scratch,
            databases.connect(place, options, self.contract) as database,
        ):
            query = f"SELECT {outputs} FROM ({self._bound(database, is_empty)}\n) AS returned"
            source = replace(place, table=None, query=query, time_column=None)
            with database.open_batch(source, guide, scratch) as table:
                yield table

    def _count(self, is_empty: bool) -> int:
        with self._opened("count(*) AS n", is_empty) as table:
            (count,) = table.fields.values()
            found = table.run(f"SELECT {count.alias} FROM {table.relation}")
        return int(found[0][0]) if found else 0  # a dry run returns no row

    def flaw(self) -> str | None:
        """The error that the query gives even on empty tables, or None.

        Such an error quotes no value.
        """
        try:
            self._count(is_empty=True)
        except Unavailable:
            raise
        except Exception as error:  # each engine has its own errors
            return first_line(error)
        return None

    @contextmanager
    def _quoting_no_value(self) -> Iterator[None]:
        try:
            yield
        except Unavailable:
            raise
        except Exception:  # each engine has its own errors
            raise SidecheckError(self.flaw() or "it fails on one of the tables' values") from None

    def count(self) -> int:
        """The number of rows that the query returns. None of them leaves the database."""
        with self._quoting_no_value():
            return self._count(is_empty=False)

    def columns(self) -> dict[str, Kind | None]:
        """The query's columns and their kinds, found without reading a row."""
        try:
            with self._opened("*", is_empty=True) as table:
                return {name: field.stored for name, field in table.as_delivered.fields.items()}
        except Exception as error:  # each engine has its own errors
            raise SidecheckError(first_line(error)) from None

    def write(self, rule: str, path: Path) -> int:
        """Write the query's rows to a file as failures of this rule, and return their number."""
        with self._quoting_no_value(), self._opened("*", copy_rows=sys.maxsize) as table:
            return row_files.split(table, [(rule, measure.violates("1 = 0"))], path, None)[0]


def copied(table: Table, folder: Path, number: int) -> Sql:
    """Copy a table into a DuckDB database in this folder, where it can be joined with others."""
    if table.rows > MAX_COPIED:
        raise SidecheckError(
            f"its tables are not in one database, and one has more than {MAX_COPIED:,} rows to copy"
        )
    database, rows = folder / "copies.duckdb", folder / f"{number}.parquet"
    row_files.split(table, [], folder / "none.parquet", rows)
    duckdb.connect(database, config=embedded.SAFE).close()
    return Sql(f"duckdb:///{database}", query=f"SELECT * FROM read_parquet({literal(str(rows))})")
