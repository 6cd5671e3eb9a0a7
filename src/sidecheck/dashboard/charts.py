"""Vega-Lite charts. Users' text is only ever a value in the data, never part of a specification."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from sidecheck.dashboard.comparing import Bin
from sidecheck.measures import Summary
from sidecheck.periods import DAYS, Period
from sidecheck.reports import words
from sidecheck.store.readings import Trend

Spec = dict[str, Any]
_BLUE, _RED, _GREY, _ORANGE = "#3b82f6", "#e5484d", "#8b949e", "#e8890c"
_LEVELS = {"5th": 0.05, "25th": 0.25, "median": 0.5, "75th": 0.75, "95th": 0.95}


def _draw(rows: Sequence[Spec], layers: Sequence[Spec], height: int, **encoding: Spec) -> None:
    spec = {"layer": layers, "encoding": encoding, "height": height}
    st.vega_lite_chart(list(rows), spec, width="stretch")


def _layer(mark: Spec, only: str | None = None, **encoding: Any) -> Spec:
    return {"mark": mark, "encoding": encoding, "transform": [{"filter": only}] if only else []}


def _number(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": None, **more}


def _tips(*fields: str) -> list[Spec]:
    return [{"field": field, "type": "nominal"} for field in fields]


def _when(period: Period) -> Spec:
    return {"time": (period.start - words.EPOCH).total_seconds() * 1000, "period": str(period)}


def _time_axis(periods: Sequence[Period]) -> Spec:
    days = DAYS[periods[-1].every]
    pattern = "%b %Y" if days > 7 else "%-d %b %Y" if days >= 1 else "%-d %b %H:%M"
    ticks = [_when(period)["time"] for period in periods[:: len(periods) // 8 + 1]]
    label = f"utcFormat(datum.value, '{pattern}')"
    axis = {"labelExpr": label, "values": ticks, "labelOverlap": True, "labelSeparation": 8}
    scale = {"zero": False, "nice": False, "padding": 16}
    return _number("time", scale=scale, axis=axis | {"grid": False, "ticks": True})


def banded(series: Trend, changes: Sequence[Period] = (), height: int = 260) -> None:
    """A measure in its expected band. A band that is open on one side runs to the chart's edge."""
    numbers = [n for r in series.values() for n in (r.value, r.low, r.high) if n is not None]
    unit = next(iter(series.values())).unit
    least = min(0, *numbers) if unit == "share" else min(numbers)
    most = max(numbers) if max(numbers) > least else least + (abs(least) or 1) / 100
    rows = [
        _when(period)
        | {
            "y": float(reading.value),
            "low": float(least if reading.low is None else reading.low),
            "high": float(most if reading.high is None else reading.high),
            "banded": (reading.low, reading.high) != (None, None),
            "bad": reading.is_outside,
            "changed": period in changes,
            "value": words.amount(reading.value, unit),
            "expected": words.between(reading.low, reading.high, unit),
        }
        for period, reading in series.items()
    ]
    axis = {"format": ".3~%" if unit == "share" else ",~r", "tickCount": 5}
    y = _number("y", scale={"zero": False, "domain": [least, most], "padding": 10}, axis=axis)
    tips, band = _tips("period", "value", "expected"), {"color": _BLUE, "opacity": 0.18}
    band |= {"type": "area"} if len(rows) > 1 else {"type": "rule", "strokeWidth": 40}
    dot = {"type": "point", "filled": True, "opacity": 1}
    label = {
        "type": "text",
        "text": "new version",
        "align": "left",
        "dx": 4,
        "y": 4,
        "color": _GREY,
    }
    layers = [
        _layer(band, "datum.banded", y=_number("low"), y2={"field": "high"}),
        _layer({"type": "rule", "color": _GREY, "strokeDash": [4, 3]}, "datum.changed"),
        *([_layer(label, "datum.changed")] if len(changes) <= 4 else []),
        _layer({"type": "line", "color": _BLUE, "strokeWidth": 1.5}, y=y),
        _layer(dot | {"color": _BLUE, "size": 30 if len(rows) < 99 else 10}, y=y, tooltip=tips),
        _layer(
            dot | {"color": _RED, "size": 170, "shape": "cross", "angle": 45},
            "datum.bad",
            y=y,
            tooltip=tips,
        ),
    ]
    _draw(rows, layers, height, x=_time_axis(list(series)))


def quantiles(summaries: Mapping[Period, Summary]) -> None:
    rows = [
        _when(period)
        | {f"y{name}": float(summary.quantile(level)) for name, level in _LEVELS.items()}
        | {name: words.number(summary.quantile(level)) for name, level in _LEVELS.items()}
        for period, summary in summaries.items()
    ]
    y = _number("ymedian", scale={"zero": False}, axis={"format": ",~r", "tickCount": 5})
    area = {"type": "area"} if len(rows) > 1 else {"type": "rule", "strokeWidth": 40}
    area |= {"color": _BLUE, "opacity": 0.2}
    dot = {"type": "point", "filled": True, "color": _BLUE, "size": 30 if len(rows) < 99 else 10}
    layers = [
        _layer(area, y=_number("y5th"), y2={"field": "y95th"}),
        _layer(area, y=_number("y25th"), y2={"field": "y75th"}),
        _layer({"type": "line", "color": _BLUE}, y=y),
        _layer(dot, y=y, tooltip=_tips("period", *_LEVELS)),
    ]
    _draw(rows, layers, 240, x=_time_axis(list(summaries)))


def overlaid(bins: Sequence[Bin], first: str, second: str, height: int = 260) -> None:
    """Wide bars for the first distribution and narrow ones for the second, named by period."""
    rows = [
        {"x": found.label if found.edge is None else found.edge, "y": y, "front": front}
        | {"values": found.label, "side": side, "share": words.share(y)}
        for found in bins
        for side, y, front in ((first, found.first, False), (second, found.second, True))
    ]
    colour = {
        "field": "side",
        "type": "nominal",
        "scale": {"domain": [first, second], "range": [_GREY + "88", _ORANGE]},
        "legend": {"orient": "top", "title": None},
    }
    axis: Spec = {"labelAngle": -35, "labelLimit": 130, "labelOverlap": False}
    if bins[0].edge is not None:
        axis = {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 10, "bandPosition": 1}
        axis |= {"ticks": True, "labelOffset": {"expr": "bandwidth('x') / 2"}}
        axis |= {"title": "Estimated from quantiles. An end bar holds all that lies beyond it."}
    x = {"field": "x", "type": "nominal", "sort": None, "title": None, "axis": axis}
    y = _number("y", stack=None, axis={"format": ".3~%", "tickCount": 5})
    shared = {"y": y, "color": colour, "tooltip": _tips("values", "share")}
    layers = [
        _layer({"type": "bar"}, "!datum.front", **shared),
        _layer({"type": "bar", "width": {"band": 0.45}}, "datum.front", **shared),
    ]
    _draw(rows, layers, height, x=x)
