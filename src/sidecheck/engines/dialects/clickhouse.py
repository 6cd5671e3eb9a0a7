"""ClickHouse, through clickhouse-connect."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from math import ceil
from typing import Any

from sidecheck.engines import time_limits
from sidecheck.engines.dialects.dialect import (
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


def _strictly(conversion: str) -> str:
    """A conversion that fails on bad text.

    On a nullable column, ClickHouse would give null instead.
    """
    return f"if(isNull({{0}}), NULL, {conversion}(assumeNotNull({{0}})))"


# Every value is nullable, since an aggregate of no rows is otherwise 0.
_INTEGER = "toNullable({0})"
_DOUBLE = "if(isNaN(toFloat64({0})), NULL, toFloat64({0}) + 0)"
_TEXT = "toValidUTF8(CAST({0} AS Nullable(String)))"
_TIME = "toNullable(toDateTime64({0}, 6, 'UTC'))"
_OF_TEXT = "parseDateTime64BestEffort(toString({0}), 6, 'UTC')"
DIALECT = Dialect(
    "ClickHouse",
    "clickhouse",
    types={
        r"U?Int\d": TypeMapping("integer", _INTEGER),
        r"Decimal\(\d+, 0\)": TypeMapping("integer", "toNullable(toInt256({0}))"),
        r"Decimal": TypeMapping("decimal", "toNullable(toFloat64({0}))", exported="{0}"),
        r"Float64": TypeMapping("decimal", _DOUBLE),
        r"B?Float": TypeMapping("decimal", _DOUBLE, single=True),
        r"Bool": TypeMapping("boolean", _INTEGER),
        r"DateTime": TypeMapping("timestamp", _TIME, zoned=True),
        r"Date": TypeMapping(
            "timestamp", _TIME.format("toDate32({0})"), is_date=True, exported="{0}"
        ),
        r"Time": TypeMapping("text", _TEXT, seconds="toNullable(toFloat64({0}))"),
        r"Array": TypeMapping("text", _TEXT, items="{0}"),
        r"AggregateFunction": TypeMapping("text", "toNullable(toString(finalizeAggregation({0})))"),
        r"JSON": TypeMapping("text", _TEXT, json="ifNull(toJSONString({0}), '')"),
        r"": TypeMapping("text", _TEXT),
    },
    functions={
        "time": "toDateTime64({0}, 6, 'UTC')",
        "cast timestamp": _OF_TEXT,
        "cast timestamptz": _OF_TEXT,
        "text of time": r"replaceRegexpOne(toString({0}), '\\.?0*$', '')",
        "timetounix": "toUnixTimestamp64Micro(toDateTime64({0}, 6, 'UTC')) / 1e6",
        "time of micros": "fromUnixTimestamp64Micro(toInt64({0}), 'UTC')",
        "cast int": _strictly("toInt64"),
        "cast bigint": _strictly("toInt64"),
        "cast double": _strictly("toFloat64"),
        "long integer": "toInt256('{0}')",
        # a decimal quotient would be cut to its operand's places
        "div": "toFloat64({0}) / toFloat64({1})",
        "week": "toISOWeek({0})",
        "concatws": joined_without_nulls,
        "intdiv": "intDiv({0}, {1})",
        "regexplike": "match({0}, concat('(?-s)', {1}))",
        "regexpfullmatch": "match({0}, concat('(?-s)^(?:', {1}, ')$'))",
        "replace all": "replaceRegexpAll({0}, {1}, {2})",
        "regexpreplace": "replaceRegexpOne({0}, {1}, {2})",
        "trim": f"replaceRegexpAll({{0}}, '^[{SPACES}]+|[{SPACES}]+$', '')",
        # The plain functions count bytes, and know only ASCII.
        "translate": "translateUTF8({all})",
        "lower": "lowerUTF8({0})",
        "upper": "upperUTF8({0})",
        "reverse": "reverseUTF8({0})",
        "left": "leftUTF8({0}, {1})",
        "right": "rightUTF8({0}, {1})",
        "substring": "substringUTF8({all})",
        "strposition": "positionUTF8({0}, {1})",
        "avg": aggregate_of("avg", "toFloat64({0})"),
        "percentilecont": "quantileExactInclusive({1})(toFloat64({0}))",
        "percentiledisc": "arraySort(groupArray({0}))[greatest(toUInt64(ceil({1} * count({0}))), 1)]",
        "arraysize": "length({0})",
        "arraymin": "arrayReduce('minOrNull', {0})",
        "arraymax": "arrayReduce('maxOrNull', {0})",
        "arraycontainsall": "hasAll({0}, {1})",
        "row_hash": "cityHash64(tuple({all}))",
        "hash text": "cityHash64({0})",
    },
    json=Json(
        entries="SELECT entry.1 AS k, entry.2 AS v FROM ({0}) "
        "ARRAY JOIN JSONExtractKeysAndValuesRaw(j) AS entry",
        child="JSONExtractRaw({0}, {1})",
        text="if({0} IN ('', 'null'), NULL, if(startsWith({0}, '\"'), JSONExtractString({0}), {0}))",
    ),
    instant="toDateTime64('{0}', 6, 'UTC')",
    absent="{value} NOT IN (SELECT p.{key} FROM {parent} AS p WHERE p.{key} IS NOT NULL)",
    # ClickHouse's full join fills an unmatched row with zeros, where other engines give nulls.
    lacks=frozenset({"intervals", "wide sums", "full joins"}),
)
_ONCE = "enable_materialized_cte"  # a setting that older servers lack
_MATERIALIZING = replace(DIALECT, shared="{name} AS MATERIALIZED ({query})")

_WRAPPER = re.compile(r"(?:Nullable|LowCardinality|SimpleAggregateFunction\(\w+,) ?\(?(.*)\)")
_TIMED_OUT = 159
_ABOUT_A_VALUE = (6, 26, 27, 38, 41, 70, 72)
_LONGEST_QUERY = 16_000_000


def _unwrapped(type_: str) -> str:
    while inner := _WRAPPER.fullmatch(type_):
        type_ = inner[1]
    return type_


def _stored(name: str, value: str, type_: str) -> ServerColumn:
    from clickhouse_connect.datatypes.registry import get_from_name

    fields = []
    if type_.startswith("Tuple("):
        parsed: Any = get_from_name(type_)
        for number, key in enumerate(parsed.element_names):
            element = f"tupleElement({value}, {number + 1})"
            fields.append(_stored(f"{name}.{key}", element, parsed.element_types[number].name))
    return ServerColumn(name, value, _unwrapped(type_), "Nullable(" in type_, tuple(fields))


class ClickHouse(Session):
    sqlglot = DIALECT.sqlglot

    def __init__(self, client: Any, timeout: float, contract: str) -> None:
        super().__init__(timeout, contract)
        wanted = {
            "max_execution_time": ceil(timeout),
            "timeout_overflow_mode": "throw",
            "log_comment": self.tag,
            "max_query_size": _LONGEST_QUERY,
            "max_ast_elements": _LONGEST_QUERY,
            "do_not_merge_across_partitions_select_final": 1,  # or FINAL would read every partition
            _ONCE: 1,
        }
        # A read-only user may change few settings, or none. The client's own time limit then applies.
        known = client.server_settings
        self._settings = {n: v for n, v in wanted.items() if n in known and not known[n].readonly}
        self._client = client
        self.dialect = _MATERIALIZING if _ONCE in self._settings else DIALECT

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError

        try:
            yield
        except ClickHouseError as error:
            code = int(next(iter(re.findall(r"[Cc]ode: (\d+)", str(error))), 0))
            cause = first_line(error).rpartition("DB::Exception: ")[2]
            cause = re.split(
                r"(?i)[.:]? (?:while (?:execut|process)ing|in scope|\(version|\(for url)", cause
            )[0]
            if code == _TIMED_OUT or "timed out" in cause:
                raise time_limits.exceeded(self.timeout, cause) from None
            if isinstance(error, OperationalError):
                raise Unavailable(cause) from None
            raise SidecheckError(
                without_values(cause) if code in _ABOUT_A_VALUE else cause
            ) from None

    def fetch(self, query: str) -> Rows:
        with self._explained():
            found = self._client.query(self.tagged(query), settings=self._settings)
            return list(map(tuple, found.result_rows))

    def stream(self, query: str, size: int) -> Iterator[Rows]:
        settings = self._settings | ({"max_block_size": size} if self._settings else {})
        with (
            self._explained(),
            self._client.query_row_block_stream(self.tagged(query), settings=settings) as blocks,
        ):
            yield from blocks

    def _is(self, name: TableName, column: str = "name") -> str:
        """A SQL condition that selects this table's rows in a system table."""
        database = DIALECT.literal(name.schema) if name.schema else "currentDatabase()"
        return f"database = {database} AND {column} = {DIALECT.literal(name.name)}"

    def lookup(self, name: TableName) -> TableName | None:
        if name.catalog or not self.fetch(f"SELECT 1 FROM system.tables WHERE {self._is(name)}"):
            return None
        return name

    def tables(self, schemas: Collection[str]) -> list[TableName]:
        """List tables by database.

        Queues such as Kafka tables are left out, since reading consumes rows.
        """
        require_schemas(schemas, [name for (name,) in self.fetch("SHOW DATABASES")])
        chosen = ", ".join(map(DIALECT.literal, schemas)) or "currentDatabase()"
        found = self.fetch(
            "SELECT nullIf(database, currentDatabase()), name FROM system.tables "
            f"WHERE database IN ({chosen}) AND NOT is_temporary AND name NOT LIKE '.inner%' "
            "AND NOT match(engine, 'Kafka|RabbitMQ|NATS|Queue|FileLog|^Null$|^Set$')"
        )
        return [TableName(None, *row) for row in found]

    def constraints(self, name: TableName) -> Constraints:
        """Only indexed columns are returned, since a ClickHouse primary key may repeat."""
        found = self.fetch(
            f"SELECT name FROM system.columns WHERE {self._is(name, 'table')} "
            "AND (is_in_partition_key OR is_in_sorting_key)"
        )
        return Constraints(indexed={column for (column,) in found})

    def trace(self, name: TableName) -> WriteTrace | None:
        """A trace from the table's parts.

        Only a MergeTree has parts, and each write makes new ones.
        """
        ((engine, created, query),) = self.fetch(
            f"SELECT engine, create_table_query, as_select FROM system.tables WHERE {self._is(name)}"
        )
        if engine == "View":
            return WriteTrace(created, [query])
        parts = self.fetch(
            "SELECT count(), groupBitXor(cityHash64(name, hash_of_all_files)) FROM system.parts "
            f"WHERE active AND {self._is(name, 'table')} HAVING count() > 0"
        )
        if not parts:
            return None
        plan = self.fetch(f"EXPLAIN actions = 1 SELECT * FROM {name.written(DIALECT.quote)}")
        if re.search("row.level (security )?filter", str(plan), re.IGNORECASE):
            return None
        aliases = self.fetch(
            "SELECT concat('SELECT ', default_expression) FROM system.columns "
            f"WHERE {self._is(name, 'table')} AND default_kind = 'ALIAS'"
        )
        # A reader may apply a mutation before it has reached the parts.
        mutations = self.fetch(
            f"SELECT count() FROM system.mutations WHERE {self._is(name, 'table')} AND NOT is_done"
        )
        return WriteTrace((created, parts, mutations), [alias for (alias,) in aliases])

    def describe(self, rows: str, table: TableName | None, guide: Guide) -> Relation:
        """Read replacing and collapsing tables with FINAL, as if their parts had merged."""
        columns = [
            _stored(name, f"s.{DIALECT.quote(name)}", type_)
            for name, type_, default, *_ in self.fetch(f"DESCRIBE TABLE {rows}")
            if default != "EPHEMERAL"
        ]
        replaces = table and self.fetch(
            "SELECT 1 FROM system.tables "
            f"WHERE {self._is(table)} AND match(engine, '(Replacing|Collapsing)MergeTree')"
        )
        return Relation(f"{rows} AS s{' FINAL' if replaces else ''}", columns)


def _client(source: Sql, timeout: float) -> Any:
    if isinstance(source.connection, Connector) and source.connection.connect:
        return source.connection.connect()
    require("clickhouse_connect", "clickhouse")
    import clickhouse_connect

    url = source.url
    if url.drivername == "chdb":
        return clickhouse_connect.get_client(dsn=url.render_as_string())
    return clickhouse_connect.get_client(
        host=url.host,
        port=url.port or 0,
        username=url.username,
        password=url.password or "",
        database=url.database,
        secure=str(url.query.get("secure")),
        # The client takes each option as one of its arguments, or else as a server setting.
        generic_args={name: value for name, value in url.query.items() if name != "secure"},
        client_name="sidecheck",
        connect_timeout=CONNECT_SECONDS,
        send_receive_timeout=ceil(timeout) + 5,  # so that the server's own limit comes first
        query_retries=0,
    )


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[ClickHouse]:
    with closing(_client(source, timeout)) as client:
        yield ClickHouse(client, timeout, contract)
