"""An incident's life, through the commands that a team uses."""

import json
import shlex
from datetime import timedelta
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from shop import day
from sidecheck import DataContract, track_metric
from sidecheck.cli import app
from sidecheck.incidents import timelines
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.store.database import now

CONTRACT = "name: t\nevery: day\ncolumns:\n  a:\n    range: {max: 5}\n  b:\n    range: {max: 5}\n"


def deliver(folder, n, bad="", rows=1):
    """`bad` names the columns that fail, each in `rows` rows of its own."""
    a, b = ([9] * rows * (name in bad) for name in "ab")
    batch = pd.DataFrame({"a": (a + [1] * 9)[:9], "b": ([1] * 9 + b)[-9:]})
    return DataContract.load(folder, "t").validate(batch, day(n))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "contracts/t.yaml", CONTRACT)


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line))
    assert result.exit_code == code, result.output
    return result.output


def listed():
    return json.loads(run("incidents --all --json"))


def states():
    return [found["state"] for found in listed()]


@pytest.mark.parametrize("shared", [False, True])
def test_it_is_resolved_only_when_every_bad_period_is(shared, request, monkeypatch):
    if shared:
        monkeypatch.setenv("SIDECHECK_STORE", request.getfixturevalue("postgres"))
    for n, bad in enumerate(["a", "a", ""]):
        deliver(".", n, bad)
    assert f"Later batches pass. Still to backfill: {day(0)} and {day(1)}." in run("incidents")
    deliver(".", 0)
    run("acknowledge 1 --owner ann")
    assert states() == ["needs backfill"]
    run("dismiss t --incident 1 --why 'A test load' --who bob")
    (found,) = listed()
    assert (found["id"], found["state"], found["periods"]) == (1, "resolved", [day(0), day(1)])
    assert [
        (entry["event"], entry.get("who"), entry["periods"]) for entry in found["timeline"]
    ] == [
        ("failed", None, [day(0), day(1)]),
        ("passed", None, [day(2)]),
        ("mended", None, [day(0)]),
        ("acknowledged", "ann", []),
        ("dismissed", "bob", [day(1)]),
    ]
    assert f"dismissed {day(1)} by bob: A test load" in run("incidents --all --timeline")
    assert run("incidents") == "No open incidents.\n"


def test_a_call_that_could_mean_two_asks_and_a_decision_leaves_the_other_alone():
    deliver(".", 0, "ab")
    assert "Say which one with --incident" in run("dismiss t --why no", 2)
    run("dismiss t --incident 2 --why known")
    run("acknowledge 1")
    assert states() == ["acknowledged", "resolved"]
    run("undo 2")
    run("undo 1")
    assert states() == ["open", "open"]
    run(f"dismiss t --period {day(0)} --why both")
    assert states() == ["resolved", "resolved"]


def test_a_retry_reopens_nothing_and_other_bad_data_does():
    deliver(".", 0, "a")
    run("dismiss t --why known")
    before = listed()
    deliver(".", 0, "a")
    assert listed() == before
    deliver(".", 0, "a", rows=3)
    assert states() == ["open", "resolved"]


def test_a_fault_that_comes_and_goes_is_one_incident_until_it_has_been_quiet():
    for n, bad in enumerate(["a", "", "", "a", "", "", "", "a"]):
        deliver(".", n, bad)
    assert [found["periods"] for found in listed()] == [[day(7)], [day(0), day(3)]]


def test_a_snooze_covers_its_column_until_its_date(monkeypatch):
    deliver(".", 0, "a")
    run(f"snooze t --column b --until {now() + timedelta(days=2):%F}")
    assert not deliver(".", 1, "ab").passed
    assert states() == ["open", "snoozed"]
    run(f"snooze t --until {now() + timedelta(days=9):%F}")
    assert states() == ["snoozed", "snoozed"]
    run("snooze t --undo")
    monkeypatch.setattr(timelines, "now", lambda: now() + timedelta(days=2))
    assert states() == ["open", "open"]


def test_a_tracked_metric_is_decided_on_like_any_other():
    track_metric("auc", {day(n): 0.9 + n % 3 / 500 for n in range(14)} | {day(14): 0.5})
    assert "auc, metric" in run("accept metric:auc --incident 1 --why 'A new model'")
    points = track_metric(
        "auc", {day(n): 0.5 + n % 3 / 500 for n in range(15, 22)} | {day(22): 0.9}
    )
    assert [point.anomalous for point in points] == [False] * 7 + [True]
    run("dismiss metric:auc --why 'The old model ran'")
    assert states() == ["resolved", "resolved"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("acknowledge 7", "There is no incident 7"),
        ("undo 99999999999999999999", "There is no incident"),
        ("undo 1", "Incident 1 has no decision to undo"),
        ("dismiss t --incident 7 --why no", "t has no incident 7"),
        ("dismiss t --incident 1 --period 2020-01-01 --why no", "nothing left to decide"),
        ("dismiss t --period 2020-01-01 --why no", "no batch for 2020-01-01"),
        ("accept t --incident 1 --why no", "Only pinned rules failed"),
        ("snooze t --until 2020-01-01", "has passed"),
        ("snooze t --until soon", "a date or a time"),
        ("snooze t --until 2999-01-01 --column A", 'Did you mean "a"?'),
        ("retire T", 'Did you mean "t"?'),
        ("retire t --undo", "t is not retired"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_cause(line, complaint):
    deliver(".", 0, "a")
    assert complaint in run(line, 2)


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.sampled_from(["", "a", "b", "ab"])), min_size=6, max_size=10
    )
)
def test_in_any_order_each_bad_column_of_a_period_stands_in_one_incident(deliveries):
    with TemporaryDirectory() as folder:
        write(Project(folder).contract_path("t"), CONTRACT)
        titles = []
        for n, bad in deliveries:
            deliver(folder, n, bad)
            found = DataContract.load(folder, "t").incidents()
            assert [(i.id, i.title) for i in found][: len(titles)] == titles
            titles = [(i.id, i.title) for i in found]
        standing = [
            (str(f.period), r.column) for i in found for f in i.standing for r in f.standing
        ]
        bad = [(day(n), column) for n, columns in dict(deliveries).items() for column in columns]
        assert sorted(standing) == sorted(bad)


def test_periods_that_fail_when_checked_again_are_one_incident():
    for n in range(6):
        deliver(".", n)
    for n in range(6):
        deliver(".", n, "a")
    (found,) = DataContract.load(".", "t").incidents()
    assert (found.state, found.bad_periods) == ("open", tuple(map(day, range(6))))
    assert not found.has_relapsed


def test_an_empty_batch_is_one_incident_and_one_line(tmp_path):
    write(tmp_path / "contracts/t.yaml", CONTRACT + "table:\n  rows: {min: 1}\n")
    report = DataContract.load(".", "t").validate(pd.DataFrame({"a": [], "b": []}), day(0))
    assert repr(report).splitlines()[1:] == [
        "  ✗ The batch has 0 rows, where at least 1 is allowed."
    ]
    deliver(".", 1, "a")
    assert [found["periods"] for found in listed()] == [[day(0)], [day(1)]]
    assert states() == ["needs backfill", "open"]


def test_no_incidents_is_said_only_of_what_is_there():
    assert run("incidents").startswith("Nothing is on record in ")
    assert "There is no folder at" in run("incidents --project elsewhere", 2)
    deliver(".", 0)
    assert 'Did you mean "t"?' in run("incidents T", 2)
    assert run("incidents t") == "No open incidents.\n"
