import json

import pytest
from typer.testing import CliRunner

from shop import day, orders
from sidecheck import DataContract
from sidecheck.cli import app


@pytest.fixture
def sidecheck(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SIDECHECK_DEBUG", raising=False)
    for n in range(4):
        orders(n).to_csv(f"{day(n)}.csv", index=False)
    orders(3).assign(amount=None).to_parquet("bad.parquet")

    def run(line, code=0):
        result = CliRunner().invoke(app, line.split())
        assert result.exit_code == code, result.output
        return result

    run(f"fit orders {day(0)}.csv {day(1)}.csv {day(2)}.csv")
    return run


def test_validate_exits_with_the_verdict(sidecheck):
    assert "PASSED" in sidecheck(f"validate orders {day(3)}.csv --period {day(3)}").stdout
    printed = json.loads(
        sidecheck(f"validate orders bad.parquet --period {day(3)} --json", 1).stdout
    )
    assert printed["passed"] is False
    assert [(found["check"], found["column"]) for found in printed["failures"]] == [
        ("null_share", "amount")
    ]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("validate orders absent.csv --period 2024-01-04", "absent.csv"),
        ("validate orders bad.parquet --period someday", "is not a period"),
        ("validate ordres bad.parquet --period 2024-01-04", 'Did you mean "orders"?'),
        ("fit other 2024-01-01.csv 2024-01-01.csv", "2 batches have the period"),
        ("fit other bad.parquet --time-column store --every day", "not times"),
        ("accept orders --why none", "no failed batch"),
        ("alerts", "alerts.yaml"),
    ],
)
def test_what_cannot_be_done_exits_2_with_the_cause(sidecheck, line, complaint):
    assert complaint in sidecheck(line, 2).stderr


def test_a_broken_store_still_prints_the_verdict(sidecheck, tmp_path):
    (tmp_path / ".sidecheck").mkdir()
    (tmp_path / ".sidecheck/reports.db").write_text(
        "not a database, though long enough to look like one"
    )
    result = sidecheck(f"validate orders bad.parquet --period {day(3)}", 2)
    assert "FAILED" in result.stdout
    assert "Cannot use the store" in result.stderr


def test_a_period_comes_from_the_name_the_time_column_or_the_user(sidecheck):
    orders(5).to_parquet("undated.parquet")
    sidecheck(f"fit a {day(1)}.csv undated.parquet bad.parquet")
    sidecheck("fit b 2020-05=undated.parquet")
    found = [
        [str(o.period) for o in DataContract.load(".", n).baseline.history.batches] for n in "ab"
    ]
    assert found == [[day(1), day(3), day(5)], ["2020-05"]]


def test_the_feedback_commands(sidecheck, tmp_path):
    (tmp_path / "old.yaml").write_bytes((tmp_path / "contracts/orders.yaml").read_bytes())
    orders(3).drop(columns="shelf").to_parquet("slim.parquet")
    sidecheck(f"validate orders slim.parquet --period {day(3)} --parent raw", 1)
    assert "shelf: the column is missing" in sidecheck("incidents").stdout
    assert "-  shelf:" in sidecheck("accept orders --why retired --who ops").stdout
    assert "by ops" in sidecheck("incidents --all").stdout
    assert "BREAKING  shelf" in sidecheck("diff old.yaml contracts/orders.yaml", 1).stdout
    sidecheck("diff contracts/orders.yaml old.yaml")
    assert "shelf" not in sidecheck("refit orders").stdout
    shown = sidecheck("lineage orders").stdout
    assert "slim.parquet" in shown
    assert "Ancestors: raw" in shown


def test_a_cause_is_printed_once(sidecheck):
    orders(3).assign(amount=lambda batch: batch.amount * 100).to_parquet("cents.parquet")
    printed = sidecheck(f"validate orders cents.parquet --period {day(3)}", 1).stdout
    assert printed.count("amount: ") > 1
    assert printed.count("a change of unit?") == 1
