"""Where periods begin and end, which days are unusual, and one contract's periods in turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import islice
from zoneinfo import ZoneInfo

from sidecheck.errors import SidecheckError
from sidecheck.periods.holidays import public_holidays
from sidecheck.periods.period import Every, Period, containing, parse

_MOST_PERIODS = 10_000


def _days(period: Period) -> list[date]:
    return [period.start.date() + timedelta(n) for n in range(max(1, int(period.days)))]


@dataclass(frozen=True)
class Calendar:
    timezone: str | None = None
    holidays: str | None = None
    closed: frozenset[date] = frozenset()
    peaks: frozenset[date] = frozenset()

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else UTC

    def now(self) -> datetime:
        return datetime.now(self.zone).replace(tzinfo=None)

    def bounds(self, period: Period, zoned: bool) -> tuple[datetime, datetime]:
        """The period's start and end as a column stores them: in UTC if `zoned`, else in local time."""
        if not zoned:
            return period.start, period.end
        start, end = (
            moment.replace(tzinfo=self.zone).astimezone(UTC).replace(tzinfo=None)
            for moment in (period.start, period.end)
        )
        return start, end

    def local_time(self, moment: datetime, zoned: bool) -> datetime:
        """Convert a column's time to local time, in which periods are named."""
        if not zoned:
            return moment
        return moment.replace(tzinfo=UTC).astimezone(self.zone).replace(tzinfo=None, fold=0)

    def closure(self, day: date) -> str | None:
        """The holiday's name, or "closed", on a day that is either. A peak is never closed."""
        if day in self.peaks:
            return None
        if self.holidays and (name := public_holidays(self.holidays, day.year).get(day)):
            return name
        return "closed" if day in self.closed else None

    def is_closed(self, day: date) -> bool:
        return self.closure(day) is not None

    def closed_share(self, period: Period) -> float:
        """The share of the period's days that are holidays or closed."""
        if not self.holidays and not self.closed:
            return 0
        days = _days(period)
        return sum(map(self.is_closed, days)) / len(days)

    def is_peak(self, period: Period) -> bool:
        """Whether at least one in seven of a period's days is a peak, so one is enough for a week."""
        if not self.peaks:
            return False
        days = _days(period)
        return 7 * len(self.peaks.intersection(days)) >= len(days)

    def is_unusual(self, period: Period) -> bool:
        """Whether a period is wholly closed or a peak, and so is no guide to other periods."""
        return self.closed_share(period) == 1 or self.is_peak(period)

    def is_near_closed(self, period: Period) -> bool:
        """Whether the period holds a closed day or lies next to one, as Christmas Eve does."""
        day = timedelta(days=1)
        beside = (period.start - day, period.start + timedelta(max(1, period.days)))
        return self.closed_share(period) > 0 or any(self.is_closed(m.date()) for m in beside)


@dataclass(frozen=True, order=True)
class Stretch(Period):
    """Several consecutive periods. A source can be filtered to it as to a single period."""

    last: Period

    @classmethod
    def of(cls, first: Period, last: Period) -> "Stretch":
        return cls(first.start, first.every, last)

    @classmethod
    def covering(cls, periods: Iterable[Period]) -> list["Stretch"]:
        """The fewest stretches that cover exactly these periods."""
        found: list[Stretch] = []
        for period in sorted(periods, key=lambda period: period.start):
            last = period.last if isinstance(period, Stretch) else period
            if found and period.start <= found[-1].end:
                found[-1] = cls.of(found[-1], max(last, found[-1].last))
            else:
                found.append(cls.of(period, last))
        return found

    @property
    def end(self) -> datetime:
        return self.last.end


@dataclass(frozen=True)
class Schedule:
    """A contract's sequence of periods. All times are local to the calendar's time zone."""

    every: Every
    calendar: Calendar = field(default_factory=Calendar)
    weekday: int = 0  # the day on which a week starts; Monday is 0

    def containing(self, moment: datetime) -> Period:
        if self.every == "week":
            moment -= timedelta(days=(moment.weekday() - self.weekday) % 7)
        return containing(moment, self.every)

    def of_time(self, time: datetime, zoned: bool) -> Period:
        """The period that contains a time from a column."""
        return self.containing(self.calendar.local_time(time, zoned))

    def last_ended(self, until: Period | None = None) -> Period:
        """The latest period that has ended by now, or by the end of `until`."""
        current = self.containing(until.end if until else self.calendar.now())
        return self.containing(current.start - timedelta.resolution)

    def between(self, start: datetime, end: datetime) -> Iterator[Period]:
        """The periods that overlap this range, except an hour that daylight saving skips."""
        period = self.containing(start)
        while period.start < end:
            first, last = self.calendar.bounds(period, zoned=True)
            if first < last:
                yield period
            period = period.following

    def periods_in(self, text: str) -> list[Period]:
        """The periods in a text such as `yesterday`, 2024-02 or 2024-02-01..2024-02-07."""
        first, _, last = text.strip().partition("..")
        start, end = (parse(own, zone=self.calendar.zone) for own in (first, last or first))
        found = list(islice(self.between(start.start, end.end), _MOST_PERIODS + 1))
        if not found or len(found) > _MOST_PERIODS:
            raise SidecheckError(
                f'"{text}" must run forwards, over at most {_MOST_PERIODS:,} periods.'
            )
        return found
