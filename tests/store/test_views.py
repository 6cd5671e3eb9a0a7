"""The documented views, and the metrics for Prometheus."""

from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from recorded import view
from shop import day
from sidecheck import DataContract
from sidecheck.incidents import decisions, retention
from sidecheck.store.database import now
from warehouse import sidecheck, write_contract

RULES = """\
owner: 'the "data" team\\\\n'
table: {rows: {min: 2}}
metrics:
  revenue: {sql: sum(amount), by: store, max: 100}
columns:
  store: {role: category, allowed_values: [Bonn, Kiel]}
  amount:
    null_share: [{max: 0.2}, {max: 0.9, where: "store = 'Bonn'"}]
"""


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request, tmp_path, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("SIDECHECK_STORE", request.getfixturevalue("postgres"))
    monkeypatch.chdir(tmp_path)
    write_contract("shop", RULES)
    return DataContract.load(tmp_path, "shop")


def batch(*amounts):
    return pd.DataFrame({"store": "Bonn", "amount": pd.array(amounts, dtype="Float64")})


def test_a_batch_shows_its_newest_check(shop):
    shop.validate(batch(1, None), day(0))
    shop.validate(batch(1, 2, 4), day(0))
    assert view("batches", "contract, period, status, rows") == [("shop", day(0), "passed", 3)]
    columns = "period, check_name, column_name, segment, value, low, high"
    assert set(view("series", columns)) == {
        (day(0), "rows", None, None, 3, 2, None),
        (day(0), "metric", "revenue", "Bonn", 7, None, 100),
        (day(0), "null_share", "amount", None, 0, None, 0.2),
        (day(0), "null_share", "amount", "where store = 'Bonn'", 0, None, 0.9),
    }


def test_an_incident_follows_every_decision(shop):
    def shown():
        return view("incidents", "state, owner, last_period")

    shop.validate(batch(1, 2), day(0))
    decisions.snooze(shop.project, "shop", now() + timedelta(days=1), None, "ann")
    shop.validate(batch(1, None), day(1))
    assert view("incidents", "id, cause, column_name") == [(1, "nulls", "amount")]
    assert shown() == [("snoozed", None, day(1))]
    sidecheck("snooze shop --undo")
    assert shown() == [("open", None, day(1))]
    sidecheck("acknowledge 1 --owner bob")
    shop.validate(batch(2, None), day(2))
    assert shown() == [("acknowledged", "bob", day(2))]
    sidecheck("dismiss --incident 1 --why Tests")
    assert shown() == [("resolved", "bob", day(2))]
    sidecheck("undo 1")
    assert shown() == [("acknowledged", "bob", day(2))]


def test_purging_and_pruning_reach_the_views(shop, monkeypatch):
    def shown():
        return str([*view("series", "*"), *view("incidents", "*")])

    shop.validate(batch(60, 70), day(0))
    shop.dismiss(why="A sale")
    assert shown().count("Bonn") > 2
    shop.tune(owner="sales").protect("store").save().validate(batch(1, 2), day(1))
    assert "Bonn" not in shown().replace("store = 'Bonn'", "")
    assert view("incidents", "message")[0][0]
    assert view("series", "period", "check_name = 'rows'") == [(day(0),), (day(1),)]

    monkeypatch.setattr(retention, "memory", lambda every: 1)
    retention.prune(shop.store, datetime.fromisoformat(day(1)))
    assert set(view("series", "period")) == set(view("batches", "period")) == {(day(1),)}


def test_metrics_for_prometheus(shop):
    write_contract("new", "timezone: Asia/Tokyo")
    shop.validate(batch(1, None), day(0))
    sidecheck("prometheus --output out/shop.prom")
    found = {}
    for family in text_string_to_metric_families(Path("out/shop.prom").read_text()):
        for sample in family.samples:
            labels = dict(sample.labels)
            found[labels.pop("contract"), sample.name, *labels.values()] = sample.value
    expected = {
        ("shop", "sidecheck_contract_info", shop.contract.header.owner[0], "normal"): 1,
        ("shop", "sidecheck_batch_status", "failed"): 1,
        ("shop", "sidecheck_batch_status", "passed"): 0,
        ("shop", "sidecheck_batch_rows"): 2,
        ("shop", "sidecheck_batch_end_timestamp_seconds"): pd.Timestamp(day(1)).timestamp(),
        ("shop", "sidecheck_serious_incidents"): 1,
        ("new", "sidecheck_incidents", "open"): 0,
    }
    assert expected.items() <= found.items()
    assert [path.name for path in Path("out").iterdir()] == ["shop.prom"]
    assert "must end in .prom" in sidecheck("prometheus --output shop.txt", 2)
