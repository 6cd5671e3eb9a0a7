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
from sidecheck.views.markup import BAND_KEY, Shown, Table, facts, note, spelled, tag
from sidecheck.views.metrics import Metric

_GROUPS = 12
_SMALL = 300, 170  # a group's chart, in pixels


def _label(key: Series) -> str | None:
    return key.segment[1] if key.segment else None


def _latest(trend: Trend, axis: TimeAxis) -> str:
    period, last = next(reversed(trend.items()))
    value, band = spelled(last)
    text = f"{value} on {period}. Expected: {band}."
    if (last.low, last.high) == (None, None):
        text = f"{value} on {period}. It has no band."
    return text if period == axis.periods[-1] else f"{text} It has had no value since."


def _small_charts(metric: Metric, found: Mapping[Series, Trend], axis: TimeAxis) -> None:
    shown, rest = widgets.first(list(found), "groups", _GROUPS)
    with st.container(horizontal=True):
        for key in shown:
            to = {"contract": metric.contract, "column": metric.name, "measure": series.title(key)}
            with st.container(width=_SMALL[0]):
                title = link(_label(key), view="contract", **to)
                show(tag("h3", title), note(_latest(found[key], axis)))
                charts.banded(found[key], axis, height=_SMALL[1])
    show(rest)


def _values(found: Mapping[Series, Trend]) -> Table:
    tables = {key: widgets.readings_table(trend) for key, trend in found.items()}
    first = next(iter(tables.values()))
    if not any(key.segment for key in found):
        return first
    rows = [(_label(key), *row) for key, own in tables.items() for row in own.rows]
    return Table(("Group", *first.headings), rows)


def _anomalies(metric: Metric, found: Mapping[Series, Trend]) -> Table:
    odd = []
    for key, trend in found.items():
        odd += [(period, key, reading) for period, reading in trend.items() if reading.is_outside]
    rows = []
    for period, key, reading in sorted(odd, key=lambda one: one[0], reverse=True):
        value, band = spelled(reading)
        incident = linked(period, view="incident", contract=metric.contract, period=period)
        rows.append((incident, series.subject(key), Shown(value, reading.value), band))
    return Table(("Period", "Of", "Value", "Expected"), rows)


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
    found, periods = metrics.trends(store, metric, span)
    if not found:
        return show(tag("p", "There is no value between these dates."))
    axis = TimeAxis(periods, headers.of(store, metric.contract).calendar)
    odd, values = _anomalies(metric, found), sum(map(len, found.values()))
    about = {"Anomalies": f"{len(odd.rows):,} of {words.count(values, 'value')}"}
    key, trend = next(iter(found.items()))
    if key.segment:
        about["By"] = f"{key.segment[0]}, {words.count(len(found), 'group')}"
    else:
        about["Latest"] = _latest(trend, axis)
    parts = (
        tag("h1", title),
        facts(about),
        widgets.snooze_notes(store, metric.contract),
        note(BAND_KEY, axis.key),
    )
    widgets.heading(*parts, name="values", of=title, rows=lambda: _values(found))
    if key.segment:
        _small_charts(metric, found, axis)
    else:
        charts.banded(trend, axis, height=300)
    return table(odd, "Anomalies", "anomalies", title, 10)
