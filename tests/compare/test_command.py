"""sidecheck compare, with a contract and without."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import shop
from shop import edit, orders
from sidecheck.engines import evidence
from warehouse import on, sidecheck, write_contract

BASE = pd.concat([orders(n) for n in range(17, 22)], ignore_index=True)
IS_RECENT = BASE.ordered_at >= "2024-01-21"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A fresh clone, with a fitted contract and no store."""
    monkeypatch.chdir(tmp_path)
    shop.contract(tmp_path)
    shutil.rmtree(".sidecheck", ignore_errors=True)
    BASE.to_parquet("base.parquet")
    return tmp_path


def compare(candidate, options="", code=1, name="orders"):
    candidate.to_parquet("new.parquet")
    sides = "base.parquet new.parquet"
    if name:
        sides = f"{name} new.parquet --against base.parquet --time-column ordered_at"
    return sidecheck(f"compare {sides} {options}", code)


def test_it_tells_what_changed_what_would_fail_and_whom_it_reaches(project):
    write_contract("revenue", "parents: [orders]\nexposures: [{name: board, type: dashboard}]")
    before = sorted(project.rglob("*"))
    cents = BASE.assign(amount=BASE.amount.mask(IS_RECENT, BASE.amount * 100), fee=1)
    said = compare(cents.drop(columns="rating").sample(frac=1, random_state=0))
    assert "amount is 100 times as large in every row since 2024-01-21" in said
    assert "The column fee is added, as integer." in said
    assert "The column rating is removed." in said
    assert "Rows differ in 2 of 5 periods" in said
    assert "amount: the median is" in said.partition("The candidate would fail")[2]
    assert "Tables downstream: revenue.\n  Exposures: board (dashboard)." in said
    assert sorted(project.rglob("*")) == sorted([*before, project / "new.parquet"])


def test_expected_differences_pass_unless_they_break_a_pinned_rule(project):
    taxed = BASE.assign(amount=BASE.amount * 1.19).iloc[1:]
    assert "If this is meant, add: --expect lost-rows" in compare(taxed, "--expect amount")
    Path("description").write_text("Adds tax.\nsidecheck expect orders:lost-rows, weight")
    said = compare(taxed, "--expect amount --expect-from description", 0)
    assert said.startswith("AS EXPECTED")
    assert "Expected, and no different: weight." in said

    write_contract(
        "strict", "columns: {amount: {null_share: {max: 0}}, rating: {null_share: {max: 0}}}"
    )
    one_old_null = BASE.assign(amount=BASE.amount.mask(BASE.index == 3), shelf=BASE.shelf + 1)
    (found,) = json.loads(compare(one_old_null, "--expect * --format json", name="strict"))
    failures = {own["column"]: (own["period"], own["is_new"]) for own in found["failures"]}
    assert found["judged"] == ["2024-01-18", "2024-01-22"]
    assert failures == {"amount": (None, True), "rating": ("2024-01-22", False)}


def test_a_build_of_recent_days_needs_overlap_or_a_period(project):
    recent = pd.concat([BASE[BASE.ordered_at > "2024-01-19 13:00"], orders(22)])
    said = compare(recent)
    assert "If it holds only recent days, add --overlap." in said
    assert "The candidate ends later." in said
    assert "Only rows from 2024-01-19 13:0" in compare(recent, "--overlap", 0)
    assert "SAME" in compare(recent, "--period 2024-01-20..2024-01-22", 0)
    assert "no periods for rules to judge" in compare(BASE.drop(columns="ordered_at"))
    assert "The candidate is empty." in compare(BASE[:0], "--overlap")


def test_private_values_stay_out(project):
    edit(project, "  amount:\n", "  amount:\n    sensitive: true\n")
    hidden = BASE.assign(
        amount=BASE.amount + 777.25,
        weight=BASE.amount,
        buyer="boss@example.org",
        store=BASE.store.mask(BASE.store == "Kiel", "ana.silva@example.org"),
    )
    said = compare(hidden, "--format json")
    for value in (
        "777.2",
        repr(float(BASE.amount[0])),
        f"{BASE.amount.sum():.0f}"[:4],
    ):
        assert value not in said
    assert "Its total" not in compare(BASE.assign(weight=BASE.amount))
    assert "example.org" not in compare(hidden, "--format markdown")
    changed = {own["column"] for own in json.loads(said)[0]["differences"]}
    assert changed == {"amount", "weight", "buyer", "store"}


def test_pay_and_passwords_stay_out_without_a_contract(project):
    staff = pd.DataFrame({"id": range(30), "salary": range(51_000, 81_000, 1000), "team": "a"})
    staff["password"] = [f"hunter{number}" for number in range(30)]
    staff.to_parquet("base.parquet")
    swapped = staff.assign(salary=staff.salary * 2, team=staff.password, password=staff.team)
    said = compare(swapped, name=None)
    assert "salary has changed in every row (30 rows).\n" in said
    assert "team holds what password held" in said
    assert not any(value in said for value in ("51000", "102000", "hunter"))


def test_a_comment_names_no_row_and_no_single_value(project):
    one = BASE.assign(amount=BASE.amount.mask(BASE.index == 0, 4321.5))
    assert f"order_no=ORD-01700000: {BASE.amount[0]} → 4321.5" in compare(one, name=None)
    comment = compare(one, "--format markdown", name=None)
    assert "amount has changed in 1 row" in comment
    assert not any(value in comment for value in ("ORD-", "321", "total"))


def test_without_a_key_whole_rows_are_matched(project):
    rows = BASE[["store", "product", "amount"]]
    rows.to_parquet("base.parquet")
    assert "SAME" in compare(rows.assign(amount=rows.amount * (1 + 2e-16))[::-1], code=0, name=None)
    assert "amount is 19% higher in every row" in compare(
        rows.assign(amount=rows.amount * 1.19), name=None
    )
    said = compare(rows.assign(amount=rows.amount.mask(rows.index == 0, 1e6)), name=None)
    assert "1 row (0.059%) is added" in said
    assert "There is no key" in said
    assert "3 rows (0.18%) are repeats" in compare(pd.concat([rows, rows[:3]]), name=None)


def test_many_rows_are_sampled_and_a_few_beside_them_are_not(project, monkeypatch):
    monkeypatch.setattr(evidence, "SAMPLE_ROWS", 100)
    changed = BASE.assign(amount=BASE.amount * 2, shelf=BASE.shelf.mask(BASE.index < 6, 0))
    (found,) = json.loads(compare(changed.iloc[:-1], "--format json", name=None))
    lost, amount, shelf = found["differences"]
    assert (lost["rows"], amount["rows"], shelf["rows"]) == (1, len(BASE) - 1, 6)
    assert 50 < amount["sampled"] < 400
    assert amount["cause"]["amount"] == pytest.approx(2)
    assert (shelf["sampled"], shelf["cause"]["new"]) == (None, "0")


def test_formats_zones_and_nested_columns(project):
    few = BASE[:50]
    few.to_csv("base.csv", index=False)
    few.rename(columns=str.upper).to_parquet("capitals.parquet")
    assert "SAME" in sidecheck("compare base.csv capitals.parquet")

    instants = few.assign(
        ordered_at=few.ordered_at.dt.tz_localize("UTC"), box=[{"w": 1, "h": 2}] * 50
    )
    instants.to_parquet("base.parquet")
    moved = instants.assign(ordered_at=instants.ordered_at.dt.tz_convert("Asia/Tokyo"))
    assert "SAME" in compare(moved, code=0, name=None)
    said = compare(few.assign(box=[{"w": 1, "h": 3}] * 50), name=None)
    assert "ordered_at is retyped from timestamp with a time zone to timestamp" in said
    assert 'box.h has changed from "2" to "3" in every row' in said
    assert "box.w" not in said


@on("postgres", "sqlite")
def test_a_contracts_table_and_its_where(database):
    database.open_shop(2)
    database.sql(
        "CREATE TABLE built AS SELECT * FROM orders WHERE store <> 'Bonn'",
        "INSERT INTO built SELECT * FROM orders WHERE store = 'Kiel'",
        "UPDATE built SET buyer = 0",
    )
    source = "source: {connection: shop, table: orders, time_column: ordered_at}"
    rules = "columns: {order_no: {unique: true}, buyer: off}"
    write_contract("orders", f"{source}\nwhere: store <> 'Bonn'\n{rules}")
    said = sidecheck("compare orders built", 1)
    assert 'All have store "Kiel". Has a join fanned out?' in said
    assert "order_no: " in said.partition("The candidate would fail 1 rule")[2]
    assert "Not compared: buyer." in said
    assert "lost" not in said
    assert not Path(".sidecheck").exists()
    assert "is the base itself" in sidecheck("compare orders orders", 2)


@on("postgres")
def test_a_models_rules_read_the_other_models_as_they_were_built(database):
    database.sql(
        "CREATE TABLE people AS SELECT 1 AS id",
        "CREATE TABLE sales AS SELECT 1 AS id, 1 AS buyer",
        "CREATE SCHEMA pr_1",
        "GRANT USAGE ON SCHEMA pr_1 TO PUBLIC",
        "CREATE TABLE pr_1.sales AS SELECT 1 AS id, 2 AS buyer",
    )
    nodes = {}
    for name in ("people", "sales"):
        nodes[f"model.shop.{name}"] = {"resource_type": "model", "name": name, "schema": "public"}
    Path("manifest.json").write_text(json.dumps({"nodes": nodes}))
    write_contract(
        "buyers", "source: {connection: shop, table: people}\ndbt: {node: model.shop.people}"
    )
    rule = "columns: {buyer: {references: {contract: buyers, column: id}}}"
    write_contract("sales", f"source: {{connection: shop, table: sales}}\n{rule}")

    line = "compare --dbt . shop --schema pr_1 --expect *"
    assert "The candidate would fail 1 rule:\n    buyer: " in sidecheck(line, 1)
    database.sql("CREATE TABLE pr_1.people AS SELECT 2 AS id")
    assert "AS EXPECTED  buyers  (people → pr_1.people" in sidecheck(line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("order base.parquet", 'Did you mean "orders"?'),
        ("orders base.parquet", "name one with --against"),
        ("orders", "Name a candidate too"),
        ("base.parquet base.parquet --key order", 'Did you mean "order_no"?'),
        ("base.parquet base.parquet --time-column store", "holds no times"),
        ("base.parquet base.parquet --period 2024-01-01..2024-01-02", "--time-column"),
        ("base.parquet base.parquet --ignore *", "no column in common"),
        ("shop --schema pr_1", "--dbt DIR"),
    ],
)
def test_bad_input_names_its_cause(project, line, expected):
    assert expected in sidecheck(f"compare {line}", 2)
