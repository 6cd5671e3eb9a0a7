"""A user's own number in its band, or one small chart for each of its groups."""

from collections.abc import Mapping

import streamlit as st

from sidecheck.dashboard import charts, widgets
from sidecheck.dashboard.charts import TimeAxis
from sidecheck.dashboard.urls import choose, choose_span, link, linked
from sidecheck.dashboard.widgets import show, table
from sidecheck.detection import Series
from sidecheck.project import Project, headers
from sidecheck.reports import words
from sidecheck.store.readings import Trend
from sidecheck.views import metrics, series
from sidecheck.views.markup import BAND_KEY, DisplayTable, Shown, facts, note, spelled, tag
from sidecheck.views.metrics import ListedMetric, Trends

_GROUPS = 12
_VANISHED_KEY = " A red stripe is a batch without a group that had been there."
_SMALL = 300, 170  # a group's chart, in pixels


def _label(key: Series) -> str | None:
    return key.segment[1] if key.segment else None


def _latest(found: Trends, key: Series) -> str:
    trend = found.values[key]
    period, last = next(reversed(trend.items()))
    value, band = spelled(last)
    expected = series.why_no_band(key, trend, found.batches) or f"Expected: {band}."
    text = f"{value} on {period}. {expected}"
    return text if period == found.batches[-1].period else f"{text} It has had no value since."


def _small_charts(metric: ListedMetric, found: Trends, axis: TimeAxis) -> None:
    shown, rest = widgets.first(list(found.values), "groups", _GROUPS)
    with st.container(horizontal=True):
        for key in shown:
            to = {"contract": metric.contract, "column": metric.name, "measure": series.title(key)}
            with st.container(width=_SMALL[0]):
                title = link(_label(key), view="contract", **to)
                show(tag("h3", title), note(_latest(found, key)))
                charts.banded(found.values[key], axis, (), _SMALL[1], found.vanished[key])
    show(rest)


def _values(found: Mapping[Series, Trend]) -> DisplayTable:
    tables = {key: widgets.readings_table(trend) for key, trend in found.items()}
    first = next(iter(tables.values()))
    if not any(key.segment for key in found):
        return first
    rows = [(_label(key), *row) for key, own in tables.items() for row in own.rows]
    return DisplayTable(("Group", *first.headings), rows)


def _anomalies(metric: ListedMetric, found: Trends) -> DisplayTable:
    odd = []
    for key, trend in found.values.items():
        for period, reading in trend.items():
            if reading.is_outside:
                value, band = spelled(reading)
                odd.append((period, "incident", key, Shown(value, reading.value), band))
        # A batch may pass without one of its groups, and then has no incident to open.
        for period in found.vanished[key]:
            odd.append((period, "report", key, Shown("no value", None), "a value"))
    rows = []
    for period, view, key, shown, band in sorted(odd, key=lambda one: one[0], reverse=True):
        to = linked(period, view=view, contract=metric.contract, period=period)
        rows.append((to, series.subject(key), shown, band))
    return DisplayTable(("Period", "Of", "Value", "Expected"), rows)


def draw(project: Project) -> None:
    store = project.store
    if not (known := metrics.listed(store)):
        return show(
            tag("h1", "No metrics yet"),
            tag("p", "Add one to a contract, for the whole batch or for each group:"),
            tag("pre", "metrics:\n  revenue: {sql: sum(quantity * price), by: country}"),
            tag("p", "Or record a series of your own, such as a model's accuracy:"),
            tag("pre", 'sidecheck.track_metric("accuracy", {"2024-02-08": 0.93})'),
        )
    with widgets.controls():
        title = choose("Metric", "metric", {title: title for title in known})
        span = choose_span()
    metric = known[title]
    found = metrics.trends(store, metric, span)
    if not found.values:
        return show(tag("p", "There is no value between these dates."))
    periods = [batch.period for batch in found.batches]
    axis = TimeAxis(periods, headers.of(store, metric.contract).calendar)
    odd = _anomalies(metric, found)
    values = sum(len(found.values[key]) + len(found.vanished[key]) for key in found.values)
    about = {"Anomalies": f"{len(odd.rows):,} of {words.count(values, 'value')}"}
    key, trend = next(iter(found.values.items()))
    if key.segment:
        about["By"] = f"{key.segment[0]}, {words.count(len(found.values), 'group')}"
    else:
        about["Latest"] = _latest(found, key)
    parts = (
        tag("h1", title),
        facts(about),
        widgets.snooze_notes(store, metric.contract),
        note(BAND_KEY, _VANISHED_KEY if any(found.vanished.values()) else None, axis.key),
    )
    widgets.heading(*parts, name="values", of=title, rows=lambda: _values(found.values))
    if key.segment:
        _small_charts(metric, found, axis)
    else:
        charts.banded(trend, axis, height=300)
    return table(odd, "Anomalies", "anomalies", title, 10)
