"""The ledger records what a log is known to hold, and an audit compares it with a new census.

A ledger has an account for each period that has rows, and one for each kind of stray row: undated,
dated far ahead, or dated far behind. Periods shorter than a day share their day's account.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from sidecheck.measures.census import Census, Tally
from sidecheck.measures.measure import Measure
from sidecheck.periods import DAYS, Period, Schedule

Stray = Literal["undated", "ahead", "behind"]
STRAYS: tuple[Stray, ...] = ("undated", "ahead", "behind")

_FAR, _VERY_FAR = timedelta(days=31), timedelta(days=300)  # gaps that set stray rows apart
_LEAST_GAP = 3  # a gap must also be longer than this many periods
# Early rows are strays only below this share of the table. More of them are part of its history.
_FEW_STRAYS = 0.2
_LEFT_BEHIND = 0.25  # the share of a usual period's rows that may survive a retention job


class Account(NamedTuple):
    """The key of one entry in a ledger.

    The kinds "period key", "whole key" and "counted" are only notes. They record whether a key was
    first seen to be unique within each period or in the whole table, and when the table was last
    counted.
    """

    kind: Literal["period", "repeats", "period key", "whole key", "counted"] | Stray
    start: datetime | None = None
    key: str = ""  # the key's column names


Ledger = Mapping[Account, Tally]


def key_name(key: Measure) -> str:
    return ", ".join(key.columns)


def schedule_of(schedule: Schedule) -> Schedule:
    """The schedule of the ledger's accounts, whose periods are never shorter than a day."""
    return schedule if DAYS[schedule.every] >= 1 else replace(schedule, every="day")


@dataclass(frozen=True)
class Audit:
    """A census and the ledger, as the check of one period sees them."""

    column: str  # the time column that dates the rows
    period: Period
    schedule: Schedule
    census: Census
    ledger: Ledger
    keys: Collection[Measure] = ()  # the keys that should be unique in the whole table
    covers_table: bool = True  # only the newest period's check reports on the whole table
    failed: Collection[datetime] = ()  # periods that have incidents of their own
    revisit: int = 0  # how many recent periods may still get late rows
    today: datetime = field(default_factory=datetime.now)

    @cached_property
    def _accounts(self) -> Schedule:
        return schedule_of(self.schedule)

    @cached_property
    def own(self) -> datetime:
        """The start of the period's account."""
        return self._accounts.containing(self.period.start).start

    @property
    def has_ended(self) -> bool:
        """Whether this is the last period in its account, as the last hour of a day is."""
        return self._accounts.containing(self.own).end <= self.period.end

    @cached_property
    def recent_since(self) -> datetime:
        length = self.period.end - self.period.start
        return self._accounts.containing(self.period.start - (self.revisit - 0.5) * length).start

    @cached_property
    def then(self) -> dict[datetime, Tally]:
        """The ledger's tally for each period that had rows, oldest first."""
        found = {}
        for account, tally in self.ledger.items():
            if account.kind == "period" and account.start and tally.rows:
                found[account.start] = tally
        return dict(sorted(found.items()))

    @cached_property
    def _counted(self) -> dict[datetime, Tally]:
        return self.census.by_period(self._accounts)

    def _is_gap(self, earlier: datetime, later: datetime, least: timedelta) -> bool:
        return later - earlier > max(least, timedelta(_LEAST_GAP * DAYS[self.schedule.every]))

    @cached_property
    def first(self) -> datetime:
        """Where the table's history begins. A long gap lies between it and any earlier row."""
        known = min(self.then, default=None)
        earlier = [start for start in self._counted if known is None or start < known]
        starts = [start for start in earlier if start <= self.own] + ([known] if known else [])
        for before, after in reversed(list(pairwise(starts))):
            if known and self._is_gap(before, after, _FAR):
                return after
            if self._is_gap(before, after, _VERY_FAR):
                rows = sum(self._counted[start].rows for start in starts if start < after)
                if rows < _FEW_STRAYS * self.census.rows:
                    return after
        return min(starts, default=self.own)

    @cached_property
    def _horizon(self) -> datetime:
        """The time from which rows count as dated far ahead.

        A gap that lies in the past must be much longer, because a table may resume after a pause.
        """
        later = [start for start in self._counted if start > self.own]
        for before, after in pairwise([self.own, *later]):
            if self._is_gap(before, after, _FAR if after > self.today else _VERY_FAR):
                return after
        return datetime.max

    @cached_property
    def now(self) -> dict[datetime, Tally]:
        """The census's tally for each period that has rows, without the strays."""
        counted = self._counted.items()
        return {start: tally for start, tally in counted if self.first <= start < self._horizon}

    @cached_property
    def _stray_days(self) -> dict[Stray, list[datetime]]:
        days = self.census.days
        ahead = [day for day in days if day >= self._horizon]
        return {"undated": [], "ahead": ahead, "behind": [day for day in days if day < self.first]}

    def stray_days(self, kind: Stray) -> Sequence[datetime]:
        return self._stray_days[kind]

    def strays(self, kind: Stray) -> int:
        if kind == "undated":
            return self.census.undated
        return sum(self.census.days[day].rows for day in self.stray_days(kind))

    @property
    def ended(self) -> list[datetime]:
        """The periods in `now` that have ended by the end of the audited period."""
        return [start for start in self.now if start < self.own + timedelta(self.has_ended)]

    @property
    def has_later_rows(self) -> bool:
        return any(start > self.own for start in self.now)

    def rows_now(self, start: datetime) -> int:
        return self.now.get(start, Tally()).rows

    @cached_property
    def expired(self) -> list[datetime]:
        """The oldest periods, if a retention job seems to have dropped their rows.

        It does not count as retention if more than half of the table is gone.
        """
        known = [tally.rows for tally in self.then.values()]
        if not known or 2 * sum(tally.rows for tally in self.now.values()) < sum(known):
            return []
        found, few = [], _LEFT_BEHIND * median(known)
        for start, tally in self.then.items():
            rows = self.rows_now(start)
            if rows < tally.rows and start < self.own:
                found.append(start)
            if rows > few:  # the retention cut-off may fall within this period, but no later
                break
        return found

    def repeats(self, key: Measure) -> Mapping[datetime, int]:
        """The number of rows with a repeated key, by period."""
        return self.census.repeats[key].rows if key in self.keys else {}

    def new_repeats(self, key: Measure) -> dict[datetime, int]:
        """The repeated rows in earlier periods that the ledger does not know yet, by period."""
        found = {}
        for start, rows in self.repeats(key).items():
            known = self.ledger.get(Account("repeats", start, key_name(key)), Tally()).rows
            if start < self.period.start and rows > known:
                found[start] = rows - known
        return found

    @property
    def mended(self) -> list[datetime]:
        """The periods that now have fewer repeated keys than the ledger records."""
        found, keys = [], {key_name(key): key for key in self.keys}
        for (kind, start, name), known in self.ledger.items():
            is_followed = kind == "repeats" and name in keys
            if is_followed and start and self.repeats(keys[name]).get(start, 0) < known.rows:
                found.append(start)
        return found

    def account_at(self, start: datetime) -> Period:
        """The period of the account in which this time lies."""
        return self._accounts.containing(start)
