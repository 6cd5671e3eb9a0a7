"""Rules that are whole queries over several contracts' tables."""

import json
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from shop import day
from sidecheck import DataContract, SidecheckError
from sidecheck.measures import query_text
from warehouse import on, sidecheck, write_contract

ADDS_UP = (
    "select o.id, o.buyer from Orders o join items on items.order_id = o.id "
    "group by o.id, o.buyer, o.total having sum(items.price) <> o.total; -- of any day"
)


def with_query(sql, source="{connection: shop, table: sales, time_column: made}", top="", **more):
    rule = json.dumps({"name": "adds_up", "sql": sql} | more)
    source = f"source: {source}\n" if source else ""
    write_contract("orders", f"{top}{source}table:\n  query: [{rule}]\n  sql: total < 50")
    return DataContract.load(".", "orders")


def finding(report):
    return next(found for found in report.findings if found.check == "query")


@pytest.fixture
def shop(database):
    database.sql(
        "CREATE TABLE sales (id INT, made DATE, buyer VARCHAR(20), total INT)",
        "CREATE TABLE sale_lines (order_id INT, price INT)",
        f"INSERT INTO sales VALUES (1, '{day(0)}', '=Ada', 5), (2, '{day(1)}', 'Bo', 70), "
        f"(3, '{day(2)}', 'Cy', 1)",
        "INSERT INTO sale_lines VALUES (1, 2), (1, 2), (2, 70), (3, 1)",
    )
    write_contract("items", "source: {connection: shop, table: sale_lines}")
    return database


@on()
def test_a_query_fails_until_its_rows_are_mended_and_rows_exports_them(shop):
    contract = with_query(ADDS_UP)
    found = finding(contract.validate(period=day(0)))
    assert (found.status, found.message) == ("failed", "The query adds_up returns 1 row.")
    assert b"Ada" not in Path(".sidecheck/reports.db").read_bytes()

    said = sidecheck(f"rows orders --period {day(1)} --output failing.csv")
    assert "2 failing rows" in said
    rows = pd.read_csv("failing.csv")[["id", "buyer", "broken_rules"]]
    assert rows.to_numpy().tolist() == [
        [2, "Bo", "sql: total < 50"],
        [1, "'=Ada", "query: adds_up"],
    ]
    contract.rows(period=day(2), output="failing.parquet")
    assert pd.read_parquet("failing.parquet").buyer.tolist() == ["=Ada"]

    shop.sql("UPDATE sales SET total = 4 WHERE id = 1")
    assert contract.validate(period=day(2)).passed
    assert "adds_up" not in sidecheck("incidents")


@on("postgres", "duckdb")
def test_a_query_that_cannot_run_says_why_and_quotes_no_value(shop):
    reasons = {
        "select * from item": 'there is no contract "item". Did you mean "items"',
        "select * from sale_lines": 'there is no contract "sale_lines"',
        "select nothing_ from items": "nothing_",
        "select 1 from orders where cast(buyer as int) > 0": "one of the tables' values",
        "select 1": "names no contract",
        "delete from items": "one SELECT",
    }
    for sql, reason in reasons.items():
        report = with_query(sql).validate(period=day(0), record=False)
        assert report.status == "not checked", sql
        assert reason in finding(report).message
        assert "Ada" not in finding(report).message


@on("postgres")
def test_a_query_in_the_servers_own_dialect_cannot_write_or_run_for_ever(shop, monkeypatch):
    monkeypatch.setenv("SIDECHECK_CONN_SHOP", shop.owner)
    shop.sql("CREATE SEQUENCE numbers")

    def said(sql, **more):
        return finding(with_query(sql, **more).validate(period=day(0), record=False)).message

    assert "returns 2 rows" in said("select * from orders where id / 2 = 1", dialect="postgres")
    assert "returns 1 row" in said("select * from orders where id / 2 = 1 and made < now()")
    said("select 1 from items where nextval('numbers') > 0", dialect="postgres")
    with sa.create_engine(shop.owner, poolclass=sa.NullPool).connect() as db:
        assert not db.scalar(sa.text("SELECT is_called FROM numbers"))
    slow = "select 1 from items where pg_sleep(60) is null"
    assert "timeout: 1" in said(slow, dialect="postgres", top="read: {timeout: 1}\n")


def test_a_frame_is_joined_with_a_table_and_max_tolerates_rows(shop):
    batch = pd.DataFrame({"id": [1, 2], "buyer": ["Ada", "Bo"], "total": [5, 7]})
    assert finding(with_query(ADDS_UP, None, max=1).validate(batch, day(0))).count == 2
    assert with_query(ADDS_UP, None, max=2).validate(batch, day(0)).passed


def test_a_query_on_files_is_judged_once_the_other_stage_has_come(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("id,buyer,total\n1,Ada,5\n")
    Path("items.csv").write_text("order_id,price\n1,4\n")
    write_contract("items", "table: {rows: {min: 1}}")
    assert finding(with_query(ADDS_UP, None).validate("orders.csv", day(0))).waiting
    sidecheck(f"validate items items.csv --period {day(0)}")
    assert "The query adds_up returns 1 row" in sidecheck("incidents")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("from a join b x on a.k = x.k", "from <a> AS a join <b> x on a.k = x.k"),
        ('from s."é b" -- from c', 'from <s.é b> AS "é b" -- from c'),
        ("with a as (from a) from A", "with a as (from <a> AS a) from A"),
        (
            "with x as (from y), y as (from x) from y",
            "with x as (from <y> AS y), y as (from x) from y",
        ),
        ("with recursive r as (from r) from r", "with recursive r as (from r) from r"),
        ("select 'from a' where 1 in (from b)", "select 'from a' where 1 in (from <b> AS b)"),
    ],
)
def test_only_the_names_of_tables_are_replaced(sql, expected):
    assert query_text.with_tables(sql, "duckdb", lambda table: f"<{table.name}>") == expected


@pytest.mark.parametrize(
    "sql",
    [
        "select 1; select 2",
        "select * into b from a",
        "select * from a for update",
        "with gone as (delete from a returning *) select * from gone",
        "select * from read_csv('other.csv')",
        "select (",
    ],
)
def test_what_is_more_than_a_query_on_tables_is_refused(sql):
    with pytest.raises(SidecheckError):
        query_text.mentions(sql, "postgres")
