"""PostgreSQL."""

import json
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sidecheck.engines import embedded, runner
from sidecheck.engines.dialects import generic, postgres_copy, postgres_writes
from sidecheck.engines.dialects.dialect import ORDERED_SETS, Dialect, Json, TypeMapping
from sidecheck.engines.dialects.postgres_snapshot import (
    Snapshot,
    explained,
    without_prepared_statements,
)
from sidecheck.engines.queries import Rows
from sidecheck.engines.runner import SelectedRows
from sidecheck.engines.session import (
    Constraints,
    Relation,
    ServerColumn,
    Session,
    WriteTrace,
    require_schemas,
)
from sidecheck.engines.table import Reloaded, Table
from sidecheck.sources import Guide, Sql
from sidecheck.sources.formats.literals import SPACES, literal
from sidecheck.sources.formats.typed_text import TypedText
from sidecheck.sources.names import TableName
from sidecheck.sources.sql import Unmatched

_DOUBLE = "nullif(CAST({0} AS float8), 'NaN')"
_TEXT = 'CAST({0} AS text) COLLATE "C"'
# Infinite times become the first or the last day that every engine supports.
_TIME = (
    "CASE WHEN isfinite({0}) THEN CAST({0} AS timestamp) WHEN {0} = 'infinity' "
    "THEN TIMESTAMP '9999-12-31' WHEN {0} = '-infinity' THEN TIMESTAMP '0001-01-01' END"
)
DIALECT = Dialect(
    "PostgreSQL",
    "postgres",
    types={
        r"int[248]$": TypeMapping("integer"),
        r"oid$": TypeMapping("integer", "CAST({0} AS bigint)"),
        r"numeric\(\d+,0\)": TypeMapping("integer", "nullif({0}, 'NaN')"),
        r"float4$": TypeMapping("decimal", _DOUBLE, single=True),
        r"(float8|numeric)\b": TypeMapping("decimal", _DOUBLE),
        r"money$": TypeMapping("decimal", "CAST(CAST({0} AS numeric) AS float8)"),
        r"date$": TypeMapping("timestamp", _TIME, is_date=True),
        r"timestamp$": TypeMapping("timestamp", _TIME),
        r"timestamptz$": TypeMapping("timestamp", _TIME, zoned=True),
        r"bool$": TypeMapping("boolean"),
        r"interval$": TypeMapping("text", _TEXT, seconds="date_part('epoch', {0})"),
        r"inet$": TypeMapping("text", 'abbrev({0}) COLLATE "C"'),  # a cast would add /32
        r"list$": TypeMapping("text", _TEXT, items="{0}"),
        r"(jsonb?|composite)$": TypeMapping("text", _TEXT, json="to_jsonb({0})"),
        r"": TypeMapping("text", _TEXT),
    },
    functions={
        **ORDERED_SETS,
        "timetounix": "date_part('epoch', {0})",
        "time of micros": "TIMESTAMP 'epoch' + ({0}) * INTERVAL '1 microsecond'",
        "hash text": "hashtextextended({0}, {1})",
        "row_hash": "hash_record_extended(ROW({all}), 0)",
        "regexplike": "{0} ~ {1}",
        # Flags such as (?i) must come first.
        "regexpfullmatch": r"{0} ~ (regexp_replace({1}, '^(\(\?[is]+\))?', '\1^(?:') || ')$')",
        "round places": "CAST(round(CAST({0} AS numeric), {1}) AS float8)",
        "trim": f"btrim({{0}}, '{SPACES}')",
        "contains": "strpos({0}, {1}) > 0",
        **{part: f"floor(date_part('{part}', {{0}}))" for part in ("hour", "minute", "second")},
        **{part: f"date_part('{part}', {{0}})" for part in ("quarter", "week")},
        "dayofyear": "date_part('doy', {0})",
        "log": "ln({1}) / ln({0})",
        "endswith": "right({0}, length({1})) = {1}",
        "arraysize": "cardinality({0})",
        "arraymin": "SELECT min(item) FROM unnest({0}) AS item",
        "arraymax": "SELECT max(item) FROM unnest({0}) AS item",
        "arraycontains": "{1} = ANY({0})",
        "arraycontainsall": "CAST({0} AS text[]) @> CAST({1} AS text[])",
    },
    json=Json(
        entries='SELECT key COLLATE "C" AS k, CAST(value AS text) AS v FROM ({0}) AS o, '
        "jsonb_each(CASE WHEN jsonb_typeof(j) = 'object' THEN j END)",
        child="({0} -> {1})",
        text="(({0} #>> '{{}}') COLLATE \"C\")",
    ),
    view="{name} AS NOT MATERIALIZED ({query})",
    shared="{name} AS MATERIALIZED ({query})",
    lacks=frozenset({"parallel distinct"}),
    is_strict=False,
)

# Leaves out partitions and child tables, whose rows their parent shows, and extensions' own tables.
_TABLES = """
    SELECT nspname, relname FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_'
    AND nspname <> 'information_schema' AND c.oid NOT IN (SELECT inhrelid FROM pg_inherits)
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
    )
"""
# A foreign key to a partitioned table has a copy for each partition, which conparentid filters out.
_FOREIGN_KEYS = """
    SELECT own.attname, nspname, relname, theirs.attname FROM pg_constraint
    JOIN pg_class AS c ON c.oid = confrelid JOIN pg_namespace AS n ON n.oid = relnamespace
    JOIN pg_attribute AS own ON own.attrelid = conrelid AND own.attnum = conkey[1]
    JOIN pg_attribute AS theirs ON theirs.attrelid = confrelid AND theirs.attnum = confkey[1]
    WHERE conrelid = to_regclass(:name) AND cardinality(conkey) = 1 AND conparentid = 0
"""
_TABLE_FACTS = """
    SELECT relkind IN ('r', 'm') AND NOT relhassubclass, has_table_privilege(oid, 'SELECT'), (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND has_column_privilege(c.oid, attnum, 'SELECT')
    ), ARRAY(SELECT CAST(attname AS text) FROM pg_attribute WHERE attrelid = c.oid AND attnotnull),
    ARRAY(
        SELECT CAST(attname AS text) FROM pg_index JOIN pg_attribute
        ON attrelid = indrelid AND attnum = indkey[0] WHERE indrelid = c.oid AND indisunique
        AND indisvalid AND indnkeyatts = 1 AND indpred IS NULL AND (relkind = 'p' OR NOT relhassubclass)
    )
    FROM pg_class AS c WHERE oid = to_regclass({name})
"""
_TYPE_NAMES = """
    SELECT oid, CASE WHEN typtype = 'c' THEN 'composite' WHEN typcategory = 'A' THEN 'list'
    WHEN typnamespace = 'pg_catalog'::regnamespace THEN CAST(typname AS text) ELSE 'other' END
    FROM pg_type WHERE oid IN ({codes})
"""
# Steps of a plan whose rows may differ from one run to the next, even in one snapshot.
_VOLATILE = re.compile(
    r'"Node Type": "(Foreign Scan|Sample Scan|Limit|Unique|WindowAgg|Aggregate)"'
)
_ATTEMPTS = 3  # attempts to read a table that is being reloaded


@cache
def _dialect(has_ctid: bool, has_icu: bool) -> Dialect:
    cased = '({0} COLLATE "und-x-icu")' if has_icu else '({0} COLLATE "default")'
    own = {name: f'{name}{cased} COLLATE "C"' for name in ("upper", "lower")}
    own["hash"] = "hashtid({0})" if has_ctid else "hashint8({0})"
    return replace(DIALECT, functions={**DIALECT.functions, **own})


def _limit(seconds: float) -> str:
    return f"SET LOCAL statement_timeout = {max(1, round(seconds * 1000))}"


def _type_name(description: Any, names: dict[int, str]) -> str:
    # the DB-API's order
    name, digits, scale = names[description[1]], description[4], description[5]
    return f"numeric({digits},{scale})" if name == "numeric" and digits else name


class Postgres(Session):
    dialect, sqlglot = DIALECT, DIALECT.sqlglot

    def __init__(self, db: sa.Connection, timeout: float, contract: str) -> None:
        super().__init__(timeout, contract)
        self._db, self._snapshot = db, Snapshot(db, timeout)

    def lookup(self, name: TableName) -> TableName | None:
        local = name._replace(catalog=None)
        asked = sa.text("SELECT to_regclass(:name) IS NOT NULL, current_database()")
        is_there, database = self._db.execute(asked, {"name": local.written(DIALECT.quote)}).one()
        return local if is_there and name.catalog in (None, database) else None

    def tables(self, schemas: Collection[str]) -> list[TableName]:
        require_schemas(schemas, sa.inspect(self._db).get_schema_names())
        found = [TableName(None, *row) for row in self._db.exec_driver_sql(_TABLES)]
        return [own for own in found if not schemas or own.schema in schemas]

    def constraints(self, name: TableName) -> Constraints:
        links = self._db.execute(sa.text(_FOREIGN_KEYS), {"name": name.written(DIALECT.quote)})
        references = {
            column: (str(TableName(None, schema, parent)), key)
            for column, schema, parent, key in links
        }
        return replace(generic.constraints(self._db, name), references=references)

    def trace(self, name: TableName) -> WriteTrace | None:
        return postgres_writes.trace(self._db, name.written(DIALECT.quote))

    def resolve(self, name: TableName, view: TableName | None) -> TableName | None:
        """No view context is needed, since PostgreSQL prints a view's definition for our search path."""
        return self.lookup(name)

    def functions(self) -> dict[str, bool]:
        return postgres_writes.functions(self._db)

    def writes(self, source: Sql) -> list[WriteTrace] | None:
        """The source's traces. This raises if the source is locked or may no longer be read."""
        self._db.rollback()  # to free the last source's lock, and to get fresh statistics
        limits = f"SET LOCAL lock_timeout = '2s'; {_limit(self.timeout)}"
        self._db.exec_driver_sql(f"SET TRANSACTION READ ONLY; {limits}")
        rows = self.find(source.table).written(DIALECT.quote) if source.table else source.subquery
        as_it_is = {"no_parameters": True}
        self._db.exec_driver_sql(f"SELECT 1 FROM {rows} AS s LIMIT 0", execution_options=as_it_is)
        return super().writes(source)

    def fetch(self, query: str) -> Rows:
        return self._snapshot.fetch(self.tagged(query))

    def stream(self, query: str, size: int) -> Iterator[Rows]:
        self._snapshot.run(self.tagged(f"DECLARE batch NO SCROLL CURSOR FOR {query}"))
        while rows := self._snapshot.run(f"FETCH {size} FROM batch", resumable=False)[1]:
            yield rows
        self._snapshot.run("CLOSE batch", resumable=False)

    def describe(self, rows: str, table: TableName | None, guide: Guide) -> Relation:
        """Describe the source.

        A role that may read only some columns gets those, and cannot use ctid.
        """
        has_ctid, filled, unique = False, [], []
        self._snapshot.begin()
        if table:
            ((is_heap, may_read_all, granted, filled, unique),) = self.fetch(
                _TABLE_FACTS.format(name=literal(rows))
            )
            has_ctid = is_heap and may_read_all
            if granted and not may_read_all:
                rows = f"(SELECT {granted} FROM {rows})"
        no_rows = f"SELECT * FROM {rows} AS s WHERE false"
        self._snapshot.run(no_rows)  # waits for any reload, since the snapshot must be newer
        self._snapshot.begin(parallel=has_ctid)  # without ctid, rows are identified by their order
        described = self._snapshot.run(no_rows)[0]
        codes = ", ".join({str(int(description[1])) for description in described})
        types: dict[int, str] = dict(self.fetch(_TYPE_NAMES.format(codes=codes)))
        ((has_icu,),) = self.fetch("SELECT to_regcollation('\"und-x-icu\"') IS NOT NULL")
        self.dialect = _dialect(has_ctid, has_icu)
        columns = []
        for index, own in enumerate(described):
            name, type_ = own[0], _type_name(own, types)
            nullable, is_unique = name not in filled, name in unique
            columns.append(ServerColumn(name, f"s.r{index}", type_, nullable, is_unique=is_unique))
        aliases = ", ".join(f"r{index}" for index in range(len(columns)))
        position = "s.ctid" if has_ctid else "row_number() OVER ()"
        return Relation(f"{rows} AS s({aliases})", columns, position)

    def hold(self, probe: str) -> None:
        self._snapshot.lock(probe)

    def _is_repeatable(self, rows: SelectedRows) -> bool:
        """Whether the query's plan shows that it gives the same rows on every run in this snapshot."""
        ((steps,),) = self.fetch(f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT * {rows.sql}")
        plan = json.dumps(steps, ensure_ascii=False)
        if _VOLATILE.search(plan):
            return False
        calls = re.findall(r'\\"([^"]+)\\"\(|([\w$]+)\(', plan)
        names = ", ".join({literal(quoted or plain) for quoted, plain in calls}) or "NULL"
        return not self.fetch(
            f"SELECT 1 FROM pg_proc WHERE provolatile = 'v' AND proname IN ({names}) LIMIT 1"
        )

    def _is_copied(self, rows: SelectedRows, most: int) -> bool:
        """Whether to measure a local copy.

        That is done if there are at most `most` rows, or if the rows may differ between runs.
        """
        if runner.is_dry_run():
            return False
        if most == sys.maxsize or (most and not rows.fetch("SELECT 1", f" OFFSET {most} LIMIT 1")):
            return True
        return not self._is_repeatable(rows)

    def _select(self, source: Sql, guide: Guide) -> SelectedRows:
        return runner.of_period(runner.select(self, source, guide), source, guide)

    def _read(self, source: Sql, guide: Guide, scratch: Path) -> Table | TypedText:
        may_be_empty = isinstance(source, Unmatched)
        for _ in range(_ATTEMPTS):
            try:
                rows = self._select(source, guide)
                if not may_be_empty and self._snapshot.has_writers and not rows.has_any():
                    self._snapshot.await_writers()
                    rows = self._select(source, guide)
                # With `only`, each statement stands alone, so they need not see the same rows.
                stays = guide.in_place or bool(guide.only)
                if not stays and self._is_copied(rows, guide.copy_rows):
                    return postgres_copy.fetch(rows, guide, scratch / "batch.csv")
                return runner.in_place(rows, guide)
            except Reloaded:
                continue
        raise Reloaded

    @contextmanager
    def open_batch(self, source: Sql, guide: Guide, scratch: Path) -> Iterator[Table]:
        with self._snapshot:
            batch = self._read(source, guide, scratch)
            if isinstance(batch, Table):
                yield replace(batch, may_be_copied=True)
                return
        self._db.rollback()
        with embedded.open_batch(batch, guide, scratch) as table:
            yield table


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[Postgres]:
    with (
        generic.connection_to(source) as db,
        without_prepared_statements(db.connection.dbapi_connection),
    ):
        try:
            db.exec_driver_sql(_limit(timeout))
            yield Postgres(db, timeout, contract)
        except sa.exc.DBAPIError as error:
            raise explained(error, timeout) from None
