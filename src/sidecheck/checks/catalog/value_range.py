from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor, log10
from statistics import median

from pydantic import Field, model_validator

from sidecheck.checks.bands import wanders
from sidecheck.checks.check import Case, Check, Evidence, Fitted, Tolerant
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import Finding, words

_ROOM = 2  # how many spans of the values seen so far lie between them and a bound
_WILD_SHARE = 0.02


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


def _fence(summaries: Sequence[Summary]) -> tuple[float | None, float | None, bool]:
    """Bounds that only a fault would cross, and whether single rows stray far all the same."""
    least, most = min(s.ends[0] for s in summaries), max(s.ends[1] for s in summaries)
    low = min(summary.quantile(0.01) for summary in summaries)
    high = max(summary.quantile(0.99) for summary in summaries)
    middle = median(summary.quantile(0.5) for summary in summaries)
    if least == most and least and len(summaries) > 3:
        return least, most, False
    if not (span := high - low):
        return None, None, False
    wild = most - least > 1.5 * span or high - middle > 6 * (middle - low)
    wild = wild or wanders(summaries)
    # Where most values rest on one end, as with rainfall, the rest say little about their reach.
    room = _ROOM * span * (20 if middle in (low, high) and wild else 1)
    return _round(low - room, span, up=False), _round(high + room, span, up=True), wild


def _never_negative(summaries: Sequence[Summary]) -> bool:
    """A bell near zero, or a level that wanders as temperature does, has only not crossed it yet."""
    if any(summary.traits["negative"] for summary in summaries):
        return False
    if not (known := [summary for summary in summaries if summary.quantiles]):
        return True
    middle = median(summary.quantile(0.5) for summary in known)
    low, high = min(s.quantile(0.05) for s in known), max(s.quantile(0.95) for s in known)
    skewed = high - middle > 3 * (middle - low)
    floored = sum(summary.ends[0] == 0 for summary in known) > 1
    far, near = (median(summary.quantile(level) for summary in known) for level in (0.01, 0.1))
    bell_reaches_zero = near - far > max(0.6 * (middle - near), far / 1.9)
    free = (wanders(known) or bell_reaches_zero) and any(s.traits["fractional"] for s in known)
    return skewed or floored or not free


def _fit(evidence: Evidence) -> Fitted[Range]:
    if evidence.kind not in ("integer", "decimal"):
        return
    known = [summary for summary in evidence.summaries if summary.quantiles]
    if evidence.role != "measure" or not known:
        if _never_negative(evidence.summaries):
            yield Range(min=0), "never negative"
        return
    low, high, wild = _fence(known)
    if _never_negative(known):
        low = max(low or 0, 0)
    least, most = min(s.ends[0] for s in known), max(s.ends[1] for s in known)
    strays = max(_share_outside(summary, low, high) for summary in known)
    columns = ((b.columns.get(evidence.column), b.rows) for b in evidence.batches)
    strays += max((c.infinite / rows for c, rows in columns if c and rows), default=0)
    if low is not None or high is not None:
        tolerate = (
            min(ceil(1000 * max(_WILD_SHARE * wild, 2 * strays)) / 1000, 1) if wild or strays else 0
        )
        yield Range(min=low, max=high, tolerate=tolerate), f"seen {words.between(least, most)}"


def _share_outside(summary: Summary, low: float | None, high: float | None) -> float:
    least, most = summary.ends
    below = (
        max(summary.share_up_to(low), 1 / summary.size) if low is not None and least < low else 0
    )
    if high is None or most <= high:
        return below
    return below + max(1 - summary.share_up_to(high), 1 / summary.size)


def _bounds(case: Case[Range]) -> tuple[float | None, float | None]:
    """A fitted range widens as passing batches spread, so that growth never reaches it."""
    low, high = case.settings.min, case.settings.max
    known = (
        [] if case.rule.pinned or low == high else [s for s in case.summaries[-28:] if s.quantiles]
    )
    if known:
        wider_low, wider_high, _ = _fence(known)
        if low and wider_low is not None:
            low = min(low, max(wider_low, 0) if low > 0 else wider_low)
        if high is not None and wider_high is not None:
            high = max(high, wider_high)
    return low, high


def _needs(case: Case[Range]) -> list[Measure]:
    rows = measure.outside(case.column, *_bounds(case))
    return [rows] if case.rule.pinned else [rows, measure.summary(case.column)]


def _wrong_sign(case: Case[Range], batch: Summary, low: float | None) -> bool:
    """The tolerance is not for first negatives, unless a wandering level has just crossed zero."""
    if any(earlier.traits.get("negative") for earlier in case.summaries):
        return False
    medians = [s.quantile(0.5) for s in (*case.summaries, batch) if s.quantiles]
    mirrored = (
        bool(batch.quantiles) and -batch.quantile(0.05) > max(median(medians), medians[-1]) > 0
    )
    return low == 0 or (mirrored and medians[-1] > 0)


def _judge(case: Case[Range], profile: Profile) -> list[Finding]:
    low, high = _bounds(case)
    rows, summary = measure.outside(case.column, low, high), profile.summaries.get(case.column)
    known = summary is not None and bool(summary.quantiles)
    if summary and known and rows.key not in profile.values | profile.errors:  # a stored profile
        estimate = round(_share_outside(summary, low, high) * summary.size)
        profile = replace(profile, values={rows.key: estimate})
    limits = words.between(low, high)
    fault = f"are outside {limits}" if None not in (low, high) else f"are not {limits}"
    if case.settings.tolerate and not case.rule.pinned:  # a small batch may have one stray too
        tolerate = max(case.settings.tolerate, 1 / profile.rows)
        case = replace(case, settings=case.settings.model_copy(update={"tolerate": tolerate}))
    finding = case.counted(profile, rows, fault, f"values are {limits}")
    negative = summary.traits.get("negative") if summary and not case.rule.pinned else 0
    if summary and negative and finding.status == "passed" and _wrong_sign(case, summary, low):
        text = f"{words.share(negative)} of values are negative, where that has never happened."
        rows = measure.trait(case.column, "negative")
        return [case.finding("failed", text, readings=finding.readings, suspects=rows)]
    return [finding]


CHECK = Check(
    "range",
    "validity",
    "Numbers lie between two bounds. Fitted bounds widen as good batches spread; pinned ones stay.",
    "column",
    Range,
    _judge,
    _needs,
    _fit,
)
