"""When each contract's next batch is due, learned from when its earlier ones came."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from statistics import median_low

import sqlalchemy as sa

from sidecheck.periods import DAYS, Period, cadence, containing
from sidecheck.store.database import Store, now
from sidecheck.store.tables import reports

_LEAST = 3
_RECENT = 200
_MOST_LISTED = 400


@dataclass(frozen=True)
class Late:
    contract: str
    periods: tuple[Period, ...]  # every period that is overdue, oldest first
    due: datetime  # when the first of them should have come
    last: Period  # the last that did come


def overdue(
    contract: str, arrivals: Sequence[tuple[Period, datetime]], at: datetime
) -> Late | None:
    """`arrivals` holds each period, oldest first, with the time when it first came."""
    if len(arrivals) < _LEAST or (every := cadence([period for period, _ in arrivals])) is None:
        return None
    starts = [period.start for period, _ in arrivals]
    step = median_low(later - earlier for earlier, later in pairwise(starts))
    # A backfill delivers many periods at once, and says nothing of when a live one comes.
    lags = [
        came - period.start
        for (period, came), (_, then) in pairwise([*arrivals, (arrivals[-1][0], datetime.max)])
        if then - came > step / 2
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
    return Late(contract, tuple(missing), due, arrivals[-1][0]) if missing else None


def late(store: Store, contract: str | None = None, at: datetime | None = None) -> list[Late]:
    """Needs no DAG to have run: it compares the store with the clock."""
    if not store.exists:
        return []
    query = (
        sa.select(reports.c.contract, reports.c.start, sa.func.max(reports.c.every))
        .add_columns(sa.func.min(reports.c.recorded_at))
        .where(reports.c.rows.is_not(None))
        .group_by(reports.c.contract, reports.c.start)
        .order_by(reports.c.contract, reports.c.start)
    )
    with store.transaction() as db:
        rows = db.execute(query.where(reports.c.contract == contract) if contract else query).all()
    found = (
        overdue(name, [(Period(r[1], r[2]), r[3]) for r in list(own)[-_RECENT:]], at or now())
        for name, own in groupby(rows, lambda row: row[0])
    )
    return [entry for entry in found if entry]
