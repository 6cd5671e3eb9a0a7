"""Vega-Lite charts. Users' text only ever goes into the data, never into a specification."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from math import isnan, nan
from typing import Any

import streamlit as st

from sidecheck.measures import Summary
from sidecheck.periods import DAYS, Calendar, Period
from sidecheck.reports import Reading, words
from sidecheck.store.readings import Trend
from sidecheck.views.grid import closures
from sidecheck.views.histogram import Bin
from sidecheck.views.markup import spelled

Spec = dict[str, Any]
_BLUE, _RED, _GREY, _ORANGE = "#3b82f6", "#e5484d", "#8b949e", "#e8890c"
_TIME_UNITS = (("years", 8766), ("days", 24), ("h", 1))  # each in hours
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


def _time(moment: datetime) -> float:
    return (moment - words.EPOCH).total_seconds() * 1000


def _when(period: Period) -> Spec:
    return {"time": _time(period.start), "period": str(period)}


@dataclass(frozen=True)
class TimeAxis:
    periods: Sequence[Period]  # oldest first
    calendar: Calendar

    @property
    def encoding(self) -> Spec:
        days = DAYS[self.periods[-1].every]
        pattern = "%b %Y" if days > 7 else "%-d %b %Y"
        if days < 1:
            pattern = "%-d %b %H:%M"
        times = [_time(period.start) for period in self.periods]
        axis = {"labelExpr": f"utcFormat(datum.value, '{pattern}')", "grid": False, "ticks": True}
        axis |= {
            "values": times[:: len(times) // 8 + 1],
            "labelOverlap": True,
            "labelSeparation": 8,
        }
        scale = {"domain": [times[0], times[-1]], "zero": False, "nice": False, "padding": 16}
        return _number("time", scale=scale, axis=axis)

    @property
    def key(self) -> str:
        return " Grey days are holidays or closed." if self.shading else ""

    @cached_property
    def shading(self) -> list[Spec]:
        """A layer that shades closed days. A day's point is in the middle of its stripe."""
        shift = timedelta(hours=12 if self.periods[-1].days >= 1 else 0)
        stripes = [
            {"time": _time(day.start - shift), "end": _time(day.end - shift)}
            | {"day": str(day), "closed": name}
            for day, name in closures(self.calendar, self.periods[0], self.periods[-1]).items()
        ]
        mark = {"type": "rect", "color": _GREY, "opacity": 0.3, "clip": True, "style": "closed"}
        layer = _layer(mark, x2={"field": "end"}, tooltip=_tips("day", "closed"))
        return [layer | {"data": {"values": stripes}}] if stripes else []


def _ticks(unit: str, furthest: float = 0) -> Spec:
    if unit != "hours":
        return {"format": ".8~%" if unit == "share" else ",.12~r", "tickCount": 4}
    name, hours = next(own for own in _TIME_UNITS if furthest >= 3 * own[1] or own[1] == 1)
    return {"labelExpr": f"format(datum.value / {hours}, ',.3~r') + ' {name}'", "tickCount": 4}


def _band(reading: Reading, least: float, most: float) -> Spec:
    """A reading's band. An open side runs to the chart's edge, and no band leaves a gap."""
    if (reading.low, reading.high) == (None, None):
        return {"low": nan, "high": nan}
    low = least if reading.low is None else reading.low
    high = most if reading.high is None else reading.high
    return {"low": float(low), "high": float(high)}


def banded(
    series: Trend,
    axis: TimeAxis,
    changes: Sequence[Period] = (),
    height: int = 260,
    vanished: Sequence[Period] = (),
) -> None:
    """Draw a series in its expected band."""
    numbers = [number for reading in series.values() for number in reading.numbers]
    unit = next(iter(series.values())).unit
    least = min(numbers)
    most = max(numbers) if max(numbers) > least else least + (abs(least) or 1) / 100
    rows: list[Spec] = []
    for period in sorted({*axis.periods, *series}):
        reading = series.get(period)
        if reading is None:  # leave a gap in the line
            gap = {"low": nan, "high": nan, "y": nan, "value": "none", "gone": period in vanished}
            rows.append(_when(period) | gap | {"changed": period in changes, "bad": False})
            continue
        row = _when(period) | _band(reading, least, most)
        row |= {"y": float(reading.value), "bad": reading.is_outside, "changed": period in changes}
        row["value"], row["expected"] = spelled(reading)
        row["gone"] = False
        rows.append(row)
    scale = {"zero": False, "domain": [least, most], "padding": 10}
    y = _number("y", scale=scale, axis=_ticks(unit, max(map(abs, numbers))))
    tips, band = _tips("period", "value", "expected"), {"color": _BLUE, "opacity": 0.18}
    is_wide = any(not isnan(row["low"] + later["low"]) for row, later in pairwise(rows))
    band |= {"type": "area"} if is_wide else {"type": "rule", "strokeWidth": 20}
    dot = {"type": "point", "filled": True, "opacity": 1}
    cross = dot | {"color": _RED, "size": 170, "shape": "cross", "angle": 45}
    label = {"type": "text", "text": "new version", "align": "left", "dx": 4, "y": 4}
    layers = [*axis.shading, _layer(band, y=_number("low"), y2={"field": "high"})]
    if vanished:
        stripe = {"type": "rule", "color": _RED, "strokeWidth": 6, "opacity": 0.6, "style": "gone"}
        layers.append(_layer(stripe, "datum.gone", tooltip=_tips("period", "value")))
    if changes:
        layers.append(
            _layer({"type": "rule", "color": _GREY, "strokeDash": [4, 3]}, "datum.changed")
        )
    if 0 < len(changes) <= 4:
        layers.append(_layer(label | {"color": _GREY}, "datum.changed"))
    layers += [
        _layer({"type": "line", "color": _BLUE, "strokeWidth": 1.5}, y=y),
        _layer(dot | {"color": _BLUE, "size": 30 if len(rows) < 99 else 10}, y=y, tooltip=tips),
        _layer(cross, "datum.bad", y=y, tooltip=tips),
    ]
    _draw(rows, layers, height, x=axis.encoding)


def quantiles(summaries: Mapping[Period, Summary], axis: TimeAxis) -> None:
    rows = []
    for period, summary in summaries.items():
        row = _when(period)
        for name, level in _LEVELS.items():
            value = summary.quantile(level)
            row |= {f"y{name}": float(value), name: words.number(value)}
        rows.append(row)
    y = _number("ymedian", scale={"zero": False}, axis=_ticks("number"))
    area = {"type": "area"} if len(rows) > 1 else {"type": "rule", "strokeWidth": 40}
    area |= {"color": _BLUE, "opacity": 0.2}
    dot = {"type": "point", "filled": True, "color": _BLUE, "size": 30 if len(rows) < 99 else 10}
    layers = [
        *axis.shading,
        _layer(area, y=_number("y5th"), y2={"field": "y95th"}),
        _layer(area, y=_number("y25th"), y2={"field": "y75th"}),
        _layer({"type": "line", "color": _BLUE}, y=y),
        _layer(dot, y=y, tooltip=_tips("period", *_LEVELS)),
    ]
    _draw(rows, layers, 240, x=axis.encoding)


def overlaid(bins: Sequence[Bin], first: str, second: str, unit: str, height: int) -> None:
    """Draw two distributions: wide bars for the first, and narrow bars for the second."""
    rows = [
        {"values": found.label, "y": y, "front": front, "side": side, "share": words.share(y)}
        for found in bins
        for side, y, front in ((first, found.first, False), (second, found.second, True))
    ]
    colour = {
        "field": "side",
        "type": "nominal",
        "scale": {"domain": [first, second], "range": [_GREY + "88", _ORANGE]},
        "legend": {"orient": "top", "title": None, "labelLimit": 240},
    }
    axis = {"labelAngle": -50, "labelLimit": 130, "labelOverlap": False}
    x = {"field": "values", "type": "nominal", "sort": None, "title": unit or None, "axis": axis}
    y = _number("y", stack=None, axis=_ticks("share"))
    shared = {"y": y, "color": colour, "tooltip": _tips("values", "share")}
    layers = [
        _layer({"type": "bar"}, "!datum.front", **shared),
        _layer({"type": "bar", "width": {"band": 0.45}}, "datum.front", **shared),
    ]
    _draw(rows, layers, height, x=x)
