"""`fit` and `run` on several contracts, and what `run` tells of them."""

import json
from pathlib import Path

import pytest

from shop import day
from warehouse import sidecheck, until, write_contract

NAMES = ["eu_orders", "stock", "us_orders"]


@pytest.fixture
def shop(database):
    Path("defaults.yaml").write_text('overrides: [{match: ["*_orders", "mart_*"], tags: sales}]')
    for name in NAMES:
        database.sql(f"CREATE TABLE {name} (n INT)", f"INSERT INTO {name} VALUES (1), (2)")
        write_contract(
            name, f"source: {{connection: shop, table: {name}}}\ntable: {{rows: {{min: 2}}}}"
        )
    write_contract("old_orders", "")  # it has no source
    return database


@pytest.mark.parametrize(
    "which", ["eu_orders us_orders", "*_orders", "eu_orders us_*", "--tag sales"]
)
def test_fit_takes_several(shop, which):
    sidecheck(f"fit {which} {until(0)}")
    assert sorted(path.stem for path in Path("baselines").iterdir()) == ["eu_orders", "us_orders"]


def test_fit_does_not_guess_between_a_contract_and_a_path(shop):
    Path("stock").mkdir()
    assert "both a contract and a path" in sidecheck("fit eu_orders stock", 2)
    assert 'Did you mean "us_orders"' in sidecheck("fit eu_orders us_* us_order", 2)


def test_run_takes_a_tag_and_prints_json(shop):
    shop.sql("DELETE FROM us_orders WHERE n = 2")
    note, line = sidecheck(f"run --tag sales {until(0)} --json", 1).splitlines()
    assert note == 'defaults.yaml: no contract matches "mart_*".'
    passed, failed = json.loads(line)
    assert passed == {
        "contract": "eu_orders",
        "period": day(0),
        "status": "passed",
        "rows": 2,
        "incidents": [],
    }
    assert (failed["status"], failed["rows"], len(failed["incidents"])) == ("failed", 1, 1)
    assert "None of these" in sidecheck("run old_*", 2)


def test_a_dead_connection_is_one_entry(shop):
    sidecheck(f"run {until(0)}")
    Path("shop.sqlite").unlink()
    said = sidecheck(f"run {until(1)}", 2)
    assert said.count("NOT CHECKED") == said.count("Cannot read") == 1
    assert f"NOT CHECKED  3 tables of shop could not be read, {day(1)} (group 1)" in said


def test_the_worst_comes_first(shop):
    write_contract(
        "eu_orders", "source: {connection: shop, table: eu_orders}\ntable: {sql: [n < 2]}"
    )
    shop.sql("DELETE FROM us_orders")
    said = sidecheck(f"run {until(0)}", 1)
    assert said.index("  us_orders") < said.index("  eu_orders")
