"""discover --dbt, on a project that dbt has built."""

import re
import shutil
from pathlib import Path

from dbt_projects import EXAMPLE, dbt
from programs import ROOT
from shop import day, failed
from sidecheck import DataContract
from sidecheck.contract.parser import parse
from warehouse import on, sidecheck, statuses, until


@on("duckdb")
def test_models_become_contracts(database):
    database.open_shop(30)
    shutil.copytree(EXAMPLE, "dbt")
    assert "dbt build" in sidecheck("discover --dbt dbt shop", 2)
    dbt("build --exclude tag:unrun")
    said = sidecheck(f"discover --dbt dbt shop {until(20)}")
    manual = (ROOT / "docs/dbt.md").read_text()
    assert parse(re.findall(r"```yaml\n(.*?)```", manual, re.S)[0]).rules
    for command in re.findall(r"^sidecheck (.*) warehouse(.*)", manual, re.M):
        again = sidecheck(" shop".join(command))
    assert "Up to date: 5 contracts." in again

    names = ["buyers", "customers", "daily_revenue", "orders", "sales"]
    assert sorted(path.stem for path in Path("contracts").iterdir()) == names
    buyers, _, revenue, orders, sales = (DataContract.load(".", name).contract for name in names)
    assert (sales.header.source.table, sales.header.source.time_column) == (
        "main_marts.fct_sales",
        "ordered_at",
    )
    assert (sales.header.parents, sales.header.owner) == (["orders"], ["sales"])
    assert (revenue.header.parents, revenue.header.owner) == (["sales"], ["finance@example.org"])
    assert buyers.header.is_snapshot
    pinned = {rule.id[:2]: rule.settings for rule in sales.rules if rule.pinned}
    assert pinned.keys() == {
        ("unique", "order_no"),
        ("null_share", "order_no"),
        ("null_share", "shipped_at"),
        ("allowed_values", "store"),
        ("references", "buyer"),
        ("query", None),
    }
    assert pinned["unique", "order_no"].within == "table"
    assert pinned["null_share", "shipped_at"].severity == "notice"
    assert pinned["null_share", "shipped_at"].where == "store <> 'Ulm'"
    on_a_source = {(*rule.id[:2], rule.where) for rule in orders.rules if rule.pinned}
    assert on_a_source > {("null_share", "order_no", None), ("references", "buyer", None)}
    assert {where for *_, where in on_a_source} == {None, "store = 'Ulm'", "store = 'Kiel'"}
    assert "orders: left out: source_unique_raw_orders_amount: it cannot run" in said

    assert "unique()" in sidecheck("export sales --to pandera")
    sidecheck(f"run {until(28)}")
    assert statuses("daily_revenue") == dict.fromkeys(range(21, 29), "passed")
    assert DataContract.load(".", "daily_revenue").lineage().ancestors == ["sales", "orders"]
    database.sql(
        "UPDATE main_marts.fct_sales SET buyer = 404, store = 'Rome' WHERE order_no = 'ORD-02900001'"
    )
    report = DataContract.load(".", "sales").validate(period=day(29))
    assert failed(report) == {("references", "buyer"), ("allowed_values", "store")}
