"""Snowflake, through its own connector."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from math import ceil
from typing import Any

from sidecheck.engines import time_limits
from sidecheck.engines.dialects.dialect import (
    ORDERED_SETS,
    Dialect,
    Json,
    TypeMapping,
    aggregate_of,
    joined_without_nulls,
)
from sidecheck.engines.queries import Rows
from sidecheck.engines.session import (
    CONNECT_SECONDS,
    Constraints,
    Relation,
    ServerColumn,
    Session,
    WriteTrace,
    require_schemas,
    without_values,
)
from sidecheck.engines.table import Unavailable
from sidecheck.errors import SidecheckError, first_line, require
from sidecheck.sources import Guide, Sql
from sidecheck.sources.connections import Connector
from sidecheck.sources.formats.literals import SPACES
from sidecheck.sources.names import TableName


def _plain_pattern(pattern: str) -> tuple[str, str]:
    """A pattern and its flags as Snowflake takes them.

    Its regexes are POSIX: flags such as (?i) are an argument, and every group captures.
    """
    flags = re.match(r"'\(\?([is]+)\)", pattern)
    if flags:
        pattern = f"'{pattern[flags.end() :]}"
    return re.sub(r"(?<!\\)\(\?:", "(", pattern), f"'c{flags[1] if flags else ''}'"


def _matches_whole(text: str, pattern: str) -> str:
    return "REGEXP_LIKE({}, {}, {})".format(text, *_plain_pattern(pattern))


def _matches_part(text: str, pattern: str) -> str:
    plain, flags = _plain_pattern(pattern)
    return f"REGEXP_INSTR({text}, {plain}, 1, 1, 0, {flags}) > 0"


def _without_last_zeros(time: str) -> str:
    return rf"REGEXP_REPLACE(REGEXP_REPLACE({time}, '([.][0-9]*[1-9])0+$', '\\1'), '[.]0+$', '')"


_DOUBLE = "CAST({0} AS DOUBLE)"
_IN_UTC = "CAST(CONVERT_TIMEZONE('UTC', {0}) AS TIMESTAMP_NTZ)"
# Not all of Snowflake's formats accept an offset such as +01 or +0100, and none is documented to
# accept Z.
_WITH_FULL_ZONE = (
    r"REGEXP_REPLACE(REGEXP_REPLACE(REPLACE(CAST({0} AS VARCHAR), 'Z', '+00'), "
    r"'(:.*[+-][0-9][0-9])$', '\\1:00'), "
    r"'(:.*[+-][0-9][0-9])([0-9][0-9])$', '\\1:\\2')"
)
_VARIANT = "CAST({0} AS VARIANT)"
_JSON = "CASE WHEN TO_JSON({0}) <> 'null' THEN TO_JSON({0}) END"
# Snowflake's TRY_CAST takes only text, so sqlglot would write a CAST, which fails on a bad value.
_TRY_CAST = (
    "CAST(CASE WHEN NOT IS_VARCHAR(TO_VARIANT({0})) "
    "OR TRY_CAST(CAST({0} AS VARCHAR) AS {1}) IS NOT NULL THEN {0} END AS {1})"
)
_TRIED = (
    *("tinyint", "smallint", "int", "bigint", "decimal", "float", "double"),
    *("boolean", "date", "time", "timestamp", "timestamptz"),
)
DIALECT = Dialect(
    "Snowflake",
    "snowflake",
    types={
        r"FIXED\(\d+,0\)": TypeMapping("integer"),
        r"FIXED": TypeMapping("decimal", "CAST({0} AS DOUBLE)", exported="{0}"),
        r"REAL": TypeMapping("decimal", "NULLIF({0} + 0, CAST('NaN' AS DOUBLE))"),
        r"DECFLOAT": TypeMapping("decimal", "CAST({0} AS DOUBLE)"),
        r"BOOLEAN": TypeMapping("boolean"),
        r"DATE": TypeMapping(
            "timestamp", "CAST({0} AS TIMESTAMP_NTZ)", is_date=True, exported="{0}"
        ),
        r"TIMESTAMP_(LTZ|TZ)": TypeMapping("timestamp", _IN_UTC, zoned=True),
        r"TIMESTAMP": TypeMapping("timestamp"),
        r"TIME": TypeMapping("text", _without_last_zeros("CAST({0} AS VARCHAR)")),
        r"TEXT": TypeMapping(
            "text", "COLLATE({0}, '')"
        ),  # a column's own collation may ignore case
        r"BINARY": TypeMapping("text", "HEX_ENCODE({0})"),
        r"ARRAY": TypeMapping("text", _JSON.format(_VARIANT), items="CAST({0} AS ARRAY)"),
        r"VARIANT|OBJECT": TypeMapping("text", _JSON.format(_VARIANT), json=_VARIANT),
        r"MAP": TypeMapping("text", _JSON.format(_VARIANT)),
        r"VECTOR": TypeMapping("text", "TO_JSON(CAST({0} AS ARRAY))"),
        r"GEO": TypeMapping("text", "ST_ASWKT({0})"),
        r"": TypeMapping("text", "CAST({0} AS VARCHAR)"),
    },
    functions={
        **ORDERED_SETS,
        "percentilecont": "PERCENTILE_CONT({1}) WITHIN GROUP (ORDER BY CAST({0} AS DOUBLE))",
        "cast timestamptz": _IN_UTC.format(f"CAST({_WITH_FULL_ZONE} AS TIMESTAMP_TZ)"),
        "text of time": _without_last_zeros("TO_VARCHAR({0}, 'YYYY-MM-DD HH24:MI:SS.FF6')"),
        **{f"try {type_}": _TRY_CAST for type_ in _TRIED},
        "timetounix": "CAST(DATE_PART(epoch_microsecond, {0}) AS DOUBLE) / 1000000",
        "time of micros": "TO_TIMESTAMP_NTZ({0}, 6)",
        # Snowflake's numbers are decimals, whose quotients, means and variances keep only six places.
        "float": "CAST('{0}' AS DOUBLE)",
        "div": "CAST({0} AS DOUBLE) / {1}",
        "avg": aggregate_of("AVG", _DOUBLE),
        "variance": aggregate_of("VAR_SAMP", _DOUBLE),
        "variancepop": aggregate_of("VAR_POP", _DOUBLE),
        "intdiv": "CAST(({0} - MOD({0}, {1})) / {1} AS BIGINT)",
        "rand": "UNIFORM(CAST(0 AS DOUBLE), CAST(1 AS DOUBLE), RANDOM())",
        "regexplike": _matches_part,
        "regexpfullmatch": _matches_whole,
        "replace all": "REGEXP_REPLACE({0}, {1}, {2})",
        "regexpreplace": "REGEXP_REPLACE({0}, {1}, {2}, 1, 1)",
        "regexpextract": None,  # Snowflake returns null without a match
        "concatws": joined_without_nulls,
        # The plain functions depend on WEEK_START and WEEK_OF_YEAR_POLICY.
        "dayofweek": "MOD(DATE_PART(dayofweekiso, {0}), 7)",
        "week": "DATE_PART(weekiso, {0})",
        "log10": "LOG(10, {0})",
        "trim": f"TRIM({{0}}, '{SPACES}')",
        "countif": "COUNT(CASE WHEN {0} THEN 1 END)",  # COUNT_IF is null where no row counts
        # The built-in functions treat JSON's null as a value.
        "arraymin": "ARRAY_MIN(ARRAY_COMPACT({0}))",
        "arraymax": "ARRAY_MAX(ARRAY_COMPACT({0}))",
        "arraycontains": "ARRAY_CONTAINS(TO_VARIANT({1}), {0})",
        "arraycontainsall": "ARRAY_SIZE(ARRAY_EXCEPT(ARRAY_DISTINCT({1}), {0})) = 0",
        "row_hash": "MOD(HASH({all}), 9223372036854775807)",
        "hash text": "HASH({0})",
    },
    json=Json(
        entries="SELECT f.key AS k, TO_JSON(f.value) AS v FROM ({0}) AS o, "
        "LATERAL FLATTEN(INPUT => o.j, MODE => 'OBJECT') AS f WHERE f.key IS NOT NULL",
        child="{0}[{1}]",
        text=f"CASE WHEN LEFT(TO_JSON({{0}}), 1) = '\"' THEN CAST({{0}} AS VARCHAR) ELSE {_JSON} END",
    ),
    instant="CAST('{0} +00:00' AS TIMESTAMP_TZ)",
    lacks=frozenset({"intervals"}),
)

_CANCELLED, _BAD_DATA, _NO_CONNECTION = "57014", "22", "08"  # a SQLSTATE, and two classes of them
_SWITCHES = {"true": True, "false": False}


def _information(database: str | None) -> str:
    return f"{DIALECT.quote(database)}.information_schema" if database else "information_schema"


class Snowflake(Session):
    dialect, sqlglot = DIALECT, DIALECT.sqlglot

    def __init__(self, connection: Any, timeout: float, contract: str) -> None:
        super().__init__(timeout, contract)
        self._connection = connection

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        from snowflake.connector.errors import Error

        try:
            with closing(self._connection.cursor()) as cursor:
                yield cursor
        except Error as error:
            cause = first_line(Exception(" ".join(str(error.raw_msg or error).split())))
            state = error.sqlstate or ""
            if state == _CANCELLED:
                raise time_limits.exceeded(self.timeout, cause) from None
            if state.startswith(_NO_CONNECTION):
                raise Unavailable(cause) from None
            is_of_a_value = state.startswith(_BAD_DATA)
            raise SidecheckError(without_values(cause) if is_of_a_value else cause) from None

    def _execute(self, cursor: Any, query: str) -> Any:
        """Run a query with per-statement settings, so that a caller's session is unchanged."""
        settings = {
            "QUERY_TAG": self.tag,
            "STATEMENT_TIMEOUT_IN_SECONDS": str(ceil(self.timeout)),
            "TIMEZONE": "UTC",
            "WEEK_START": "1",
            "DATE_INPUT_FORMAT": "AUTO",
            "TIMESTAMP_INPUT_FORMAT": "AUTO",
            "TIME_OUTPUT_FORMAT": "HH24:MI:SS.FF9",  # a TIME is measured as its text
        }
        return cursor.execute(
            self.tagged(query), timeout=ceil(self.timeout), _statement_params=settings
        )

    def fetch(self, query: str) -> Rows:
        with self._cursor() as cursor:
            return list(self._execute(cursor, query).fetchall())

    def stream(self, query: str, size: int) -> Iterator[Rows]:
        with self._cursor() as cursor:
            self._execute(cursor, query)
            while rows := cursor.fetchmany(size):
                yield rows

    def _records(self, query: str) -> list[dict[str, Any]]:
        with self._cursor() as cursor:
            rows = self._execute(cursor, query).fetchall()
            names = [column.name.lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _shown(self, command: str) -> list[dict[str, Any]]:
        """Run a SHOW command, which needs no running warehouse."""
        return self._records(f"SHOW {command}")

    def _catalog(self, database: str | None, outputs: str, test: str = "TRUE") -> Rows:
        return self.fetch(f"SELECT {outputs} FROM {_information(database)}.tables WHERE {test}")

    def _entry(self, name: TableName, listing: str = "tables") -> dict[str, Any]:
        """A table's row in the catalog.

        All columns are fetched, since they differ between releases.
        """
        schema, table = DIALECT.literal(name.schema or ""), DIALECT.literal(name.name)
        found = self._records(
            f"SELECT * FROM {_information(name.catalog)}.{listing} "
            f"WHERE table_schema = {schema} AND table_name = {table}"
        )
        return found[0] if found else {}

    def lookup(self, name: TableName) -> TableName | None:
        """Find a table by its exact name, or else in upper case, as Snowflake reads unquoted names."""
        database = name.catalog
        if database:
            known = [row["name"] for row in self._shown("DATABASES")]
            database = next((own for own in (database, database.upper()) if own in known), None)
            if database is None:
                return None

        def is_named(column: str, part: str) -> str:
            return f"{column} IN ({DIALECT.literal(part)}, {DIALECT.literal(part.upper())})"

        schema = is_named("table_schema", name.schema or self._connection.schema or "PUBLIC")
        test = f"{schema} AND {is_named('table_name', name.name)}"
        found = self._catalog(database, "table_catalog, table_schema, table_name", test)
        # Upper case sorts first, so the maximum is the exact spelling if both exist.
        return TableName(*max(found)) if found else None

    def tables(self, schemas: Collection[str]) -> list[TableName]:
        """List tables. A schema of another database is named as database.schema."""
        found = []
        for wanted in schemas or [""]:
            database, _, schema = wanted.rpartition(".")
            rows = self._catalog(database.upper() or None, "table_schema, table_name")
            listed = [TableName(database.upper() or None, *row) for row in rows]
            listed = [own for own in listed if (own.schema or "").upper() != "INFORMATION_SCHEMA"]
            known = {own.schema or "" for own in listed}
            schema = schema if schema in known else schema.upper()
            require_schemas([schema] if schema else [], known)
            found += [own for own in listed if schema in ("", own.schema)]
        return found

    def constraints(self, name: TableName) -> Constraints:
        if self._entry(name).get("table_type") != "BASE TABLE":
            return Constraints()
        table = name.written(DIALECT.quote)
        parts = sorted(
            self._shown(f"PRIMARY KEYS IN TABLE {table}"), key=lambda r: r["key_sequence"]
        )
        found = Constraints([row["column_name"] for row in parts])
        links = self._shown(f"IMPORTED KEYS IN TABLE {table}")
        for link in links:
            if sum(other["fk_name"] == link["fk_name"] for other in links) == 1:
                database = link["pk_database_name"]
                is_own = database == self._connection.database
                parent = TableName(
                    None if is_own else database, link["pk_schema_name"], link["pk_table_name"]
                )
                found.references[link["fk_column_name"]] = str(parent), link["pk_column_name"]
        return found

    def trace(self, name: TableName) -> WriteTrace | None:
        entry = self._entry(name)
        if entry.get("table_type") == "VIEW":  # a secure view hides its definition
            definition = self._entry(name, "views").get("view_definition")
            return WriteTrace(entry["last_altered"], [definition]) if definition else None
        is_kept_elsewhere = "YES" in (entry.get("is_hybrid"), entry.get("is_iceberg"))
        if entry.get("table_type") != "BASE TABLE" or is_kept_elsewhere or not entry["bytes"]:
            return None
        # COUNT(*) comes from metadata, and differs only if a row access policy hides rows. Those
        # could appear later without any write.
        ((visible,),) = self.fetch(f"SELECT COUNT(*) FROM {name.written(DIALECT.quote)}")
        if visible != entry["row_count"]:
            return None
        return WriteTrace((visible, entry["bytes"], entry["last_altered"]))

    def describe(self, rows: str, table: TableName | None, guide: Guide) -> Relation:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        with self._cursor() as cursor:
            described = cursor.describe(f"SELECT * FROM {rows} AS s", timeout=ceil(self.timeout))
        columns = []
        for own in described:
            type_ = FIELD_ID_TO_NAME[own.type_code]
            type_ += f"({own.precision},{own.scale})" if type_ == "FIXED" else ""
            columns.append(
                ServerColumn(own.name, f"s.{DIALECT.quote(own.name)}", type_, own.is_nullable)
            )
        return Relation(f"{rows} AS s", columns)


def arguments(source: Sql) -> dict[str, Any]:
    """The connector's arguments, from snowflake://user@account/database/schema and its options."""
    url = source.url
    database, _, schema = (url.database or "").partition("/")
    named = {"account": url.host, "user": url.username, "password": url.password}
    named |= {"database": database, "schema": schema}
    if url.port:  # a private link or an emulator, whose account is among the options
        named |= {"host": url.host, "port": str(url.port)}
    options: dict[str, Any] = {}
    for name, value in url.query.items():
        options[name] = _SWITCHES.get(str(value).lower(), value)
        if name.endswith("timeout"):
            options[name] = int(str(value))
    return {
        "application": "sidecheck",
        "login_timeout": CONNECT_SECONDS,
        # By default the connector sends telemetry, and probes cloud metadata addresses.
        "session_parameters": {"CLIENT_TELEMETRY_ENABLED": False},
        "log_imported_packages_in_telemetry": False,
        "platform_detection_timeout_seconds": 0.0,
        **{name: value for name, value in named.items() if value},
        **options,
    }


def _connection(source: Sql) -> Any:
    if isinstance(source.connection, Connector) and source.connection.connect:
        return source.connection.connect()
    require("snowflake", "snowflake")
    import snowflake.connector

    connection = snowflake.connector.connect(**arguments(source))
    connection.telemetry_enabled = False
    return connection


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[Snowflake]:
    with closing(_connection(source)) as connection:
        yield Snowflake(connection, timeout, contract)
