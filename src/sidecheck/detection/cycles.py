"""Seasonal cycles such as weekdays and hours, and whether a period may be empty."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from sidecheck.detection import thresholds
from sidecheck.periods import DAYS, Calendar, Every, Period

Cycle = Callable[[datetime], Hashable]
Slots = NDArray[np.intp]  # each period's position in a cycle, such as its weekday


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
    """The periods' slots in each cycle that could apply. The last period is the one being judged."""
    every, starts = periods[-1].every, [period.start for period in periods]
    cycles = _CYCLES.get(every, ())
    if (max(starts) - min(starts)).days >= thresholds.DAYS_FOR_A_SEASON:
        cycles += _SEASONS.get(every, ())
    return [_numbered(periods, cycle) for cycle in cycles]


def kinds(periods: Sequence[Period]) -> Slots:
    """Each period's kind, such as its weekday. A kind has its own spread, and may be always empty."""
    return _numbered(periods, _KINDS.get(periods[-1].every, lambda start: 0))


def length(every: Every) -> int:
    """The number of periods over which the cycles average out."""
    if every in ("month", "quarter"):
        return round(DAYS["year"] / DAYS[every])
    return {"hour": 168, "minute": 1440}.get(every, 14)


def _silences(counts: Mapping[Period, float]) -> list[list[Period]]:
    """Each run of empty periods. The last is the current run, which may have no period."""
    runs: list[list[Period]] = [[]]
    for period, count in counts.items():
        if not count:
            runs[-1].append(period)
        elif runs[-1]:
            runs.append([])
    return runs


def may_be_empty(
    counts: Mapping[Period, float],
    failed: Collection[Period | None],
    accepted: Collection[Period | None],
    period: Period,
    calendar: Calendar,
) -> bool:
    """Whether the table's past shows that this period may be empty.

    `counts` holds the earlier periods' rows, oldest first. An empty period that failed does not
    count as normal.
    """
    if any(when in failed for when in _silences(counts)[-1]):
        return False  # an outage is going on, and a holiday does not excuse it
    if calendar.is_unusual(period):
        return not calendar.is_peak(period)
    counts = {
        when: rows
        for when, rows in counts.items()
        if calendar.closed_share(when) < 1 and (rows or when not in failed)
    }
    if all(counts.values()):
        return False
    *ended, ongoing = _silences(counts)
    # the current gap has not been accepted as normal
    if any(counts.values()) and set(ongoing).isdisjoint(accepted):
        if len(ongoing) > thresholds.LONGEST_SILENCE * max(map(len, ended), default=0):
            return False
        counts = dict(list(counts.items())[: len(counts) - len(ongoing)])
    labels, sizes = kinds([*counts, period]), np.array(list(counts.values()))
    alike = sizes[labels[:-1] == labels[-1]][-thresholds.ENOUGH_BATCHES :]
    if len(alike) and np.median(alike) < thresholds.SURE_ROWS:
        return True
    own = [when for when, kind in zip(counts, labels, strict=False) if kind == labels[-1]]
    if any(when in accepted and not counts[when] for when in own):
        return True
    # Some tables are now and then empty even on days when they are usually open.
    is_open = np.array([np.median(sizes[labels[:-1] == kind]) > 0 for kind in labels[:-1]])
    outages = int((np.diff(1 * (sizes[is_open] == 0), prepend=0) > 0).sum())
    is_sporadic = outages >= max(thresholds.OUTAGES, thresholds.SPORADIC * is_open.sum())
    return is_sporadic or not is_open.any()
