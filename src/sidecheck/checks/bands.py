"""Where the next number of a series is expected, from how the series has varied."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import dist, expm1, sqrt
from operator import sub, truediv
from statistics import NormalDist, correlation, fmean, median

from sidecheck.checks.check import Sensitivity
from sidecheck.measures import Summary

# The share of good batches that may raise any alarm, and how small a change is worth one.
BUDGET: dict[Sensitivity, float] = {"low": 0.001, "normal": 0.01, "high": 0.1}
FLOOR: dict[Sensitivity, float] = {"low": 1.5, "normal": 1.0, "high": 0.5}

_TAIL = 20  # degrees of freedom at most: real series have heavier tails than normal ones
_ENVELOPE = 1.25  # a band reaches this far beyond the largest deviation that was normal
_BETTER = 0.75  # a trend or a cycle must shrink the deviations to this share to be believed
_RECENT = 28
_TREND = 0.85  # correlation with time

Cycle = Callable[[float], int]  # times are days, and day 1 is a Monday


def _weekday(time: float) -> int:
    return int(time - 1) % 7


def _weekend(time: float) -> int:
    return _weekday(time) >= 5


def _hour(time: float) -> int:
    return round(time * 24) % 24


def _hour_and_weekend(time: float) -> int:
    return _hour(time) + 24 * _weekend(time)


CYCLES: dict[str, tuple[Cycle, ...]] = {
    "day": (_weekend, _weekday),
    "hour": (_hour, _hour_and_weekend),
    "minute": (_hour,),
}


@dataclass(frozen=True)
class Forecast:
    centre: float
    deviation: float
    below: float  # the largest deviations so far
    above: float
    freedom: int
    stretch: float = 1  # a wandering series strays further over a gap
    home: float | None = None  # the long-run level, to which a series with no trend may return


@cache
def critical(alpha: float, freedom: int) -> float:
    """Student's t quantile, by Gleason's approximation, which spares importing SciPy."""
    z, freedom = NormalDist().inv_cdf(1 - alpha / 2), min(max(freedom, 4), _TAIL)
    return min(sqrt(freedom * expm1(z * z * (freedom - 1.5) / (freedom - 1) ** 2)), 15)


def _fit(
    centre: float, errors: Sequence[float], fitted: int, home: float | None = None
) -> Forecast:
    freedom = len(errors) - fitted
    deviation = 1.25 * sum(map(abs, errors)) / freedom if freedom > 0 else 0
    return Forecast(centre, deviation, -min(errors), max(errors), freedom, home=home)


def _level(times: Sequence[float], values: Sequence[float], at: float, fitted: int) -> Forecast:
    """The recent median, or else the nearest value and a trend where that predicts much better."""
    middle = median(values)
    steady = _fit(median(values[-_RECENT:]), [value - middle for value in values], fitted, middle)
    if len(values) < 4 + fitted or not steady.deviation:
        return steady
    gaps, steps = list(map(sub, times[1:], times)), list(map(sub, values[1:], values))
    slopes = list(map(truediv, steps, gaps))
    overall = median(slopes)
    errors = [step - overall * gap for step, gap in zip(steps, gaps, strict=True)]
    moving = _fit(0, errors, fitted, middle)
    if moving.deviation >= _BETTER * steady.deviation:
        return steady
    nearest = min(range(len(times)), key=lambda index: abs(times[index] - at))
    ahead = at - times[nearest]
    stretch = min(sqrt(max(1, abs(ahead) / median(gaps))), 3)
    moving = replace(moving, centre=values[nearest], stretch=stretch)
    if abs(correlation(times, values)) < _TREND:
        return moving
    slope = median(slopes[-_RECENT // 2 :])
    return replace(moving, centre=values[nearest] + slope * ahead, home=None)


@lru_cache(maxsize=16)
def _slots(cycle: Cycle, times: tuple[float, ...]) -> list[int]:
    return list(map(cycle, times))


def _cyclic(
    times: Sequence[float], values: Sequence[float], at: float, cycle: Cycle
) -> Forecast | None:
    slots, members = _slots(cycle, tuple(times)), defaultdict(list)
    half = len(values) // 2
    slope = (median(values[half:]) - median(values[:half])) / (times[-1] - times[0]) * 2
    for slot, time, value in zip(slots, times, values, strict=True):
        members[slot].append(value - slope * (time - at))
    if len(members.get(cycle(at), ())) < 2 or len(values) < 2 * len(members) or len(members) < 2:
        return None
    usual = {slot: median(group) for slot, group in members.items()}
    own = usual[cycle(at)]
    adjusted = [value - usual[slot] + own for slot, value in zip(slots, values, strict=True)]
    return _level(times, adjusted, at, len(members))


def forecast(
    times: Sequence[float] | None,
    values: Sequence[float],
    at: float,
    cycles: Sequence[Cycle] = (),
    floor: float = 0,
) -> Forecast:
    """Without times, the values are taken as a sample in no order."""
    if not (span := max(values) - min(values)):
        return Forecast(values[0], 0, 0, 0, len(values) - 1)
    if times is None or span < floor / 2:
        middle = median(values)
        return _fit(middle, [value - middle for value in values], 1)
    best = _level(times, values, at, 1)
    for cycle in cycles if 8 * best.deviation > floor else ():  # else the floor sets the band
        cyclic = _cyclic(times, values, at, cycle)
        if cyclic and cyclic.deviation < _BETTER * best.deviation:
            best = cyclic
    return best


def band(
    expected: Forecast, alpha: float, floor: float, noise: float = 0, caution: float = 1
) -> tuple[float, float]:
    """`noise` is the batch's own sampling error, and `caution` scales the variation seen so far."""
    spread = critical(alpha, expected.freedom) * expected.deviation * expected.stretch * caution
    width = max(spread, critical(alpha, _TAIL) * noise, floor)
    home = expected.centre if expected.home is None else expected.home
    return (
        min(expected.centre - max(width, _ENVELOPE * expected.below), home - floor),
        max(expected.centre + max(width, _ENVELOPE * expected.above), home + floor),
    )


def deviation(values: Sequence[float]) -> float:
    """As `statistics.pstdev`, without its exact fractions, which are fifty times slower."""
    return dist(values, [fmean(values)] * len(values)) / sqrt(len(values)) if values else 0


def wanders(summaries: Sequence[Summary]) -> bool:
    """Whether a column's level moves between batches by more than sampling explains."""
    spread = median(summary.quantile(0.95) - summary.quantile(0.05) for summary in summaries)
    noise = spread / median(summary.size for summary in summaries) ** 0.5
    return deviation([s.quantile(0.5) for s in summaries]) > max(0.12 * spread, noise) > 0
