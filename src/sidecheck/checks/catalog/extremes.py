from math import exp, log
from statistics import median

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Settings, Signal
from sidecheck.checks.signals import has_a_tail, learned
from sidecheck.detection import Model, models, thresholds
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import Reading, words

_LEAST_VALUES = 100
_UNKNOWN_SCALE = 10  # for a column that has always been 0
_LEAST_STEP = 0.05  # as a share of the median


def _is_sparse(usual: Summary) -> bool:
    """Whether most of a column's values are the same number, such as 0."""
    return usual.quantile(0.25) == usual.quantile(0.75)


def _spread(batch: Summary, usual: Summary) -> float:
    """The distance from the 5th percentile to the 95th, or a fallback if that is 0."""
    middle = batch.quantile(0.5)
    spread = max(own.quantile(0.95) - own.quantile(0.05) for own in (usual, batch))
    if _is_sparse(usual):
        return max(spread, usual.ends[1] - usual.ends[0]) or max(abs(middle), _UNKNOWN_SCALE)
    if usual.distinct <= thresholds.FEW_VALUES:  # such as a capacity, which moves in steps
        return max(spread, _LEAST_STEP * abs(middle))
    return spread


def _model(usual: Summary, is_upper: bool) -> Model:
    model = models.ratio("extreme", "up")._replace(is_defect=True)
    if _is_sparse(usual):
        return model._replace(floor=thresholds.ABSURD)
    return models.ratio("heavy extreme", "up") if has_a_tail(usual, is_upper) else model


def _reach(column: str, batch: Summary, usual: Summary, is_upper: bool) -> Signal:
    """The distance of the outermost value from the median, in spreads."""
    middle, spread, end = batch.quantile(0.5), _spread(batch, usual), batch.ends[is_upper]
    # In a column far above 0, a value ten times too small counts as far out as one ten times too large.
    is_far_above_0 = 2 * min(batch.quantile(0.05), usual.quantile(0.05)) > middle
    by_factor = is_far_above_0 and not is_upper and end > 0

    def value_at(reach: float) -> float:
        distance = spread * (reach - thresholds.LEAST_REACH)
        if by_factor:
            return middle * exp(-distance / middle)
        return middle + distance if is_upper else middle - distance

    def suspects(reading: Reading) -> Measure:
        limit = value_at(reading.high or 0)
        return measure.outside(column, *((None, limit) if is_upper else (limit, None)))

    distance = middle * log(middle / end) if by_factor else abs(end - middle)
    own = distance / spread + thresholds.LEAST_REACH

    def spell(reach: float) -> str:
        return words.number(end) if reach == own else words.near(value_at(reach), spread)

    name = "reach up" if is_upper else "reach down"
    return Signal(name, own, batch.size, _model(usual, is_upper), suspects, spell=spell)


def _allowing_for_slices(case: Case[Limits], signal: Signal) -> Signal:
    """Widen a band that rests on slices, since a whole batch reaches further than most of them."""
    history = case.history
    if len(history.batches) == len(history) or not signal.model or signal.model.floor:
        return signal
    past = case.past(signal.name).tolist() or [1]
    floor = log(thresholds.BEYOND_SLICES * max(past) / median(past))
    return signal._replace(model=signal.model._replace(floor=floor))


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    batch, usual = profile.summaries.get(case.column), case.setup.reference.get(case.column)
    if batch and batch.quantiles and usual and usual.quantiles:
        for is_upper in (True, False):
            yield _allowing_for_slices(case, _reach(case.column, batch, usual, is_upper))


def _why(evidence: Evidence) -> str | None:
    known = [summary for summary in evidence.summaries if summary.quantiles]
    suits = evidence.role == "measure" and sum(summary.size for summary in known) >= _LEAST_VALUES
    return "" if suits else None


CHECK = learned(
    "extremes",
    "accuracy",
    "The highest and the lowest value are not many times further out than usual.",
    _examine,
    _why,
    settings=Settings,
    cause="outliers",
    names_the_value=True,
)
