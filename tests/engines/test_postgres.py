"""A check is a good guest: it gives way to writers, and needs few rights."""

import subprocess
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from programs import free_port, program
from sidecheck import SidecheckError
from sidecheck.engines import Reloaded, open_batch, profile
from sidecheck.measures import measure
from sidecheck.sources import Sql

FILL = "INSERT INTO t SELECT n, n FROM generate_series(1, {}) AS n"
WAITS = "SELECT 1 FROM pg_locks WHERE NOT granted"


def connect(url, **settings):
    return psycopg.connect(url.replace("+psycopg", ""), options="-c lock_timeout=20s", **settings)


@pytest.fixture
def owner(postgres):
    with connect(postgres, autocommit=True) as db:
        db.execute(f"CREATE TABLE t (a int, b int); {FILL.format(50)}")
        yield db


def rows(source):
    with open_batch(source) as table:
        return table.rows


def total(table):
    return table.run(f"SELECT sum(c0) FROM {table.relation}")[0][0]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_an_idle_check_gives_way_and_goes_on_in_its_snapshot(postgres, owner):
    with open_batch(f"{postgres}#t") as table:
        owner.execute("BEGIN; LOCK TABLE t; DELETE FROM t; COMMIT")
        assert total(table) == 1275


@pytest.mark.parametrize(
    "change",
    [
        "TRUNCATE t",
        "DROP TABLE t",
        "ALTER TABLE t DROP COLUMN a",
        "ALTER TABLE t RENAME TO old; ALTER TABLE staged RENAME TO t",
    ],
)
def test_a_check_never_mixes_two_loads(postgres, owner, change):
    owner.execute("CREATE TABLE staged (a int, b int)")
    with open_batch(f"{postgres}#t") as table:
        owner.execute(change)
        with pytest.raises(Reloaded):
            total(table)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_running_query_gives_way_and_starts_again(postgres, owner, driver):
    source = Sql(
        postgres.replace("psycopg", driver),
        query="SELECT a FROM t WHERE pg_sleep(CASE WHEN b > 0 THEN 60 ELSE 0 END) IS NOT NULL",
    )
    sleeps = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with ThreadPoolExecutor() as pool:
        check = pool.submit(rows, source)
        until(lambda: owner.execute(sleeps).fetchall())
        owner.execute("TRUNCATE t; INSERT INTO t VALUES (1, 0)")
        assert check.result() == 1


@pytest.mark.parametrize("source", ["t", "SELECT * FROM t"])
def test_a_check_that_starts_during_a_reload_sees_the_new_rows(postgres, owner, source):
    with ThreadPoolExecutor() as pool, connect(postgres) as pipeline:
        pipeline.execute(f"TRUNCATE t; {FILL.format(60)}")
        check = pool.submit(rows, f"{postgres}#{source}")
        until(lambda: owner.execute(WAITS).fetchall())
    assert check.result() == 60


def test_an_emptied_table_that_is_being_filled_is_waited_for(postgres, owner):
    owner.execute("TRUNCATE t")
    polls = "SELECT 1 FROM pg_stat_activity WHERE query LIKE '%virtualtransaction' || ' IN%'"
    with ThreadPoolExecutor() as pool, connect(postgres) as pipeline:
        pipeline.execute(FILL.format(60))
        check = pool.submit(rows, f"{postgres}#t")
        until(lambda: check.done() or owner.execute(polls).fetchall())
    assert check.result() == 60


@pytest.mark.parametrize(
    "source",
    ["SELECT * FROM t WHERE random() < 0.5", "SELECT * FROM t TABLESAMPLE BERNOULLI (50)", "v"],
)
def test_a_query_that_does_not_repeat_is_run_once(postgres, owner, source):
    toss = "BEGIN RETURN random() < 0.5; END"
    owner.execute(f"""CREATE FUNCTION "a coin"() RETURNS bool AS '{toss}' LANGUAGE plpgsql""")
    owner.execute('CREATE VIEW v AS SELECT * FROM t WHERE "a coin"()')
    with open_batch(f"{postgres}#{source}") as table:
        assert len({total(table) for _ in range(5)}) == 1


def test_a_copied_query_keeps_its_types(postgres):
    query = (
        "SELECT 1 AS a, 1e25::numeric(30) AS b, 0.1::real AS c, now() AS d, NULL::bool AS e, "
        "'x'::varchar AS f, NULL::int AS g"
    )
    found = []
    for end in ("", " LIMIT 1"):
        with open_batch(Sql(postgres, query=query + end)) as table:
            found.append({name: (f.kind, f.stored, f.single) for name, f in table.fields.items()})
    assert found[0] == found[1]


def test_an_error_quotes_no_cell(postgres, owner):
    with pytest.raises(SidecheckError, match=r"invalid input syntax for type integer: …$"):
        rows(f"{postgres}#SELECT CAST('secret' || a AS int) AS n FROM t LIMIT 9")


@pytest.mark.parametrize("granted", [["a", "b"], ["b"]])
def test_a_role_with_only_column_grants(postgres, owner, granted):
    role = f"r{uuid.uuid4().hex}"
    owner.execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT ({', '.join(granted)}) ON t TO {role}")
    with open_batch(f"{postgres.replace('sidecheck@', role + '@')}#t") as table:
        found = profile(table, [measure.summary("b"), measure.repeats("b")])
    assert (list(found.columns), found.rows, found.errors) == (granted, 50, {})


@pytest.fixture
def pooled(postgres):
    """The database behind pgbouncer, in transaction mode, with one server connection."""
    url, port = sa.make_url(postgres), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "p.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={url.port} user=sidecheck\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        command = [program("pgbouncer", "/usr/sbin"), "p.ini"]
        user = "postgres" if Path(folder).stat().st_uid == 0 else None  # it refuses to be root
        with subprocess.Popen(command, cwd=folder, user=user, stderr=subprocess.PIPE) as server:
            assert any(b"process up" in line for line in server.stderr)
            yield str(url.set(port=port))
            server.kill()


def test_behind_pgbouncer_with_no_connection_to_spare(pooled, owner):
    for _ in range(2):
        with open_batch(f"{pooled}#t") as table:
            assert {total(table) for _ in range(8)} == {1275}
    with ThreadPoolExecutor() as pool, open_batch(f"{pooled}#t") as table:
        writer = pool.submit(owner.execute, "BEGIN; LOCK TABLE t; COMMIT")
        until(lambda: total(table) == 1275 and writer.done())
        writer.result()
    with psycopg.connect(pooled.replace("+psycopg", "")) as db:
        assert not db.execute("SELECT * FROM pg_prepared_statements").fetchall()
