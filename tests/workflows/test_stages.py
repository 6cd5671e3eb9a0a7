"""Deliveries, lineage, and relations between stages."""

import pandas as pd
import pytest

from shop import day, failed, orders
from sidecheck import DataContract
from sidecheck.store.lineage import Origin
from sidecheck.workflows.project import write

COLUMNS = ["order_no", "store", "amount"]


@pytest.fixture
def run(tmp_path):
    """raw -> clean -> mart, each a copy unless a test changes it on the way."""
    history = {day(n): orders(n)[COLUMNS] for n in range(4)}
    stages = {
        name: DataContract.fit(name, history).save(tmp_path) for name in ("raw", "clean", "mart")
    }

    def run(n, **changes):
        batch, parents, reports = orders(n)[COLUMNS], [], {}
        for name, contract in stages.items():
            batch = changes.get(name, lambda frame: frame)(batch)
            batch.to_parquet(path := tmp_path / f"{name}{n}.parquet")
            origin = Origin("shop", f"run{n}", name, parents=parents)
            reports[name], parents = contract.validate(path, day(n), origin=origin), [name]
        return reports

    run.stages = stages
    return run


def test_deliveries_and_lineage_are_recorded(run, tmp_path):
    run(7)
    found = run.stages["clean"].lineage()
    (file,) = found.last.files
    assert (found.ancestors, found.descendants) == (["raw"], ["mart"])
    assert (found.last.period, found.last.rows, found.last.origin.run) == (
        day(7),
        len(orders(7)),
        "run7",
    )
    assert (file.name, file.size) == (str(path := tmp_path / "clean7.parquet"), path.stat().st_size)
    assert run.stages["mart"].lineage().ancestors == ["clean", "raw"]


def test_a_fault_is_traced_to_the_first_stage_that_broke(run):
    run(7)
    reports = run(8, clean=lambda frame: frame.assign(amount=-frame.amount))
    assert reports["raw"].passed
    assert reports["mart"].notices[-1].message == "The first stage that broke is clean."


def test_what_a_stage_has_always_kept_must_be_kept(run):
    for n in (7, 8, 9):
        assert all(report.passed for report in run(n).values())
    assert failed(run(10, clean=lambda frame: frame.iloc[1:])["clean"]) == {("stages", None)}
    (finding,) = run(11, mart=lambda frame: frame.assign(amount=frame.amount + 0.01))[
        "mart"
    ].failures
    assert "total of amount" in finding.message


def test_ratios_and_foreign_keys_can_be_pinned(run, tmp_path):
    clean = run.stages["clean"].pin("upstream", contract="raw", min=0.9)
    clean.pin("upstream", contract="raw", total="amount").pin(
        "references", "order_no", contract="raw"
    )
    assert [f.status for f in run(7)["clean"].findings if f.pinned] == ["passed"] * 3

    def invented(frame):
        return pd.concat([frame, frame.head(2).assign(order_no=["ORD-99900001", "ORD-99900002"])])

    total, orphans = run(8, clean=invented)["clean"].failures
    assert (total.check, orphans.check, orphans.count) == ("upstream", "references", 2)
    assert orphans.examples[0]["order_no"] == "ORD-99900001"
    orders(9).to_parquet(tmp_path / "raw8.parquet")
    reasons = [f.message for f in clean.validate(orders(8)[COLUMNS], day(8)).unchecked]
    assert any("have changed since they were checked" in reason for reason in reasons)


def test_the_first_stage_that_broke_may_have_another_cadence(tmp_path):
    def stage(name, every):
        text = f"name: {name}\nevery: {every}\ncolumns:\n  x:\n    range: {{max: 5}}\n"
        write(tmp_path / f"contracts/{name}.yaml", text)
        return DataContract.load(tmp_path, name)

    hourly, daily, board = stage("hourly", "hour"), stage("daily", "day"), stage("board", "hour")
    good, bad = pd.DataFrame({"x": [1]}), pd.DataFrame({"x": [9]})
    for hour in ("00", "07", "23"):
        hourly.validate(bad if hour == "07" else good, f"{day(0)}T{hour}:00")
    told = [
        contract.validate(bad, period, origin=Origin(parents=[parent])).notices[-1].message
        for contract, period, parent in [
            (daily, day(0), "hourly"),
            (board, f"{day(0)}T15:00", "daily"),
            (daily, day(1), "hourly"),
        ]
    ]
    assert told == [
        "The first stage that broke is hourly.",
        "The first stage that broke is hourly.",
        "The first stage that broke is this one. Downstream: board.",
    ]
