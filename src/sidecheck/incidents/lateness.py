"""When each contract's next batch is due, learned from when its earlier ones came."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

from sidecheck.periods import DAYS, Period, cadence, containing
from sidecheck.store.database import Store, now
from sidecheck.store.problems import arrivals

_LEAST = 3
_RECENT = 200
_MOST_LISTED = 400


@dataclass(frozen=True)
class Late:
    contract: str
    periods: tuple[Period, ...]  # every period that is overdue, oldest first
    due: datetime  # when the first of them should have come
    last: Period  # the last that did come


def overdue(contract: str, came: Sequence[tuple[Period, datetime]], at: datetime) -> Late | None:
    """`came` holds each period, oldest first, with the time when it first came."""
    if len(came) < _LEAST or (every := cadence([period for period, _ in came])) is None:
        return None
    starts = [period.start for period, _ in came]
    step = median_low(later - earlier for earlier, later in pairwise(starts))
    # A backfill delivers many periods at once, and says nothing of when a live one comes.
    lags = [
        arrived - period.start
        for (period, arrived), (_, then) in pairwise([*came, (came[-1][0], datetime.max)])
        if then - arrived > step / 2
    ][-14:]
    usual = median_low(lags)
    grace = min(
        max(1.5 * (max(lags) - usual), step / 4, timedelta(minutes=5)),
        max(step, timedelta(hours=1)),
    )

    def slot(start: datetime) -> tuple[int, int]:
        weekly = starts[-1] - starts[0] >= timedelta(days=13) and DAYS[every] < 7
        daily = starts[-1] - starts[0] >= timedelta(days=2) and step < timedelta(days=1)
        return start.weekday() if weekly else 0, start.hour if daily else 0

    slots, missing = set(map(slot, starts)), list[Period]()
    period = containing(starts[-1], every)
    while len(missing) < _MOST_LISTED:
        # Months differ in length, so a step of months is taken to the nearest start of one.
        slack = timedelta(days=5 if DAYS[every] > 7 else 0)
        period = containing(period.start + step + slack, every)
        if period.start + usual + grace > at:
            break
        if slot(period.start) in slots:
            missing.append(period)
    due = missing[0].start + usual + grace if missing else at
    return Late(contract, tuple(missing), due, came[-1][0]) if missing else None


def late(store: Store, contract: str | None = None, at: datetime | None = None) -> list[Late]:
    """Needs no DAG to have run: it compares the store with the clock."""
    if not store.exists:
        return []
    found = (
        overdue(name, own[-_RECENT:], at or now())
        for name, own in arrivals(store, contract).items()
    )
    return [entry for entry in found if entry]
