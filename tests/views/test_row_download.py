"""An incident's failing rows, as the dashboard gives them."""

import tempfile

import duckdb
import pandas as pd
import pytest

from sidecheck import DataContract
from sidecheck.errors import SidecheckError
from sidecheck.incidents import triage
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.views import report_page, row_download
from sidecheck.views.incident import evidence, query_of

PEOPLE = """name: people
columns:
  age: {range: {max: 120}}
  =pay: {sensitive: true, range: {min: 100}}
  notes: off
  name: {}
"""
ROWS = pd.DataFrame({"name": ["=1+1", "Bo"], "age": [999, 30], "=pay": 7777, "notes": "private"})
QUERY = "select id, total as t from orders where total < 0"
ORDERS = f"""name: orders
every: day
source: {{connection: wh, table: orders, time_column: ts}}
table: {{rows: {{min: 1}}, query: [{{name: positive, sql: {QUERY!r}}}]}}
"""


def checked(folder, rows):
    write(folder / "contracts/people.yaml", PEOPLE)
    rows.to_csv(folder / "people.csv", index=False)
    contract = DataContract.load(folder, "people")
    contract.validate(folder / "people.csv", "2024-03-01")
    return next(own for own in contract.incidents() if ("range", "age", "") in own.rules)


def read(folder, incident):
    return row_download.read(Project(folder), incident, incident.newest.period)


def test_the_file_has_no_hidden_column_and_no_formula_and_leaves_no_copy(tmp_path, monkeypatch):
    incident, temporary = checked(tmp_path, ROWS), tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    found = read(tmp_path, incident)
    lines = found.content.decode("utf-8-sig").splitlines()
    assert lines == ["name,age,broken_rules", "'=1+1,999,age: range"]
    assert (found.rows, found.left_out) == (1, ["'=pay", "notes"])
    assert not list(temporary.iterdir())


def test_a_sensitive_column_stays_out_when_it_is_swapped(tmp_path):
    incident = checked(tmp_path, ROWS.rename(columns={"age": "=pay", "=pay": "age"}))
    assert b"7777" not in read(tmp_path, incident).content


def test_a_sensitive_column_stays_out_when_it_is_renamed(tmp_path):
    incident = checked(tmp_path, ROWS)
    ROWS.rename(columns={"=pay": "wage"}).to_csv(tmp_path / "people.csv", index=False)
    write(tmp_path / "contracts/people.yaml", PEOPLE.replace(", range: {min: 100}", ""))
    assert read(tmp_path, incident).left_out == ["wage", "notes"]


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_MEGABYTES"])
def test_too_much_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(row_download, limit, 0)
    with pytest.raises(SidecheckError, match="at most 100,000 rows and 50 MB"):
        read(tmp_path, checked(tmp_path, ROWS))


def test_a_query_gives_its_rows_and_lost_history_has_none(tmp_path, monkeypatch):
    def run(sql):
        with duckdb.connect(tmp_path / "wh.duckdb") as db:
            db.execute(sql)

    monkeypatch.setenv("SIDECHECK_CONN_WH", f"duckdb:///{tmp_path}/wh.duckdb")
    times = "timestamp '2024-01-01' + to_hours(id)"
    run(f"create table orders as select id, {times} as ts, 1 as total from range(240) t(id)")
    write(tmp_path / "contracts/orders.yaml", ORDERS)
    contract = DataContract.load(tmp_path, "orders")
    contract.validate(None, "2024-01-09")
    run("delete from orders where day(ts) = 3; update orders set total = -1 where id < 30")
    contract.validate(None, "2024-01-10")
    lost, query = contract.incidents()
    period = query.newest.period
    assert [row_download.is_offered(own, period) for own in (lost, query)] == [False, True]
    assert report_page.charted(evidence(contract.store, lost, period).findings) == {}
    assert query_of(contract.store, evidence(contract.store, query, period)) == QUERY
    assert triage.item_of(contract.store, query.id).harms[query.id].size == "30 rows"
    assert read(tmp_path, query).rows == 30

    monkeypatch.delenv("SIDECHECK_CONN_WH")
    with pytest.raises(SidecheckError, match=r"could not get the rows.*SIDECHECK_CONN_WH"):
        read(tmp_path, query)
    write(tmp_path / "contracts/orders.yaml", ORDERS + "columns: {total: {sensitive: true}}")
    with pytest.raises(SidecheckError, match="reads orders, which has sensitive"):
        read(tmp_path, query)
