from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor, log10
from statistics import median

from pydantic import Field, model_validator

from sidecheck.checks.check import Case, Check, Ends, Evidence, Examined, Fitted, Tolerant
from sidecheck.checks.signals import DEFECT, fact, has_a_tail, main_mode, rows_at_fault, trait_share
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.measures.profile import NUMBERS
from sidecheck.reports import say, words

_LEAST_SPAN = 0.001  # the least span of a one-value mode, as a share of its distance


class Range(Tolerant):
    min: int | float | None = None
    max: int | float | None = Field(None, description="both ends are allowed")

    @model_validator(mode="after")
    def _ordered(self) -> "Range":
        if self.min is None and self.max is None:
            raise ValueError("a range needs min or max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


def _round(value: float, span: float, up: bool) -> float:
    places = -floor(log10(span / 2))
    rounded = round((ceil if up else floor)(value * 10.0**places) / 10.0**places, places)
    return int(rounded) if places <= 0 and abs(rounded) < 1e15 else rounded


def _fence(low: float, high: float) -> Ends:
    """Bounds that only a fault would cross, given the range of nearly all values."""
    span = high - low
    if not span:
        return None, None
    room = thresholds.RANGE_ROOM * span
    return _round(low - room, span, up=False), _round(high + room, span, up=True)


def _fitted_fence(summaries: Sequence[Summary]) -> Ends:
    """The bounds to fit.

    If values have separate modes, each bound's margin comes from the nearest one.
    """
    points = sorted(
        point for summary in summaries for point in summary.quantiles_between(0.01, 0.99)
    )
    first, last = main_mode(points)
    low, high = _fence(first, last)
    if below := [point for point in points if point < first]:
        low = _fence(below[0], max(below[-1], below[0] + _LEAST_SPAN * (first - below[0])))[0]
    if above := [point for point in points if point > last]:
        high = _fence(min(above[0], above[-1] - _LEAST_SPAN * (above[-1] - last)), above[-1])[1]
    return low, high


def _never_negative(summaries: Sequence[Summary]) -> bool:
    """Whether a column cannot be negative, as opposed to one like temperature that has not been yet."""
    if any(summary.traits["negative"] for summary in summaries):
        return False
    known = [summary for summary in summaries if summary.quantiles]
    if not any(summary.traits["fractional"] for summary in known):
        return True
    least = median(summary.quantile(0.01) for summary in known)
    middle = median(summary.quantile(0.5) for summary in known)
    low = min(summary.quantile(0.05) for summary in known)
    high = max(summary.quantile(0.95) for summary in known)
    is_skewed = high - middle > thresholds.SKEW * (middle - low)
    rests_on_zero = sum(summary.ends[0] == 0 for summary in known) > 1
    return is_skewed or rests_on_zero or least > high - low


def _fit(evidence: Evidence) -> Fitted[Range]:
    if evidence.kind not in NUMBERS:
        return
    known = [summary for summary in evidence.summaries if summary.quantiles]
    least = 0 if _never_negative(evidence.summaries) else None
    low, high = None, None
    # If most values are one number, as with rainfall, the rest say little about how far they can go.
    is_spread = sum(s.quantile(0.25) < s.quantile(0.75) for s in known) > len(known) / 2
    if evidence.role == "measure" and is_spread:
        low, high = _fitted_fence(known)
    if least is not None:
        low = max(low or 0, least)
    if high is not None:
        ends = min(s.ends[0] for s in known), max(s.ends[1] for s in known)
        yield Range(min=low, max=high), f"seen {words.between(*ends)}"
    elif low is not None:
        yield Range(min=low), "never negative"


def _bounds(case: Case[Range]) -> Ends:
    """The bounds in force.

    A fitted range widens as good batches spread, so that growth never fails it.
    """
    low, high = case.settings.min, case.settings.max
    lows, highs = (case.past(name)[-thresholds.RECENT :] for name in ("low", "high"))
    if case.rule.pinned or not len(lows) or not len(highs):
        return low, high
    wider_low, wider_high = _fence(float(lows.min()), float(highs.max()))
    if low and wider_low is not None:
        low = min(low, max(wider_low, 0) if low > 0 else wider_low)
    if high is not None and wider_high is not None:
        high = max(high, wider_high)
    return low, high


def _needs(case: Case[Range]) -> list[Measure]:
    rows = measure.outside(case.column, *_bounds(case))
    return [rows] if case.rule.pinned else [rows, measure.summary(case.column)]


def _examine(case: Case[Range], profile: Profile) -> Examined:
    low, high = _bounds(case)
    rows, summary = measure.outside(case.column, low, high), profile.summaries.get(case.column)
    broken = say("range.outside", ends=(low, high))
    if high is None:
        broken = say("range.below", end=low)
    elif low is None:
        broken = say("range.above", end=high)

    # a stored batch was not measured for this range
    if summary and rows not in profile.values and rows not in profile.errors:
        infinite = profile.columns[case.column].infinite * (high is not None)
        share = summary.share_outside(low, high) if summary.quantiles else 0
        profile = replace(profile, values={rows: round(share * summary.size) + infinite})
    holds = say("range.holds" if case.rule.pinned else "range.holds as fitted", ends=(low, high))
    usual = case.setup.reference.get(case.column)
    is_heavy = high is not None and (has_a_tail(usual, True) or has_a_tail(usual, False))
    model = models.defects("heavy outliers" if is_heavy else "outliers")
    yield from rows_at_fault(case, profile, rows, broken, holds, model=model)
    # a wrong sign fails on fewer rows than an outlier
    if summary and low == 0 and not case.rule.pinned:
        yield trait_share(case.column, summary, "negative", DEFECT)
    if summary and summary.quantiles and not case.rule.pinned and high is not None:
        first, last = main_mode(summary.quantiles_between(0.01, 0.99))
        yield fact("low", first)
        yield fact("high", last)


CHECK = Check(
    "range",
    "validity",
    "Numbers lie between two bounds. Fitted bounds widen as good batches spread; pinned ones stay.",
    "column",
    Range,
    _examine,
    _needs,
    _fit,
    tells_values=lambda signal: signal in ("low", "high"),
    cause="outliers",
)
