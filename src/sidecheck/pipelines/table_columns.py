"""Give a target table the dataset's columns. Indexes, constraints, grants and other columns stay."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from sidecheck.errors import SidecheckError
from sidecheck.pipelines.refusals import Refused

_IS_IN_USE = sa.text("""
    SELECT attacl IS NOT NULL OR EXISTS (
        SELECT FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
    ) FROM pg_attribute WHERE attrelid = CAST(:table AS regclass) AND attname = :column
""")
_IS_REFERENCED = sa.text(
    "SELECT EXISTS (SELECT FROM pg_constraint WHERE confrelid = CAST(:table AS regclass))"
)
_DEFINITIONS = sa.text(
    "SELECT sql FROM sqlite_master WHERE tbl_name = :table COLLATE NOCASE AND sql IS NOT NULL "
    "ORDER BY type <> 'table'"
)


@dataclass(frozen=True)
class Alignment:
    added: list[str]  # columns that are new, or were recreated without their values
    retyped: bool  # a change of type may have rounded existing values
    emptied: list[str]  # no longer delivered, but kept because the table's owner depends on them
    rows_matter: bool  # deleting rows would lose the owner's values or break foreign keys


def _alter(db: sa.Connection, table: sa.Table, change: str) -> None:
    db.exec_driver_sql(f"ALTER TABLE {db.dialect.identifier_preparer.format_table(table)} {change}")


def _regclass(db: sa.Connection, table: sa.Table) -> str:
    """The table's name as a value, without the doubled "%" that a statement needs."""
    return db.dialect.identifier_preparer.format_table(table).replace("%%", "%")


def _drop(db: sa.Connection, table: sa.Table, column: str) -> bool:
    """Drop a column unless something depends on it, and return whether it was dropped.

    PostgreSQL would silently drop its indexes and constraints too.
    """
    names = {"table": _regclass(db, table), "column": column}
    if db.dialect.name == "postgresql" and db.scalar(_IS_IN_USE, names):
        return False
    try:
        with db.begin_nested():
            _alter(db, table, f"DROP COLUMN {db.dialect.identifier_preparer.quote(column)}")
    except sa.exc.OperationalError:  # SQLite refuses to drop a column that is in use
        return False
    return True


def _retype(db: sa.Connection, table: sa.Table, column: str, old: str, new: str) -> bool:
    """Change a column's type, and return whether it kept its values."""
    spell = db.dialect.identifier_preparer
    quoted, name = spell.quote(column), spell.format_table(table)
    if db.dialect.name == "postgresql":
        # A column of nulls may have had any type, and not all can be cast to each other.
        value = f"{quoted}::text::{new}"
        try:
            with db.begin_nested():
                _alter(db, table, f"ALTER {quoted} TYPE {new} USING {value}")
        except sa.exc.DataError:
            _alter(db, table, f"ALTER {quoted} TYPE {new} USING NULL")
            return False
        return True
    # SQLite cannot change a type. The table is made again from its own definitions.
    create, *others = db.scalars(_DEFINITIONS, {"table": table.name})
    declaration = rf"""([(,]\s*["`\[]?{re.escape(quoted.strip('"'))}["`\]]?\s+){re.escape(old)}"""
    create, found = re.subn(declaration, rf"\g<1>{new}", create, count=1, flags=re.IGNORECASE)
    if not found:
        raise SidecheckError(f'Change the type of "{column}" in {table.name} to {new}.')
    stored = [c["name"] for c in sa.inspect(db).get_columns(table.name) if "computed" not in c]
    listed = ", ".join(map(spell.quote, stored))
    for statement in (
        f"CREATE TEMP TABLE sidecheck_copy AS SELECT {listed} FROM {name}",
        f"DROP TABLE {name}",
        create,
        f"INSERT INTO {name} ({listed}) SELECT * FROM sidecheck_copy",
        "DROP TABLE sidecheck_copy",
        *others,
    ):
        db.exec_driver_sql(statement)
    return True


def align(db: sa.Connection, table: sa.Table, ours: Collection[str]) -> Alignment:
    """Create or alter the table.

    `ours` are the columns that earlier runs made, and others are left alone.
    """
    inspector, spell = sa.inspect(db), db.dialect.identifier_preparer
    if not inspector.has_table(table.name, table.schema):
        table.create(db)
        return Alignment(table.columns.keys(), retyped=False, emptied=[], rows_matter=False)
    found = {c["name"]: c["type"] for c in inspector.get_columns(table.name, table.schema)}
    owners = [name for name in found if name not in ours]
    added, retyped = [], False
    for column in table.columns:
        name, wanted = column.name, column.type.compile(db.dialect)
        if name not in found:
            namesakes = [old for old in found if old.lower() == name.lower() and old in ours]
            if not namesakes:
                _alter(db, table, f"ADD COLUMN {spell.quote(name)} {wanted}")
                added.append(name)
                continue
            _alter(db, table, f"RENAME COLUMN {spell.quote(namesakes[0])} TO {spell.quote(name)}")
            found[name] = found.pop(namesakes[0])
        if name in owners:
            if db.scalar(sa.select(sa.exists().where(column.is_not(None)))):
                raise Refused(f'{table.name} has a column "{name}" of its own. Rename one of them.')
            added.append(name)
        if (present := found[name].compile(db.dialect)) != wanted:
            retyped = True
            if not _retype(db, table, name, present, wanted):
                added.append(name)
    emptied = []
    for name in found:
        if name in ours and name not in table.columns and not _drop(db, table, name):
            stale = sa.table(table.name, sa.column(name), schema=table.schema)
            db.execute(stale.update().values({name: None}).where(stale.c[name].is_not(None)))
            emptied.append(name)
    rows_matter = bool(owners)
    if db.dialect.name == "postgresql" and not rows_matter:
        rows_matter = bool(db.scalar(_IS_REFERENCED, {"table": _regclass(db, table)}))
    return Alignment(added, retyped, emptied, rows_matter)
