"""What the dashboard's pages are drawn from, on SQLite and PostgreSQL."""

import csv
import io
from datetime import datetime, timedelta
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from sidecheck import periods
from sidecheck.cli import app
from sidecheck.dashboard import comparing
from sidecheck.detection import Series
from sidecheck.errors import SidecheckError
from sidecheck.incidents import LATE, Incident
from sidecheck.measures import Column, Profile, Summary
from sidecheck.measures.measure import QUANTILES
from sidecheck.reports import Finding, Reading, Report
from sidecheck.store import Store, batches, reports
from sidecheck.store.batches import ALWAYS, Span
from sidecheck.store.database import now
from sidecheck.store.lineage import Origin
from sidecheck.store.reports import Judged
from sidecheck.store.timelines import Event
from sidecheck.views import markup, overview, series
from sidecheck.views import pipeline as stages
from sidecheck.workflows.project import write

ROWS = Series("rows", None, "rows")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("SIDECHECK_STORE", request.getfixturevalue("postgres"))
    return Store(tmp_path)


def record(store, name, period, rows, text="name: x", more=(), **origin):
    """Passes with 90 to 110 rows, and is not checked with None."""
    if rows is None:
        findings = [Finding("source", None, "not checked", "No file.", "completeness", blocks=True)]
    else:
        status, said = "passed" if 90 <= rows <= 110 else "failed", f"{rows} rows"
        readings = (Reading("rows", rows, 90, 110),)
        findings = [
            Finding("rows", None, status, said, "completeness", readings=readings, incident=said),
            Finding("range", "x", "passed", "x: in range", "validity"),
            *more,
        ]
    profile = rows and Profile(rows, {"x": Column("integer", None, nulls=rows // 10)})
    report = Report(name, period, f"{name} {text}", rows, tuple(findings))
    return reports.record(
        store, text, Judged(report, periods.parse(period), profile, Origin(**origin))
    )


def whole_board(store, span=ALWAYS):
    return overview.board(store, batches.entries(store), span, 30)


def test_the_board_shows_the_newest_attempts_gaps_and_unchecked_batches(store):
    for day, rows in (("01", 100), ("02", 5), ("02", 100), ("03", 7), ("05", 100), ("06", None)):
        record(store, "orders", f"2024-03-{day}", rows, dag="shop")
    record(store, "stock", "2024-03", 3, dag="shop")
    found = whole_board(store)
    assert [grid.rows for grid in found.grids] == [
        {"orders": ["passed", "passed", "failed", "no batch", "passed", "not checked"]},
        {"stock": ["failed"]},
    ]
    assert [incident.title for incident in found.open] == ["No file.", "3 rows", "7 rows"]
    assert [incident.title for incident in found.closed] == ["5 rows"]
    assert found.scores["completeness"] == overview.Score(3, 6)
    assert found.scores["validity"] == overview.Score(5, 5)
    assert found.scores["accuracy"] == overview.Score(0, 0)

    narrowed = whole_board(store, Span(datetime(2024, 3, 5), datetime(2024, 3, 6)))
    assert [grid.rows for grid in narrowed.grids] == [{"orders": ["passed"]}]
    assert (narrowed.open, narrowed.closed) == (found.open, [])


def test_a_feed_that_stopped_long_ago_is_late_and_keeps_its_batches_in_sight(store, monkeypatch):
    if not store.is_shared:
        write(store.project / "contracts/orders.yaml", "name: orders")
    for day in (now() - timedelta(days=n) for n in range(104, 100, -1)):
        monkeypatch.setattr(reports, "now", lambda day=day: day + timedelta(days=1))
        record(store, "orders", str(day.date()), 100, dag="shop")
    found = whole_board(store)
    assert found.grids[0].rows == {"orders": ["passed"] * 4 + ["late"] * 7}
    assert [overview.is_late(incident) for incident in found.open] == [True]
    assert found.scores["timeliness"] == overview.Score(0, 7)
    last = stages.periods_of(store, ["orders"])[-1]
    assert [stage.status for stage in stages.stages(store, ["orders"], last)] == ["late"]


def test_late_hours_keep_their_names_across_midnight():
    hours = ("2024-03-01T23:00", "2024-03-02T00:00", "2024-03-02T01:00")
    events = [Event("late", now(), periods.parse(h, "hour"), frozenset([LATE])) for h in hours]
    late = Incident(1, "orders", "late", "", "", tuple(events))
    grid = overview.grid(None, {"orders": []}, overview.overdue([late], ALWAYS), 30)
    assert tuple(map(str, grid.periods)) == hours


def test_a_dimension_whose_rules_could_not_run_does_not_score_as_passed(store):
    blind = [Finding("level", "x", "not checked", "x: no values.", "accuracy")]
    record(store, "orders", "2024-03-01", 100, more=blind)
    record(
        store, "orders", "2024-03-02", 100, more=[Finding("level", "x", "passed", "", "accuracy")]
    )
    assert whole_board(store).scores["accuracy"] == overview.Score(1, 1)


@pytest.mark.parametrize(
    ("text", "owner"),
    [
        ("owner: ops # nights\ncolumns:\n  owner:\n    role: text", "ops"),
        ("columns:\n  owner:\n    role: text", None),
        ("'owner': \"A: B\"\n", "A: B"),
        ("owner: >\n  data\n  team\nevery: day", "data team"),
        ("description: &team ops\nowner: *team", "ops"),
        ("{name: a, owner: ops}", "ops"),
        ("owner:\n", None),
        ("  format: 1\n  owner: ops", "ops"),
    ],
)
def test_the_owner_is_read_however_it_is_typed(tmp_path, text, owner):
    record(Store(tmp_path), "orders", "2024-03-01", 100, text)
    assert batches.entries(Store(tmp_path))[0].owner == owner


def test_a_rerun_by_hand_keeps_the_pipeline_and_takes_the_new_owner(store):
    record(store, "orders", "2024-03-01", 100, "owner: a", dag="shop")
    record(store, "orders", "2024-03-01", 100, "owner: b")
    record(store, "stock", "2024-03-01", 100, "owner: c")
    assert batches.entries(store) == [
        batches.Entry("orders", "shop", "b"),
        batches.Entry("stock", None, "c"),
    ]
    assert [v.text for v in batches.versions_of(store, "orders")] == ["owner: a", "owner: b"]


def test_a_period_finds_the_batch_that_holds_it_and_no_other(store):
    for month, rows in (("2024-01", 1), ("2024-01", 2), ("2024-03", 3)):
        record(store, "stock", month, rows)
    assert [attempt.rows for attempt in batches.attempts(store, "stock", "2024-01-31")] == [1, 2]
    assert [attempt.rows for attempt in batches.attempts(store, "stock")] == [3]
    with pytest.raises(SidecheckError, match="stock has no report for 2024-02"):
        batches.attempts(store, "stock", "2024-02")


def test_series_follow_periods_and_the_worst_of_several_rules(store):
    rules = [
        Finding("sql", None, "passed", "", readings=(Reading("at fault", value, None, most),))
        for value, most in ((0.4, 0.5), (0.1, 0), (0, 0))
    ]
    for day, rows in (("02", 100), ("01", 5), ("01", 95), ("03", None)):
        record(store, "orders", f"2024-03-{day}", rows, more=rules)
    seen = batches.of(store, "orders")
    assert series.charted(store, seen) == [ROWS, Series("sql", None, "at fault")]
    assert [r.value for r in series.trend(store, seen, ROWS).values()] == [95, 100]
    worst = series.trend(store, seen, Series("sql", None, "at fault"))
    assert [reading.value for reading in worst.values()] == [0.1, 0.1]
    assert [column.nulls for column in series.column(store, seen, "x").values()] == [9, 10]


def test_stages_have_rows_in_and_out_and_one_broke_first(store):
    record(store, "b", "2024-03-01", 100, dag="other", parents=[])
    record(store, "c", "2024-03-01", 20, dag="shop", parents=[])
    record(store, "a", "2024-03-01", 7, dag="shop", parents=["b", "c"])
    assert stages.pipelines(store) == {"other": ["b"], "shop": ["a", "c"]}
    found = stages.stages(store, ["a", "c"], periods.parse("2024-03-01"))
    assert [(s.contract, s.rows_in, s.rows_out, s.broke_first) for s in found] == [
        ("b", None, 100, False),
        ("c", None, 20, True),
        ("a", 120, 7, False),
    ]
    later = stages.stages(store, ["a", "c"], periods.parse("2024-03-02"))
    assert {stage.status for stage in later} == {"no batch"}


def summary(values):
    labels, counts = np.unique(values, return_counts=True)
    top = dict(list(zip(map(repr, labels.tolist()), counts.tolist(), strict=True))[:25])
    quantiles = np.quantile(values, QUANTILES).tolist()
    return Summary(len(values), len(labels), {}, min(values), max(values), 0, quantiles, top)


NUMBERS = st.lists(st.floats(-1e18, 1e18), min_size=1, max_size=60)


@given(NUMBERS, NUMBERS)
def test_bins_are_few_distinct_and_hold_everything(first, second):
    bins = comparing.bins(summary(first), summary(second))
    assert len({found.label for found in bins}) == len(bins) <= 26
    assert sum(found.first for found in bins) == pytest.approx(1)
    assert sum(found.second for found in bins) == pytest.approx(1)


def test_bins_match_the_values():
    first, second = np.linspace(0, 100, 5001).tolist(), np.linspace(50, 100, 5001).tolist()
    bins = {found.label: found for found in comparing.bins(summary(first), summary(second))}
    assert (bins["20 to 30"].first, bins["20 to 30"].second) == pytest.approx((0.1, 0), abs=1e-3)
    assert (bins["60 to 70"].first, bins["60 to 70"].second) == pytest.approx((0.1, 0.2), abs=1e-3)


def test_a_category_is_new_only_against_a_complete_list():
    before, after = (
        Summary(4, 2, {}, counts={"a": 3, "b": 1}),
        Summary(2, 2, {}, counts={"a": 1, "c": 1}),
    )
    assert comparing.changed_labels(before, after) == [("new", "c", 0.5), ("lost", "b", 0.25)]
    assert comparing.changed_labels(Summary(9, 5, {}, counts={"a": 5}), after) == []


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@given(st.text("<>&\"'/ab =;{}#"))
def test_text_stays_text_in_html(text):
    parsed = Parsed(markup.tag("p", text, markup.join([text], text), title=text))
    assert (parsed.tags, parsed.text) == (["p"], text * 2)


@given(st.text('=+-@ \t\r\n;,"a'), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_at(text, separator):
    written = markup.Table([text, text], [[text, markup.Shown("", text)]]).csv().decode("utf-8-sig")
    for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator):
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)


def test_numbers_stay_numbers_in_csv():
    table = markup.Table(["n", "é"], [[markup.amount(-1234.5678), "-1+1"]])
    assert table.csv().decode("utf-8-sig") == "n,é\r\n-1234.5678,'-1+1\r\n"
    assert "-1,235" in table.html()


@pytest.mark.parametrize("url", ["javascript:void(0)", " data:text/html,x", "", None])
def test_only_web_addresses_become_links(url):
    assert markup.outward("task", url) is None


def test_the_report_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return CliRunner().invoke(app, ["report", *arguments])

    assert "sidecheck validate" in run("orders").output
    assert not (tmp_path / ".sidecheck").exists()
    for hour, rows in (("05", 100), ("06", 5), ("06", 1234)):
        record(Store(), "orders", f"2024-03-01T{hour}:00", rows)
    assert run("orders").output == "orders-2024-03-01T0600.html\n"
    page = Parsed((tmp_path / "orders-2024-03-01T0600.html").read_text(encoding="utf-8"))
    assert "1234 rows" in page.text
    assert "x: in range" not in page.text  # the column has a cell of its own
    assert "in range" in page.text
    assert "svg" in page.tags
    assert run("orders", "--period", "2024-03-01T05:00", "--output", "out/a.html").exit_code == 0
    assert "100 rows" in (tmp_path / "out" / "a.html").read_text(encoding="utf-8")
    assert 'Did you mean "orders"?' in run("order").output
    assert "no report for 2025" in run("orders", "--period", "2025").output
    assert "no folder" in run("orders", "--project", "nowhere").output
