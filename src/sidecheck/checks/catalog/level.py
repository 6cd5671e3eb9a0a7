from collections.abc import Iterator
from statistics import median

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import LINEAR, Limits, Scale, Signal, banded, seen_range, soft_log
from sidecheck.measures import Measure, measure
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
    return Signal(name, read, f"the {name} is {{}}", floor, scale, noise=noise, suspects=suspects)


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    recent = [summary for summary in case.summaries[-28:] if summary.quantiles]
    if not recent:
        yield _signal(case.column, 0.5)
        return
    low, middle, high = (median(s.quantile(level) for s in recent) for level in (0.05, 0.5, 0.95))
    medians = [summary.quantile(0.5) for summary in recent]
    skewed = high - middle > 1.5 * (middle - low) or 0 < 4 * min(medians) < max(medians)
    unit = max(abs(middle), abs(low), (high - low) / 20) / 5
    scale = soft_log(unit) if skewed and unit else LINEAR
    spread = scale.forward(high) - scale.forward(low)
    if not spread:  # nearly every row holds one value, so only the extremes tell what is far
        ends = [scale.forward(end) for summary in recent for end in summary.ends]
        spread = 2 * (max(ends) - min(ends)) or abs(scale.forward(middle)) or float("inf")
    if spread < float("inf"):
        yield _signal(case.column, 0.5, scale, 0.35 * spread, 0.5 * spread)
        for level in (0.05, 0.95):
            yield _signal(case.column, level, scale, 0.6 * spread, spread)


def _why(evidence: Evidence) -> str | None:
    if evidence.role != "measure" or not any(s.quantiles for s in evidence.summaries):
        return None
    return f"median {seen_range(evidence.history, _signal(evidence.column, 0.5))}"


CHECK = banded(
    "level",
    "accuracy",
    "The median and the 5th and 95th percentiles, allowing for weekday, hour and trend.",
    _signals,
    _why,
)
