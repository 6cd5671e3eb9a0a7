"""MariaDB and MySQL. A batch is read in one snapshot.

Its locks are freed after each statement, by rolling back to a savepoint. A running statement is
stopped if an ALTER is waiting, because all writers queue behind that ALTER.
"""

import re
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from sidecheck.engines import time_limits
from sidecheck.engines.dialects import generic
from sidecheck.engines.dialects.dialect import (
    Dialect,
    Json,
    Template,
    TypeMapping,
    aggregate_of,
    ignoring_nulls,
)
from sidecheck.engines.queries import Rows
from sidecheck.engines.session import (
    Constraints,
    Relation,
    ServerColumn,
    Session,
    WriteTrace,
    without_values,
)
from sidecheck.engines.table import Reloaded, Unavailable
from sidecheck.errors import SidecheckError, first_line
from sidecheck.sources import Guide, Sql
from sidecheck.sources.formats.literals import SPACES
from sidecheck.sources.names import TableName

_EPOCH = "TIMESTAMP '1970-01-01 00:00:00'"
# A zero date, such as 0000-00-00 or 2024-00-00, stands for no time.
_TIME = "CASE WHEN MONTH({0}) > 0 AND DAYOFMONTH({0}) > 0 THEN CAST({0} AS DATETIME(6)) END"
_HASH = "CAST(CONV(LEFT(MD5({}), 15), 16, 10) AS UNSIGNED)"
_ZONE = "REGEXP_SUBSTR({0}, '(?<=[0-9])[+-][0-9][0-9](:?[0-9][0-9])?$')"
_OFFSET = (
    f"CAST(RPAD(REPLACE(CONCAT({_ZONE}, IF({_ZONE} > '', '', '+')), ':', ''), 5, '0') AS SIGNED)"
)
_BOTH = "CASE WHEN {1} IS NOT NULL THEN {0} END", "CASE WHEN {0} IS NOT NULL THEN {1} END"


def _translate(text: str, characters: str, replacements: str) -> str:
    pairs = re.fullmatch(r"'(\w+)' '(\w)\2*'", f"{characters} {replacements}")
    if pairs is None or len(characters) != len(replacements):
        raise SidecheckError("the function translate is not available on MariaDB")
    return f"REGEXP_REPLACE({text}, '[{pairs[1]}]', '{pairs[2]}')"


_FUNCTIONS: dict[str, Template] = {
    "time": "CAST({0} AS DATETIME(6))",
    "cast timestamp": "CAST({0} AS DATETIME(6))",
    "cast timestamptz": "CAST(REGEXP_SUBSTR({0}, '^.{{10}}(.[0-9:.]+)?') AS DATETIME(6)) "
    f"- INTERVAL ({_OFFSET} DIV 100 * 60 + {_OFFSET} MOD 100) MINUTE",
    "text of time": "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM "
    "DATE_FORMAT({0}, '%Y-%m-%d %H:%i:%s.%f')))",
    "timetounix": f"TIMESTAMPDIFF(MICROSECOND, {_EPOCH}, {{0}}) / 1e6",
    "time of micros": f"{_EPOCH} + INTERVAL ({{0}}) MICROSECOND",
    "trunc week": "CAST(DATE({0}) - INTERVAL WEEKDAY({0}) DAY AS DATETIME)",
    "regexplike": "{0} REGEXP {1}",
    "regexpfullmatch": r"{0} REGEXP CONCAT('\\A(?:', {1}, ')\\z')",
    "replace all": "REGEXP_REPLACE({0}, {1}, {2})",
    "regexpreplace": None,
    "translate": _translate,
    "trim": rf"REGEXP_REPLACE({{0}}, '^[{SPACES}]+|[{SPACES}]+\\z', '')",
    "contains": "LOCATE({1}, {0}) > 0",
    "startswith": "LOCATE({1}, {0}) = 1",
    "endswith": "RIGHT({0}, CHAR_LENGTH({1})) = {1}",
    "trim several": None,  # MariaDB would trim the characters as one string
    "datediff": "TIMESTAMPDIFF({2}, {1}, {0})",
    "week": "WEEKOFYEAR({0})",
    "dayofweekiso": "WEEKDAY({0}) + 1",
    "chr": "CONVERT(CHAR({0} USING utf32) USING utf8mb4)",
    "div": "CAST({0} AS DOUBLE) / {1}",
    "avg": aggregate_of("AVG", "CAST({0} AS DOUBLE)"),
    "countif": "COUNT(CASE WHEN {0} THEN 1 END)",
    "corr": f"(AVG(1e0 * ({{0}}) * ({{1}})) - AVG(1e0 * {_BOTH[0]}) * AVG(1e0 * {_BOTH[1]})) "
    f"/ NULLIF(STDDEV_POP(1e0 * {_BOTH[0]}) * STDDEV_POP(1e0 * {_BOTH[1]}), 0)",
    "greatest": ignoring_nulls("GREATEST"),
    "least": ignoring_nulls("LEAST"),
    # MAX as a window would rescan the partition for each of its rows.
    "max of partition": "FIRST_VALUE({0}) OVER (PARTITION BY {1} ORDER BY {0} DESC)",
    "row_hash": _HASH.format("CONCAT_WS('|', {all})"),
    "hash text": _HASH.format("{0}"),
}


def _dialect(title: str, collation: str, shared: str, opening: str) -> Dialect:
    """Build the dialect. `collation` must be one in which case and trailing spaces matter."""
    text = f"CONVERT({{}} USING utf8mb4) COLLATE {collation}"
    types = {
        "flag": TypeMapping("boolean", "({0} <> 0)"),
        "bit": TypeMapping("integer", "CAST({0} + 0 AS UNSIGNED)"),
        # Without NULLIF, COUNT would skip evaluating a view's NOT NULL column, and miss its errors.
        "integer": TypeMapping("integer", "NULLIF({0}, NULL)"),
        "year": TypeMapping("integer", "({0} + 0)"),
        r"decimal\(\d+,0\)": TypeMapping("integer"),
        "decimal": TypeMapping("decimal", "CAST({0} AS DOUBLE)", exported="{0}"),
        "float": TypeMapping("decimal", "CAST({0} AS DOUBLE)", single=True),
        "double": TypeMapping("decimal", "({0} + 0e0)"),
        "timestamp": TypeMapping("timestamp", _TIME, zoned=True),
        "datetime": TypeMapping("timestamp", _TIME),
        "date": TypeMapping("timestamp", _TIME, is_date=True, exported=f"DATE({_TIME})"),
        "time": TypeMapping("text", text.format("{0}"), seconds="TIME_TO_SEC({0})"),
        "geometry": TypeMapping("text", text.format("ST_AsText({0})")),
        "binary": TypeMapping("text", text.format("HEX({0})")),
        "json": TypeMapping("text", text.format("{0}"), json="{0}"),
        "": TypeMapping("text", text.format("{0}")),
    }
    child = "JSON_EXTRACT({0}, CONCAT('$.', JSON_QUOTE({1}) COLLATE utf8mb4_bin))"
    keys = "JSON_TABLE(JSON_KEYS(o.j), '$[*]' COLUMNS (k TEXT CHARACTER SET utf8mb4 PATH '$'))"
    json = Json(
        entries=f"SELECT {text.format('k')} AS k, {text.format(child.format('o.j', 'k'))} AS v "
        f"FROM ({{0}}) AS o, {keys} AS each_key",
        child=child,
        text=f"CASE WHEN JSON_TYPE({{0}}) <> 'NULL' THEN {text.format('JSON_UNQUOTE({0})')} END",
    )
    lacks = frozenset({"quantiles", "intervals", "full joins"})
    return Dialect(
        title, "mysql", _FUNCTIONS, types, shared=shared, json=json, opening=opening, lacks=lacks
    )


# MariaDB evaluates a CTE again for each use, unless it is recursive.
_ONCE = "{name} AS ({query} UNION ALL SELECT * FROM {name} WHERE false)"
_COLLATIONS = {"MariaDB": "utf8mb4_nopad_bin", "MySQL": "utf8mb4_0900_bin"}
MARIADB = _dialect("MariaDB", _COLLATIONS["MariaDB"], _ONCE, "WITH RECURSIVE")
MYSQL = _dialect("MySQL", _COLLATIONS["MySQL"], "{name} AS ({query})", "WITH")

# Keyed by the protocol's type codes. All other codes are strings.
_TYPE_NAMES = {
    **dict.fromkeys((1, 2, 3, 8, 9), "integer"),
    **dict.fromkeys((0, 246), "decimal"),
    **{4: "float", 5: "double", 7: "timestamp", 10: "date", 11: "time", 12: "datetime"},
    **{13: "year", 16: "bit", 245: "json", 255: "geometry"},
}
_TINYINT, _BIT = 1, 16
_LOCK_WAIT, _KILLED, _REBUILT = 1205, 1317, 1412
_GONE = (1054, 1146)  # unknown column, unknown table
_TIMED_OUT = (_LOCK_WAIT, 1969, 3024)
_ABOUT_A_VALUE = (1264, 1292, 1366, 1411, 1690)
_LOG_POSITION = "SHOW GLOBAL STATUS WHERE variable_name RLIKE '(?i)_(lsn_current|current_lsn)$'"
_JSON_TABLE_SINCE = (10, 6)
_HEAD = 2000  # rows
_POLL_SECONDS = 0.2


def _code(error: BaseException) -> object:
    return next(iter(getattr(error, "orig", error).args), None)


class MariaDb(Session):
    sqlglot = MARIADB.sqlglot

    def __init__(self, db: sa.Connection, timeout: float, contract: str) -> None:
        super().__init__(timeout, contract)
        self._db, self._probe = db, ""
        self._is_maria = bool(getattr(db.dialect, "is_mariadb", False))
        self.dialect = MARIADB if self._is_maria else MYSQL
        self._id = self._execute("SELECT CONNECTION_ID()").scalar()
        self._begin()

    def _execute(self, query: str, **options: Any) -> Any:
        return self._db.exec_driver_sql(query, execution_options={"no_parameters": True, **options})

    def _begin(self) -> None:
        limit = f"max_execution_time = {max(1, round(self.timeout * 1000))}"
        if self._is_maria:
            limit = f"max_statement_time = {self.timeout:f}"
        modes = (
            "REPLACE(REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', ''), 'EMPTY_STRING_IS_NULL', '')"
        )
        self._db.rollback()
        self._execute(
            f"SET NAMES utf8mb4 COLLATE {_COLLATIONS[self.dialect.title]}, time_zone = '+00:00', "
            f"sql_mode = CONCAT({modes}, ',NO_UNSIGNED_SUBTRACTION'), {limit}, "
            f"lock_wait_timeout = {max(1, round(self.timeout))}, sql_notes = 0, "
            # With the defaults, long texts that start alike would sort as equal, and grouping would
            # go to disk.
            "max_sort_length = 65536, sort_buffer_size = 33554432, tmp_table_size = 134217728, "
            "max_heap_table_size = 134217728"
        )
        self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        self._execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        self._execute("SAVEPOINT unlocked")

    def lookup(self, name: TableName) -> TableName | None:
        return None if name.catalog else generic.lookup(self._db, name)

    def tables(self, schemas: Collection[str]) -> list[TableName]:
        return generic.tables(self._db, schemas)

    def constraints(self, name: TableName) -> Constraints:
        return generic.constraints(self._db, name)

    def trace(self, name: TableName) -> WriteTrace | None:
        """A trace from InnoDB's log position, so a write to any table counts.

        UPDATE_TIME will not do: it is when a transaction began, in whole seconds, so a later commit
        may leave it unchanged.
        """
        schema = self.dialect.literal(name.schema) if name.schema else "DATABASE()"
        test = f"table_schema = {schema} AND table_name = {self.dialect.literal(name.name)}"

        def catalog(column: str, table: str) -> list[Any]:
            found = self.fetch(f"SELECT {column} FROM information_schema.{table} WHERE {test}")
            return [value for (value,) in found]

        if definitions := catalog("view_definition", "views"):  # empty without SHOW VIEW
            return WriteTrace(None, definitions) if all(definitions) else None
        position = self.fetch(_LOG_POSITION)
        if catalog("engine", "tables") != ["InnoDB"] or not position:
            return None
        computed = filter(None, catalog("generation_expression", "columns"))
        columns = catalog("CONCAT(column_name, ' ', column_type)", "columns")
        return WriteTrace((position, sorted(columns)), [f"SELECT {own}" for own in computed])

    def hold(self, probe: str) -> None:
        self._probe = probe

    def _explained(self, error: sa.exc.DBAPIError) -> SidecheckError:
        code, cause = _code(error), first_line(Exception(error.orig.args[-1]))  # type: ignore[union-attr]
        if code in _TIMED_OUT:
            return time_limits.exceeded(self.timeout, cause)
        if code == _REBUILT or (code in _GONE and self._probe and self._probe_fails()):
            return Reloaded()
        if error.connection_invalidated:
            return Unavailable(cause)
        return SidecheckError(without_values(cause) if code in _ABOUT_A_VALUE else cause)

    def _probe_fails(self) -> bool:
        """Whether the table was dropped or altered since the batch was opened."""
        try:
            self._execute(f"{self._probe} LIMIT 1").all()
        except sa.exc.DBAPIError:
            return True
        return False

    def _watch(self, ended: threading.Event, gave_way: threading.Event) -> None:
        """Kill our running statement if an ALTER is waiting for it.

        A second reader is blocked as soon as an ALTER waits, which shows it without any privileges.
        """
        if ended.wait(_POLL_SECONDS):
            return
        pool = self._db.engine.pool.recreate()  # the caller's pool may be full
        # Without that connection, the check still gives way between its statements.
        with suppress(Exception), closing(pool.connect()) as other:
            cursor = other.cursor()
            cursor.execute("SET lock_wait_timeout = 0, autocommit = 1")
            while not ended.is_set():
                try:
                    cursor.execute(f"{self._probe} LIMIT 0")
                except Exception as error:  # each driver has its own errors
                    if _code(error) == _LOCK_WAIT and not ended.is_set():
                        gave_way.set()
                        cursor.execute(f"KILL QUERY {self._id}")
                    return
                ended.wait(_POLL_SECONDS)
        pool.dispose()

    @contextmanager
    def _watched(self) -> Iterator[threading.Event]:
        """Watch for waiting writers.

        The event is set if the statement inside was stopped for one.
        """
        ended, gave_way = threading.Event(), threading.Event()
        watcher = threading.Thread(target=self._watch, args=(ended, gave_way), daemon=True)
        if self._probe:
            watcher.start()
        try:
            yield gave_way
        finally:
            ended.set()
            if self._probe:
                watcher.join()
            if not self._db.invalidated:
                self._execute("ROLLBACK TO unlocked")

    def _refuse_guesses(self) -> None:
        """Raise on a warning about a bad value. On CAST('x' AS SIGNED), MariaDB only warns."""
        for _, code, message in self._execute("SHOW WARNINGS").all():
            if code in _ABOUT_A_VALUE:
                raise SidecheckError(without_values(message))

    def fetch(self, query: str) -> Rows:
        deadline = time.monotonic() + self.timeout
        while True:
            with self._watched() as gave_way:
                try:
                    rows = list(map(tuple, self._execute(self.tagged(query))))
                    if not gave_way.is_set():  # a stopped statement may yet return some rows
                        self._refuse_guesses()
                        return rows
                except sa.exc.DBAPIError as error:
                    if not (gave_way.is_set() and _code(error) == _KILLED):
                        raise self._explained(error) from None
            if time.monotonic() > deadline:
                raise time_limits.exceeded(self.timeout, "the table is being altered")

    def stream(self, query: str, size: int) -> Iterator[Rows]:
        with self._watched() as gave_way:
            try:
                with self._execute(self.tagged(query), stream_results=True) as result:
                    yield from result.partitions(size)
            except sa.exc.DBAPIError as error:
                raise Reloaded() if gave_way.is_set() else self._explained(error) from None

    def _type_name(self, column: str, description: Any, rows: str, guide: Guide) -> str:
        """The column's type name in the dialect.

        BOOLEAN is an alias of TINYINT(1), which some tables use for small codes, so the values
        decide.
        """
        name, code, _, length, _, scale, _ = description
        kind = _TYPE_NAMES.get(code, "string")
        if code in (_TINYINT, _BIT) and length == 1 and guide.types.get(name) == "boolean":
            return "flag"
        if code in (_TINYINT, _BIT) and length == 1 and name not in guide.types:
            head = f"SELECT {column} + 0 AS v FROM {rows} AS s LIMIT {_HEAD}"
            codes = self.fetch(f"SELECT 1 FROM ({head}) AS h WHERE v NOT IN (0, 1) LIMIT 1")
            return kind if codes else "flag"
        return f"decimal({length},{scale})" if kind == "decimal" else kind

    def _json_columns(self, rows: str, table: TableName | None) -> list[str]:
        """The JSON columns.

        In MariaDB they are text with a constraint, which only the DDL shows.
        """
        version = self._db.dialect.server_version_info or ()
        if not (table and self._is_maria and version >= _JSON_TABLE_SINCE):
            return []
        try:
            definition = self._execute(f"SHOW CREATE TABLE {rows}").one()[1]
        except sa.exc.DBAPIError:  # for a view, or with rights to only some columns
            return []
        return re.findall(r"CHECK \(json_valid\(`([^`]+)`\)\)", definition)

    def describe(self, rows: str, table: TableName | None, guide: Guide) -> Relation:
        try:
            with self._execute(self.tagged(f"SELECT * FROM {rows} AS s LIMIT 0")) as result:
                described = result.cursor.description
        except sa.exc.DBAPIError as error:
            raise self._explained(error) from None
        json_columns = self._json_columns(rows, table)
        # the query above waited for any reload, and the snapshot must be newer than that
        self._begin()
        values = [f"s.{self.dialect.quote(own[0])}" for own in described]
        sets = ", ".join(f"CHARSET(MAX({value}))" for value in values)
        (charsets,) = self.fetch(f"SELECT {sets} FROM {rows} AS s WHERE false")
        columns = []
        for value, own, charset in zip(values, described, charsets, strict=True):
            type_ = "json" if own[0] in json_columns else self._type_name(value, own, rows, guide)
            is_binary = type_ == "string" and charset == "binary"
            # IS NULL also finds the zero dates of a column that is NOT NULL.
            nullable = own[6] or type_.startswith("date")
            columns.append(ServerColumn(own[0], value, "binary" if is_binary else type_, nullable))
        return Relation(f"{rows} AS s", columns)


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[MariaDb]:
    with generic.connection_to(source) as db:
        db.detach()  # its settings must not go back into a caller's pool
        yield MariaDb(db, timeout, contract)
