"""From discover to the failing rows, every server gives the same verdicts, and few rows leave it."""

import csv
import json
import re
import uuid
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from batches import arrow_of
from servers import EMULATED, execute, insert, kind_of, load, written
from shop import START, day
from sidecheck import DataContract, SidecheckError, periods
from sidecheck.engines import databases, open_batch, profile, runner
from sidecheck.engines.table import SHARED
from sidecheck.measures import measure as m
from sidecheck.sources import Sql
from warehouse import customers, orders_of, sidecheck, statuses, until, write_contract


@pytest.fixture
def shop(warehouse_url, tmp_path, monkeypatch):
    monkeypatch.setenv("SIDECHECK_CONN_SHOP", warehouse_url)
    monkeypatch.chdir(tmp_path)
    return warehouse_url


@pytest.fixture
def sent(monkeypatch):
    """Each statement on a source's rows, the rows that came back, and whether it had a filter."""
    statements, fetch = [], runner.SelectedRows.fetch

    def noted(rows, before, after=""):
        found = fetch(rows, before, after)
        statements.append((before + after, len(found), bool(rows.tests)))
        return found

    monkeypatch.setattr(runner.SelectedRows, "fetch", noted)
    return statements


def scans(sent, of_batch=True):
    """Of the batch, or else of the whole table. Without those that read no row, or only a few."""
    texts = [text for text, _, is_cut in sent if is_cut == of_batch]
    return [text for text in texts if "sidecheck_batch" in text and not text.endswith("LIMIT 0")]


def table_of(frame):
    return arrow_of(frame.drop(columns="shipped_at", errors="ignore"))


def contract_named(name):
    """Snowflake keeps a name in capitals."""
    return next(p.stem for p in Path("contracts").iterdir() if p.stem.lower() == name)


def test_a_shop_from_discover_to_its_failing_rows(shop, sent):
    days = 5
    load(shop, "orders", table_of(pd.concat(map(orders_of, range(days + 1)))))
    sidecheck(f"discover shop {until(days - 1)}")
    name = contract_named("orders")
    source = DataContract.load(".", name).contract.header.source
    assert source.time_column == "ordered_at"

    sent.clear()
    sidecheck(f"validate {name} --period {day(days)}")
    assert (len(scans(sent)), len(scans(sent, of_batch=False))) == (2, 2)

    broken = orders_of(days + 1)
    store = broken.store.value_counts().index[0]
    broken.loc[broken.store == store, "amount"] *= -100
    insert(shop, "orders", table_of(pd.concat([broken, broken.head(6)])))
    sent.clear()
    output = sidecheck(f"validate {name} --period {day(days + 1)}", code=1)
    assert f"All come from store {store}" in " ".join(output.split())
    assert len(scans(sent)) <= 6

    sidecheck(f"run {until(days + 2)}", code=1)
    assert statuses(name) == {days: "passed", days + 1: "failed", days + 2: "failed"}

    sidecheck(f"rows {name} --period {day(days + 1)} --output bad.csv --good good.csv")
    bad, good = (
        list(csv.DictReader(Path(f"{name}.csv").read_text().splitlines()))
        for name in ("bad", "good")
    )
    assert len(bad) + len(good) == len(broken) + 6
    assert store not in {row["store"] for row in good}
    assert len({row["order_no"] for row in good}) == len(good)


RULES = """
source: {connection: shop, table: orders, time_column: ordered_at}
where: amount > 0
columns:
  buyer:
    references: {contract: customers, column: id}
  order_no:
    unique: {where: "buyer > 0"}
table:
  query:
    name: known_buyers
    sql: select o."buyer" from orders o left join customers c on c."id" = o."buyer"
      where c."id" is null
  sql: ["shipped_at - ordered_at < INTERVAL 400 DAY"]
"""


def test_where_foreign_keys_and_durations(shop):
    rows = orders_of(0).assign(amount=1.0)
    rows["shipped_at"] = rows.ordered_at + pd.Timedelta(hours=1)
    rows.loc[:2, "buyer"], rows.loc[2, "amount"] = 9999, -1.0
    rows.loc[5:7, "shipped_at"] += pd.Timedelta(days=400)
    load(shop, "orders", arrow_of(pd.concat([rows, rows.tail(1)])))
    load(shop, "customers", arrow_of(customers(300)))
    write_contract("customers", "source: {connection: shop, table: customers}")
    write_contract("orders", RULES)
    report = DataContract.load(".", "orders").validate(period=day(0))
    assert report.rows == len(rows)
    assert {found.check: found.count for found in report.failures} == {
        "references": 2,
        "unique": 1,
        "sql": 3,
        "query": 3,
    }

    printed = sidecheck(f"sql orders --period {day(0)}")
    statements = printed.strip().removesuffix(";").split(";\n\n")
    assert all(text.startswith("/* sidecheck orders */") for text in statements)
    with databases.connect(Sql(shop, "orders")) as session:
        if kind_of(shop) == "postgres":
            session._snapshot.begin()
        totals = [session.fetch(text) for text in statements if "COUNT(*) AS a0" in text]
    assert totals[0][0][0] == len(rows)


def test_each_form_of_time_column_gives_the_same_period(shop):
    times = pd.Series(pd.date_range(START, periods=72, freq="h"))
    frame = pd.DataFrame(
        {
            "zoned": times.dt.tz_localize("UTC"),
            "dated": times.dt.date,
            "iso": times.dt.strftime("%Y-%m-%dT%H:%M+0100"),
            "compact": times.dt.strftime("%Y%m%d"),
            "millis": (times - pd.Timestamp(0)) // pd.Timedelta(milliseconds=1),
            "word": "soon",
        }
    )
    load(shop, "t", arrow_of(frame))
    tokyo, first = periods.Calendar("Asia/Tokyo"), periods.parse(day(0))
    expected = {"zoned": 15, "dated": 24, "iso": 16, "compact": 24, "millis": 15}
    for column, rows in expected.items():
        with open_batch(Sql(shop, "t", time_column=column), period=first, calendar=tokyo) as table:
            assert (column, table.rows) == (column, rows)
    with pytest.raises(SidecheckError, match='"word" holds text, and no times'):
        open_batch(Sql(shop, "t", time_column="word"), period=first).__enter__()


def test_names_are_found_and_mistakes_are_named(shop):
    load(shop, "things", pa.table({"n": [1, 2]}))
    (listed,) = databases.tables(Sql(shop, "any"), ())
    with databases.connect(Sql(shop, "any")) as database:
        full = str(database.find("things"))
    assert full.count(".") == 2 * (kind_of(shop) in EMULATED)
    query = f"SELECT * FROM {written(shop, 'things')}" if kind_of(shop) != "bigquery" else None
    for source in filter(
        None, [Sql(shop, str(listed)), Sql(shop, full), query and Sql(shop, query=query)]
    ):
        with open_batch(source) as table:
            assert table.rows == 2
    with pytest.raises(SidecheckError, match=r'(?i)no table "thing". Did you mean "things"'):
        open_batch(Sql(shop, "thing")).__enter__()


def test_a_model_of_dbt_in_another_database_is_read_there(snowflake, tmp_path, monkeypatch):
    other = f"raw_{uuid.uuid4().hex}"
    load(snowflake, "things", pa.table({"n": [1]}))
    execute(snowflake, f"CREATE DATABASE {other}", f"CREATE SCHEMA {other}.public")
    load(snowflake, f"{other}.public.things", pa.table({"n": range(30)}))
    model = {"resource_type": "model", "name": "things", "alias": "things", "config": {}}
    nodes = {"model.things": model | {"database": other, "schema": "public"}}
    (tmp_path / "manifest.json").write_text(json.dumps({"nodes": nodes, "sources": {}}))
    monkeypatch.setenv("SIDECHECK_CONN_SHOP", snowflake)
    monkeypatch.chdir(tmp_path)
    sidecheck("discover --dbt . shop")
    assert DataContract.load(".", "things").validate(period=day(0)).rows == 30


def test_a_key_of_json_that_most_rows_lacked_may_be_absent(postgres):
    props = 'CASE WHEN n % 9 = 0 THEN \'{"page": 1, "coupon": 2}\' ELSE \'{"page": 1}\' END'
    execute(
        postgres,
        f"CREATE TABLE t AS SELECT n, ({props})::jsonb AS props FROM generate_series(1, 18) n",
    )
    contract = DataContract("c", Sql(postgres, "t"))

    def missing(key):
        execute(postgres, f"UPDATE t SET props = props - '{key}'")
        report = contract.validate(Sql(postgres, "t"), day(0), record=False)
        return {found.column for found in report.failures if found.check == "schema"}

    assert missing("coupon") == set()
    assert missing("page") == {"props.page"}


LARGE = {
    "postgres": "CREATE TABLE t AS SELECT n AS id, n % 10 AS few FROM generate_series(1, 250000) n; "
    "ALTER TABLE t ADD PRIMARY KEY (id)",
    "mariadb": "CREATE TABLE t SELECT seq AS id, seq % 10 AS few FROM seq_1_to_250000",
    "clickhouse": "CREATE TABLE t ENGINE = MergeTree ORDER BY id AS "
    "SELECT number + 1 AS id, id % 10 AS few FROM numbers(250000)",
}


@pytest.mark.parametrize("engine", LARGE)
def test_a_large_batch_takes_two_statements_and_one_sample(engine, request, sent):
    execute(url := request.getfixturevalue(engine), LARGE[engine])
    wanted = [m.summary("few"), m.repeats("id"), m.duplicates(), m.by_segment("few", "id")]
    found = []
    for _ in range(2):
        with open_batch(Sql(url, "t")) as table:
            found.append(profile(table, wanted))
    assert found[0].fingerprint == found[1].fingerprint
    assert (found[0].rows, found[0].sampled) == (250_000, pytest.approx(125_000, rel=0.02))
    assert (len(sent), max(rows for _, rows, _ in sent)) == (4, 21)
    assert len(re.findall("FROM sidecheck_batch", sent[1][0])) == 1 < sent[1][0].count(SHARED)


@pytest.mark.parametrize(
    "almost", ["CREATE UNIQUE INDEX ON t (n) WHERE n > 1", "CREATE UNIQUE INDEX ON t (n, other)"]
)
def test_only_a_whole_unique_index_spares_postgres_the_count(postgres, almost):
    execute(postgres, "CREATE TABLE t AS SELECT 1 AS n, generate_series(1, 3) AS other", almost)
    with open_batch(Sql(postgres, "t")) as table:
        assert profile(table, [m.repeats("n")]).get(m.repeats("n")) == 2


@pytest.mark.parametrize("engine", ["mariadb", "clickhouse"])
def test_a_sample_of_rows_that_are_mostly_copies_is_fair(engine, request):
    execute(url := request.getfixturevalue(engine), LARGE[engine])
    with open_batch(Sql(url, query="SELECT few FROM t")) as table:
        counts = profile(table, [m.summary("few")]).summaries["few"].counts
    assert list(counts.values()) == [pytest.approx(12_500, rel=0.1)] * 10


def test_a_period_of_a_server_needs_no_second_opening(mariadb):
    load(mariadb, "orders", table_of(pd.concat(map(orders_of, range(3)))))
    with open_batch(Sql(mariadb, "orders"), where="amount IS NOT NULL") as table:
        period = periods.containing(START + timedelta(days=1), "day")
        assert table.during("ordered_at", period, periods.Calendar()).rows == len(orders_of(1))
