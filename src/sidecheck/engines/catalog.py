"""What a database says of its tables."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb
import sqlalchemy as sa

from sidecheck.engines import databases, duckdb_file
from sidecheck.errors import SidecheckError, first_line, suggest
from sidecheck.sources import Sql

_OWN_TABLES = "sidecheck_"  # a store may share the database
# Without partitions, whose rows are their parent's, and without what extensions have brought.
_IN_POSTGRES = """
    SELECT nspname, relname FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
    AND nspname !~ '^pg_' AND nspname <> 'information_schema' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
    )
"""
_IN_DUCKDB = """
    SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints() WHERE schema_name = ? AND table_name = ?
"""


@dataclass(frozen=True)
class Constraints:
    key: list[str] = field(default_factory=list)
    # For a column, its parent table and the column there.
    references: dict[str, tuple[str, str]] = field(default_factory=dict)
    indexed: set[str] = field(default_factory=set)  # the first column of each index


@contextmanager
def _explained(source: Sql) -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, duckdb.Error, SidecheckError, ImportError) as error:
        place, cause = repr(source).partition("#")[0], getattr(error, "orig", None) or error
        raise SidecheckError(f"Cannot read {place}: {first_line(cause)}") from None


def _qualified(schema: str | None, name: str) -> str:
    return f"{schema}.{name}" if schema else name


def _listed(db: sa.Connection, schemas: Collection[str]) -> dict[str | None, list[str]]:
    """By schema. A schema of MariaDB is a database, so only that of the URL is listed unasked."""
    inspector, found = sa.inspect(db), dict[str | None, list[str]]()
    known = inspector.get_schema_names()
    for schema in set(schemas).difference(known):
        raise SidecheckError(f'there is no schema "{schema}". {suggest(schema, known)}')
    if db.dialect.name == "postgresql":
        for schema, name in db.exec_driver_sql(_IN_POSTGRES):
            found.setdefault(schema, []).append(name)
        return {schema: found.get(schema, []) for schema in schemas or found}
    for wanted in schemas or [inspector.default_schema_name or ""]:
        own = None if wanted in ("", inspector.default_schema_name) else wanted
        found[own] = [*inspector.get_table_names(own), *inspector.get_view_names(own)]
    return found


def tables(source: Sql, schemas: Collection[str]) -> dict[str, str]:
    """The tables and views of the source's database: as a source names them, and without a schema."""
    with _explained(source):
        if duckdb_file.is_named_by(source):
            with duckdb_file.connect(source) as file:
                places = duckdb_file.tables(file)
            known = {schema for schema, _ in places.values()}
            for schema in set(schemas) - known:
                raise SidecheckError(f'there is no schema "{schema}". {suggest(schema, known)}')
            found = {key: name for key, (own, name) in places.items() if own in (schemas or known)}
        else:
            with databases.connect(source) as db:
                listed = _listed(db, schemas)
            found = {_qualified(own, name): name for own, names in listed.items() for name in names}
    return {key: name for key, name in sorted(found.items()) if not name.startswith(_OWN_TABLES)}


def _in_duckdb(source: Sql) -> Constraints:
    found = Constraints()
    with duckdb_file.connect(source) as db:
        schema, name = duckdb_file.place_of(db, source.table or "")
        for kind, columns, parent, theirs in db.execute(_IN_DUCKDB, [schema, name]).fetchall():
            if kind == "PRIMARY KEY":
                found.key.extend(columns)
            elif kind == "FOREIGN KEY" and len(columns) == 1:
                found.references[columns[0]] = f"{schema}.{parent}".removeprefix("main."), theirs[0]
    return found


def constraints(source: Sql) -> Constraints:
    """Foreign keys of several columns are left out."""
    with _explained(source):
        if duckdb_file.is_named_by(source):
            return _in_duckdb(source)
        with databases.connect(source) as db:
            inspector, table = sa.inspect(db), databases.origin_of(db, source)
            if table.name in inspector.get_view_names(table.schema):  # MariaDB wants SHOW VIEW
                return Constraints()
            place = table.name, table.schema
            key = inspector.get_pk_constraint(*place)["constrained_columns"]
            firsts = (index["column_names"][0] for index in inspector.get_indexes(*place))
            found = Constraints(key, indexed={*key[:1], *filter(None, firsts)})
            for link in inspector.get_foreign_keys(*place, postgresql_ignore_search_path=True):
                if len(link["constrained_columns"]) == len(link["referred_columns"]) == 1:
                    parent = _qualified(link["referred_schema"], link["referred_table"])
                    found.references[link["constrained_columns"][0]] = (
                        parent,
                        link["referred_columns"][0],
                    )
            return found
