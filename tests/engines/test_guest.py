"""On any engine, a check has a time limit and a tag, gives way to writers, and costs little."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import duckdb
import pyarrow as pa
import pytest
import sqlalchemy as sa
from google.api_core import exceptions
from google.cloud.bigquery import SchemaField, Table, TimePartitioning
from hypothesis import given
from hypothesis import strategies as st

from pipeline_site import Site
from servers import execute, load
from sidecheck import SidecheckError, periods
from sidecheck.engines import Reloaded, databases, open_batch, profile, streams
from sidecheck.engines.dialects import duckdb_file, generic
from sidecheck.engines.dialects import snowflake as snowflake_dialect
from sidecheck.engines.table import Unavailable
from sidecheck.measures import measure as m
from sidecheck.sources import ReadOptions, Sql, names
from sidecheck.sources.connections import Connector

ENDLESS = (
    "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s) SELECT max(n) AS n FROM s"
)
SLOW = {
    "mariadb": "SELECT seq AS n FROM seq_1_to_100000000000 WHERE md5(seq) = ''",
    "clickhouse": "SELECT number AS n FROM numbers(100000000000) WHERE hex(MD5(toString(n))) = ''",
    "sqlite": ENDLESS,
    "duckdb": "SELECT n FROM range(100000000000) AS t(n) WHERE md5(n::text) = ''",
}


def rows(source, **options):
    with open_batch(source, options=ReadOptions(**options)) as table:
        return profile(table, [m.summary("n")]).rows


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("engine", SLOW)
def test_a_slow_query_is_stopped(engine, request, tmp_path):
    url = f"{engine}:///{tmp_path}/shop.db"
    if engine in ("sqlite", "duckdb"):
        {"sqlite": sqlite3, "duckdb": duckdb}[engine].connect(tmp_path / "shop.db").close()
    else:
        url = request.getfixturevalue(engine)
    with pytest.raises(SidecheckError, match=r"read: \{timeout: 1\}"):
        rows(Sql(url, query=SLOW[engine]), timeout=1)


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "sqlite"])
def test_a_pipelines_slow_table_is_stopped(engine, request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/db" if engine == "sqlite" else request.getfixturevalue(engine)
    monkeypatch.setenv("SIDECHECK_CONN_DB", url)
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as db:
        db.exec_driver_sql(f"CREATE VIEW slow AS {SLOW.get(engine, ENDLESS)}")
    site = Site(tmp_path, {"connection": "db", "table": "slow", "read": {"timeout": 0.5}})
    assert "read: {timeout: 0.5}" in site.run(1, exits=2)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_slow_catalog_of_a_file_gives_no_marker(engine, tmp_path, monkeypatch):
    {"sqlite": sqlite3, "duckdb": duckdb}[engine].connect(tmp_path / "shop.db").close()
    monkeypatch.setattr(databases, "_MARKER_SECONDS", 0.5)
    monkeypatch.setattr(duckdb_file, "_TABLES", SLOW["duckdb"])
    monkeypatch.setattr(generic, "lookup", lambda db, name: db.exec_driver_sql(ENDLESS).all())
    with pytest.raises(SidecheckError, match="stopped a query"):
        list(databases.writes([Sql(f"{engine}:///{tmp_path}/shop.db", "t")]))


def test_a_slow_rule_on_a_frame_is_stopped():
    slow = m.violates("length(sha256(repeat('x', 100000 + n))) > 0")
    frame = pa.table({"n": range(150_000)})
    with open_batch(frame, options=ReadOptions(timeout=1)) as table, pytest.raises(Unavailable):
        profile(table, [slow])


@pytest.fixture
def owner(mariadb):
    execute(mariadb, "CREATE TABLE t SELECT seq AS n FROM seq_1_to_50")
    with sa.create_engine(
        mariadb, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT"
    ).connect() as db:
        db.exec_driver_sql("SET lock_wait_timeout = 20")
        yield db.exec_driver_sql


def total(table):
    return table.run(f"SELECT sum(c0) FROM {table.relation}")[0][0]


def test_mariadb_holds_no_lock_between_statements_and_keeps_its_snapshot(mariadb, owner):
    with open_batch(f"{mariadb}#t") as table:
        assert total(table) == 1275
        for statement in ("LOCK TABLES t WRITE", "DELETE FROM t", "UNLOCK TABLES"):
            owner(statement)
        assert total(table) == 1275
        owner("TRUNCATE t")
        with pytest.raises(Reloaded):
            total(table)


def test_a_running_statement_in_mariadb_gives_way_to_an_alter(mariadb, owner):
    """It sleeps for as long as the table has no comment."""
    comment = "SELECT table_comment FROM information_schema.tables WHERE table_name = 't'"
    pause = f"sleep(IF(({comment} AND table_schema = database()) = '', 60, 0))"
    sleeps = "SELECT info FROM information_schema.processlist WHERE state = 'User sleep'"
    with ThreadPoolExecutor() as pool:
        check = pool.submit(rows, Sql(mariadb, query=f"SELECT n FROM t WHERE {pause} + n > 0"))
        until(lambda: owner(sleeps).all())
        assert owner(sleeps).scalar().startswith("/* sidecheck */")
        owner("ALTER TABLE t COMMENT 'altered'")
        assert check.result() == 50


def test_a_locked_table_in_mariadb_has_the_time_limit(mariadb, owner):
    owner("LOCK TABLES t WRITE")
    with pytest.raises(SidecheckError, match=r"read: \{timeout: 1\}"):
        rows(f"{mariadb}#t", timeout=1)


def test_a_callers_pool_of_mariadb_stays_as_it_was(mariadb, owner):
    engine = sa.create_engine(mariadb, pool_size=1)
    assert rows(Sql(engine, "t")) == 50
    with engine.connect() as db:
        assert db.exec_driver_sql("SELECT @@max_statement_time").scalar() == 0
    engine.dispose()


@pytest.mark.parametrize("source", ["t", "SELECT * FROM t"])
def test_sqlite_is_not_locked_while_its_rows_are_written_out(source, tmp_path, monkeypatch):
    path, from_rows = tmp_path / "shop.db", streams.from_rows
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as app:
        app.execute("CREATE TABLE t (n)")
        app.executemany("INSERT INTO t VALUES (?)", [(n,) for n in range(95)])
        app.execute("CREATE TABLE log (n)")

        def interrupted(chunks, columns):
            for chunk in from_rows(chunks, columns):
                app.execute("INSERT INTO log VALUES (1)")
                yield chunk

        monkeypatch.setattr(streams, "_CHUNK_CELLS", 10)
        monkeypatch.setattr(streams, "from_rows", interrupted)
        assert rows(f"sqlite:///{path}#{source}") == 95
        assert app.execute("SELECT count(*) FROM log").fetchone() == (10,)


def test_clickhouse_reads_only_the_periods_partition(clickhouse):
    execute(
        clickhouse,
        "CREATE TABLE t (day Date, n Int64, double Int64 MATERIALIZED 2 * n) "
        "ENGINE = ReplacingMergeTree PARTITION BY day ORDER BY n",
        *["INSERT INTO t SELECT toDate('2024-03-01') + number % 5, number FROM numbers(500)"] * 2,
    )
    source = Sql(f"{clickhouse}?force_index_by_date=1", "t", time_column="day")
    with open_batch(source, period=periods.parse("2024-03-02")) as table:
        found = profile(table, [m.summary("double"), m.repeats("n")])
    assert (found.rows, found.get(m.repeats("n")), found.summaries["double"].min) == (100, 0, 2)
    with pytest.raises(SidecheckError, match="force_index_by_date"):
        rows(Sql(source.connection, "t"))
    assert databases.constraints(source).indexed == {"day", "n"}

    before = list(databases.writes([Sql(clickhouse, "t")]))
    execute(clickhouse, "INSERT INTO t VALUES ('2024-03-02', 1)")
    assert before
    assert list(databases.writes([Sql(clickhouse, "t")])) != before


def test_snowflake_takes_a_key_pair_a_role_and_a_warehouse():
    url = (
        "snowflake://checker@acme-eu/shop/sales?role=reader&warehouse=small"
        "&private_key_file=/keys/a.p8&private_key_file_pwd=hunter22"
    )
    given = snowflake_dialect.arguments(Sql(url, "orders"))
    assert given.items() >= {
        **{"account": "acme-eu", "user": "checker", "database": "shop", "schema": "sales"},
        **{"role": "reader", "warehouse": "small", "private_key_file": "/keys/a.p8"},
        "platform_detection_timeout_seconds": 0,
    }.items()  # fmt: skip
    assert "hunter22" not in repr(Sql(url, "orders"))


def test_snowflake_signs_in_with_a_key_and_tags_its_statements(snowflake, tmp_path, monkeypatch):
    from cryptography.hazmat.primitives import serialization as keys
    from cryptography.hazmat.primitives.asymmetric import rsa
    from snowflake.connector.network import SnowflakeRestful

    load(snowflake, "t", pa.table({"n": [1, 2]}))
    key = rsa.generate_private_key(65537, 2048)
    form = keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption()
    (tmp_path / "key.p8").write_bytes(key.private_bytes(*form))
    url = snowflake.replace(":hunter22", "") + f"&private_key_file={tmp_path}/key.p8"
    requests, post = [], SnowflakeRestful._post_request

    def noted(rest, path, headers, body, *more, **named):
        requests.append(f"{path} {body}")
        return post(rest, path, headers, body, *more, **named)

    monkeypatch.setattr(SnowflakeRestful, "_post_request", noted)
    with open_batch(Sql(url, "t"), options=ReadOptions(timeout=90), contract="orders") as table:
        assert table.rows == 2
    assert all(
        word in requests[0] for word in ("SNOWFLAKE_JWT", "roleName=reader", "warehouse=small")
    )
    (count,) = (request for request in requests if "COUNT(*)" in request)
    assert '"QUERY_TAG": "sidecheck orders", "STATEMENT_TIMEOUT_IN_SECONDS": "90"' in count
    assert not any("telemetry" in request.split()[0] for request in requests)


@pytest.fixture
def google():
    """A mock of BigQuery's client, with one table that demands a filter on its partitions."""
    table = Table("shop.sales.t", [SchemaField("day", "DATE"), SchemaField("n", "INTEGER")])
    table.time_partitioning, table.require_partition_filter = TimePartitioning(field="day"), True
    client = mock.Mock(project="shop")
    client.get_table.return_value = table
    client.query_and_wait.return_value = [SimpleNamespace(values=lambda: (7,))]
    return client


def in_bigquery(client, options=""):
    return Sql(Connector(sa.make_url(f"bigquery://shop/sales{options}"), lambda: client), "t")


def test_bigquery_has_a_cap_a_label_a_time_limit_and_a_partition_filter(google):
    with open_batch(in_bigquery(google), contract="Big Orders") as table:
        assert table.rows == 7
    (query,), named = google.query_and_wait.call_args
    settings = named["job_config"]
    assert (settings.maximum_bytes_billed, settings.labels) == (10**11, {"sidecheck": "big_orders"})
    assert (int(settings.job_timeout_ms), named["wait_timeout"]) == (600_000, 600)
    assert "s.`day` >= '0001-01-01'" in query
    assert [(own.key, own.value) for own in settings.connection_properties] == [
        ("time_zone", "UTC")
    ]

    over = {"reason": "bytesBilledLimitExceeded", "message": "Query exceeded limit."}
    google.query_and_wait.side_effect = exceptions.InternalServerError("", errors=[over])
    with pytest.raises(Unavailable, match="maximum_bytes_billed"):
        rows(in_bigquery(google))


def test_a_fit_that_bigquery_would_bill_too_much_is_refused_by_a_dry_run(bigquery, monkeypatch):
    from batches import arrow_of
    from sidecheck import DataContract
    from warehouse import orders_of

    load(bigquery, "t", arrow_of(orders_of(0)))
    estimate = mock.Mock(return_value=SimpleNamespace(total_bytes_processed=6 * 10**11))
    monkeypatch.setattr("google.cloud.bigquery.Client.query", estimate)
    with pytest.raises(SidecheckError, match="billed about 1,200 GB, and the limit is 1,000 GB"):
        DataContract.fit("c", Sql(bigquery, "t", time_column="ordered_at"), every="day")
    assert estimate.call_args.args[1].dry_run


PARTS = st.text('ab. "', min_size=1, max_size=4)


@given(st.tuples(PARTS, PARTS, PARTS), st.integers(0, 2))
def test_a_name_is_read_as_it_was_written(parts, left_out):
    name = names.TableName(*[None] * left_out, *parts[left_out:])
    assert names.parse(str(name)) == name


def test_a_dot_means_a_schema_before_it_means_a_dot(postgres):
    execute(
        postgres,
        'CREATE SCHEMA sales; CREATE SCHEMA "in.raw"',
        'CREATE TABLE sales.items AS SELECT 1 AS n; CREATE TABLE "in.raw".stock AS SELECT 1 AS n',
        *(f'CREATE TABLE "sales.{t}" AS SELECT generate_series(1, 2) n' for t in ("items", "old")),
        "CREATE TABLE heir () INHERITS (sales.items)",
    )
    listed = list(map(str, databases.tables(Sql(postgres, "any"), ())))
    assert listed == ['"in.raw".stock', 'public."sales.items"', 'public."sales.old"', "sales.items"]
    spellings = [*listed, "sales.old", "public.sales.old"]
    assert [rows(Sql(postgres, name)) for name in spellings] == [1, 2, 2, 1, 2, 2]
