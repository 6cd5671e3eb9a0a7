from math import asinh
from statistics import median

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned, seen
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import Reading

# Each quantile, the rows that it needs, and its sampling error in spreads of a bell curve.
_QUANTILES = {
    "median": (0.5, 1, 0.4),
    "5th percentile": (0.05, thresholds.TAIL_ROWS, 0.7),
    "95th percentile": (0.95, thresholds.TAIL_ROWS, 0.7),
    "1st percentile": (0.01, thresholds.FAR_TAIL_ROWS, 1.2),
    "99th percentile": (0.99, thresholds.FAR_TAIL_ROWS, 1.2),
}


def _knee(case: Case[Limits], low: float, middle: float, high: float) -> float:
    """A skewed column, or one that has grown severalfold, varies by a factor."""
    medians = case.past("median")
    has_grown = len(medians) and 0 < thresholds.GROWTH * medians.min() < medians.max() and low >= 0
    if has_grown or high - middle > thresholds.SKEW * (middle - low):
        return max(abs(middle), abs(low), (high - low) / 20) / 5
    return 0


def _step(usual: Summary, level: float) -> tuple[float, float]:
    """The reference's values to either side of a quantile, between which it may jump."""
    levels = [q for q in measure.QUANTILES if abs(q - level) <= thresholds.QUANTILE_PLAY + 1e-9]
    return usual.quantile(levels[0]), usual.quantile(levels[-1])


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    batch = profile.summaries.get(case.column)
    if batch is None or not batch.quantiles:
        return
    usual = case.setup.reference.get(case.column)
    usual = usual if usual and usual.quantiles else batch
    names = ("5th percentile", "median", "95th percentile")
    low, middle, high = (case.usual(name, usual.quantile(_QUANTILES[name][0])) for name in names)
    knee = _knee(case, low, middle, high)

    def apart(first: float, second: float) -> float:
        return asinh(second / knee) - asinh(first / knee) if knee else second - first

    def suspects(reading: Reading) -> Measure:
        ends = (None, reading.high) if reading.is_above else (reading.low, None)
        return measure.outside(case.column, *ends)

    spread = apart(low, high) or apart(*usual.ends)
    for name, (level, rows, noise) in _QUANTILES.items():
        if batch.size < rows:
            continue
        floor = thresholds.LEVEL_FLOOR * spread * noise / _QUANTILES["median"][2]
        if usual.complete or usual.traits.get("commonest", 0) > thresholds.QUANTILE_PLAY:
            floor = max(floor, 1.01 * apart(*_step(usual, level)))
        model = models.level(floor, noise=noise * spread, knee=knee) if spread else None
        limits = case.settings.limits if name == "median" else None
        says = f"the {name} is {{}}"
        yield Signal(name, batch.quantile(level), batch.size, model, says, suspects, limits)


def _why(evidence: Evidence) -> str | None:
    known = [summary for summary in evidence.summaries if summary.quantiles]
    spreads = [summary.quantile(0.95) - summary.quantile(0.05) for summary in known]
    if evidence.role != "measure" or not spreads or not median(spreads):
        return None
    return f"median {seen(summary.quantile(0.5) for summary in known)}"


CHECK = learned(
    "level",
    "accuracy",
    "The median and the outer percentiles, allowing for the calendar and a trend.",
    _examine,
    _why,
    tells_values=lambda signal: True,
    follows=("delivery", "volume"),
)
