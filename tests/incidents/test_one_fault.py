"""A new fault reaches people whatever else is open, and a decision does what it shows."""

import json
import shlex
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import shop
from shop import blamed, day, orders
from sidecheck import DataContract
from sidecheck.cli import app
from sidecheck.incidents import timelines
from sidecheck.incidents.alerts import news, services
from sidecheck.store.database import now

CONTRACT, BASELINE = Path("contracts/orders.yaml"), Path("baselines/orders.json")


@pytest.fixture(autouse=True)
def inbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOOK", "json://127.0.0.1/")
    monkeypatch.setattr(news, "_QUIET", timedelta(0))
    Path("alerts.yaml").write_text("routes:\n  - env: HOOK\n")
    sent = []
    monkeypatch.setattr(services, "deliver", lambda url, message: sent.append(message))
    return sent


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line))
    assert result.exit_code == code, result.output
    return result.output


def load():
    return DataContract.load(".", "orders")


def unresolved():
    return json.loads(run("incidents --json"))


def verdict(batch, n):
    return load().validate(batch, day(n), record=False)


def with_nulls(batch, column, every=2):
    return batch.assign(**{column: batch[column].mask(batch.index % every == 0)})


def in_cents(batch, column="amount"):
    return batch.assign(**{column: batch[column] * 100})


TWO_FAULTS = {
    "a unit, and nulls in another column": lambda b: with_nulls(in_cents(b), "buyer"),
    "a unit, and nulls in the same column": lambda b: with_nulls(in_cents(b), "amount"),
    "a unit, and a column that is all null": lambda b: in_cents(b).assign(buyer=None),
    "a double load, and a unit": lambda b: in_cents(pd.concat([b, b], ignore_index=True)),
    "a busy day, and a shifted level": lambda b: orders(21, 1500).eval("rating = rating + 20"),
    "a new column, and nulls": lambda b: with_nulls(b, "weight").assign(fee=1),
}


@pytest.mark.parametrize("damage", TWO_FAULTS.values(), ids=TWO_FAULTS)
def test_accepting_one_of_two_faults_leaves_the_other_failing(damage):
    batch = damage(orders(21))
    shop.contract(".").validate(batch, day(21))
    first, second = unresolved()
    run(f"accept orders --incident {first['id']} --why planned")
    assert [found["id"] for found in unresolved()] == [second["id"]]
    assert {members[0].cause for members in verdict(batch, 21).causes} == {second["cause"]}


def test_a_fault_that_gets_much_worse_is_told_again_under_one_headline(inbox):
    contract = shop.contract(".")
    for n, every in ((21, 20), (22, 19), (23, 2)):
        contract.validate(with_nulls(orders(n), "buyer", every), day(n))
    (incident,) = unresolved()
    assert incident["message"].startswith("buyer: 50% of values are null")
    assert [event["event"] for event in incident["timeline"]] == ["failed", "worsened"]
    assert inbox[1].title == f"orders failed in {day(23)}, and it is much worse"
    assert (len(inbox), incident["message"] in inbox[1].body) == (2, True)
    assert incident["message"] in run("incidents")


def test_an_acceptance_leaves_out_a_period_that_was_much_worse():
    contract = shop.contract(".")
    for n, every in ((21, 10), (22, 1), (23, 10)):
        contract.validate(with_nulls(orders(n), "buyer", every), day(n))
    assert f"much more: {day(22)}" in run("accept orders --why 'Guests may order'")
    assert [found["bad_periods"] for found in unresolved()] == [[day(22)]]
    assert verdict(with_nulls(orders(24), "buyer", 10), 24).passed
    assert blamed(verdict(with_nulls(orders(24), "buyer", 2), 24)) == {"buyer"}


def readings(n, hectopascals=(), shift=0):
    random = np.random.default_rng(n)
    sensor = random.integers(1000, 1012, 3000)
    pressure = random.normal(98_500 + random.normal(0, 150) + shift, 400, 3000)
    pressure = np.where(np.isin(sensor, hectopascals), pressure / 100, pressure)
    return pd.DataFrame({"sensor_id": sensor, "pressure": pressure.round(1)})


@pytest.mark.parametrize("sensors", [[1003], [1003, 1004, 1005], range(1000, 1012)])
def test_an_acceptance_leaves_each_rule_able_to_fail(sensors):
    contract = DataContract.fit("orders", {day(n): readings(n) for n in range(14)}).save(".")
    contract.validate(readings(14, sensors), day(14))
    contract.accept(day(14), why="They report in hPa")
    report = verdict(readings(15, sensors), 15)
    assert report.passed
    (level,) = (f for f in report.findings if f.rule == ("level", "pressure", ""))
    bands = [own for own in level.readings if own.low is not None and own.name != "size"]
    assert bands
    assert all(own.high - own.low < 0.2 * own.value for own in bands)
    (limits,) = (r.settings for r in load().contract.rules if r.id == ("range", "pressure", ""))
    assert 0 <= limits.min < limits.max < 110_000
    assert blamed(verdict(readings(15, sensors, shift=9000), 15)) == {"pressure"}


def test_the_rows_that_broke_the_old_limits_are_not_tolerated_beyond_the_new_ones():
    contract = DataContract.fit("orders", {day(n): readings(n) for n in range(14)}).save(".")
    for n in (14, 15, 16):
        contract.validate(readings(n, [1003]), day(n))
    contract.accept(why="It reports in hPa")
    batch = readings(17, [1003])
    assert verdict(batch, 17).passed
    batch.loc[:29, "pressure"] = 106_000_000
    assert "range" in {finding.check for finding in verdict(batch, 17).failures}


def test_an_accepted_volume_keeps_its_width_and_its_weekends():
    contract = shop.contract(".")
    contract.validate(orders(21, 130), day(21))
    contract.accept(why="One shop has closed")
    statuses = [verdict(orders(n, rows), n).status for n, rows in ((22, 130), (26, 130), (22, 400))]
    assert statuses == ["passed", "passed", "failed"]


def test_an_accepted_metric_can_fail_in_the_very_next_batch():
    Path("contracts").mkdir()
    CONTRACT.write_text("name: orders\nmetrics:\n  basket: {sql: avg(amount)}\n")
    for n in range(9):
        load().validate(orders(n) if n < 8 else in_cents(orders(n)), day(n))
    load().accept(why="cents")
    assert [verdict(batch, 9).status for batch in (in_cents(orders(9)), orders(9))] == [
        "passed",
        "failed",
    ]


def by_a_person(text):
    """With the spaces, blank lines, comments and line ends of somebody's editor."""
    text = text.replace("\n  ", "\n    ").replace("\n      ", "\n        ").replace(" # ", "   # ")
    text = text.replace("    amount:\n", "\n    # In euros.\n    amount:\n")
    return (
        text.replace("    weight:\n", "\n    weight:\n").replace("\n", "\r\n").encode("utf-8-sig")
    )


CHANGES = [
    in_cents,
    lambda batch: batch.drop(columns="rating"),
    lambda batch: batch.rename(columns={"amount": "cents"}),
]


def accept_each_change():
    batch = orders
    for n, change in enumerate(CHANGES, 21):
        batch = lambda n, before=batch, change=change: change(before(n))  # noqa: E731
        load().validate(batch(n), day(n))
        run(f"accept orders --period {day(n)} --why planned")
    return batch


@pytest.mark.parametrize("order", [(1, 2, 3), (2, 3, 1), (3, 2, 1)])
def test_decisions_are_undone_in_any_order_and_the_file_is_then_as_it_was(order):
    shop.contract(".")
    CONTRACT.write_bytes(by_a_person(CONTRACT.read_text()))
    before = CONTRACT.read_bytes(), BASELINE.read_bytes()
    accept_each_change()
    holding = {1, 2, 3}
    for number in order:
        run(f"undo --decision {number}")
        holding.remove(number)
        batch = orders(28)
        for own in sorted(holding):
            batch = CHANGES[own - 1](batch)
        assert verdict(batch, 28).failures == [], holding
    assert (CONTRACT.read_bytes(), BASELINE.read_bytes()) == before
    assert run("decisions").count("(undone)") == 3
    assert "has been taken back already" in run("undo --decision 1", 2)


def test_an_undo_keeps_what_a_person_has_edited_since():
    shop.contract(".").validate(in_cents(orders(21)), day(21))
    before = CONTRACT.read_text()
    run("accept orders --why cents")
    shop.edit(Path(), "  buyer:\n", "  buyer: # Ask Ann.\n")
    run("undo 1")
    assert CONTRACT.read_text() == before.replace("  buyer:\n", "  buyer: # Ask Ann.\n")


def test_a_refit_is_on_record_and_can_be_undone():
    contract = shop.contract(".")
    before = CONTRACT.read_text(), BASELINE.read_text()
    for n in range(21, 24):
        contract.validate(with_nulls(orders(n), "buyer") if n == 22 else orders(n), day(n))
    said = run("refit orders --why weekly --who ann")
    summary = f"Learned from 3 stored batches, {day(21)} to {day(23)}. What failed in {day(22)} was"
    assert summary in said
    assert f"refitted by ann: weekly {summary}" in run("decisions orders")
    assert BASELINE.read_text() != before[1]
    run("undo orders")
    assert (CONTRACT.read_text(), BASELINE.read_text()) == before


def test_nightly_refits_do_not_pile_up_and_leave_an_acceptance_its_own():
    contract, marks = shop.contract("."), []
    for n in range(21, 35):
        batch = in_cents(orders(n)) if n >= 23 else orders(n)
        if not contract.validate(batch, day(n)).passed:
            assert n == 23
            contract.accept(why="cents")
        contract.refit()
        marks.append(len(load().contract.checksums))
    kinds = [revision.kind for revision in load().baseline.revisions]
    assert kinds == ["accepted"] + ["refitted"] * 8
    assert marks[-1] == marks[-4]
    assert not any(rule.pinned for rule in load().contract.rules)
    assert "Only the last 8 refits" in run("undo --decision 1", code=2)
    run("undo orders")
    assert (verdict(orders(35), 35).status, verdict(in_cents(orders(35)), 35).status) == (
        "passed",
        "failed",
    )


def test_a_fault_that_lasts_teaches_the_column_that_follows_it_nothing():
    contract = shop.contract(".")
    for n in range(21, 33):
        assert blamed(contract.validate(in_cents(orders(n)), day(n))) == {"amount"}
    assert all(verdict(orders(n), n).passed for n in range(33, 39))


def test_a_refit_that_is_not_deployed_changes_no_verdict():
    contract = shop.contract(".")
    before = CONTRACT.read_text(), BASELINE.read_text(), contract.validate(orders(21), day(21))
    run("refit orders")
    CONTRACT.write_text(before[0])
    BASELINE.write_text(before[1])
    assert verdict(orders(22), 22).version == before[2].version


def test_a_refit_on_a_few_days_keeps_the_baselines_past():
    def sales(n):
        """At the end of a month, the depot orders too."""
        batch = orders(n, 150)
        return batch.assign(store=batch.store.mask((batch.index < 3) & (n % 30 == 29), "Depot"))

    fitted = {day(n): sales(n) for n in range(31, 45)} | {day(29): sales(29)}
    contract = DataContract.fit("orders", fitted).save(".")
    rows, contract = contract.baseline.reference.rows, load()
    for n in range(45, 54):
        contract.validate(sales(n), day(n))
    assert "too few to replace the baseline's past" in run("refit orders")
    baseline = load().baseline
    assert (len(baseline.history.batches), "Depot" in CONTRACT.read_text()) == (24, True)
    assert baseline.reference.rows > rows
    run("refit orders")
    assert load().baseline.reference.rows == baseline.reference.rows


def test_snoozes_replace_one_another_and_end_one_by_one(inbox, monkeypatch):
    def snooze(column, days):
        run(f"snooze orders --column {column} --until {now() + timedelta(days):%F}")

    contract = shop.contract(".")
    contract.validate(orders(21), day(21))
    for column, days in (("amount", 30), ("buyer", 30), ("amount", 2)):
        snooze(column, days)
    contract.validate(with_nulls(in_cents(orders(22)), "buyer"), day(22))
    assert (inbox, [found["state"] for found in unresolved()]) == ([], ["snoozed"] * 2)
    with monkeypatch.context() as patch:
        patch.setattr(timelines, "now", lambda: now() + timedelta(3))
        assert {i["cause"]: i["state"] for i in unresolved()} == {
            "nulls": "snoozed",
            "unit": "open",
        }
    assert "Say which one with --column" in run("snooze orders --undo", 2)
    run("snooze orders --undo --column amount")
    assert {i["cause"]: i["state"] for i in unresolved()} == {"nulls": "snoozed", "unit": "open"}
    assert ["amount: " in message.body for message in inbox] == [True]


BREAKAGES = {
    "a conflict": lambda: CONTRACT.write_text(f"<<<<<<< HEAD\n{CONTRACT.read_text()}"),
    "a mistyped owner": lambda: shop.edit(Path(), "owner:", "ownr:"),
    "an empty file": lambda: CONTRACT.write_text(""),
    "no file": CONTRACT.unlink,
    "a damaged baseline": lambda: BASELINE.write_text("{"),
}


@pytest.mark.parametrize("damage", BREAKAGES.values(), ids=BREAKAGES)
def test_a_contract_that_cannot_be_read_keeps_its_owner_and_severity(inbox, damage, monkeypatch):
    monkeypatch.setenv("OTHERS", "json://127.0.0.1/others")
    routes = "  - {env: HOOK, owner: sales, severity: critical}\n  - {env: OTHERS, owner: hr}\n"
    Path("alerts.yaml").write_text(f"routes:\n{routes}")
    shop.contract(".").tune(owner="sales", severity="critical").save().validate(orders(21), day(21))
    orders(22).to_csv("batch.csv", index=False)
    damage()
    for n in (22, 23):
        run(f"validate orders batch.csv --period {day(n)}", 2)
    assert [(own.route, own.title) for own in inbox] == [
        ("$HOOK", f"orders was not checked in {day(22)}")
    ]


def test_a_contract_that_has_never_been_readable_is_told_to_every_route(inbox):
    Path("alerts.yaml").write_text("routes:\n  - {env: HOOK, owner: sales}\n")
    Path("contracts").mkdir()
    CONTRACT.write_text("name: orders\nowner: [sales\n")
    run(f"validate orders batch.csv --period {day(0)}", 2)
    assert len(inbox) == 1


def test_a_table_that_has_gone_is_told_at_once_and_only_once(inbox, monkeypatch):
    def sql(statement):
        with closing(sqlite3.connect("shop.db")) as db:
            db.execute(statement)

    monkeypatch.setenv("SIDECHECK_CONN_SHOP", f"sqlite:///{Path.cwd()}/shop.db")
    with closing(sqlite3.connect("shop.db")) as db:
        rows = pd.concat(orders(n, 100) for n in range(12))[["ordered_at", "store", "amount"]]
        rows.to_sql("orders", db, index=False)
    run(f"discover shop --until {day(10)}")
    run(f"run --until {day(11)}")
    sql("ALTER TABLE orders RENAME TO old_orders")
    for _ in range(2):
        assert "NOT CHECKED" in run(f"run --until {day(11)}", 2)
    assert [own.title for own in inbox] == [f"orders was not checked in {day(11)}"]
    sql("ALTER TABLE old_orders RENAME TO orders")
    run(f"run --until {day(11)}")
    assert (unresolved(), len(inbox)) == ([], 2)


@pytest.mark.parametrize("text", ["", "<<<<<<< HEAD\n"])
def test_a_run_does_not_pass_over_a_contract_whose_source_was_lost_with_its_text(inbox, text):
    with closing(sqlite3.connect("shop.db")) as db:
        rows = pd.concat(orders(n, 100) for n in range(13))[["ordered_at", "store", "amount"]]
        rows.to_sql("orders", db, index=False)
    run(f"discover sqlite:///shop.db --until {day(10)}")
    run(f"run --until {day(11)}")
    CONTRACT.write_text(text)
    assert "NOT CHECKED" in run(f"run --until {day(12)}", 2)
    assert len(inbox) == 1


def test_a_run_does_not_pass_over_a_contract_that_broke_as_it_was_given_a_source(inbox):
    shop.contract(".").validate(orders(21), day(21))
    CONTRACT.write_text(f"{CONTRACT.read_text()}source: {{connection: shop, table: orders\n")
    assert "NOT CHECKED" in run(f"run --until {day(22)}", 2)


def visits(n):
    batch = orders(n)
    born = (
        np.datetime64("1950-01-01", "s")
        + np.random.default_rng(n).integers(0, 20_000, len(batch)) * 86400
    )
    return batch.assign(born=born, date=pd.Timestamp(day(n)))[
        ["ordered_at", "date", "born", "amount"]
    ]


@pytest.mark.parametrize("column", ["born", "date", "ordered_at"])
def test_marking_a_column_of_times_sensitive_fails_no_good_batch(column):
    contract = DataContract.fit("orders", {day(n): visits(n) for n in range(14)}).save(".")
    contract.protect(column).save()
    assert [contract.validate(visits(n), day(n)).failures for n in range(14, 24)] == [[]] * 10
    assert "date" in blamed(verdict(visits(24).assign(date=pd.Timestamp(day(20))), 24))


def test_a_total_that_has_changed_sign_may_change_it_again():
    def balances(n, mean):
        return pd.DataFrame({"balance": np.random.default_rng(n).normal(mean, 0.5, 2000).round(2)})

    def checks(report):
        return {finding.check for finding in report.failures}

    contract = DataContract.fit("orders", {day(n): balances(n, -3) for n in range(14)}).save(".")
    assert "total" in checks(contract.validate(balances(14, 3), day(14)))
    contract.accept(why="Balances swing around zero")
    assert "total" not in checks(verdict(balances(15, -3), 15))
