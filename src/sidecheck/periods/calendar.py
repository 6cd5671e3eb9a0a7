"""Where periods begin and end, and on which days little or nothing comes."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

from sidecheck.periods.period import Period


@cache
def public_holidays(region: str) -> Mapping[date, str]:
    """`region` is a country such as US, or a part of one such as US-NY."""
    import holidays

    country, _, part = region.upper().partition("-")
    return holidays.country_holidays(country, subdiv=part or None)


@dataclass(frozen=True)
class Calendar:
    timezone: str | None = None
    holidays: str | None = None
    closed: frozenset[date] = frozenset()

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else UTC

    def now(self) -> datetime:
        return datetime.now(self.zone).replace(tzinfo=None)

    def bounds(self, period: Period, zoned: bool) -> tuple[datetime, datetime]:
        """The period's ends, as a column has them: in UTC if it has a zone, else by the wall clock."""
        if not zoned:
            return period.start, period.end
        start, end = (
            moment.replace(tzinfo=self.zone).astimezone(UTC).replace(tzinfo=None)
            for moment in (period.start, period.end)
        )
        return start, end

    def on_the_clock(self, moment: datetime, zoned: bool) -> datetime:
        """A column's time as the wall clock shows it, which is how periods are named."""
        if not zoned:
            return moment
        return moment.replace(tzinfo=UTC).astimezone(self.zone).replace(tzinfo=None, fold=0)

    def closure(self, day: date) -> str | None:
        """The holiday's name, or "closed", on a day that is either."""
        if self.holidays and day in public_holidays(self.holidays):
            return public_holidays(self.holidays)[day]
        return "closed" if day in self.closed else None

    def is_closed(self, day: date) -> bool:
        return self.closure(day) is not None

    def closed_share(self, period: Period) -> float:
        """The share of the period's days that are holidays or closed."""
        if not self.holidays and not self.closed:
            return 0
        days = [period.start.date() + timedelta(n) for n in range(max(1, int(period.days)))]
        return sum(map(self.is_closed, days)) / len(days)

    def is_near_closed(self, period: Period) -> bool:
        """It holds such a day, or lies next to one, as a bridge day or Christmas Eve does."""
        day = timedelta(days=1)
        beside = (period.start - day, period.start + timedelta(max(1, period.days)))
        return self.closed_share(period) > 0 or any(self.is_closed(m.date()) for m in beside)
