"""A change of unit is counted alike by its headline, its findings and `rows`."""

import numpy as np
import pandas as pd
import pytest

from shop import day, orders
from sidecheck import DataContract
from sidecheck.errors import SidecheckError
from warehouse import on, sidecheck


def priced(n):
    """Prices spread so widely that a hundred times the lowest still lie within the range."""
    batch = orders(n)[["order_no", "ordered_at", "store"]]
    prices = np.random.default_rng(n).lognormal(1, 0.8, len(batch)).round(2)
    return batch.assign(price=np.where(batch.index % 50, prices, 0))


@pytest.fixture(scope="module")
def fitted():
    return DataContract.fit("orders", {day(n): priced(n) for n in range(14)})


@pytest.fixture
def contract(fitted, tmp_path):
    project = DataContract("orders", project=tmp_path).project
    project.save(fitted.files)
    return DataContract.load(tmp_path, "orders")


def in_cents(where, factor=100):
    batch = priced(14)
    wrong = batch.eval(where) & (batch.price != 0)
    batch.loc[wrong, "price"] *= factor
    return batch, set(batch.order_no[wrong])


@pytest.mark.parametrize(
    ("where", "factor"),
    [
        ("price >= 0", 100),
        ("price >= 0", 10),
        ("price >= 0", 0.01),
        ("store == 'Hamburg'", 100),
        ("ordered_at.dt.hour >= 11", 100),
        ("ordered_at.dt.hour < 14", 0.01),
    ],
)
def test_all_that_count_the_wrong_rows_agree(contract, tmp_path, where, factor):
    batch, wrong = in_cents(where, factor)
    contract.validate(batch, day(14))
    incident = contract.incidents()[0]
    assert f" {len(wrong)} rows (" in incident.message
    assert (incident.findings[0].count, incident.findings[0].factor) == (len(wrong), factor)
    contract.rows(batch, output=tmp_path / "bad.csv", incident=incident.id)
    assert set(pd.read_csv(tmp_path / "bad.csv").order_no) == wrong


def test_a_level_that_has_moved_gives_the_rows_that_it_counts(contract, tmp_path):
    batch, _ = in_cents("price >= 0", 2)
    contract.validate(batch, day(14))
    (incident,) = contract.incidents()
    found = contract.rows(batch, output=tmp_path / "bad.csv", incident=incident.id)
    assert (incident.findings[0].cause, incident.findings[0].count) == ("level", found.failing)


def test_a_pinned_rule_keeps_its_exact_count(contract):
    batch, wrong = in_cents("price >= 0")
    report = contract.pin("range", "price", max=300).validate(batch, day(14), record=False)
    (pinned,) = [found for found in report.failures if found.pinned]
    assert pinned.count == (batch.price > 300).sum() < len(wrong)


def test_an_incidents_rows_come_from_the_file_that_was_checked(contract, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    batch, wrong = in_cents("store == 'Hamburg'")
    batch.loc[batch.store == "Bonn", "store"] = None
    batch.to_csv("new.csv", index=False)
    sidecheck(f"validate orders new.csv --period {day(14)}", 1)
    (unit,) = [own.id for own in contract.incidents() if own.findings[0].cause == "unit"]
    monkeypatch.chdir("contracts")
    said = sidecheck(f"rows --incident {unit} --output bad.csv --project ..")
    assert f"Wrote {len(wrong)} failing" in said
    monkeypatch.chdir(tmp_path)
    said = sidecheck(f"rows --incident {unit} --period {day(3)} --output bad.csv", 2)
    assert f"did not fail in {day(3)}, but in {day(14)}" in said

    priced(14).to_csv("new.csv", index=False)
    assert "no longer fails" in sidecheck(f"rows --incident {unit} --output bad.csv", 2)
    (tmp_path / "new.csv").unlink()
    with pytest.raises(SidecheckError, match="Name the batch"):
        contract.rows(output="bad.csv", incident=unit)


@on("postgres")
def test_a_server_finds_the_same_rows(contract, database):
    batch, wrong = in_cents("ordered_at.dt.hour >= 11")
    database.sql("CREATE TABLE t (order_no text, ordered_at timestamp, store text, price float8)")
    database.insert("t", batch)
    contract.tune(source={"connection": "shop", "table": "t", "time_column": "ordered_at"}).save()
    assert f" {len(wrong)} rows (" in sidecheck(f"validate orders --period {day(14)}", 1)
    assert f"Wrote {len(wrong)} failing" in sidecheck("rows --incident 1 --output bad.csv")
