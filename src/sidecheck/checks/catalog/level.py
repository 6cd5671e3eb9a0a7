from collections.abc import Iterator
from functools import cache
from math import asinh, sqrt
from statistics import median

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned, log_spread, main_mode, seen
from sidecheck.detection import Model, models, thresholds
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import Finding, Reading, say

# Each quantile's level, the rows that it needs, and its sampling error in spreads if values are normal.
_QUANTILES = {
    "median": (0.5, 1, 0.4),
    "5th percentile": (0.05, thresholds.TAIL_ROWS, 0.7),
    "95th percentile": (0.95, thresholds.TAIL_ROWS, 0.7),
    "1st percentile": (0.01, thresholds.FAR_TAIL_ROWS, 1.2),
    "99th percentile": (0.99, thresholds.FAR_TAIL_ROWS, 1.2),
}
_HUGE = 1000  # beyond this factor, the exact number tells a reader nothing more


def _knee(case: Case[Limits], low: float, middle: float, high: float) -> float:
    """The knee of a log scale for a skewed or fast-growing column, or 0 for a linear scale."""
    medians = case.past("median")
    has_grown = len(medians) and 0 < thresholds.GROWTH * medians.min() < medians.max() and low >= 0
    if has_grown or high - middle > thresholds.SKEW * (middle - low):
        return max(abs(middle), abs(low), (high - low) / 20) / 5
    return 0


@cache
def _around(level: float) -> tuple[float, float]:
    """The levels to either side of a quantile's, between which it may move by chance."""
    near = [q for q in measure.QUANTILES if abs(q - level) <= thresholds.QUANTILE_PLAY + 1e-9]
    return near[0], near[-1]


def _has_few_values(batch: Summary, usual: Summary) -> bool:
    """Whether a column has a few recurring values, and not just few because the batch is small."""
    recur = usual.complete or 2 * usual.distinct <= batch.size
    return usual.distinct <= thresholds.FEW_VALUES and recur


def _summaries(batch: Summary, usual: Summary) -> Iterator[Signal]:
    """The mean of a column with few values, which is smoother than a quantile, or else its typical size.

    The size shows any change of unit.
    """
    spread = usual.quantile(0.95) - usual.quantile(0.05)
    if _has_few_values(batch, usual) and spread and batch.mean is not None:
        yield Signal(
            "mean", batch.mean, batch.size, models.level("mean", "both", spread / 3, spread)
        )
    elif size := abs(batch.quantile(0.25)) + abs(batch.quantile(0.75)):
        is_far_from_zero = usual.quantile(0.25) * usual.quantile(0.75) > 0
        first, last = main_mode(usual.quantiles)  # a quartile beside a gap may jump across it
        is_steady = (
            is_far_from_zero and first <= usual.quantile(0.15) <= usual.quantile(0.85) <= last
        )
        model = models.ratio("size", noise=log_spread(usual)) if is_steady else None
        yield Signal("size", size / 2, batch.size, model, says=say("level.size"))


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    batch = profile.summaries.get(case.column)
    if batch is None or not batch.quantiles:
        return
    usual = case.setup.reference.get(case.column)
    usual = usual if usual and usual.quantiles else batch
    names = ("5th percentile", "median", "95th percentile")
    low, middle, high = (case.usual(name, usual.quantile(_QUANTILES[name][0])) for name in names)
    first, last = main_mode(usual.quantiles)
    if usual.quantile(0.5) in (first, last):  # the median may jump across the gap in any batch
        first, last = usual.quantiles[0], usual.quantiles[-1]
    if usual.quantile(0.05) < first:
        low = middle - (usual.quantile(0.5) - first)
    if usual.quantile(0.95) > last:
        high = middle + (last - usual.quantile(0.5))
    knee = _knee(case, low, middle, high)

    def apart(first: float, second: float) -> float:
        return asinh(second / knee) - asinh(first / knee) if knee else second - first

    def suspects(reading: Reading) -> Measure:
        ends = (None, reading.high) if reading.is_above else (reading.low, None)
        return measure.outside(case.column, *ends)

    def spread_at(value: float) -> float:
        """The spread of the mode in which a value lies."""
        if first <= value <= last:
            return apart(low, high) or apart(*usual.ends)
        mode = [own for own in usual.quantiles if (own < first if value < first else own > last)]
        return apart(mode[0], mode[-1])

    for name, (level, rows, noise) in _QUANTILES.items():
        if batch.size < rows:
            continue
        spread = spread_at(usual.quantile(level))
        # Where values are sparse, a few rows move a quantile far. On a very common value, it jumps.
        below, above = _around(level)
        sparseness = apart(usual.quantile(below), usual.quantile(above))
        noise = max(noise * spread, sqrt(level * (1 - level)) * sparseness / (above - below))
        is_resting = usual.quantiles.count(usual.quantile(level)) > 2
        model = None
        if is_resting or _has_few_values(batch, usual):
            steps = high - low or usual.ends[1] - usual.ends[0]
            if name == "median" and steps:
                model = Model("level", "median", floor=thresholds.STEPS * steps)
        elif spread and (name == "median" or noise <= thresholds.SPARSE_TAIL * spread):
            kind = "median" if name == "median" else "tail"
            model = Model("level", kind, noise=noise, unit=noise, knee=knee)
        limits = case.settings.limits if name == "median" else None
        yield Signal(name, batch.quantile(level), batch.size, model, suspects, limits)
    yield from _summaries(batch, usual)


def _why(evidence: Evidence) -> str | None:
    known = [summary for summary in evidence.summaries if summary.quantiles]
    spreads = [summary.quantile(0.95) - summary.quantile(0.05) for summary in known]
    if evidence.role != "measure" or not spreads or not median(spreads):
        return None
    return f"median {seen(summary.quantile(0.5) for summary in known)}"


def _blind_spot(finding: Finding) -> str | None:
    """Why the bands are too wide, if all are. One that is narrow would still catch a change."""
    factors = []
    for reading in finding.readings:
        for end in (reading.low, reading.high):
            if end is not None and reading.value and end / reading.value >= 1:
                factors.append(end / reading.value)
    if not factors or min(factors) < thresholds.BLIND_FACTOR:
        return None
    factor = f"{min(factors):,.0f}" if min(factors) < _HUGE else f"even {_HUGE:,}"
    return f"its level varies so much that {factor} times as much would pass"


CHECK = learned(
    "level",
    "accuracy",
    "The median and the outer percentiles are as usual, allowing for the calendar and a trend.",
    _examine,
    _why,
    blind_spot=_blind_spot,
    blames_rows=False,
    tells_values=lambda signal: True,
    cause="level",
)
