"""Predict every reading from the others, by a level, a trend and the calendar.

Each array has a row for each period and a column for each series. The last row is the period being
judged, and holds no value. No prediction uses its own reading, so the errors are out of sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sidecheck.detection import thresholds
from sidecheck.detection.cycles import Slots
from sidecheck.detection.history import Numbers

_NO_WEIGHT = 1e-9


@dataclass(frozen=True)
class Timeline:
    times: Numbers  # in periods
    cycles: Sequence[Slots]
    kinds: Slots
    window: int
    log_lengths: Numbers  # of the periods, since months differ in length


class Forecast(NamedTuple):
    predicted: Numbers
    stretch: Numbers  # by series, how much a gap in the readings widens the error


def quotient(sums: Numbers, weights: Numbers, otherwise: float | Numbers = 0) -> Numbers:
    with np.errstate(all="ignore"):
        return np.where(weights > _NO_WEIGHT, sums / weights, otherwise)


def _dot(first: Numbers, second: Numbers) -> Numbers:
    """For each series, the sum of the products."""
    return np.asarray(np.einsum("ij,ij->j", first, second))


def by_slot(values: Numbers, slots: Slots) -> Numbers:
    """For each row, the sum over all rows of its slot."""
    # A matrix product would start BLAS's threads, which then burn CPU.
    sums = [values[slots == slot].sum(axis=0) for slot in range(slots.max() + 1)]
    return np.asarray(np.array(sums)[slots])


class _Means:
    """Weighted means of the rows around each row."""

    def __init__(self, values: Numbers, weights: Numbers) -> None:
        self._own = np.stack([values * weights, weights])
        self._running = np.zeros((2, len(values) + 1, values.shape[1]))
        np.cumsum(self._own, axis=1, out=self._running[:, 1:])

    def around(self, before: int, after: int, most: int | None = None) -> Numbers:
        """The mean of each row's neighbours, or of all other rows where it has none.

        With `most`, only so many first rows get one.
        """
        running, own = self._running, self._own[:, :most]
        rows = np.arange(own.shape[1])
        near = running.take(rows + after + 1, axis=1, mode="clip")
        near -= running.take(rows - before, axis=1, mode="clip")
        near -= own
        row, series = np.nonzero(near[1] <= _NO_WEIGHT)
        near[:, row, series] = running[:, -1, series] - own[:, row, series]
        return quotient(near[0], near[1])


def _trusted(effect: Numbers, residuals: Numbers, weights: Numbers) -> Numbers:
    """An effect, shrunk by how well it explains the residuals."""
    weighted = weights * effect
    trust = quotient(_dot(weighted, residuals), _dot(weighted, effect))
    return np.asarray(effect * np.clip(trust, 0, 1))


def _calendar(values: Numbers, weights: Numbers, timeline: Timeline) -> Numbers:
    half = timeline.window // 2
    residuals = values - _Means(values, weights).around(half, half)
    effects = np.zeros_like(values)
    if timeline.log_lengths.std() > 1e-9:
        lengths = timeline.log_lengths - timeline.log_lengths.mean()
        effects += _trusted(lengths[:, None], residuals, weights)
    for slots in timeline.cycles:
        left = residuals - effects
        weighted = left * weights
        sums = by_slot(weighted, slots) - weighted
        effects += _trusted(quotient(sums, by_slot(weights, slots) - weights), left, weights)
    return effects


def _following(values: Numbers, weights: Numbers, times: Numbers) -> tuple[Numbers, ...]:
    """For each row: the previous reading, that reading plus the trend, and the gap since it."""
    rows = np.arange(len(values))[:, None]
    latest = np.maximum.accumulate(np.where(weights > 0, rows, -1), axis=0)
    previous = np.vstack([np.full_like(latest[:1], -1), latest[:-1]])
    second = np.where((weights > 0) & (previous >= 0), rows, len(values) - 1).min(axis=0)
    previous = np.where(previous < 0, second, previous)  # the first reading uses the second instead
    last, gaps = np.take_along_axis(values, previous, axis=0), times[:, None] - times[previous]
    steps = quotient(values - last, np.abs(gaps)) * np.sign(gaps)
    trend = _Means(steps, (weights > 0) * 1.0).around(thresholds.RECENT // 2, 0)
    return last, last + trend * gaps, np.abs(gaps)


def _in_time(values: Numbers, weights: Numbers, timeline: Timeline) -> tuple[Numbers, Numbers]:
    effects = _calendar(values, weights, timeline)
    adjusted = values - effects
    last, trending, gaps = _following(adjusted, weights, timeline.times)
    recent = max(thresholds.RECENT, timeline.window)
    means = _Means(adjusted, weights)
    steady = means.around(recent, 0)
    steady[: recent // 2] = means.around(recent, recent // 2, most=recent // 2)
    rivals, roots = (steady, (steady + last) / 2, last, trending), np.sqrt(weights)
    errors = np.array([_dot(np.abs(own - adjusted), roots) for own in rivals])
    errors *= np.array(thresholds.HANDICAPS)[:, None]
    is_long = (weights > 0).sum(axis=0) >= thresholds.READINGS_FOR_A_TREND
    best = np.where(is_long, errors.argmin(axis=0), 0)
    predicted = np.select([best == n for n in range(len(rivals))], rivals) + effects
    usual_gap = quotient((gaps * weights).sum(axis=0), weights.sum(axis=0), 1)
    stretch = np.clip(np.sqrt(quotient(gaps[-1], usual_gap, 1)), 1, thresholds.MOST_STRETCH)
    return predicted, np.where(best > 0, stretch, 1)


def forecast(values: Numbers, weights: Numbers, timeline: Timeline | None) -> Forecast:
    """Forecast each row. A weight of 0 marks a missing value. Without a timeline, order is ignored."""
    found = Forecast(np.zeros_like(values), np.ones(values.shape[1]))
    varies = values.any(axis=0)  # many series have always been 0
    values, weights = values.compress(varies, axis=1), weights.compress(varies, axis=1)
    if timeline is None:
        found.predicted[:, varies] = _Means(values, weights).around(len(values), len(values))
    else:
        found.predicted[:, varies], found.stretch[varies] = _in_time(values, weights, timeline)
    return found
