"""A contract that knows where its data is."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

from shop import day, orders
from sidecheck import DataContract, SidecheckError
from sidecheck.contract.parser import parse
from warehouse import on, recorded, sidecheck, until, write_contract

ORDERS = "source: {connection: shop, table: orders, time_column: ordered_at}\n"


@on("postgres", "sqlite")
def test_fit_and_validate_need_only_the_name(database):
    database.open_shop(12)
    write_contract("orders", ORDERS + "where: store <> 'Berlin'\n")
    assert "on 10 batches" in sidecheck(f"fit orders {until(9)}")
    assert "Berlin" not in Path("baselines/orders.json").read_text()
    sidecheck(f"validate orders --period {day(10)}..{day(11)}")
    assert recorded() == [("orders", day(10)), ("orders", day(11))]
    report = DataContract.fit("orders", until=day(9)).validate(period=day(10))
    assert report.rows == (orders(10, 80).store != "Berlin").sum()


def test_yesterday_and_the_default_period(database):
    write_contract("t", "source: data/{period:%Y%m%d}.csv\ncolumns:\n  a:\n    unique: true\n")
    yesterday = datetime.now(UTC) - timedelta(days=1)
    Path("data").mkdir()
    Path(f"data/{yesterday:%Y%m%d}.csv").write_text("a\n1\n2\n")
    sidecheck("validate t --period yesterday")
    sidecheck("validate t")
    assert recorded() == [("t", f"{yesterday:%F}")] * 2
    hourly = DataContract.load(".", "t").tune(every="hour", timezone="Europe/Berlin")
    assert len(hourly.periods("2024-03-31..2024-03-31")) == 23


def test_a_range_goes_on_past_a_missing_batch_and_exits_by_the_worst(database):
    write_contract("t", "source: '{period}.csv'\ncolumns:\n  a:\n    unique: true\n")
    Path(f"{day(0)}.csv").write_text("a\n1\n1\n")
    Path(f"{day(2)}.csv").write_text("a\n1\n2\n")
    assert "No file at" in sidecheck(f"validate t --period {day(0)}..{day(2)}", 2)
    assert len(recorded()) == 3
    assert "must run forwards" in sidecheck(f"validate t --period {day(2)}..{day(0)}", 2)
    assert "Name the batch's period" in sidecheck(f"validate t {day(2)}.csv", 2)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("{connection: 'postgresql://me:hunter22@db/shop', table: t}", "must hold no password"),
        ("postgresql://me:hunter22@db/shop#t", "must hold no password"),
        ("postgresql://me@db/shop?password=hunter22#t", "must hold no password"),
        ("postgresql://me:hun#ter22@db/shop#t", "must hold no password"),
        ("https://lake/{period}.csv?sig=hunter22", "must hold no password"),
        ("{connection: shop}", "a table or a query"),
        ("{connection: shop, tabel: t}", 'Did you mean "table"'),
        ("data/{period:%j}.csv", "only %Y"),
    ],
)
def test_a_source_that_cannot_be_is_refused(source, complaint):
    with pytest.raises(SidecheckError, match=f"line 2: .*{complaint}") as caught:
        parse(f"name: t\nsource: {source}\n")
    assert "ter22" not in str(caught.value)


def references():
    report = DataContract.load(".", "orders").validate(period=day(1))
    (found,) = (finding for finding in report.findings if finding.check == "references")
    return found


def link(where="", column="buyer", parent="customers"):
    rule = f"references: {{contract: customers, column: id{where}}}"
    write_contract("orders", f"{ORDERS}columns:\n  {column}:\n    {rule}\n")
    write_contract("customers", f"source: {{connection: shop, table: {parent}}}\n")


@on()
def test_a_foreign_key_is_checked_inside_the_database(database, monkeypatch):
    monkeypatch.setattr("sidecheck.validation.related_tables.MAX_KEYS", 3)  # that may leave it
    database.open_shop(2)
    link()
    assert references().status == "passed"
    batch = orders(1, 80)
    database.sql(
        "UPDATE orders SET buyer = 404 WHERE store IN ('Bonn', 'Kiel')",
        "UPDATE orders SET buyer = NULL WHERE store = 'Essen'",
    )
    assert references().count == batch.store.isin(["Bonn", "Kiel"]).sum()
    assert references().examples[0]["buyer"] == 404
    link(", where: store <> 'Bonn'")
    assert references().count == (batch.store == "Kiel").sum()


@on("postgres")
def test_keys_of_unlike_types_are_compared_as_text(database):
    database.open_shop(2)
    database.sql("CREATE VIEW texts AS SELECT id::text FROM customers WHERE id <> 7")
    database.sql("UPDATE orders SET buyer = CASE WHEN store = 'Kiel' THEN 7 ELSE 8 END")
    link(parent="texts")
    assert references().count == (orders(1, 80).store == "Kiel").sum()


def test_a_parent_that_comes_late_mends_its_children(database):
    database.open_shop(2)
    link()
    database.sql("UPDATE orders SET buyer = 404")
    sidecheck(f"run orders {until(1)}", 1)
    database.sql("INSERT INTO customers (id) VALUES (404)")
    assert "PASSED  orders" in sidecheck(f"run orders {until(1)}")


@on()
def test_a_log_that_is_dated_by_keys_such_as_20240131(database):
    database.sql("CREATE TABLE sales (date_key INT, amount INT)")
    days = pd.date_range("2024-01-28", "2024-02-02").repeat(30)
    database.insert("sales", pd.DataFrame({"key": days.strftime("%Y%m%d"), "amount": range(180)}))
    sidecheck("discover shop --timezone America/Chicago --until 2024-01-30")
    contract = DataContract.load(".", "sales")
    reports = [
        contract.validate(period=period) for period in contract.periods("2024-01-31..2024-02-01")
    ]
    assert [report.rows for report in reports] == [30, 30]
    assert not [
        found for report in reports for found in report.failures if found.column == "date_key"
    ]


def test_a_month_of_a_daily_source_is_its_days_and_a_day_of_a_weekly_one_its_week(database):
    database.open_shop(31)
    write_contract("orders", ORDERS + "table:\n  rows: {min: 1}\n")
    assert sidecheck("validate orders --period 2024-01 --dry-run").count("PASSED") == 31
    whole = sidecheck(
        f"validate orders {database.owner}#orders:ordered_at --period 2024-01 --dry-run"
    )
    assert "PASSED  orders 2024-01  (2," in whole
    weekly = DataContract.load(".", "orders").tune(every="week")
    assert weekly.validate(period="2024-01-11", record=False).period == "2024-01-08"
