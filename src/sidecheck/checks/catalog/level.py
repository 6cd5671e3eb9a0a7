from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import median

from sidecheck.checks.bands import wanders
from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import LINEAR, Limits, Scale, Signal, banded, seen_range, soft_log
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import Reading


def _signal(
    column: str, level: float, scale: Scale = LINEAR, floor: float = 0, noise: float = 0
) -> Signal:
    def read(seen: Observation) -> float | None:
        summary = seen.profile.summaries.get(column)
        enough = summary and summary.quantiles and (level == 0.5 or summary.size >= 40)
        return summary.quantile(level) if summary and enough else None

    def suspects(reading: Reading) -> Measure:
        above = reading.high is not None and reading.value > reading.high
        return measure.outside(column, *((None, reading.high) if above else (reading.low, None)))

    name = "median" if level == 0.5 else f"{level * 100:.0f}th percentile"
    return Signal(
        name, read, f"the {name} is {{}}", floor, scale, noise=noise, caution=1.8, suspects=suspects
    )


def _shifted(usual: Summary, column: str, level: float, reading: Reading, profile: Profile) -> bool:
    """Among few values, a percentile jumps from one to the next when a handful of rows move."""
    batch = profile.summaries[column]
    if not (usual.complete and batch.complete):
        return True
    values = [float(label) for label in usual.counts | batch.counts]
    gap = max(abs(usual.share_up_to(value) - batch.share_up_to(value)) for value in values)
    return gap > (0.15 if level == 0.5 else 0.05)


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    recent = [summary for summary in case.summaries[-28:] if summary.quantiles]
    if not recent:
        yield _signal(case.column, 0.5)
        return
    low, middle, high = (median(s.quantile(level) for s in recent) for level in (0.05, 0.5, 0.95))
    medians = [summary.quantile(0.5) for summary in recent]
    positive = all(not summary.traits["negative"] for summary in case.summaries)
    skewed = high - middle > 2 * (middle - low) or (positive and 4 * min(medians) < max(medians))
    unit = max(abs(middle), abs(low), (high - low) / 20) / 5
    scale = soft_log(unit) if skewed and unit else LINEAR
    spread = scale.forward(high) - scale.forward(low)
    # The coordinates of ten sensors are ten observations, however many rows repeat them.
    few = all(s.complete and s.traits["fractional"] and s.size > 20 * s.distinct for s in recent)
    wandering = wanders(recent)
    for level, reach in ((0.5, 5),) if few else ((0.5, 1), (0.05, 1.7), (0.95, 1.7)):
        # A percentile that rests on one common value does not move but jumps, as rain does from 0.
        resting = Counter(summary.quantile(level) for summary in recent).most_common(1)[0][1]
        at_end = level != 0.5 or middle in (low, high)
        if spread and not (at_end and len(recent) > 3 and resting > 0.7 * len(recent)):
            signal = _signal(case.column, level, scale, 0.35 * reach * spread, 0.5 * reach * spread)
            signal = replace(signal, confirmed=partial(_shifted, recent[-1], case.column, level))
            # Where the level wanders, the tails close in whenever a day is calm.
            outward = level != 0.5 and wandering
            yield replace(signal, sides="up" if level > 0.5 else "down") if outward else signal


def _why(evidence: Evidence) -> str | None:
    spreads = [s.quantile(0.95) - s.quantile(0.05) for s in evidence.summaries if s.quantiles]
    if evidence.role != "measure" or not spreads or not median(spreads):
        return None
    return f"median {seen_range(evidence.history, _signal(evidence.column, 0.5))}"


CHECK = banded(
    "level",
    "accuracy",
    "The median and the 5th and 95th percentiles, allowing for weekday, hour and trend.",
    _signals,
    _why,
)
