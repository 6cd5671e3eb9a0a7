"""The overview's grids, groups and scores, on SQLite and PostgreSQL."""

from datetime import date, datetime, timedelta

import pytest

from recorded import record
from sidecheck import periods, track_metric
from sidecheck.incidents import decisions as decide
from sidecheck.incidents import lateness
from sidecheck.periods import Calendar
from sidecheck.project.files import write
from sidecheck.reports import Finding
from sidecheck.store import reports
from sidecheck.store.batches import ALWAYS, Span
from sidecheck.store.database import now
from sidecheck.views import catalog, grid, overview, worklist
from sidecheck.views.overview import Score


def shown(project, grouping="pipeline", span=ALWAYS):
    entries, found = catalog.entries(project), worklist.ranked(project.store)
    return overview.overview(project.store, entries, found, grouping, span, 30)


def rows(found):
    return [one.rows for group in found.groups for one in group.grids]


def deliver(project, monkeypatch, name, ages):
    """A daily batch for each of these days ago, which came the morning after."""
    write(project.contract_path(name), f"name: {name}")
    for day in (now() - timedelta(days=age) for age in ages):
        monkeypatch.setattr(reports, "now", lambda day=day: day + timedelta(days=1))
        record(project.store, name, str(day.date()), 100)


def test_the_overview_shows_the_newest_attempts_gaps_and_unchecked_batches(project, store):
    for day, size in (("01", 100), ("02", 5), ("02", 100), ("03", 7), ("05", 100), ("06", None)):
        record(store, "orders", f"2024-03-{day}", size, dag="shop")
    record(store, "stock", "2024-03", 3, dag="shop")
    found = shown(project)
    assert rows(found) == [
        {"orders": ["passed", "passed", "failed", "no batch", "passed", "not checked"]},
        {"stock": ["failed"]},
    ]
    titles = {incident.title for item in found.open for incident in item.incidents}
    assert titles == {"No file.", "3 rows", "7 rows"}
    assert [item.lead.title for item in found.closed] == ["5 rows"]
    assert overview.scores(project.store, found)["completeness"] == Score(3, 6)
    assert overview.scores(project.store, found)["validity"] == Score(5, 5)
    assert overview.scores(project.store, found)["accuracy"] == Score(0, 0)

    narrowed = shown(project, span=Span(datetime(2024, 3, 5), datetime(2024, 3, 6)))
    assert rows(narrowed) == [{"orders": ["passed"]}]
    assert (narrowed.open, narrowed.closed) == (found.open, [])


def test_no_day_is_dropped_between_a_feed_that_stopped_and_one_that_began(project, monkeypatch):
    deliver(project, monkeypatch, "stopped", range(24, 20, -1))
    deliver(project, monkeypatch, "new", range(4, 0, -1))
    found = shown(project)
    assert rows(found) == [
        {
            "stopped": ["passed"] * 4 + ["late"] * 19 + ["no batch"],  # yesterday's has some grace
            "new": ["no batch"] * 20 + ["passed"] * 4,
        }
    ]
    assert overview.scores(project.store, found)["timeliness"] == Score(0, 19)


def test_what_is_late_follows_the_clock_and_each_new_report(project, monkeypatch):
    deliver(project, monkeypatch, "feed", range(4, 0, -1))

    def overdue(hours):
        found = lateness.late(project.store, at=now() + timedelta(hours=hours))
        return sum(len(late.periods) for late in found)

    assert [overdue(hours) for hours in (8, 29, 31, 80, 29)] == [0, 0, 1, 3, 0]
    deliver(project, monkeypatch, "feed", [0])
    assert overdue(31) == 0


@pytest.mark.parametrize(
    ("known", "count"),
    [
        (["2024-03-01", "2024-03-18"], 18),
        (["2024-01-01", "2024-01-02", "2024-03-01"], 36),
        (["2024-03-01T23:00", "2024-03-02T01:00"], 3),
        ([f"2024-03-01T{hour:02}:00" for hour in (1, 7, 13)] + ["2024-03-02T01:00"], 5),
        (["2023-11", "2024-03"], 5),
        (["2020", "2024"], 5),
    ],
)
def test_a_time_axis_has_every_period(known, count):
    axis = grid.columns(map(periods.parse, known), 36)
    assert (len(set(axis)), str(axis[-1])) == (count, known[-1])


def test_a_contract_that_ended_long_ago_keeps_its_batches_in_sight():
    old, new = ({periods.parse(day): "failed"} for day in ("2011-05-01", "2024-03-01"))
    found = grid.grids({"old": old, "new": new})
    assert [one.rows for one in found] == [{"new": ["failed"]}, {"old": ["failed"]}]


@pytest.mark.parametrize(
    ("period", "why"),
    [
        ("2024-07-04", "Independence Day"),
        ("2024-07-04T13:00", "Independence Day"),
        ("2024-08-12", "closed"),
        ("2024-08-13", ""),
        ("2024-07", ""),
    ],
)
def test_closed_days_are_named(period, why):
    calendar = Calendar(holidays="US", closed=frozenset([date(2024, 8, 12)]))
    assert grid.closure(calendar, periods.parse(period)) == why


def test_a_dimension_whose_rules_could_not_run_does_not_score_as_passed(project, store):
    for day, status in (("01", "not checked"), ("02", "passed")):
        more = [Finding("level", "x", status, "", "accuracy")]
        record(store, "orders", f"2024-03-{day}", 100, more=more)
    assert overview.scores(project.store, shown(project))["accuracy"] == Score(1, 1)


def test_groups_put_the_worst_first_and_leave_out_the_retired_and_the_unchecked(project, store):
    contracts = {
        "a.calm": ("owner: ann", 100),
        "a.unread": ("owner: bo", None),
        "b.broken": ("owner: ann", 5),
        "critical": ("severity: critical\nsource: {connection: w, table: b.t}", None),
        "a.gone": ("description: Old till", 5),
    }
    for name, (text, size) in contracts.items():
        write(project.contract_path(name), f"name: {name}\n{text}")
        record(store, name, "2024-03-01", size)
    write(project.contract_path("c.fresh"), "name: c.fresh")
    decide.retire(project, "a.gone", "ann")

    def grouped(grouping):
        return [(g.name, g.contracts, g.troubled) for g in shown(project, grouping).groups]

    assert grouped("schema") == [
        ("b", ["critical", "b.broken"], 2),
        ("a", ["a.unread", "a.calm"], 1),
    ]
    assert [name for name, _, _ in grouped("owner")] == [catalog.NONE, "bo", "ann"]
    entries = catalog.entries(project)
    assert [entry.name for entry in entries if not entry.is_checked] == ["c.fresh"]
    assert [entry.name for entry in entries if entry.retirement] == ["a.gone"]
    assert [entry.name for entry in entries if entry.matches("ANN b.")] == ["b.broken"]
    assert [entry.name for entry in entries if entry.matches("till")] == ["a.gone"]


def test_a_contract_that_cannot_be_read_is_named_with_its_mistake(project, store):
    texts = {"sound": "", "torn": "table: {rows: [", "misspelt": "table: {rws: true}"}
    for name, text in texts.items():
        record(store, name, "2024-03-01", 100, f"name: {name}\n")
        write(project.contract_path(name), f"name: {name}\n{text}")
    found = catalog.unreadable(project, texts)
    assert list(found) == ["misspelt", "torn"]
    assert 'line 2: unknown rule "rws"' in found["misspelt"]
    write(project.folder / "defaults.yaml", "ownr: ann")
    assert 'unknown setting "ownr"' in catalog.unreadable(project, texts)["sound"]


def test_without_its_file_a_contract_has_the_owner_and_the_dag_that_it_last_had(project, store):
    record(store, "orders", "2024-03-01", 100, "name: orders\nowner: a", dag="shop")
    record(store, "orders", "2024-03-01", 100, "name: orders\nowner: b")
    track_metric("auc", {"2024-03-01": 1}, project.folder)
    [entry] = catalog.entries(project)
    assert entry.groups == {"pipeline": "shop", "schema": catalog.NONE, "owner": "b"}
