"""Numbers across batches, on SQLite and PostgreSQL."""

import pytest

from recorded import record
from sidecheck import track_metric
from sidecheck.detection import Series
from sidecheck.errors import SidecheckError
from sidecheck.reports import Finding, Reading
from sidecheck.store import batches
from sidecheck.views import metrics, series

ROWS = Series("rows", None, "rows")


def test_a_period_finds_the_batch_that_holds_it_and_no_other(store):
    for month, rows in (("2024-01", 1), ("2024-01", 2), ("2024-03", 3)):
        record(store, "stock", month, rows)
    assert [attempt.rows for attempt in batches.attempts(store, "stock", "2024-01-31")] == [1, 2]
    assert [attempt.rows for attempt in batches.attempts(store, "stock")] == [3]
    with pytest.raises(SidecheckError, match="stock has no report for 2024-02"):
        batches.attempts(store, "stock", "2024-02")


def test_series_follow_periods_and_each_rule_has_its_own(store):
    rules = [
        Finding("sql", None, "passed", "", terms=terms, readings=(Reading("at fault", value),))
        for terms, value in (("a > 0", 0.4), ("b > 0", 0.1))
    ]
    first, second = (Series.of(finding.rule, "at fault") for finding in rules)
    for day, rows in (("02", 100), ("01", 5), ("01", 95), ("03", None)):
        record(store, "orders", f"2024-03-{day}", rows, more=rules)
    seen = batches.of(store, "orders")
    assert series.charted(store, seen) == [ROWS, first, second]
    assert [r.value for r in series.trend(store, seen, ROWS).values()] == [95, 100]
    assert [reading.value for reading in series.trend(store, seen, second).values()] == [0.1, 0.1]
    assert [column.nulls for column in series.column(store, seen, "x").values()] == [9, 10]


def test_a_column_that_drifted_once_goes_before_those_that_always_stir(store):
    for day in range(1, 10):
        distances = {"stirs": 0.2, "once": 0.3 if day == 4 else 0}
        more = [
            Finding("drift", name, "passed", "", readings=(Reading("drift", value, None, 0.25),))
            for name, value in distances.items()
        ]
        record(store, "orders", f"2024-03-0{day}", 100, more=more)
    assert list(series.drift(store, batches.of(store, "orders"))) == ["once", "stirs"]


def test_a_metrics_groups_come_with_the_broken_and_the_large_first(project, store):
    readings = [
        Reading(name, value, 0, 10, unit, ("shop", shop), size)
        for shop, value, size in (("small", 5, 1), ("large", 5, 90), ("broken", 50, 9))
        for name, unit in (("rows", "share"), ("value", "number"))
    ]
    more = [Finding("metric", "revenue", "passed", "", readings=tuple(readings))]
    record(store, "orders", "2024-03-01", 100, more=more)
    track_metric("auc", {"2024-03-01": 1}, project.folder)
    known = metrics.listed(store)
    assert list(known) == ["auc", "orders: revenue"]
    found = metrics.trends(store, known["orders: revenue"], batches.ALWAYS).values
    assert [key.segment[1] for key in found] == ["broken", "large", "small"]


def test_a_group_that_vanishes_is_missed_and_one_without_a_band_says_why(store):
    rows = {"north": [50] * 7, "east": [40, 40, 40, 0, 0, 40, 0], "kiosk": [1, 0, 1, 1, 0, 0, 0]}
    for day in range(7):
        readings = []
        for shop, counts in rows.items():
            group = "shop", shop
            readings.append(Reading("rows", counts[day] / 100, None, None, "share", group, 100))
            if counts[day]:
                readings.append(Reading("value", 5, segment=group, size=counts[day]))
        more = [Finding("metric", "revenue", "passed", "", readings=tuple(readings))]
        record(store, "orders", f"2024-03-0{day + 1}", 100, more=more)
    found = metrics.trends(store, metrics.ListedMetric("orders", "revenue"), batches.ALWAYS)
    east, north, kiosk = found.values
    assert [own.start.day for own in found.vanished[east]] == [4, 5, 7]
    assert found.vanished[north] == found.vanished[kiosk] == []
    assert "takes 5 earlier values" in series.why_no_band(kiosk, found.values[kiosk], found.batches)
    assert "periods of that kind" in series.why_no_band(north, found.values[north], found.batches)
    assert series.why_no_band(ROWS, series.trend(store, found.batches, ROWS), found.batches) is None
