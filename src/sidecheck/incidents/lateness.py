"""When each contract's next batch is due: by its `due`, or by when its earlier ones came."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from sidecheck.contract import Header
from sidecheck.incidents.incident import LATE
from sidecheck.periods import DAYS, Period, cadence, containing
from sidecheck.project import headers
from sidecheck.store import batches, decisions
from sidecheck.store.batches import Arrival
from sidecheck.store.database import Store, now

_LEAST = 3
_FOR_A_PATTERN = 6  # deliveries needed before a weekday or hour without any is no longer expected
_LAGS = 14  # the deliveries from which the usual delay is learned
_REMEMBERED = {"minute": 400, "hour": 400}  # attempts to read; for hours, about two weeks
_RECENT = 100
_MOST_LISTED = 400
_AHEAD = timedelta(days=1)


@dataclass(frozen=True)
class Late:
    contract: str
    periods: tuple[Period, ...]  # every period that is overdue, oldest first
    due: tuple[datetime, ...]  # when each should have come
    last: Period  # the last that did come


class _Foreseen(NamedTuple):
    """A cache of what will be late by `horizon`. A report, a decision or an edit invalidates it."""

    basis: object
    horizon: datetime
    late: Late | None


# By store and contract. A dashboard asks about hundreds of contracts on every visit.
_FORESEEN: dict[tuple[str, str], _Foreseen] = {}


def _first_arrivals(attempts: Sequence[Arrival]) -> list[Arrival]:
    """Each period's first arrival.

    One that came unusually far ahead of its time is skipped as a typo.
    """
    read = sorted((one for one in attempts if one.was_read), key=lambda one: one.at)
    if not read:
        return []
    usual = max(timedelta(0), median_low(one.period.start - one.at for one in read[-_LAGS:]))
    first: dict[datetime, Arrival] = {}
    for one in read:
        if one.period.start - one.at <= usual + timedelta(days=max(1, DAYS[one.period.every])):
            first.setdefault(one.period.start, one)
    return sorted(first.values())


def _deadline(
    header: Header, came: Sequence[Arrival], step: timedelta
) -> Callable[[Period], datetime]:
    calendar, due = header.calendar, header.due
    if due is not None:
        return lambda period: calendar.bounds(period, zoned=True)[1] + due
    # A backfill delivers many periods at once, and says nothing of when a live one comes.
    live = [one for one, then in pairwise(came) if then.at - one.at > step / 2]
    lags = [
        one.at - calendar.bounds(one.period, zoned=True)[0] for one in [*live, came[-1]][-_LAGS:]
    ]
    usual = median_low(lags)
    grace = min(
        max(1.5 * (max(lags) - usual), step / 4, timedelta(minutes=5)),
        max(step, timedelta(hours=1)),
    )
    return lambda period: calendar.bounds(period, zoned=True)[0] + usual + grace


def expected_by(store: Store, header: Header, period: Period) -> datetime:
    """When a period's rows should all be there. Without `due`, that is by the end of the next period."""
    end, step = header.calendar.bounds(period, zoned=True)[1], period.end - period.start
    with store.transaction() as db:
        came = _first_arrivals(batches.arrivals(db, header.name, _RECENT))
    on_time = [one for one in came if one.at - one.period.end < step]
    if header.due is not None:
        return end + header.due
    if len(on_time) < _LEAST:
        return end + step / 4
    return min(_deadline(header, on_time, step)(period), end + step)


def overdue(
    header: Header, attempts: Sequence[Arrival], at: datetime, dismissed: Collection[datetime] = ()
) -> Late | None:
    """The periods overdue at a time.

    Dismissed ones are left out, so as not to use up the list's limit.
    """
    came = _first_arrivals(attempts)
    if len(came) < (_LEAST if header.due is None else 1):
        return None
    starts = [one.period.start for one in came]
    every = cadence([one.period for one in came]) if len(came) >= _LEAST else None
    every = every or header.every or came[-1].period.every
    step = timedelta(days=DAYS[every])
    if len(came) >= _LEAST:
        step = median_low(later - earlier for earlier, later in pairwise(starts))
    known = starts[-1] - starts[0] if len(came) >= _FOR_A_PATTERN else timedelta(0)
    is_weekly = known >= timedelta(days=13) and DAYS[every] < 7
    is_daily = known >= timedelta(days=2) and step < timedelta(days=1)

    def slot(start: datetime) -> tuple[int, int]:
        return start.weekday() * is_weekly, start.hour * is_daily

    slots, deadline = set(map(slot, starts)), _deadline(header, came, step)
    # A batch that came but could not be read has an incident of its own.
    unread = {one.period.start for one in attempts if not one.was_read}
    # Months differ in length, so a step of months is taken to the nearest start of one.
    slack = timedelta(days=5 if DAYS[every] > 7 else 0)
    period, missing = containing(starts[-1], every), list[Period]()
    while len(missing) < _MOST_LISTED:
        period = containing(max(period.start + step + slack, period.end), every)
        if deadline(period) > at:
            break
        is_expected = slot(period.start) in slots and header.calendar.closed_share(period) < 1
        if is_expected and period.start not in unread and period.start not in dismissed:
            missing.append(period)
    if not missing:
        return None
    return Late(header.name, tuple(missing), tuple(map(deadline, missing)), came[-1].period)


def _until(ahead: Late | None, at: datetime) -> Late | None:
    count = bisect_right(ahead.due, at) if ahead else 0
    if ahead is None or not count:
        return None
    return replace(ahead, periods=ahead.periods[:count], due=ahead.due[:count])


def late(store: Store, contract: str | None = None, at: datetime | None = None) -> list[Late]:
    """The contracts whose batches are late.

    This compares the store with the clock, and needs no DAG run.
    """
    if not store.exists:
        return []
    found, place, at = [], repr(store), at or now()
    with store.transaction() as db:
        decided, newest = decisions.read(db, contract), batches.last_recorded(db, contract)
        for name in [contract] if contract else batches.names(store):
            own = [decision for decision in decided if decision.contract == name]
            if name.startswith(batches.TRACKED) or headers.is_gone(store, name):
                continue
            if decisions.retirement(db, own):
                continue
            header = headers.of(store, name)
            basis, known = (header, newest.get(name), len(own)), _FORESEEN.get((place, name))
            if known is None or known.basis != basis or known.horizon < at:
                arrivals = batches.arrivals(
                    db, name, _REMEMBERED.get(header.every or "hour", _RECENT)
                )
                waived = [d for d in decisions.in_force(own) if d.kind == "dismissed"]
                starts = {start for d in waived if LATE in d.rules for start in d.starts}
                ahead = overdue(header, arrivals, at + _AHEAD, starts)
                known = _Foreseen(basis, at + _AHEAD, ahead)
                _FORESEEN[place, name] = known
            found.append(_until(known.late, at))
    return [entry for entry in found if entry]
