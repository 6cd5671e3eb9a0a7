"""What is no delivery replaces nothing, and what is refused or has failed stays owed."""

from datetime import date

import pytest

from pipeline_site import FILES, Site, sql, total


def stock(rows=40, amount=1000):
    return "id,amount\n" + "".join(f"{n},{amount + n}\n" for n in range(rows))


BROKEN = {
    "empty": "",
    "header": "id,amount\n",
    "page": "<!DOCTYPE html>\n<html>\n<body>503</body>\n</html>\n",
    "message": "Service Unavailable\nTry again later\n",
    "other table": "id,colour\n" + "".join(f"{n},red\n" for n in range(40)),
    "cut between rows": stock(12, 2000),
    "cut in a row": stock(35, 2000)[:-1],
    "cut in the last cell": stock(40, 2000)[:-3],
}


@pytest.mark.parametrize("mode", ["replace", "append", "history"])
def test_a_broken_delivery_replaces_nothing(tmp_path, mode):
    site = Site(tmp_path, mode=mode)
    site.run(1, stock())
    before = site.content()
    for name, text in BROKEN.items():
        site.run(1, text, "--fetch-again", exits=1)
        if mode != "append" or name not in ("header", "cut between rows"):
            site.run(2, text, exits=1)
        assert site.content() == before, name
    site.run(1, stock(), "--fetch-again")
    site.run(2, stock(41, 3000)[:-1])
    assert site.content() != before


def test_one_broken_file_of_several(tmp_path):
    site = Site(tmp_path, key=[])
    site.write("landing/more.csv", stock(100))
    site.run(1, stock())
    for name in ("empty", "header", "page", "cut between rows"):
        assert "items.csv" in site.run(2, BROKEN[name], exits=1)
    assert len(site.records()) == 140


def test_a_steady_table_may_lose_less(tmp_path):
    site = Site(tmp_path)
    for day, rows in enumerate([100, 70, 71, 72], 1):
        site.run(day, stock(rows))
    assert "50 rows in place of 72" in site.run(5, stock(50), exits=1)


@pytest.mark.parametrize(
    ("broken", "allow", "rows"),
    [
        ("header", "empty", 0),
        ("cut between rows", "shrinking", 12),
        ("other table", "schema_change", 40),
    ],
)
def test_the_file_can_allow_it(tmp_path, broken, allow, rows):
    site = Site(tmp_path)
    site.run(1, stock(30))
    assert f"allow: [{allow}]" in site.run(2, BROKEN[broken], exits=1)
    Site(tmp_path, allow=allow).run(3)
    assert len(site.records()) == rows
    Site(tmp_path).command("rebuild")


@pytest.mark.parametrize("mode", ["replace", "append", "history"])
@pytest.mark.parametrize(("code", "exits"), [("FROM items LIMIT 0", 1), ("SELEC", 2)])
def test_a_delivery_stays_owed_until_its_cause_is_mended(tmp_path, mode, code, exits):
    site = Site(tmp_path, mode=mode, transform={"sql": "t.sql"}, more=total())
    site.write("total.sql", "SELECT max(id) AS id FROM items")
    site.write("t.sql", "FROM items")
    site.run(1, "id\n1\n")
    site.write("t.sql", code)
    site.run(2, "id\n2\n", exits=exits)
    for day in (3, 4):
        assert "2024-01-02 is still owed" in site.run(day, exits=exits)
    site.write("t.sql", "FROM items")
    assert "2024-01-02, which was owed" in site.run(5)
    assert site.rows("id", name="total") == [(2,)]
    assert "owed" not in site.run(6)


@pytest.mark.parametrize(
    ("mode", "broken", "exits", "named_again"),
    [
        ("replace", "id,amount\n,1\n", 0, False),
        ("history", "id,amount\n,1\n", 0, True),
        ("append", "id,amount\n,1\n", 1, True),
        ("append", BROKEN["page"], 0, True),
    ],
)
def test_after_a_later_delivery(tmp_path, mode, broken, exits, named_again):
    site = Site(tmp_path, mode=mode)
    site.run(1, "id,amount\n1,1\n")
    site.run(2, broken, exits=1)
    assert "2024-01-02" in site.run(3, "id,amount\n3,1\n", exits=exits)
    assert (3,) in site.rows("id")
    assert ("2024-01-02" in site.run(4, exits=exits)) == named_again
    site.command("discard", "items", "--period", "2024-01-02", exits=0 if named_again else 2)
    assert "2024-01-02" not in site.run(5) + site.command("rebuild")
    assert (site.kept() / "raw/2024-01-02/1/files/items.csv").read_text() == broken


def test_a_late_correction_reaches_derived_datasets(tmp_path):
    site = Site(tmp_path, mode="append", more=total("append"))
    site.write("total.sql", "SELECT count(*) AS n FROM items")
    for day, text in enumerate(["id,v\n1,a\n", "id,v\n,a\n", "id,v\n3,a\n"], 1):
        site.write(f"landing/2024-01-0{day}.csv", text)
        site.run(day, exits=int(day > 1))
    site.write("landing/2024-01-02.csv", "id,v\n2,a\n")
    site.run(4)
    assert [n for _, n in site.rows("_period", "n", name="total")] == [1, 2, 3]


def test_a_period_whose_source_failed_is_asked_for_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/db")
    site = Site(tmp_path, {"connection": "db", "table": "sales", "time_column": "at"}, "append")
    rows = ", ".join(f"({n}, '2024-01-0{n}')" for n in (1, 2, 3))
    sql("CREATE TABLE sales (id int, at date)", f"INSERT INTO sales VALUES {rows}")
    site.run(1)
    sql("ALTER TABLE sales RENAME TO away")
    site.run(2, exits=2)
    sql("ALTER TABLE away RENAME TO sales")
    site.run(3)
    assert site.rows("id") == [(1,), (2,), (3,)]


def test_a_period_that_was_read_before_its_end_is_completed(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/db")
    site = Site(tmp_path, {"connection": "db", "table": "sales", "time_column": "at"}, "append")
    sql("CREATE TABLE sales (id int, at date)", "INSERT INTO sales VALUES (1, '2024-01-01')")
    site.run(1)
    receipt = site.kept() / "raw/2024-01-01/1/receipt.json"
    receipt.write_text(receipt.read_text().replace(str(date.today()), "2024-01-01"))
    sql("INSERT INTO sales VALUES (2, '2024-01-01 23:59')")
    site.run(2)
    assert site.rows("id") == [(1,), (2,)]


def test_a_backfill_does_not_put_todays_table_in_the_past(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/db")
    sql("CREATE TABLE origin AS SELECT 1 AS id")
    site = Site(tmp_path, {"connection": "db", "table": "origin"}, "history")
    site.run(5)
    assert "only today's data" in site.run(1)
    assert site.rows("_period") == [("2024-01-05",)]


def test_a_file_that_was_waited_for_in_vain_is_taken_later(tmp_path):
    site = Site(tmp_path, FILES | {"files": "{period}.csv", "wait": "0.01s"}, "append")
    site.write("2024-01-01.csv", "id\n1\n")
    site.run(1)
    site.run(2, exits=2)
    site.write("2024-01-03.csv", "id\n3\n")
    assert "2024-01-02 is still owed" in site.run(3)
    site.write("2024-01-02.csv", "id\n2\n")
    site.run(3)
    assert site.rows("id") == [(1,), (2,), (3,)]


def test_a_value_that_the_codes_error_quotes_is_not_put_on_record(tmp_path):
    site = Site(tmp_path, mode="append", more=total("append"))
    site.write("total.sql", "SELECT v::int AS n FROM items WHERE v <> 'none'")
    site.run(1, "id,v\n1,none\n")
    assert "quince" in site.run(2, "id,v\n2,quince\n", exits=2)
    assert "2024-01-02" in site.run(3, exits=1)
    kept = b"".join(path.read_bytes() for path in (tmp_path / ".sidecheck").glob("*.db*"))
    assert b"gate" in kept
    assert b"quince" not in kept
