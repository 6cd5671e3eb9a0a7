from datetime import datetime, timedelta
from tempfile import TemporaryDirectory

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st
from sidecheck.checks.history import WINDOW
from typer.testing import CliRunner

from sidecheck.cli import app
from sidecheck.incidents import incidents
from sidecheck.measures import Profile
from sidecheck.periods import Period
from sidecheck.reports import Finding, Reading, Report
from sidecheck.store import Store, batches, decisions, reports, tables
from sidecheck.store.lineage import Origin
from sidecheck.workflows import prune as pruning

FUTURE = datetime(2100, 1, 1)


def day(n):
    return Period(datetime(2020, 1, 1) + timedelta(days=n), "day")


def record(store, n, failed="", version="v1", readable=True):
    findings = [
        Finding("level", name, status, name, readings=(Reading("median", n),), incident=name)
        for name in "ab"
        for status in ["failed" if name in failed else "passed" if readable else "not checked"]
    ]
    rows, profile = (n, Profile(n, {})) if readable else (None, None)
    report = Report("orders", str(day(n)), version, rows, tuple(findings))
    reports.record(store, report, day(n), profile, version, Origin(), [])


def kept(store):
    return [(batch.period.start - day(0).start).days for batch in batches.of(store, "orders")]


@pytest.fixture
def short_history(monkeypatch):
    monkeypatch.setattr(pruning, "WINDOW", 3)
    monkeypatch.setattr(reports, "WINDOW", 3)


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch, short_history):
    if request.param == "postgres":
        monkeypatch.setenv("SIDECHECK_STORE", request.getfixturevalue("postgres"))
    return Store(tmp_path)


def test_old_periods_go_with_all_that_belongs_to_them(store):
    for n in (0, 0, *range(1, 10)):
        record(store, n, "a" * (n == 1), version="v1" if n < 3 else "v2")
    assert pruning.prune(store, day(4).start + timedelta(hours=12)) == pruning.Pruned(5, 0, 0)
    assert kept(store) == [4, 5, 6, 7, 8, 9]
    assert [version.version for version in batches.versions_of(store, "orders")] == ["v2"]
    with store.transaction() as db:
        owned = (tables.documents, tables.deliveries, tables.metrics, tables.findings)
        counts = [db.scalar(sa.select(sa.func.count()).select_from(table)) for table in owned]
    assert counts == [6, 6, 12, 0]


def test_history_reaches_past_dismissed_and_unreadable_batches(store):
    for n in range(10):
        record(store, n, readable=n != 8)
    decisions.record(store, "orders", day(7), "dismissed", [], "ann", "a test load")
    pruning.prune(store, FUTURE)
    assert kept(store) == [5, 6, 7, 8, 9]
    assert len(decisions.listed(store)) == 1


def test_an_open_incident_keeps_its_start(store):
    for n in range(10):
        record(store, n, "a" * (n >= 2))
    assert pruning.prune(store, FUTURE) == pruning.Pruned(2, 0, 8)
    assert kept(store)[0] == 2


def test_a_tracked_series_keeps_what_its_band_needs(store):
    tracked.record(store, "accuracy", {day(n): n for n in range(10)})
    assert pruning.prune(store, day(2).start).values == 2
    assert pruning.prune(store, FUTURE).values == 5
    assert list(tracked.series(store, "accuracy").values()) == [7, 8, 9]


@pytest.mark.usefixtures("short_history")
def test_pruning_changes_no_history_and_no_incident_that_it_keeps():
    @settings(max_examples=15)
    @given(st.lists(st.sampled_from(["", "a", "b", "ab", None]), min_size=5, max_size=14))
    def check(outcomes):
        with TemporaryDirectory() as folder:
            store = Store(folder)
            for n, failed in enumerate(outcomes):
                record(store, n, failed or "", readable=failed is not None)
            history, before = reports.history(store, "orders"), incidents(store)
            pruning.prune(store, FUTURE)
            first = day(kept(store)[0]).start
            assert reports.history(store, "orders") == history
            assert incidents(store) == [i for i in before if i.state == "open" or i.opened >= first]

    check()


def test_the_command(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["prune", "--project", str(tmp_path), *arguments])

    assert run("--keep-days", "30").output.startswith("Removed 0 reports")
    assert not (tmp_path / ".sidecheck").exists()
    store = Store(tmp_path)
    for n in range(WINDOW + 2):
        record(store, n)
    assert run().exit_code == run("--keep-days", "-1").exit_code == 2
    assert run("--keep-days", "36500").output.startswith("Removed 0 reports")
    assert run("--keep-days", "30", "--dry-run").output.startswith("Would remove 2 reports")
    assert len(kept(store)) == WINDOW + 2
    assert run("--keep-days", "30").output.startswith("Removed 2 reports")
    assert len(kept(store)) == WINDOW
