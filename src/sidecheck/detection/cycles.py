"""The kinds of period that a calendar tells apart, such as weekends or Monday mornings."""

from collections.abc import Callable, Hashable, Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from sidecheck.detection import thresholds
from sidecheck.periods import DAYS, Every, Period

Cycle = Callable[[datetime], Hashable]
Slots = NDArray[np.intp]  # for each period, the number of its kind


def _weekend(start: datetime) -> Hashable:
    return start.weekday() >= 5


def _weekday(start: datetime) -> Hashable:
    return start.weekday()


def _hour(start: datetime) -> Hashable:
    return start.hour


def _hour_and_weekend(start: datetime) -> Hashable:
    return start.hour, _weekend(start)


def _hour_and_weekday(start: datetime) -> Hashable:
    return start.hour, start.weekday()


def _day_of_month(start: datetime) -> Hashable:
    is_last = (start + timedelta(days=1)).day == 1
    return "last" if is_last else start.day


def _day_of_year(start: datetime) -> Hashable:
    return start.month, start.day


def _week_of_year(start: datetime) -> Hashable:
    return start.isocalendar().week


def _month(start: datetime) -> Hashable:
    return start.month


# The coarsest first, so that a finer cycle only has to explain what is left.
_CYCLES: dict[Every, tuple[Cycle, ...]] = {
    "minute": (_hour, _hour_and_weekend),
    "hour": (_hour, _hour_and_weekend, _hour_and_weekday),
    "day": (_weekend, _weekday, _day_of_month),
}
_SEASONS: dict[Every, tuple[Cycle, ...]] = {
    "day": (_week_of_year, _day_of_year),
    "week": (_week_of_year,),
    "month": (_month,),
    "quarter": (_month,),
}
_KINDS: dict[Every, Cycle] = {"minute": _hour, "hour": _hour_and_weekday, "day": _weekday}


def _numbered(periods: Sequence[Period], cycle: Cycle) -> Slots:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(cycle(p.start), len(numbers)) for p in periods])


def slots(periods: Sequence[Period]) -> list[Slots]:
    """Each cycle that could apply. The last period is the one being judged."""
    every, starts = periods[-1].every, [period.start for period in periods]
    cycles = _CYCLES.get(every, ())
    if (max(starts) - min(starts)).days >= thresholds.DAYS_FOR_A_SEASON:
        cycles += _SEASONS.get(every, ())
    return [_numbered(periods, cycle) for cycle in cycles]


def kinds(periods: Sequence[Period]) -> Slots:
    """The kinds that each have a spread of their own, and may be closed."""
    return _numbered(periods, _KINDS.get(periods[-1].every, lambda start: 0))


def length(every: Every) -> int:
    """The periods over which cycles even out."""
    if every in ("month", "quarter"):
        return round(DAYS["year"] / DAYS[every])
    return {"hour": 168, "minute": 1440}.get(every, 14)
