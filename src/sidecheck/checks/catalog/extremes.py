from math import exp, log

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Settings, Signal
from sidecheck.checks.signals import has_a_tail, learned
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Reading, say

_LEAST_VALUES = 100
_UNKNOWN_SCALE = 10  # for a column that has always been 0
_LEAST_STEP = 0.05  # of the median


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    """A reach is the distance of the outermost value from the middle, in usual spreads."""
    batch, usual = profile.summaries.get(case.column), case.setup.reference.get(case.column)
    if not (batch and batch.quantiles and usual and usual.quantiles):
        return
    middle = batch.quantile(0.5)
    spread = max(own.quantile(0.95) - own.quantile(0.05) for own in (usual, batch))
    # Where nearly all values rest on one number, the few others give the scale.
    is_sparse = usual.quantile(0.25) == usual.quantile(0.75)
    if is_sparse:
        spread = max(spread, usual.ends[1] - usual.ends[0]) or max(abs(middle), _UNKNOWN_SCALE)
    elif usual.distinct <= thresholds.FEW_VALUES:  # such as a capacity, which moves in steps
        spread = max(spread, _LEAST_STEP * abs(middle))
    for name, end, way in (("reach up", batch.ends[1], 1), ("reach down", batch.ends[0], -1)):
        # Far above 0, a value that has lost its digits lies as far out as one that has gained some.
        by_factor = way < 0 < end and 2 * min(batch.quantile(0.05), usual.quantile(0.05)) > middle

        def suspects(reading: Reading, way: int = way, by_factor: bool = by_factor) -> Measure:
            distance = spread * ((reading.high or 0) - thresholds.LEAST_REACH)
            limit = middle * exp(-distance / middle) if by_factor else middle + way * distance
            return measure.outside(case.column, *((None, limit) if way > 0 else (limit, None)))

        model = models.ratio("extreme", "up")._replace(is_defect=True)
        if is_sparse:
            model = model._replace(floor=thresholds.ABSURD)
        elif has_a_tail(usual, way > 0):
            model = models.ratio("heavy extreme", "up")
        distance = middle * log(middle / end) if by_factor else abs(end - middle)
        reach = distance / spread + thresholds.LEAST_REACH
        says = say("extremes.reach", end=end)
        yield Signal(name, reach, batch.size, model, suspects, says=says)


def _why(evidence: Evidence) -> str | None:
    known = [summary for summary in evidence.summaries if summary.quantiles]
    suits = evidence.role == "measure" and sum(summary.size for summary in known) >= _LEAST_VALUES
    return "" if suits else None


CHECK = learned(
    "extremes",
    "accuracy",
    "No single value lies many times further out than the outermost usually does.",
    _examine,
    _why,
    settings=Settings,
    cause="outliers",
    names_the_value=True,
)
