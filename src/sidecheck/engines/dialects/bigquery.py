"""BigQuery, through Google's own client. No query may be billed more than a cap."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any

from sidecheck.engines import time_limits
from sidecheck.engines.dialects.dialect import Dialect, Json, TypeMapping, ignoring_nulls
from sidecheck.engines.queries import Rows
from sidecheck.engines.session import (
    TAG,
    Constraints,
    Relation,
    ServerColumn,
    Session,
    WriteTrace,
    require_schemas,
)
from sidecheck.engines.table import Unavailable
from sidecheck.errors import SidecheckError, first_line, require, suggest
from sidecheck.sources import Guide, Sql
from sidecheck.sources.connections import Connector
from sidecheck.sources.formats.literals import SPACES
from sidecheck.sources.names import TableName


def _joined(separator: str, *texts: str) -> str:
    return f"ARRAY_TO_STRING([{', '.join(texts)}], {separator})"


_JSON = "NULLIF(TO_JSON_STRING({0}), 'null')"
# BigQuery parses a time only with seconds, at most six decimals, and a colon in its offset.
_TIDY = (
    r"REGEXP_REPLACE(REGEXP_REPLACE(REGEXP_REPLACE(CAST({0} AS STRING), "
    r"'^(.{{11}}\\d\\d:\\d\\d)($|[Z+-])', '\\1:00\\2'), '(\\.\\d{{6}})\\d+', '\\1'), "
    r"'(:.*[+-]\\d\\d)(\\d\\d)$', '\\1:\\2')"
)
# BigQuery's %Y writes the year 0001 as 1.
_FULL_TIME = "LPAD(FORMAT_DATETIME('%Y-%m-%d %H:%M:%E6S', {0}), 26, '0')"
_SECONDS = " + ".join(
    f"EXTRACT({part} FROM {{0}}) * {seconds}"
    for part, seconds in {
        **{"YEAR": 31557600, "MONTH": 2592000, "DAY": 86400},
        **{"HOUR": 3600, "MINUTE": 60, "SECOND": 1, "MICROSECOND": 1e-6},
    }.items()
)
DIALECT = Dialect(
    "BigQuery",
    "bigquery",
    types={
        r"INT(EGER|64)": TypeMapping("integer"),
        r"(BIG)?NUMERIC\(\d+,0\)": TypeMapping("integer"),
        r"(BIG)?NUMERIC": TypeMapping("decimal", "CAST({0} AS FLOAT64)", exported="{0}"),
        r"FLOAT": TypeMapping("decimal", "IF(IS_NAN({0}), NULL, {0} + 0)"),
        r"BOOL": TypeMapping("boolean"),
        r"TIMESTAMP": TypeMapping("timestamp", "DATETIME({0}, 'UTC')", zoned=True),
        r"DATETIME": TypeMapping("timestamp"),
        r"DATE": TypeMapping("timestamp", "CAST({0} AS DATETIME)", is_date=True, exported="{0}"),
        # the column's collation may ignore case
        r"STRING COLLATE": TypeMapping("text", "COLLATE({0}, '')"),
        r"STRING": TypeMapping("text"),
        r"BYTES": TypeMapping("text", "UPPER(TO_HEX({0}))"),
        r"INTERVAL": TypeMapping("text", "CAST({0} AS STRING)", seconds=f"({_SECONDS})"),
        r"TIME": TypeMapping("text", "CAST({0} AS STRING)"),
        r"GEOGRAPHY": TypeMapping("text", "ST_ASTEXT({0})"),
        r"ARRAY": TypeMapping("text", _JSON, items="{0}"),
        r"JSON": TypeMapping("text", _JSON, json="{0}"),
        r"": TypeMapping("text", _JSON),
    },
    functions={
        "cast timestamp": f"CAST({_TIDY} AS DATETIME)",
        "cast timestamptz": f"DATETIME(CAST({_TIDY} AS TIMESTAMP), 'UTC')",
        "text of time": f"RTRIM(RTRIM({_FULL_TIME}, '0'), '.')",
        "timetounix": "UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6",
        "time of micros": "DATETIME(TIMESTAMP_MICROS({0}), 'UTC')",
        "div": "CAST({0} AS FLOAT64) / {1}",  # a quotient of NUMERIC keeps only nine places
        "long integer": "CAST('{0}' AS BIGNUMERIC)",
        "regexpfullmatch": "REGEXP_CONTAINS({0}, CONCAT('^(?:', {1}, ')$'))",
        "replace all": "REGEXP_REPLACE({0}, {1}, {2})",
        "regexpreplace": None,
        "regexpextract": None,  # BigQuery returns the group, and null without a match
        **{part: f"EXTRACT({part.upper()} FROM {{0}})" for part in ("minute", "second")},
        "week": "EXTRACT(ISOWEEK FROM {0})",
        "trim": f"TRIM({{0}}, '{SPACES}')",
        "concatws": _joined,
        "contains": "STRPOS({0}, {1}) > 0",
        "greatest": ignoring_nulls("GREATEST"),
        "least": ignoring_nulls("LEAST"),
        "arraymin": "SELECT MIN(item) FROM UNNEST({0}) AS item",
        "arraymax": "SELECT MAX(item) FROM UNNEST({0}) AS item",
        "arraycontains": "{1} IN UNNEST({0})",
        "arraycontainsall": "NOT EXISTS (SELECT 1 FROM UNNEST({1}) AS item "
        "WHERE item NOT IN UNNEST({0}))",
        "as_key": "TO_JSON_STRING({0})",  # a window cannot be partitioned by a float
        "row_hash": "FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({all})))",
        "hash text": "MOD(FARM_FINGERPRINT({0}), 4294967296)",  # so that a sum fits
    },
    json=Json(
        # JSON_KEYS puts a key with special characters in quotes.
        entries="SELECT k, TO_JSON_STRING(j[k]) AS v FROM (SELECT j, IF(STARTS_WITH(listed, '\"'), "
        "STRING(PARSE_JSON(listed)), listed) AS k FROM ({0}), UNNEST(JSON_KEYS(j, 1)) AS listed)",
        child="{0}[{1}]",
        text=f"COALESCE(JSON_VALUE({{0}}), {_JSON})",
    ),
    lacks=frozenset({"quantiles", "intervals", "wide sums"}),
)

_CAP = "maximum_bytes_billed"
_OPTIONS = (_CAP, "location", "credentials_path", "api_endpoint")
_DEFAULT_CAP = 100 * 10**9
_FIT_CAPS = 10  # a whole fit may cost this many times the cap of one query
_LONGEST_LABEL = 63


def _stored(field: Any, name: str, value: str) -> ServerColumn:
    if field.mode == "REPEATED":
        return ServerColumn(name, value, "ARRAY")
    type_ = field.field_type
    if type_ == "NUMERIC" or field.precision:
        scale = (field.scale or 0) if field.precision else 9
        type_ += f"({field.precision or 38},{scale})"
    if field.to_api_repr().get("collation"):
        type_ += " COLLATE"
    fields = [
        _stored(own, f"{name}.{own.name}", f"{value}.{DIALECT.quote(own.name)}")
        for own in field.fields
    ]
    return ServerColumn(name, value, type_, field.mode != "REQUIRED", tuple(fields))


def _partition_column(table: Any) -> str | None:
    if table.time_partitioning:
        return str(table.time_partitioning.field or "_PARTITIONTIME")
    return table.range_partitioning.field if table.range_partitioning else None


def _all_partitions(table: Any) -> str | None:
    """A filter that names all partitions, for a table that refuses queries without one."""
    column = _partition_column(table)
    if column is None or not table.require_partition_filter:
        return None
    least = "-9223372036854775808" if table.range_partitioning else "'0001-01-01'"
    return f"s.{DIALECT.quote(column)} >= {least} OR s.{DIALECT.quote(column)} IS NULL"


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.3g} GB" if size < 1e12 else f"{size / 1e9:,.0f} GB"


class BigQuery(Session):
    dialect, sqlglot = DIALECT, DIALECT.sqlglot

    def __init__(self, client: Any, source: Sql, timeout: float, contract: str) -> None:
        super().__init__(timeout, contract)
        self._client, self._dataset = client, source.url.database or None
        cap = str(source.url.query.get(_CAP, _DEFAULT_CAP))
        if not cap.isdecimal() or not int(cap):
            raise SidecheckError(f"{_CAP} is a number of bytes, such as {_DEFAULT_CAP}.")
        self._cap = int(cap)

    def _settings(self, **more: Any) -> Any:
        from google.cloud.bigquery import ConnectionProperty, QueryJobConfig

        label = re.sub(r"[^a-z0-9_-]", "_", self.contract.lower())[:_LONGEST_LABEL]
        settings = QueryJobConfig(labels={TAG: label}, maximum_bytes_billed=self._cap, **more)
        settings.job_timeout_ms = max(1, round(self.timeout * 1000))
        # A project may default to another time zone, which would shift every period and epoch.
        settings.connection_properties = [ConnectionProperty("time_zone", "UTC")]
        if self._dataset:
            settings.default_dataset = f"{self._client.project}.{self._dataset}"
        return settings

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from google.api_core.exceptions import GoogleAPICallError, RetryError

        try:
            yield
        except (TimeoutError, RetryError):
            raise time_limits.exceeded(self.timeout) from None
        except GoogleAPICallError as error:
            detail = next((own for own in error.errors if isinstance(own, dict)), {})
            cause = first_line(Exception(detail.get("message") or error.message))
            if detail.get("reason") == "bytesBilledLimitExceeded":
                raise Unavailable(f"{cause} To allow it, add ?{_CAP}= to the URL.") from None
            if detail.get("reason") == "timeout" or "timed out" in cause:
                raise time_limits.exceeded(self.timeout, cause) from None
            # An error about a value ends with that value, which must not leak.
            cause = re.sub(
                r"(?i)^((?:bad|invalid|could not|failed to) [^:\"']*)[:\"'].*", r"\1…", cause
            )
            raise SidecheckError(cause) from None

    def _limits(self) -> dict[str, Any]:
        """Time limits for any call of the client, which would otherwise retry for ten minutes."""
        from google.cloud.bigquery import DEFAULT_RETRY

        return {"retry": DEFAULT_RETRY.with_timeout(self.timeout), "timeout": self.timeout}

    def _result(self, query: str, **more: Any) -> Any:
        return self._client.query_and_wait(
            self.tagged(query),
            job_config=self._settings(),
            api_timeout=self.timeout,
            wait_timeout=self.timeout,
            retry=self._limits()["retry"],
            job_retry=None,
            **more,
        )

    def fetch(self, query: str) -> Rows:
        with self._explained():
            return [row.values() for row in self._result(query)]

    def stream(self, query: str, size: int) -> Iterator[Rows]:
        with self._explained():
            for page in self._result(query, page_size=size).pages:
                yield [row.values() for row in page]

    def _dry_run(self, query: str) -> Any:
        with self._explained():
            return self._client.query(query, self._settings(dry_run=True), **self._limits())

    def check_cost(self, query: str, times: int) -> None:
        expected = times * (self._dry_run(query).total_bytes_processed or 0)
        if expected > _FIT_CAPS * self._cap:
            raise Unavailable(
                f"A fit would be billed about {_gigabytes(expected)}, and the limit is "
                f"{_gigabytes(_FIT_CAPS * self._cap)}. Partition the table by its time column, "
                f"or add ?{_CAP}={expected // _FIT_CAPS + 1} to the connection's URL."
            )

    def _table(self, name: TableName) -> Any:
        with self._explained():
            return self._client.get_table(".".join(filter(None, name)), **self._limits())

    def lookup(self, name: TableName) -> TableName | None:
        from google.api_core.exceptions import NotFound

        full = TableName(
            name.catalog or self._client.project, name.schema or self._dataset, name.name
        )
        if full.schema is None or "." in name.name:
            return None
        with self._explained():
            try:
                self._client.get_table(".".join(filter(None, full)), **self._limits())
            except NotFound:
                return None
        return full

    def tables(self, schemas: Collection[str]) -> list[TableName]:
        """List tables by dataset. A dataset of another project is named as project.dataset."""
        found, wanted = [], list(schemas or filter(None, [self._dataset]))
        with self._explained():
            known = [own.dataset_id for own in self._client.list_datasets(**self._limits())]
            require_schemas([own for own in wanted if "." not in own], known)
            for dataset in wanted or known:
                project = dataset.rpartition(".")[0] or None
                for table in self._client.list_tables(dataset, **self._limits()):
                    found.append(TableName(project, table.dataset_id, table.table_id))
        return found

    def constraints(self, name: TableName) -> Constraints:
        table = self._table(name)
        sorted_by = [_partition_column(table), *(table.clustering_fields or ())[:1]]
        found = Constraints(indexed=set(filter(None, sorted_by)))
        declared = table.table_constraints
        if declared and declared.primary_key:
            found.key.extend(declared.primary_key.columns)
        for link in (declared and declared.foreign_keys) or ():
            if len(link.column_references) == 1:
                (columns,), theirs = link.column_references, link.referenced_table
                project = None if theirs.project == self._client.project else theirs.project
                parent = str(TableName(project, theirs.dataset_id, theirs.table_id))
                found.references[columns.referencing_column] = parent, columns.referenced_column
        return found

    def trace(self, name: TableName) -> WriteTrace | None:
        """None for a table with a streaming buffer, whose new rows the catalog does not show yet."""
        table = self._table(name)
        if table.table_type == "VIEW" and table.view_query:
            return WriteTrace(table.modified, [table.view_query])
        if table.table_type != "TABLE" or table.streaming_buffer:
            return None
        # A free dry run reports no bytes if a row access policy applies, and then rows can change
        # unseen.
        rows = f"{name.written(DIALECT.quote)} AS s WHERE {_all_partitions(table) or 'TRUE'}"
        if not self._dry_run(f"SELECT * FROM {rows}").total_bytes_processed:
            return None
        return WriteTrace((table.modified, table.num_rows, table.num_bytes))

    def describe(self, rows: str, table: TableName | None, guide: Guide) -> Relation:
        described = self._table(table) if table else self._dry_run(f"SELECT * FROM {rows} AS s")
        columns = [
            _stored(own, own.name, f"s.{DIALECT.quote(own.name)}") for own in described.schema
        ]
        return Relation(f"{rows} AS s", columns, required=table and _all_partitions(described))


def _client(source: Sql) -> Any:
    """A client for a URL such as bigquery://project/dataset."""
    if isinstance(source.connection, Connector) and source.connection.connect:
        return source.connection.connect()
    for package in ("google", "google.cloud", "google.cloud.bigquery"):
        require(package, "bigquery")
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    options = {name: str(value) for name, value in source.url.query.items()}
    for name in options.keys() - set(_OPTIONS):
        raise SidecheckError(f'a URL of BigQuery has no option "{name}". {suggest(name, _OPTIONS)}')
    endpoint = options.get("api_endpoint")
    settings: dict[str, Any] = {
        "project": source.url.host,
        "location": options.get("location"),
        "client_options": {"api_endpoint": endpoint} if endpoint else None,
    }
    if endpoint and endpoint.startswith("http://"):  # an emulator; never send a token unencrypted
        return bigquery.Client(credentials=AnonymousCredentials(), **settings)  # type: ignore[no-untyped-call]
    if path := options.get("credentials_path"):
        return bigquery.Client.from_service_account_json(path, **settings)  # type: ignore[no-untyped-call]
    return bigquery.Client(**settings)


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[BigQuery]:
    with closing(_client(source)) as client:
        yield BigQuery(client, source, timeout, contract)
