from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from statistics import median
from typing import Any

from sidecheck.checks.bands import deviation
from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation, since_accepted
from sidecheck.checks.signals import Limits, Signal, banded, series_of
from sidecheck.measures import Profile, measure
from sidecheck.reports import Reading
from sidecheck.reports.words import EPOCH


def _seconds(moment: datetime) -> float:
    return (moment - EPOCH).total_seconds()


def _hours(
    column: str, offset: Callable[[float, float], float]
) -> Callable[[Observation], float | None]:
    """`offset` gets the hours from the period's start to the first time, and its end to the last."""

    def read(seen: Observation) -> float | None:
        summary, period = seen.profile.summaries.get(column), seen.period
        if not (summary and summary.quantiles and period):
            return None
        first, last = summary.ends
        return offset((first - _seconds(period.start)) / 3600, (last - _seconds(period.end)) / 3600)

    return read


def _outside(first: float, last: float) -> float:
    return max(-first, last + 1 / 3600, 0) if first < 0 or last >= 0 else 0


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    name, length = case.column, case.period.days * 24
    start, end = _seconds(case.period.start), _seconds(case.period.end)
    past = since_accepted(case.past[-28:], case.rule.key)

    def signal(
        title: str, offset: Callable[[float, float], float], says: str, floor: float, **more: Any
    ) -> Signal:
        read = _hours(name, offset)
        return Signal(title, read, says, floor * length, unit="hours", sliceable=False, **more)

    def steady(of: Signal) -> float | None:
        """The usual offset, if there is one. Birthdays and due dates do not move with the period."""
        values = [value for _, value in series_of(past, of)] or [0]
        narrow = len(values) > 3 and max(values) - min(values) <= length
        return median(values) if narrow or max(map(abs, values)) <= length else None

    def short_of_rows(reading: Reading, profile: Profile) -> bool:
        alike = [s.profile.rows for s in past if s.start.weekday() == case.period.start.weekday()]
        return profile.rows < 0.6 * median(alike or [min(seen.profile.rows for seen in past)])

    first = signal("first", lambda a, _: a, "the first time is {} after the period's start", 1 / 3)
    last = signal("last", lambda _, b: -b, "the last time is {} before the period's end", 1 / 3)
    usual_first, usual_last = steady(first), steady(last)
    if usual_first is not None and usual_last is not None:

        def shift(a: float, b: float) -> float:
            """How far both ends have moved in the same direction."""
            return median([a - usual_first, b + usual_last, 0])

        # Summer time moves a clock by an hour, and is no fault.
        least = max(0.05, 1.1 / length) if length > 2 else 0.5
        loose = max(deviation([v for _, v in series_of(past, side)]) for side in (first, last))
        floor = max(least, 3 * loose / length)
        yield signal("shift", shift, "the clock is shifted by {}", floor, prior=length / 2)
        yield signal(
            "outside",
            _outside,
            "times reach {} outside the period",
            1 / 3,
            sides="up",
            strict=True,
            suspects=lambda reading: measure.outside(name, start, end - 1e-6),
        )
    if usual_last is not None:
        if overrun := usual_last < 0:
            last = signal(
                "last", lambda _, b: b, "the last time is {} after the period's end", 1 / 3
            )
        yield last
        early = replace(last, name="cut short", floor=length / 8, prior=length / 2, caution=0.5)
        yield replace(early, sides="down" if overrun else "up", confirmed=short_of_rows)
    if usual_first is not None:
        yield first


def _why(evidence: Evidence) -> str | None:
    if evidence.kind != "timestamp" or not any(s.quantiles for s in evidence.summaries):
        return None
    read = _hours(evidence.column, _outside)
    inside = {read(seen) for seen in evidence.history if not seen.is_slice} == {0}
    return "always inside its period" if inside else ""


CHECK = banded(
    "timing",
    "timeliness",
    "Times sit in the period as they usually do, which shows a partial day or a shifted clock.",
    _signals,
    _why,
)
