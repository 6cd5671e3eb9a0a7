"""A user's own series, held to the same bands as a batch's measures."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from math import isfinite

from sidecheck import periods
from sidecheck.checks import bands
from sidecheck.checks.history import WINDOW, day_number
from sidecheck.errors import SidecheckError
from sidecheck.store import Store, tracked

_LEAST = 5  # values before a band means anything
_LASTING = 7  # nobody can accept a change here, so one that holds this long is the new level
_FLOOR = 0.02


@dataclass(frozen=True)
class Point:
    period: periods.Period
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def anomalous(self) -> bool:
        return (
            self.low is not None
            and self.high is not None
            and not self.low <= self.value <= self.high
        )


def with_bands(series: Mapping[periods.Period, float]) -> list[Point]:
    """Each value, with the band that the normal values before it gave."""
    cycles = bands.CYCLES.get(periods.cadence(list(series)) or "", ())
    points: list[Point] = []
    normal: list[Point] = []
    for period, value in series.items():
        point = Point(period, value)
        if len(normal) >= _LEAST:
            times = [day_number(earlier.period.start) for earlier in normal]
            values = [earlier.value for earlier in normal]
            expected = bands.forecast(times, values, day_number(period.start), cycles)
            limits = bands.band(
                expected, bands.BUDGET["normal"] / 10, _FLOOR * abs(expected.centre)
            )
            point = Point(period, value, *limits)
        points.append(point)
        if not point.anomalous:
            normal = [*normal[1 - WINDOW :], point]
        elif all(earlier.anomalous for earlier in points[-_LASTING:]):
            normal = points[-_LASTING:]
    return points


def track_metric(
    name: str, values: Mapping[str | date, float], project: str | os.PathLike[str] = "."
) -> list[Point]:
    """Record values by period, in place of any earlier ones, and return them with their bands."""
    numbers = {}
    for period, value in values.items():
        if not hasattr(value, "__float__") or not isfinite(value):
            raise SidecheckError(f"{name}, {period}: {value!r} is not a finite number.")
        numbers[periods.parse(period)] = float(value)
    store = Store(project)
    tracked.record(store, name, numbers)
    return [point for point in with_bands(tracked.series(store, name)) if point.period in numbers]
