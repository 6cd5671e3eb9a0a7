"""The periods of one contract, one after another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sidecheck.periods.calendar import Calendar
from sidecheck.periods.period import Every, Period, containing


@dataclass(frozen=True, order=True)
class Stretch(Period):
    """Several periods in a row, which a source can be cut to as it is to one."""

    last: Period

    @classmethod
    def of(cls, first: Period, last: Period) -> "Stretch":
        return cls(first.start, first.every, last)

    @classmethod
    def covering(cls, periods: Iterable[Period]) -> list["Stretch"]:
        """As few as hold these periods or stretches, and no others."""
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
    """Times are those on the calendar's wall clock."""

    every: Every
    calendar: Calendar = field(default_factory=Calendar)
    weekday: int = 0  # on which a week starts

    def containing(self, moment: datetime) -> Period:
        if self.every == "week":
            moment -= timedelta(days=(moment.weekday() - self.weekday) % 7)
        return containing(moment, self.every)

    def of_time(self, time: datetime, zoned: bool) -> Period:
        """The period of a column's time."""
        return self.containing(self.calendar.on_the_clock(time, zoned))

    def last_ended(self, until: Period | None = None) -> Period:
        """By now, or by the end of `until`."""
        current = self.containing(until.end if until else self.calendar.now())
        return self.containing(current.start - timedelta.resolution)

    def between(self, start: datetime, end: datetime) -> Iterator[Period]:
        """Those that overlap this time, without an hour that clocks skip."""
        period = self.containing(start)
        while period.start < end:
            first, last = self.calendar.bounds(period, zoned=True)
            if first < last:
                yield period
            period = period.following
