from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import accumulate
from math import floor, log10, sqrt
from statistics import fmean, median

import numpy as np

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import DEFECT, fact, learned, share_of
from sidecheck.detection import Model, models, thresholds
from sidecheck.measures import Profile, Summary, measure
from sidecheck.reports import Phrase, say, words
from sidecheck.reports.words import EPOCH

_HOUR, _DAY = 3600, 86400
# daylight saving shifts a date that was stored in another zone
_MIDNIGHT = (0, _HOUR, _DAY - _HOUR)
_PART = 6  # the hours in each part of a day
_LONG = 10 * _DAY  # a period whose twentieths are half a day or more
_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)  # the quantiles that describe a usual batch
_CLOSE = 0.002  # of a period, within which times count as the same
_STEPS = 20  # blurred times are rounded to this many steps across their spread or period


def _lying(which: str, hours: float, side: str, edge: str) -> Phrase:
    """The phrase for a time's distance from an edge of the period.

    Negative hours lie on the other side.
    """
    if hours >= 0:
        return say("timing.lies", which=which, side=side, edge=edge)
    other = "before" if side == "after" else "after"
    return say(
        "timing.lies beyond", which=which, hours=-hours, side=other, edge=edge, usual_side=side
    )


def _rounded(signals: Iterable[Signal], case: Case[Limits], span: float) -> Iterator[Signal]:
    """The signals with their hours rounded, for blurred times. Shares reveal no time, and stay exact."""
    step = 10 ** floor(log10(span / _STEPS))
    is_sensitive = case.column in case.setup.sensitive
    for signal in signals:
        if signal.name == "reach back":
            yield signal._replace(value=round(signal.value, 1))
        elif signal.unit != "hours":
            yield signal
        # the other signals are a single row's time
        elif signal.name == "middle" or not is_sensitive:
            hours = round(signal.value / step) * step
            yield signal._replace(value=hours, says=signal.says and signal.says.about(hours=-hours))


def _to_come(case: Case[Limits], times: Summary, start: float, hours: float) -> Iterator[Signal]:
    """The share of a usual batch that comes before this one's first time, and after its last."""
    marks = []
    for level in _LEVELS:
        name, own = (
            f"share of the period by {level:.0%}",
            (times.quantile(level) - start) / _HOUR / hours,
        )
        yield fact(name, round(own, 3))
        marks.append(case.usual(name, own))
    points, levels = [0, *accumulate(marks, max), 1], [0, *_LEVELS, 1]
    first, last = ((end - start) / _HOUR / hours for end in times.ends)
    before = np.interp(first - _CLOSE, points, levels)
    after = 1 - np.interp(last + _CLOSE, points, levels)
    model = models.share("to come", of_mix=True)
    for name, share in (("after the last", after), ("before the first", before)):
        says = say(f"timing.{name}")
        yield Signal(
            name, float(share), times.distinct, model, unit="share", says=says, cause="cut short"
        )


def _as_clock(case: Case[Limits], times: Summary, start: float, end: float) -> Iterator[Signal]:
    """The signals for the column that dates the rows."""
    hours = (end - start) / _HOUR
    first, last = (times.ends[0] - start) / _HOUR, (end - times.ends[1]) / _HOUR
    # the gap at an end shrinks with the rows, and not with their root
    noise = 2 * hours / sqrt(times.size)
    shift = median([first - case.usual("first", first), case.usual("last", last) - last, 0])
    clock = Model("level", "shift", noise=noise, floor=thresholds.CLOCK_HOURS)
    yield Signal("shift", shift, times.size, clock, unit="hours")
    yield from _to_come(case, times, start, hours)

    # The rows of one bulk update share their time, so they count as a single row here.
    busy = max(hours - case.usual("first", first) - case.usual("last", last), hours / 3)
    noise *= sqrt(times.distinct / times.size)
    edge = Model("level", "last time", "up", noise, busy, of_mix=True)
    says = _lying("last", last, "before", "end")
    yield Signal("last", last, times.distinct, edge, unit="hours", says=says, cause="cut short")
    says = _lying("first", first, "after", "start")
    edge = edge._replace(kind="first time")
    yield Signal("first", first, times.distinct, edge, unit="hours", says=says, cause="cut short")

    # If every batch has had the same number of distinct times, they form a grid, and gaps can be
    # counted.
    pace, before = times.distinct / hours, case.past("times an hour")
    yield fact("times an hour", pace)
    if (
        len(before) >= thresholds.ENOUGH_BATCHES
        and before.max() - before.min() < 1e-3 * before.max()
    ):
        slots = round(before[-1] * hours)
        missing = max(0, slots - times.distinct)
        says = say("timing.missing times", missing=missing, slots=slots)
        # The slots of a grid are not a sample, so their share has no sampling error.
        model = models.share("missing times", of_mix=True)._replace(noise=0) if slots > 1 else None
        yield share_of(
            "missing times", missing, max(slots, 1), model, None, says=says, cause="cut short"
        )
    else:
        yield share_of("missing times", 0, times.distinct, None, None)


def _as_distance(case: Case[Limits], times: Summary, start: float, end: float) -> Iterator[Signal]:
    """The signals for a second date, such as a due date, which keeps its distance from the period."""
    for side, ends in (("before", (start, None)), ("after", (None, end))):
        count, rows = times.share_outside(*ends) * times.size, measure.outside(case.column, *ends)
        model = models.share(f"{side} the period")
        yield share_of(side, count, times.size, model, rows)
    if times.size < thresholds.SEGMENT_ROWS:
        return
    usual = case.setup.reference.get(case.column, times)
    spread = (
        max(usual.quantile(0.5) - usual.quantile(0.05), end - start) if usual.quantiles else _DAY
    )
    reach = (times.quantile(0.5) - times.ends[0]) / spread + thresholds.LEAST_REACH

    def spell(reach: float) -> str:
        return words.amount((reach - thresholds.LEAST_REACH) * spread / _HOUR, "hours")

    model = models.ratio("reach back", "up")
    yield Signal("reach back", reach, times.size, model, cause="outliers", spell=spell)


def _times_of_day(case: Case[Limits], times: Summary, start: float, end: float) -> Iterator[Signal]:
    """Signals for the times of day, taking the quantiles as a sample of the rows' times."""

    def signal(name: str, share: float, size: int, model: Model) -> Signal:
        # A long period's quantiles lie days apart, so its length decides which hours they meet:
        # in a month of 30 days, only noon and midnight. That never puts all of them in one part.
        is_telling = end - start < _LONG or 1 in (share, case.usual(name, share))
        return Signal(name, share, size, model if is_telling else None, unit="share")

    sample = [(times.quantile(step / 20) - start) % _DAY for step in range(1, 20)]
    midnights = fmean(quantile % _DAY in _MIDNIGHT for quantile in times.quantiles)
    yield signal(
        "midnight", midnights, min(times.size, len(sample)), models.share("midnight", "both")
    )
    size, model = min(times.distinct, len(sample)), models.share("time of day")
    for first in range(0, 24, _PART):
        share = fmean(first <= seconds / _HOUR < first + _PART for seconds in sample)
        says = say("timing.part", first=first, last=first + _PART)
        yield signal(f"from {first} h", share, size, model)._replace(says=says)


def _follows_another(case: Case[Limits]) -> bool:
    """Whether another column dates the rows.

    That is the fullest, and then the earliest, of those that lie within the period.
    """
    own = case.setup.reference.get(case.column)
    for name, other in case.setup.reference.items():
        outside = case.history.past(case.series("outside")._replace(column=name))
        if name == case.column or not (own and own.quantiles and other.quantiles and len(outside)):
            continue
        is_earlier = (-other.size, other.quantile(0.5)) < (-own.size, own.quantile(0.5))
        if is_earlier and median(outside.tolist()) <= thresholds.STRAY_TIMES:
            return True
    return False


def _signals(case: Case[Limits], times: Summary, start: float, end: float) -> Iterator[Signal]:
    hours, stray = (end - start) / _HOUR, times.share_outside(start, end - 1e-6)
    is_inside = case.usual("outside", stray) <= thresholds.STRAY_TIMES
    is_clock = is_inside and not _follows_another(case)

    rows = measure.outside(case.column, start, end - 1e-6)
    model, limits = DEFECT if is_clock else None, case.settings.limits
    yield share_of("outside", stray * times.size, times.size, model, rows, limits=limits)

    yield fact("size", times.size)
    offset = (times.quantile(0.5) - start) / _HOUR
    spread = (times.quantile(0.95) - times.quantile(0.05)) / _HOUR
    # Dates such as birthdays do not advance with the batches, so their offset keeps growing. They get
    # a band only once there is enough history to learn that trend.
    moves_along = abs(case.usual("middle", offset)) <= thresholds.NEAR_PERIODS * hours
    unit = max(_DAY / _HOUR, hours, spread * (not is_clock))
    middle = None
    if moves_along or len(case.past("middle")) >= thresholds.ENOUGH_BATCHES:
        kind = "median time" if is_clock else "median date"
        middle = Model("level", kind, noise=spread / 2, unit=unit, of_mix=is_clock)
    if not is_clock and min(times.size, case.usual("size", 0)) < thresholds.TAIL_ROWS:
        middle = None
    says = _lying("median", offset, "after", "start")
    yield from (_as_clock if is_clock else _as_distance)(case, times, start, end)
    yield Signal("middle", offset, times.size, middle, unit="hours", says=says)
    if hours >= _DAY / _HOUR:
        yield from _times_of_day(case, times, start, end)


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    column, times = profile.columns[case.column], profile.summaries.get(case.column)
    has_times = column.kind == "timestamp" and times and times.quantiles
    if case.period is None or case.is_slice or not (has_times and times):
        return []
    bounds = case.setup.calendar.bounds(case.period, zoned=column.zone is not None)
    start, end = ((moment - EPOCH) / timedelta(seconds=1) for moment in bounds)
    # Blurring would move times off midnight or out of their period, so use exact ones and round the
    # readings.
    if (exact := profile.get(measure.exact_times(case.column))) is None:
        return _signals(case, times, start, end)
    span = max(exact.quantile(0.95) - exact.quantile(0.05), end - start) / _HOUR
    return _rounded(_signals(case, exact, start, end), case, span)


def _why(evidence: Evidence) -> str | None:
    """The check does not suit a snapshot, whose times are unrelated to the period of its check."""
    return "" if evidence.kind == "timestamp" and not evidence.setup.is_snapshot else None


CHECK = learned(
    "timing",
    "timeliness",
    "Times lie in the period as usual. A partial day and a shifted clock both show here.",
    _examine,
    _why,
    tells_values=lambda signal: signal in ("first", "last", "middle"),
    cause="clock",
)
