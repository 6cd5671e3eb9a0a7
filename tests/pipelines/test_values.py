"""A value is published as it came, or the delivery is refused and the old data stays."""

import gzip
import math
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest
from pyarrow import parquet

from pipeline_site import FILES, Site, sql, total

ORDINARY = [
    lambda random: str(random.randint(-999, 10 ** random.randint(1, 18))),
    lambda random: f"{random.uniform(0, 500):.2f}",
    lambda random: repr(random.gauss(0, 10 ** random.randint(-8, 8))),
    lambda random: str(datetime(2020, 1, 1) + timedelta(seconds=random.randrange(10**8))),
    lambda random: random.choice(["true", "false"]),
    lambda random: "".join(random.choices('ab ,"\n\ré0', k=random.randint(0, 6))),
]
ODD = [
    *("007", "+49301", "12E3", "-01.5", "14.03.55", "pending", "0x1F", "1_000", "1e999"),
    *(str(2**63), str(2**53 + 1), "0.12345678901234567891", "2024-02-30", "24:00"),
    "2024-01-01 10:00:00.123456789",
]


def line(cells, end):
    def spelled(cell):
        if cell is None:
            return ""
        if cell and not set(cell) & set(',"\r\n '):
            return cell
        return '"' + cell.replace('"', '""') + '"'

    return ",".join(map(spelled, cells)) + end


def is_same(value, text):
    if isinstance(value, float):
        return Decimal(repr(value)) == Decimal(text) and text not in (
            "007",
            "+49301",
            "12E3",
            "-01.5",
        )
    if isinstance(value, bool):
        return str(value).lower() == text
    return value is text is None or str(value) == text


@pytest.mark.parametrize("seed", range(24))
def test_published_equals_delivered_or_is_refused(tmp_path, request, monkeypatch, seed):
    random, mode, table = Random(seed), ["append", "replace"][seed % 2], seed % 6 > 3
    if table:
        monkeypatch.setenv("SIDECHECK_CONN_DB", request.getfixturevalue("postgres"))
    site, expected = Site(tmp_path, mode=mode, table=table), {}
    columns = dict(zip("abc", random.choices(ORDINARY, k=3), strict=True))
    for day in range(1, 5):
        rows = {
            day * 100 + n: [make(random) if n < 2 or n % 4 else None for make in columns.values()]
            for n in range(8)
        }
        if is_odd := random.random() < 0.5:
            rows[day * 100][random.randrange(3)] = random.choice(ODD)
        end = random.choice(["\n", "\r\n"])
        text = line(["id", *columns], end) + "".join(
            line([str(n), *r], end) for n, r in rows.items()
        )
        output = site.run(day, text, exits=None)
        if "items: published" in output:
            expected = expected | rows if mode == "append" else rows
        else:
            assert is_odd, output
            assert day > 1, output
            site.command("discard", "items", "--period", f"2024-01-0{day}")
        published = {row["id"]: [row[name] for name in columns] for row in site.records()}
        assert published.keys() == expected.keys()
        for key, texts in expected.items():
            assert all(map(is_same, published[key], texts)), (published[key], texts)


def deliver(site, day, values, exits=0):
    lines = (line([str(day * 100 + n), value], "\n") for n, value in enumerate(values))
    return site.run(day, "id,v\n" + "".join(lines), exits=exits)


def published(site):
    return [value for _, value in site.rows("id", "v")]


@pytest.mark.parametrize(
    "texts",
    [
        ["1.10", "1.2"],
        ["1", "1.0"],
        ["-0", "5"],
        ["1", ""],
        ["1", "NA"],
        [" 1", "2"],
        ["1,5", "2,5"],
        ["45E1", "1.5"],
        ["True", "TRUE"],
        ["03/04/2024"],
        ["2024-01-01T10:00:00+02:00"],
        ["1234567890123456001", "1.23457E+18"],
    ],
    ids=str,
)
def test_text_that_no_type_gives_back_stays_text(tmp_path, texts):
    site = Site(tmp_path)
    deliver(site, 1, texts)
    assert published(site) == texts


@pytest.mark.parametrize(
    ("source", "texts", "values"),
    [
        ({}, ["10.50", "3", None], [10.5, 3.0, None]),
        ({}, ["1e-05", "2.0"], [1e-05, 2.0]),
        ({}, ["2024-01-01T10:00:00Z"], [datetime(2024, 1, 1, 10)]),
        ({"read": {"decimal": "comma"}}, ["1.234,5", "2,25"], [1234.5, 2.25]),
        ({"read": {"decimal": "comma"}}, ["+1,5"], ["+1,5"]),
        ({"read": {"dates": "day first"}}, ["03/04/2024"], [datetime(2024, 4, 3)]),
        ({"read": {"dates": "day first"}}, ["14/03/55"], ["14/03/55"]),
        ({"types": {"v": "integer"}}, ["007", "+1", "NA", "2.0"], [7, 1, None, 2]),
        ({"types": {"v": "boolean"}}, ["yes", "0"], [True, False]),
        ({"types": {"v": "timestamp"}}, ["14.03.23"], [datetime(2023, 3, 14)]),
    ],
    ids=str,
)
def test_types_that_are_taken(tmp_path, source, texts, values):
    site = Site(tmp_path, FILES | source)
    deliver(site, 1, texts)
    assert repr(published(site)) == repr(values)


@pytest.mark.parametrize(
    ("kind", "text"),
    [("decimal", "12345678901234567890.12"), ("integer", str(2**63)), ("timestamp", "14.03.55")],
)
def test_not_even_a_declared_type_rounds_or_guesses(tmp_path, kind, text):
    site = Site(tmp_path, FILES | {"types": {"v": kind}})
    assert "v has a value" in deliver(site, 1, [text], exits=1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["10.50", "20.25"], ["30.75", "pending"]),
        (["1", "2"], ["3", "4.5"]),
        (["1.1", "1.2"], ["1.1", "1.10"]),
        (["53111"], ["01067"]),
        ([str(2**60 + 1)], ["1.5", "2.5"]),
    ],
    ids=str,
)
def test_an_odd_value_waits_for_a_type_and_jams_nothing(tmp_path, first, second):
    site = Site(tmp_path, mode="append")
    deliver(site, 1, first)
    before = repr(published(site))
    assert "v has" in deliver(site, 2, second, exits=1)
    assert repr(published(site)) == before
    assert "2024-01-02 is still owed" in deliver(site, 3, first, exits=1)
    assert len(published(site)) == 2 * len(first)
    Site(tmp_path, FILES | {"types": {"v": "text"}}, mode="append")
    assert "rebuild" in site.run(4, exits=1)
    site.command("rebuild")
    assert published(site) == first + second + first
    site.run(5)


def test_a_published_type_reads_later_deliveries(tmp_path):
    site = Site(tmp_path, mode="append")
    deliver(site, 1, ["1", "2"])
    deliver(site, 2, ["3.0", "NA"])
    assert repr(published(site)) == "[1, 2, 3, None]"
    deliver(site, 3, ["1.50", "2.5"])
    assert published(site) == [1, 2, 3, None, 1.5, 2.5]


def test_numbers_that_stay_text_are_named_once(tmp_path):
    site = Site(tmp_path)
    assert "otherwise: price." in site.run(1, "id;price;word\n1;1,5;a1\n")
    assert "price" not in site.run(2, "id;price;word\n1;2,5;a\n")


def test_a_rebuild_reads_each_replaced_batch_as_it_was_published(tmp_path):
    deliver(Site(tmp_path), 1, ["many"])
    deliver(Site(tmp_path, FILES | {"types": {"v": "integer"}}), 2, ["1"])
    site = Site(tmp_path)
    site.command("rebuild")
    assert published(site) == [1]


def test_a_column_may_have_any_name(tmp_path):
    site = Site(tmp_path)
    site.run(1, "id,file_row_number,n,c0,t\n1,9,a,b,1\n1,0,c,d,2\n2,0,e,f,3\n")
    assert site.rows("id", "file_row_number", "n", "c0") == [(1, 0, "c", "d"), (2, 0, "e", "f")]


def test_keys_that_a_type_would_merge(tmp_path):
    site = Site(tmp_path)
    site.run(1, "id\n1.1\n1.2\n")
    assert site.rows("id") == [("1.1",), ("1.2",)]
    site = Site(tmp_path, FILES | {"types": {"id": "integer"}})
    assert "would be the same" in site.run(2, "id\n1\n01\n", exits=1)


def test_dropped_rows_are_counted_and_many_are_refused(tmp_path):
    site = Site(tmp_path)
    rows = "".join(f"{n},a\n" for n in range(20))
    said = site.run(1, f"id,v\n{rows}{rows}3,b\n4,b\n")
    assert "20 rows, without 22 duplicates (2 with other values" in said
    said = site.run(2, "id,v\n" + "".join(f"{n % 4},{n}\n" for n in range(40)), exits=1)
    assert "would drop 36 of 40" in said
    assert len(site.records()) == 20
    Site(tmp_path, allow=["duplicates"]).run(2)
    assert len(site.records()) == 4


@pytest.mark.parametrize(
    "settings",
    [{"source": FILES | {"types": {"zpi": "text"}}}, {"rename": {"zpi": "code"}}, {"key": "zpi"}],
    ids=["types", "rename", "key"],
)
def test_a_column_name_that_matches_nothing(tmp_path, settings):
    said = Site(tmp_path, **settings).run(1, "id,zip\n1,2\n", exits=1)
    assert '"zpi"' in said
    assert 'Did you mean "zip"?' in said


def test_a_named_column_may_be_absent_once_it_has_come(tmp_path):
    site = Site(tmp_path, rename={"w": "x"})
    site.run(1, "id,v,w\n1,a,b\n")
    site.run(2, "id,v\n2,a\n")
    assert site.content() == [[("id", 2), ("v", "a")]]


def test_parquet_keeps_its_values_when_packed_and_partitioned(tmp_path):
    long, exact = Decimal("1" * 45 + ".5"), Decimal("1234567890123456789.01")
    table = pa.table({"id": [1], "long": [long], "exact": [exact], "took": [timedelta(seconds=2)]})
    (tmp_path / "landing/zip=01067").mkdir(parents=True)
    with gzip.open(tmp_path / "landing/zip=01067/a.parquet.gz", "wb") as stream:
        parquet.write_table(table, stream)
    site = Site(tmp_path, {"files": "landing"})
    site.run(1)
    assert site.rows("long", "exact", "took", "zip") == [
        (str(long), exact, "2000000 microseconds", "01067")
    ]


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_typed_source_does_not_retype_by_itself(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/db")
    source = {"connection": "db", "table": "origin"}
    sql("CREATE TABLE origin (id int, v int)", "INSERT INTO origin VALUES (1, 5)")
    site = Site(tmp_path, source, mode)
    site.run(1)
    sql("INSERT INTO origin VALUES (2, 'many')")
    assert "v comes as text" in site.run(2, exits=1)
    assert site.rows("v") == [(5,)]
    Site(tmp_path, source | {"types": {"v": "text"}}, mode).command("rebuild")
    assert set(site.rows("v")) == {("5",), ("many",)}


@pytest.mark.parametrize("mode", ["replace", "history"])
def test_postgres_values_arrive_whole(tmp_path, postgres, monkeypatch, mode):
    monkeypatch.setenv("SIDECHECK_CONN_DB", postgres)
    values = {
        "numeric": ["12345678901234567890.12", "0.33333333333333333333"],
        "numeric(9, 2)": ["NaN", "1.50"],
        "float8": ["NaN", "-Infinity"],
        "interval": ["1 mon", "-2 days +03:00:00"],
        "timetz": ["09:30:00+02", "23:00:00-05"],
        "jsonb": ['{"price": 0.12345678901234567890123}', "null"],
        "interval[]": ['{"1 year"}', "{}"],
        "int4range": ["[1,5)", "empty"],
        "inet": ["10.0.0.1", "10.0.0.0/8"],
        "text": ["", "007"],
    }
    names = [f"c{n}" for n in range(len(values))]
    sql(
        f"CREATE TABLE origin (id int, {', '.join(map(' '.join, zip(names, values, strict=True)))})"
    )
    for n, row in enumerate(zip(*values.values(), strict=True)):
        cells = ", ".join(f"'{cell}'".replace(":", r"\:") for cell in row)
        sql(f"INSERT INTO origin VALUES ({n}, {cells})")
    sql("INSERT INTO origin (id) VALUES (2)")
    Site(tmp_path, {"connection": "db", "table": "origin"}, mode, table=True).run(1)
    for name, texts in zip(names, values.values(), strict=True):
        found = sql(f"SELECT {name}::text FROM items ORDER BY id")
        assert [text for (text,) in found] == [*texts, None]


@pytest.mark.parametrize("value", [Decimal("1234567890123456789.01"), math.nan])
def test_what_sqlite_would_change_is_refused(tmp_path, monkeypatch, value):
    monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/db")
    parquet.write_table(pa.table({"id": [1], "v": [value]}), tmp_path / "a.parquet")
    assert "v has a value" in Site(tmp_path, {"files": "a.parquet"}, table=True).run(1, exits=1)
    site = Site(tmp_path, {"files": "a.parquet", "types": {"v": "text"}}, table=True)
    site.run(1)
    assert site.rows("v") == [(str(value),)]


def test_sql_sees_the_nan_that_parquets_statistics_leave_out(tmp_path):
    parquet.write_table(pa.table({"id": [1, 2], "v": [1.0, math.nan]}), tmp_path / "a.parquet")
    site = Site(tmp_path, {"files": "a.parquet"}, more=total())
    site.write("total.sql", "SELECT id FROM items WHERE v > 1")
    site.run(1)
    assert site.rows("id", name="total") == [(2,)]


def test_a_time_column_that_sqlite_cannot_read_gives_no_empty_period(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/db")
    sql("CREATE TABLE sales AS SELECT 1 AS id, 1704067200 AS at")
    site = Site(tmp_path, {"connection": "db", "table": "sales", "time_column": "at"}, "append")
    assert '"at" holds no times' in site.run(1, exits=2)
