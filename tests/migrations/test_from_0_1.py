"""A project that Sidecheck 0.1.0 really wrote opens whole, on SQLite and PostgreSQL."""

import json
import subprocess
import sys

import pytest
import sqlalchemy as sa

from old_project import ARCHIVE, PHONES, day, sales, with_nulls
from recorded import view
from shop import blamed
from sidecheck import DataContract, track_metric
from sidecheck.alerts import notify
from sidecheck.incidents.alerts import services
from sidecheck.store import Store, batches, decisions, reports, tables
from sidecheck.store.migrations import store_2

# The first worker is killed between two reports, and the next as the old tables go.
KILLS_AND_A_CROWD = """
import itertools, multiprocessing, os, sys, alembic.command, sqlalchemy as sa
import sidecheck.store.migrations.store_1
from sidecheck.store import Store, batches
def killed(start, limit):
    done = itertools.count(1)
    def count(connection, cursor, statement, *rest):
        if statement.lstrip().startswith(start) and next(done) == limit:
            os.kill(os.getpid(), 9)
    sa.event.listen(sa.Engine, "after_cursor_execute", count)
    batches.names(Store(sys.argv[1]))
def read():
    gate.wait()
    assert batches.names(Store(sys.argv[1])) == ["limits", "sales"]
forks = multiprocessing.get_context("fork")
for point in [("INSERT INTO sidecheck_packed", 4), ("DROP TABLE", 2)]:
    worker = forks.Process(target=killed, args=point)
    worker.start(), worker.join()
    assert worker.exitcode == -9
gate = forks.Barrier(4)
workers = [forks.Process(target=read) for _ in range(4)]
[worker.start() for worker in workers], [worker.join() for worker in workers]
sys.exit(any(worker.exitcode for worker in workers))
"""


@pytest.fixture
def archive():
    return ARCHIVE


def shown(project):
    return json.loads((project / "shown.json").read_text())


def pinned(contract):
    return [list(rule.id[:2]) for rule in contract.contract.rules if rule.pinned]


def holds(new, old):
    """Records may have gained fields."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def assert_reports_are_whole(project):
    for id_, old in enumerate(shown(project)["reports"], 1):
        new = reports.by_id(Store(project), id_).report.to_dict()
        for now, before in zip(new.pop("findings"), old.pop("findings"), strict=True):
            del now["readings"][len(before["readings"]) :]  # those that today's checks add
            for reading in now["readings"]:
                reading["name"] = reading["name"].replace("hours outside", "outside")
            before["cause"] = before["cause"] or now["cause"]  # few failures had one
            assert holds(now, before), (now, before)
        assert holds(new, old | {"passed": old["status"] == "passed"})


def test_the_store_opens_whole_and_shows_its_progress(project, monkeypatch, capsys):
    monkeypatch.setattr(store_2, "TOLD_EVERY", 4)
    contract, store = DataContract.load(project, "sales"), Store(project)
    contract.validate(sales(18), day(18))  # also one that has a sensitive column loses nothing
    assert "Upgrading the store: 8 of 10 reports" in capsys.readouterr().err
    assert_reports_are_whole(project)
    assert [(d.period, d.kind, d.who) for d in decisions.listed(store)] == [
        (day(13), "dismissed", "ann"),
        (day(15), "accepted", "bob"),
    ]
    assert [(i.id, i.periods[0], i.state) for i in contract.incidents()] == [
        (1, day(12), "resolved"),
        (2, day(13), "resolved"),
        (3, day(14), "needs backfill"),
        (4, day(15), "resolved"),
        (6, day(17), "needs backfill"),
    ]
    assert contract.lineage().descendants == ["limits"]
    assert view("incidents", "id, state", "id < 3", project) == [(1, "resolved"), (2, "resolved")]
    assert len(view("series", "value", "contract = 'metric:accuracy'", project)) == 14
    assert view("series", "period", "signal = 'rows'", project)[0] < (day(12),)
    assert len(batches.of(store, "metric:accuracy")) == 14
    assert track_metric("accuracy", {day(15): 0.5}, project)[0].anomalous


def test_only_the_unsent_alert_goes_out(project, monkeypatch):
    sent = []
    monkeypatch.setattr(services, "deliver", lambda url, message: sent.append(message))
    monkeypatch.setenv("HOOK", "json://127.0.0.1/")
    contract = DataContract.load(project, "sales")
    assert not contract.validate(with_nulls(18, "weight"), day(18)).passed
    assert notify(project) == []
    assert [row.title for row in sent] == [f"limits failed in {day(17)}"]
    contract.validate(sales(19), day(19))
    assert sent[1].title == "sales has recovered, with 2 periods to backfill"
    assert "weight: 50% of values are null" in sent[1].body


def test_a_late_batch_that_was_announced_is_not_announced_again(project, monkeypatch):
    sent = []
    monkeypatch.setattr(services, "deliver", lambda url, message: sent.append(message.title))
    monkeypatch.setenv("HOOK", "json://127.0.0.1/")
    store = Store(project)
    with store.engine.begin() as db:  # as 0.1 left it
        db.exec_driver_sql(
            "INSERT INTO sidecheck_alerts VALUES "
            f"(99, 'sales', '$HOOK', 'sales is late for {day(18)}', 'It has not come.', "
            """'[["freshness", null]]', false, false""" + ", '2024-01-20 06:00:00.000000'" * 3 + ")"
        )
    notify(project)
    assert sent == [f"limits failed in {day(17)}"]
    contract = DataContract.load(project, "sales")
    contract.validate(sales(18), day(18))
    (late,) = (incident for incident in contract.incidents() if incident.status == "late")
    assert (late.state, late.periods, len(sent)) == ("resolved", (day(18),), 2)


def test_kills_and_a_crowd_lose_nothing(project):
    subprocess.run([sys.executable, "-c", KILLS_AND_A_CROWD, project], check=True, timeout=300)
    assert_reports_are_whole(project)
    with Store(project).transaction() as db:
        assert db.scalar(sa.select(sa.func.count()).select_from(tables.reports)) == 10 + 14


def test_it_goes_on_being_judged_accepted_and_fitted(project):
    def renamed(n):
        return sales(n).rename(columns={"weight": "weight_kg"})

    contract = DataContract.load(project, "sales")
    assert contract.validate(sales(18), day(18)).passed
    assert blamed(contract.validate(with_nulls(19, "fee"), day(19))) == {"fee"}
    contract.validate(renamed(20), day(20))
    contract.accept(why="a new name")
    for n, step in enumerate(["accept", "refit", "fit"], 21):
        if step == "refit":
            contract.refit()
        if step == "fit":
            past = {day(n): renamed(n) for n in range(15, 23)}
            DataContract.fit("sales", past, project=project).save()
        contract = DataContract.load(project, "sales")
        assert contract.validate(renamed(n), day(n)).passed, step
        in_grams = renamed(n).assign(weight_kg=lambda batch: batch.weight_kg * 1000)
        assert blamed(contract.validate(in_grams, day(n), record=False)) == {"weight_kg"}, step
        text, baseline = contract.contract.text, (project / "baselines/sales.json").read_text()
        assert json.loads(baseline)["format"] == (1 if step == "accept" else 3)
        assert contract.contract.header.format == 2
        assert "  # In euros.\n  amount:" in text
        assert pinned(contract) == shown(project)["pinned"]["sales"]
        kept = text if step == "accept" else text + baseline  # an acceptance writes no baseline
        deleted = {("precision", "amount"), ("range", "weight_kg")}
        assert deleted.isdisjoint(rule.id[:2] for rule in contract.contract.rules), step
        assert [word for word in (*PHONES, "asthma") if word in kept] == [], step


@pytest.mark.parametrize("name", ["once", "limits"])
def test_a_contract_judges_alike_before_and_after_it_is_saved(files, name):
    good = sales(2, 1200)[list(DataContract.load(files, name).contract.columns)]
    for _ in ("as it was", "saved"):
        contract = DataContract.load(files, name)
        assert pinned(contract) == shown(files)["pinned"][name]
        assert contract.validate(good, day(2), record=False).passed
        one_bad_row = good.assign(amount=good.amount.mask(good.index == 0, -5))
        report = contract.validate(one_bad_row, day(2), record=False)
        assert blamed(report) == {"amount"}  # a pinned range tolerates nothing
        contract.save()
