"""Write rows to a database table, and leave alone what its owner has added."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from sidecheck.errors import SidecheckError
from sidecheck.pipelines import change_log, parquet_files, table_columns
from sidecheck.pipelines.connections import CHUNK_CELLS, opened, split_name
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.parquet_files import PERIOD
from sidecheck.pipelines.refusals import Refused
from sidecheck.pipelines.storage import read_json, write_json

Periods = list[str] | None  # None stands for all

_TYPES: dict[str, Any] = {
    "bool": sa.Boolean(),
    "u?int": sa.BigInteger(),
    "float|double|halffloat": sa.Double(),
    "decimal": sa.Numeric(),
    "date": sa.Date(),
    "timestamp.*tz": sa.DateTime(timezone=True),
    "timestamp": sa.DateTime(),
    "time": sa.Time(),
    r"\w*binary": sa.LargeBinary(),
    r"\w*list|struct|map": sa.JSON(none_as_null=True),
}


@dataclass(frozen=True)
class Content:
    """What a target is to hold."""

    schema: Any
    rows: Callable[[Periods], Iterator[Any]]
    changed: Periods  # the periods whose rows are to be written


def exists(job: Job) -> bool:
    with opened(job, job.dataset.to.connection) as db:
        return sa.inspect(db).has_table(*split_name(job.dataset.to.table))


def _column(field: Any) -> sa.Column[Any]:
    fits = (type_ for form, type_ in _TYPES.items() if re.match(form, str(field.type)))
    return sa.Column(field.name, next(fits, sa.Text()))


def _survives_sqlite(value: float | Decimal | None) -> bool:
    """Whether SQLite stores a value unchanged. It turns NaN into null, and a decimal into a float."""
    if isinstance(value, Decimal):
        return Decimal(repr(float(value))) == value
    return value is None or not math.isnan(value)


def _check_values(chunk: Any, dialect: str) -> None:
    for name, values in zip(chunk.schema.names, chunk.columns, strict=True):
        is_inexact = pa.types.is_decimal(values.type) or pa.types.is_floating(values.type)
        fits = True
        if dialect == "sqlite" and is_inexact:
            fits = all(map(_survives_sqlite, values.to_pylist()))
        elif pa.types.is_temporal(values.type) and getattr(values.type, "unit", "") == "ns":
            fits = not any(n % 1000 for n in values.drop_null().cast(pa.int64()).to_pylist())
        if not fits:
            raise Refused(
                f"{name} has a value that {dialect} would change. Set types: {{{name}: text}}."
            )


def _insert(db: sa.Connection, table: sa.Table, chunks: Iterator[Any]) -> None:
    size = max(1, CHUNK_CELLS // len(table.columns))
    for chunk in chunks:
        _check_values(chunk, db.dialect.name)
        for start in range(0, len(chunk), size):
            db.execute(table.insert(), chunk.slice(start, size).to_pylist())


def _within(table: sa.Table, periods: Periods) -> Any:
    return sa.true() if periods is None else table.c[PERIOD].in_(periods)


def _row_id(db: sa.Connection, table: sa.Table) -> Any:
    """The database's own address of a row, since the table may have no key."""
    names = ["_rowid_"] if db.dialect.name == "sqlite" else ["tableoid", "ctid"]
    for name in names:
        if name not in table.c:
            table.append_column(sa.Column(name, system=True))
    if db.dialect.name == "sqlite":
        return table.c["_rowid_"]
    return _as_text(db, table, names)


def _as_text(db: sa.Connection, table: sa.FromClause, names: list[str]) -> Any:
    """Some columns as one value, which can be compared whatever their types and nulls."""
    columns = [table.c[name] for name in names]
    if db.dialect.name == "postgresql":
        return sa.cast(sa.func.row(*columns), sa.Text)
    text: Any = sa.literal("")
    for column in columns:
        text = text + sa.func.quote(column, type_=sa.Text) + ","
    return text


def _merge(
    db: sa.Connection, table: sa.Table, content: Content, periods: Periods, identity: list[str]
) -> None:
    """Change only the rows that differ. Rows with the same identity are paired in order."""
    names, metadata = content.schema.names, sa.MetaData()
    new = sa.Table("sidecheck_new", metadata, *map(_column, content.schema), prefixes=["TEMP"])
    id_type = sa.Integer if db.dialect.name == "sqlite" else sa.Text
    ids = [sa.Column(name, id_type, index=True) for name in ("old_id", "new_id")]
    pairs = sa.Table("sidecheck_pairs", metadata, *ids, prefixes=["TEMP"])
    metadata.create_all(db, checkfirst=False)
    _insert(db, new, content.rows(periods))

    def numbered(source: sa.Table) -> Any:
        who = _as_text(db, source, identity)
        turn = sa.func.row_number().over(partition_by=who)
        outputs = _row_id(db, source).label("id"), who.label("who"), turn.label("turn")
        return sa.select(*outputs).where(_within(source, periods)).subquery()

    olds, news = numbered(table), numbered(new)
    same = sa.select(olds.c.id, news.c.id).where(
        olds.c.who == news.c.who, olds.c.turn == news.c.turn
    )
    db.execute(pairs.insert().from_select(["old_id", "new_id"], same))
    is_old, is_new = pairs.c.old_id == _row_id(db, table), pairs.c.new_id == _row_id(db, new)
    db.execute(table.delete().where(_within(table, periods), ~sa.exists().where(is_old)))
    columns = [new.c[name] for name in names]
    paired = sa.select(pairs.c.old_id.label("sidecheck_id"), *columns).where(is_new).subquery()
    differs = _as_text(db, table, names) != _as_text(db, paired, names)
    update = table.update().values({name: paired.c[name] for name in names})
    db.execute(update.where(paired.c.sidecheck_id == _row_id(db, table), differs))
    unpaired = sa.select(*columns).where(~sa.exists().where(is_new))
    db.execute(table.insert().from_select(names, unpaired))
    metadata.drop_all(db, checkfirst=False)


def _identity(job: Job, names: list[str], added: list[str]) -> list[str]:
    """The columns by which an old row is matched with its new version."""
    key = {name.lower() for name in job.dataset.key}
    old = [name for name in names if name not in added]
    if key and key <= set(map(str.lower, old)):
        return [name for name in old if name.lower() in key or name == PERIOD]
    return old


def _check_table(db: sa.Connection, names: list[str]) -> None:
    if db.dialect.name not in ("postgresql", "sqlite"):
        raise SidecheckError("Only PostgreSQL and SQLite can change a table in one transaction.")
    most = db.dialect.max_identifier_length
    for name in names:
        if len(name.encode()) > most:
            raise SidecheckError(f'"{name}" is longer than {most} bytes. Rename it.')


def _archived_columns(job: Job, names: list[str]) -> list[str]:
    """The columns that earlier runs made, told from the archive, since release 0.1.0 kept no list."""
    batches = list(job.kept.batches().values())
    if job.dataset.to.mode == "replace":
        return list(parquet_files.widest(batches[-1:]).names)
    marks = [name for name in names if name in change_log.MARKS]
    return [*parquet_files.widest(batches).names, *marks]


def upload(job: Job, content: Content) -> None:
    """Replace the rows of the periods that changed, in one transaction."""
    to, names = job.dataset.to, content.schema.names
    name, namespace = split_name(to.table)
    table = sa.Table(name, sa.MetaData(), *map(_column, content.schema), schema=namespace)
    record = job.kept.folder / "columns.json"  # the columns that we made, by target
    ours = read_json(record, {})
    if to.place not in ours:
        ours[to.place] = _archived_columns(job, names)
    with opened(job, to.connection) as db:
        _check_table(db, [name, *names])
        if db.dialect.name == "sqlite":  # otherwise its driver would commit each ALTER at once
            db.exec_driver_sql("BEGIN IMMEDIATE")
        change = table_columns.align(db, table, ours[to.place])
        periods = None if change.added or change.retyped else content.changed
        identity = _identity(job, names, change.added)
        if change.rows_matter and identity:
            _merge(db, table, content, periods, identity)
        else:
            db.execute(table.delete().where(_within(table, periods)))
            _insert(db, table, content.rows(periods))
        # Record them before the commit too, or a crash would make our new columns look like the owner's.
        write_json(record, ours | {to.place: [*ours[to.place], *names]})
        db.commit()
    write_json(record, ours | {to.place: [*names, *change.emptied]})
