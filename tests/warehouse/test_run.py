"""What `run` checks, and what it leaves alone."""

import os
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pytest
import sqlalchemy as sa

from shop import day, edit
from sidecheck import DataContract
from sidecheck.incidents import incidents, lateness
from sidecheck.project import Project
from sidecheck.project.history import recall
from sidecheck.store import Store, batches, looks
from sidecheck.warehouse import run, workers
from warehouse import customers, on, orders_of, recorded, sidecheck, statuses, until, write_contract

ORDERS = """\
source: {connection: shop, table: orders, time_column: ordered_at}
table:
  rows: {min: 20}
columns:
  amount:
    range: {min: 0}
"""
CUSTOMERS = (
    "source: {connection: shop, table: customers}\ncolumns:\n  name:\n    null_share: {max: 0}\n"
)


@pytest.fixture
def shop(database):
    """Orders for days 0 to 9, of which day 0 has been checked."""
    database.open_shop(10)
    write_contract("orders", ORDERS)
    sidecheck(f"run {until(0)}")
    return database


def spoil(database, n, sign="-"):
    database.sql(
        f"UPDATE orders SET amount = {sign}abs(amount) "
        f"WHERE ordered_at >= '{day(n)}' AND ordered_at < '{day(n + 1)}'"
    )


def test_it_catches_up_around_what_others_have_checked(shop):
    sidecheck(f"validate orders --period {day(2)}..{day(3)}")
    sidecheck(f"run {until(5)}")
    assert [period for _, period in recorded()] == [day(n) for n in (0, 2, 3, 1, 4, 5)]
    sidecheck(f"run {until(5)}")
    sidecheck(f"run {until(2)}")
    assert len(recorded()) == 6


@pytest.mark.parametrize(
    ("setting", "failed"), [("", [7, 8]), ("revisit: 5\n", [5, 7, 8]), ("revisit: 0\n", [])]
)
def test_recent_periods_are_checked_again_if_their_rows_changed(shop, setting, failed):
    write_contract("orders", setting + ORDERS.replace("table:\n", "table:\n  history: off\n"))
    sidecheck(f"run {until(9)}")
    for n in (2, 5, 7, 8):
        spoil(shop, n)
    sidecheck(f"run {until(9)}", int(bool(failed)))
    assert recorded()[10:] == [("orders", day(n)) for n in failed]


def test_an_old_failure_is_mended_by_its_rows_or_by_its_rule(shop):
    spoil(shop, 1)
    spoil(shop, 2)
    sidecheck(f"run {until(9)}", 1)
    spoil(shop, 1, "+")
    sidecheck(f"run {until(9)}")
    assert recorded()[10:] == [("orders", day(1))]
    edit(Path(), "min: 0", "min: -999")
    sidecheck(f"run {until(9)}")
    assert set(statuses("orders").values()) == {"passed"}
    assert [incident.state for incident in incidents(Store())] == ["resolved"]


@on("postgres")
def test_with_nothing_due_it_reads_no_row(shop):
    shop.sql("CREATE VIEW firms AS SELECT * FROM customers")
    write_contract("firms", CUSTOMERS.replace("customers", "firms"))
    sidecheck(f"run {until(9)}")
    statements = []

    def note(connection, cursor, statement, *rest):
        statements.extend([statement] * (connection.dialect.name == "postgresql"))

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        assert "nothing is due" in sidecheck(f"run {until(9)}")
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    reads = [text for text in statements if "orders" in text or "firms" in text]
    assert len(reads) == 2
    assert all("LIMIT" in text for text in reads)
    shop.sql("UPDATE customers SET name = NULL WHERE id = 1")
    assert "FAILED  firms" in sidecheck(f"run {until(9)}", 1)


@on("postgres")
def test_a_table_that_is_altered_or_dropped_is_noticed_at_once(shop):
    write_contract("customers", CUSTOMERS)
    sidecheck(f"run {until(0)}")
    shop.sql("ALTER TABLE orders RENAME ordered_at TO placed_at", "DROP TABLE customers")
    assert "2 tables of shop could not be read" in sidecheck(f"run {until(0)}", 2)
    said = sidecheck("incidents --group 1")
    assert 'no column "ordered_at"' in said
    assert 'no table "customers"' in said


def test_days_that_were_checked_play_no_part_once_it_is_weekly(shop):
    shop.add_orders(*range(10, 21))
    sidecheck(f"run {until(9)}")
    edit(Path(), "every: day", "every: week")
    sidecheck(f"fit orders {until(13)}")
    assert "1 batch: 1 passed" in sidecheck(f"run {until(20)}")
    _, history = recall(Store(), DataContract.load(".", "orders").files)
    assert [str(entry.period) for entry in history.batches] == [day(0), day(7), day(14)]


def test_a_refit_leaves_out_what_was_checked_under_another_where(shop):
    sidecheck(f"run {until(9)}")
    edit(Path(), "every: day", "every: day\nwhere: store <> 'Berlin'")
    sidecheck(f"fit orders {until(9)}")
    sidecheck("refit orders")
    stores = DataContract.load(".", "orders").baseline.reference.summaries["store"]
    assert "Berlin" not in stores.counts


def test_a_snapshot_has_no_past_and_may_stand_still(database):
    database.open_shop(1)
    sidecheck(f"discover shop --match cust* {until(0)}")
    for n in range(1, 12):
        if n < 4:  # it has always differed, and then it does not
            database.insert("customers", customers(300 + n).tail(1))
        sidecheck(f"run {until(n)}")
    sidecheck("validate customers --period 2999-01-01")  # mistyped
    sidecheck(f"run {until(20)}")
    sidecheck(f"run {until(15)}")
    assert list(statuses("customers").items())[:-1] == [(n, "passed") for n in (*range(1, 12), 20)]
    assert "holds only one" in sidecheck(f"validate customers --period {day(1)}..{day(2)}", 2)


def test_a_snapshot_is_mended_by_its_next_state(shop):
    write_contract("customers", CUSTOMERS)
    shop.sql("UPDATE customers SET name = NULL WHERE id = 1")
    for n in (1, 2):
        sidecheck(f"run customers {until(n)}", 1)
    shop.sql("UPDATE customers SET name = 'Firm 1' WHERE id = 1")
    sidecheck(f"run customers {until(3)}")
    assert [incident.state for incident in incidents(Store())] == ["resolved"]


@pytest.mark.parametrize("due", ["0m", "2d"])
def test_a_table_that_has_stopped_is_late_and_costs_little(shop, due):
    write_contract("orders", f"due: {due}\n{ORDERS}")
    said = sidecheck("run", 1)
    yesterday = (datetime.now(UTC) - timedelta(days=1)).date()
    assert f"LATE  orders {day(10)} to " in said
    assert len(recorded()) < 50
    assert ("WAITING" in said) == (due == "2d") == (recorded()[-1][1] < str(yesterday))
    shop.add_orders(10, 60)
    assert f"PASSED  orders {day(10)} (checked again)" in sidecheck("run")
    assert statuses("orders")[60] == "passed"


@pytest.mark.parametrize(
    ("due", "runs_before", "hour", "waits"),
    [("", 1, 2, True), ("", 1, 7, False), ("", 24, 2, False), ("due: 9h\n", 24, 7, True)],
)
def test_a_period_that_is_not_yet_due_is_waited_for(
    shop, monkeypatch, due, runs_before, hour, waits
):
    write_contract("orders", due + ORDERS)

    def run_at(moment, code):
        for place in ("warehouse.run", "warehouse.due", "store.reports", "incidents.lateness"):
            monkeypatch.setattr(f"sidecheck.{place}.now", lambda: moment)
        monkeypatch.setattr("sidecheck.periods.Calendar.now", lambda calendar: moment)
        return sidecheck("run", code)

    night = datetime.fromisoformat(day(11)) + timedelta(hours=hour)
    monkeypatch.setattr(lateness, "late", lambda *_: [])
    run_at(datetime.fromisoformat(day(10)) + timedelta(hours=23), 0)
    with Store().transaction(write=True) as db:
        db.execute(
            sa.text("UPDATE sidecheck_looks SET at = :at"),
            {"at": str(night - timedelta(hours=runs_before))},
        )
    shop.insert("orders", orders_of(10).head(5))
    assert ("WAITING" in run_at(night, int(not waits))) == waits
    shop.insert("orders", orders_of(10).tail(-5))
    run_at(night + timedelta(hours=1), 0)
    assert recorded().count(("orders", day(10))) == (1 if waits else 2)


def test_one_bad_table_stops_no_other_and_is_recorded_once(shop):
    write_contract("a_gone", ORDERS.replace("table: orders", "table: gone"))
    write_contract("b_typo", ORDERS.replace("range", "rang"))
    write_contract("c_unset", CUSTOMERS.replace("shop", "other"))
    write_contract("d_by_hand", "columns: {}")
    for _ in range(2):
        said = sidecheck(f"run {until(2)}", 2)
        for cause in ('no table "gone"', 'unknown rule "rang"', "SIDECHECK_CONN_OTHER"):
            assert cause in said
        assert len(recorded()) == 6
    assert 'has no "source"' in sidecheck("run d_by_hand", 2)
    sidecheck("retire c_unset")
    edit(Path(), "rang:", "range:", "b_typo")
    shop.sql("CREATE VIEW gone AS SELECT * FROM orders")
    assert "3 contracts, 5 batches: 5 passed" in sidecheck(f"run {until(3)}")


def test_parents_go_first(shop):
    write_contract("a", "parents: [b]\n" + ORDERS)
    write_contract("b", ORDERS + "  buyer:\n    references: {contract: c, column: id}\n")
    write_contract("c", CUSTOMERS)
    sidecheck(f"run a b c {until(1)}")
    assert [name for name, _ in recorded()[1:]] == ["c", "b", "a"]
    assert DataContract.load(".", "a").lineage().ancestors == ["b"]
    assert workers.in_order({"x": ["y"], "y": ["x"], "z": ["elsewhere"]}) == ["y", "x", "z"]


def test_a_worker_that_dies_takes_no_job_along():
    jobs = {
        "a": partial(os._exit, 9),
        "b": partial(int, "x"),
        **{n: partial(int, n) for n in "123"},
    }
    results = list(workers.Pool(2).each(jobs, {"1": ["a", "3"]}))
    found, order = dict(results), [name for name, _ in results]
    assert [found[n] for n in "123"] == [1, 2, 3]
    assert "killed" in str(found["a"])
    assert "ValueError" in str(found["b"])
    assert order.index("1") > max(order.index("a"), order.index("3"))


@pytest.mark.parametrize("is_shared", [False, True])
def test_two_runs_at_once_double_nothing(database, request, monkeypatch, is_shared):
    if is_shared:
        monkeypatch.setenv("SIDECHECK_STORE", request.getfixturevalue("postgres"))
    database.open_shop(10)
    for name in ("a", "b"):
        write_contract(name, ORDERS)
    sidecheck(f"run {until(0)}")
    spoil(database, 9)
    command = [sys.executable, "-m", "sidecheck", "run", *until(9).split(), "--workers"]
    runs = [subprocess.Popen([*command, count], stdout=subprocess.DEVNULL) for count in "12"]
    assert max(run.wait() for run in runs) == 1
    for name in ("a", "b"):
        assert [len(batches.attempts(Store(), name, day(n))) for n in range(10)] == [1] * 10
    assert len(incidents(Store())) == 2


def test_its_alerts_go_as_one_message(shop, monkeypatch):
    sent = []
    monkeypatch.setattr(
        "sidecheck.incidents.alerts.delivery.notify",
        lambda *_, contract: sent.append(contract) or [],
    )
    Path("alerts.yaml").write_text("routes:\n  - env: HOOK\n")
    write_contract("again", ORDERS)
    spoil(shop, 3)
    sidecheck(f"run {until(3)}", 1)
    assert sent == [None]


def test_a_slow_table_does_not_hold_back_anothers_alert(shop, monkeypatch):
    sent, is_sent, catch_up = [], threading.Event(), run.catch_up

    def notify(*_, contract):
        sent.append(contract)
        is_sent.set()
        return []

    def slow_to_end(folder, name, *more):
        assert name != "slow" or is_sent.wait(60)
        return catch_up(folder, name, *more)

    monkeypatch.setattr("sidecheck.incidents.alerts.delivery.notify", notify)
    monkeypatch.setattr(run, "catch_up", slow_to_end)
    monkeypatch.setattr(run, "PATIENCE", 0.1)
    Path("alerts.yaml").write_text("routes:\n  - env: HOOK\n")
    write_contract("slow", CUSTOMERS)
    spoil(shop, 3)
    assert "not checked" not in sidecheck(f"run {until(3)}", 1)
    assert sent[0] == ["orders"]


def test_a_worker_that_is_killed_between_two_jobs_costs_neither():
    results = workers.Pool(2).each({"a": os.getpid, "b": partial(int, "2")}, {"b": ["a"]})
    worker = psutil.Process(next(results)[1])
    worker.kill()
    while worker.is_running():
        time.sleep(0.02)
    assert list(results) == [("b", 2)]


def test_periods_follow_the_contracts_zone_and_week(database):
    times = pd.date_range("2024-03-02", "2024-03-24", freq="h", tz="UTC", inclusive="left")
    pd.DataFrame({"at": times.astype(str)}).to_sql("t", database.owner, index=False)
    source = "source: {connection: shop, table: t, time_column: at}\ntimezone: America/New_York\n"
    write_contract("t", source + "table:\n  rows: {min: 1}\n")
    sidecheck("run --until 2024-03-09")
    sidecheck("run --until 2024-03-11")
    assert [attempt.rows for attempt in batches.of(Store(), "t")] == [24, 23, 24]
    Path("contracts/w.yaml").write_text(
        f"name: w\nevery: week\n{source}table:\n  rows: {{min: 1}}\n"
    )
    sidecheck("run w --until 2024-03-20")
    assert recorded()[-1] == ("w", "2024-03-11")


@pytest.mark.parametrize(("decision", "code"), [("", 1), ("dismiss", 1), ("accept", 0)])
def test_a_fit_on_the_source_learns_a_fault_only_if_it_was_accepted(database, decision, code):
    database.open_shop(18)
    write_contract("orders", ORDERS.partition("table:\n")[0])
    sidecheck(f"fit orders {until(11)}")
    database.sql(f"UPDATE orders SET amount = amount * 100 WHERE ordered_at >= '{day(12)}'")
    sidecheck(f"run {until(16)}", 1)
    if decision:
        sidecheck(f"{decision} orders --why Cents")
    sidecheck(f"fit orders {until(16)}")
    sidecheck(f"run {until(17)}", code)


def test_a_fit_on_a_snapshot_keeps_the_rules_of_a_column_that_fails(database):
    database.open_shop(3)
    write_contract("orders", "source: {connection: shop, table: orders}\n")
    sidecheck(f"fit orders {until(2)}")
    before = DataContract.load(".", "orders").contract.values["columns"]["amount"]
    database.sql("UPDATE orders SET amount = amount * 100")
    sidecheck(f"run {until(3)}", 1)
    sidecheck(f"fit orders {until(3)}")
    assert DataContract.load(".", "orders").contract.values["columns"]["amount"] == before
    sidecheck(f"run {until(4)}", 1)
    database.sql("UPDATE orders SET amount = amount / 100.0")
    sidecheck(f"run {until(5)}")


def test_a_run_loads_only_the_contracts_for_which_something_has_changed(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("parents", "children", "others"):
        pd.DataFrame({"id": [1, 2]}).to_parquet(f"{name}.parquet")
        write_contract(name, f"source: {name}.parquet\ncolumns:\n  id:\n    unique: true\n")
    edit(tmp_path, "unique: true", "references: {contract: parents, column: id}", "children")
    loaded, read = [], Project.read
    monkeypatch.setattr(Project, "read", lambda own, name: loaded.append(name) or read(own, name))
    started, catch_up = [], run.catch_up
    monkeypatch.setattr(run, "catch_up", lambda *own: started.append(own[1]) or catch_up(*own))

    def due(n=1):
        started.clear()
        loaded.clear()
        sidecheck(f"run {until(n)} --workers 1")
        return sorted(started)

    assert due() == ["children", "others", "parents"]
    first = looks.last(Store("."), "others").at
    assert (due(), loaded) == ([], [])
    assert looks.last(Store("."), "others").at > first
    pd.DataFrame({"id": [1, 2, 3]}).to_parquet("parents.parquet")
    assert due() == ["children", "parents"]
    edit(tmp_path, "unique: true", "range: {min: 0}", "others")
    assert due() == ["others"]
    Path("defaults.yaml").write_text("owner: sales\n")
    assert (len(due()), due(), len(due(2))) == (3, [], 3)


def test_a_contract_waits_for_the_parents_of_one_that_is_skipped():
    ended = workers.Pool(1).each({"c": int, "z": int}, {"c": ["b"], "b": ["z", "b"], "z": []})
    assert [name for name, _ in ended] == ["z", "c"]
