"""The store under crowds, kills and outages, on SQLite and PostgreSQL."""

import os
import pickle
import subprocess
import sys

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import shop
from programs import free_port, program
from sidecheck import DataContract, StoreError, track_metric
from sidecheck.store import Store, reports, tables

# Forked from one process that has done its imports, the writers really do start at once.
CROWD = """
import multiprocessing, sys, alembic.command
from sidecheck import DataContract
def write(n):
    contract = DataContract.load(sys.argv[1], "t")
    gate.wait()
    contract.record_unchecked(f"2024-01-{n + 1:02}", "absent")
forks = multiprocessing.get_context("fork")
gate = forks.Barrier(16)
writers = [forks.Process(target=write, args=(n,)) for n in range(16)]
[writer.start() for writer in writers], [writer.join() for writer in writers]
sys.exit(any(writer.exitcode for writer in writers))
"""
# Each child kills itself after one statement more than the last, until one gets through.
KILLS = """
import itertools, os, pickle, sys, alembic.command, sqlalchemy as sa
from sidecheck.store import Store, reports
judged = pickle.load(sys.stdin.buffer)
for limit in itertools.count():
    if not (child := os.fork()):
        done = itertools.count()
        def count(connection, cursor, statement, *rest):
            if statement.lstrip().startswith(("INSERT", "CREATE")) and next(done) == limit:
                os.kill(os.getpid(), 9)
        sa.event.listen(sa.Engine, "after_cursor_execute", count)
        reports.record(Store(sys.argv[1]), "text", judged)
        os._exit(0)
    if (status := os.waitpid(child, 0)[1]) != 9:
        print(limit)
        sys.exit(status and 1)
"""


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("SIDECHECK_STORE", request.getfixturevalue("postgres"))
    return Store(tmp_path)


@pytest.fixture
def pooled_postgres(postgres, tmp_path):
    """Few server connections, so that each is handed from one client to the next."""
    url, port = sa.make_url(postgres), free_port()
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={url.port} user={url.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    user = ["--user", "postgres"] if os.geteuid() == 0 else []  # it refuses to run as root
    command = [program("pgbouncer", "/usr/sbin"), *user, tmp_path / "pgbouncer.ini"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as pooler:
        assert any("process up" in line for line in pooler.stderr)
        yield str(url.set(port=port))
        pooler.kill()


def count(store, table):
    with store.transaction() as db:
        return db.scalar(sa.select(sa.func.count()).select_from(table))


def test_the_migrations_build_the_tables_that_the_code_uses(store):
    with store.transaction() as db:
        context = MigrationContext.configure(db, opts={"version_table": "sidecheck_version"})
        differences = compare_metadata(context, tables.metadata)
    assert differences == []


def test_a_rerun_adds_an_attempt_and_the_newest_reads_back_whole(store, tmp_path):
    contract, batch = shop.contract(tmp_path), shop.orders(21)
    contract.validate(batch, shop.day(21))
    second = contract.validate(batch.assign(amount=-batch.amount), shop.day(21))
    contract.validate(batch, shop.day(21), record=False)
    assert count(store, tables.reports) == 2
    assert reports.latest(store, "orders").report == second
    assert second.version == DataContract.load(tmp_path, "orders").version
    assert [incident.state for incident in contract.incidents()] == ["open"]
    contract.accept(why="signs")
    assert contract.protect("store").save().validate(batch, shop.day(22)).id == 3


def test_sixteen_processes_on_a_new_store_lose_no_report(store, tmp_path):
    DataContract("t", pd.DataFrame({"a": [1.5, 2.5]})).save(tmp_path)
    subprocess.run([sys.executable, "-c", CROWD, tmp_path], check=True, timeout=300)
    assert count(store, tables.reports) == count(store, tables.documents) == 16


def test_a_writer_killed_at_any_point_leaves_no_half_report(store, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SIDECHECK_STORE", raising=False)
        elsewhere = shop.contract(tmp_path / "elsewhere")
        elsewhere.validate(shop.orders(21).assign(amount=None), shop.day(21))
        judged = reports.latest(elsewhere.store, "orders")
    command, arguments = [sys.executable, "-c", KILLS, tmp_path], pickle.dumps(judged)
    for _ in ("while migrating", "while recording"):
        kills = subprocess.run(command, input=arguments, stdout=subprocess.PIPE, check=True)
        assert int(kills.stdout) >= 4
    owned = (tables.reports, tables.documents, tables.deliveries)
    assert [count(store, table) for table in owned] == [2, 2, 2]
    assert reports.latest(store, "orders").report.findings == judged.report.findings


def test_a_store_behind_a_pooler_in_transaction_mode(tmp_path, monkeypatch, pooled_postgres):
    monkeypatch.setenv("SIDECHECK_STORE", pooled_postgres)
    (tmp_path / "alerts.yaml").write_text("routes:\n  - connection: chat\n")
    DataContract("t", pd.DataFrame({"a": [1.5, 2.5]})).save(tmp_path)
    subprocess.run([sys.executable, "-c", CROWD, tmp_path], check=True, timeout=300)
    for name in ("recall", "precision"):  # enough alike statements for a driver to prepare them
        track_metric(name, {shop.day(n): 0.9 for n in range(10)}, tmp_path)
    assert count(Store(tmp_path), tables.documents) == 36


def test_an_unreachable_store_gives_an_error_and_the_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDECHECK_STORE", f"postgresql://me:s3cret@127.0.0.1:{free_port()}/reports")
    with pytest.raises(
        StoreError, match=r"Cannot use the store at postgresql://me:\*\*\*@"
    ) as error:
        shop.contract(tmp_path).validate(shop.orders(21).assign(amount=None), shop.day(21))
    assert shop.blamed(error.value.report) == {"amount"}


@pytest.mark.parametrize(
    ("statements", "complaint"),
    [
        (["UPDATE sidecheck_version SET version_num = 'v999'"], "A newer Sidecheck"),
        (["CREATE TABLE dag_run (a int)", "CREATE TABLE task_instance (a int)"], "Airflow's own"),
    ],
)
def test_a_database_that_is_not_ours_to_write_is_refused(tmp_path, statements, complaint):
    with Store(tmp_path).transaction(write=True) as db:
        for statement in statements:
            db.exec_driver_sql(statement)
    with pytest.raises(StoreError, match=complaint):
        count(Store(tmp_path), tables.reports)


def test_a_dry_run_creates_no_store(tmp_path):
    shop.contract(tmp_path).validate(shop.orders(21), shop.day(21), record=False)
    assert not (tmp_path / ".sidecheck").exists()
