"""The stretch of time that a batch belongs to, and how files are named after it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import pairwise
from statistics import median_low
from typing import Literal

from sidecheck.errors import SidecheckError

Every = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]

DAYS: dict[Every, float] = {
    "minute": 1 / 1440,
    "hour": 1 / 24,
    "day": 1,
    "week": 7,
    "month": 30.4,
    "quarter": 91.3,
    "year": 365.25,
}
YESTERDAY = "yesterday"
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True, order=True)
class Period:
    start: datetime
    every: Every

    @property
    def end(self) -> datetime:
        if self.every not in _MONTHS:
            return self.start + timedelta(days=DAYS[self.every])
        years, month = divmod(self.start.month - 1 + _MONTHS[self.every], 12)
        return datetime(self.start.year + years, month + 1, 1)

    @property
    def days(self) -> float:
        return (self.end - self.start) / timedelta(days=1)

    @property
    def following(self) -> "Period":
        return Period(self.end, self.every)

    def __str__(self) -> str:
        length = {"year": 4, "quarter": 7, "month": 7, "week": 10, "day": 10}.get(self.every, 16)
        return self.start.isoformat()[:length]


def containing(moment: datetime, every: Every) -> Period:
    """The period that contains a moment.

    A week starts on the moment's own day, since pipelines differ on the first weekday.
    """
    if every in _MONTHS:
        month = moment.month - (moment.month - 1) % _MONTHS[every]
        return Period(datetime(moment.year, month, 1), every)
    hour = moment.hour if every in ("hour", "minute") else 0
    minute = moment.minute if every == "minute" else 0
    return Period(datetime(moment.year, moment.month, moment.day, hour, minute), every)


def parse(value: Period | date | str, every: Every | None = None, zone: tzinfo = UTC) -> Period:
    """Read a period. A contract's cadence, where known, decides how long it lasts."""
    if isinstance(value, Period):
        return containing(value.start, every or value.every)
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    if text == YESTERDAY:
        text = str(datetime.now(zone).date() - timedelta(days=1))
    grain: Every | None = None
    if re.fullmatch(r"\d{4}(-\d\d)?", text):
        grain = "year" if len(text) == 4 else "month"
    try:
        moment = datetime.fromisoformat(f"{text}-01-01"[:10] if grain else text)
        # raises in the year 9999, where a period could have no end
        moment.replace(year=moment.year + 1, day=1)
    except ValueError:
        raise SidecheckError(
            f'"{value}" is not a period. Write it as 2024, 2024-02, 2024-02-08 or 2024-02-08T06:00.'
        ) from None
    midnight = moment.time() == time() and DAYS[every or "day"] >= 1
    if midnight:
        grain = grain or "day"
    elif moment.tzinfo and DAYS[every or "hour"] < 1:
        moment = moment.astimezone(zone)
    grain = grain or ("minute" if moment.minute else "hour")
    keeps_own = every is None or (grain in _MONTHS and DAYS[grain] > DAYS[every])
    return containing(moment, grain if keeps_own or every is None else every)


def delay(text: object) -> timedelta:
    parts = re.fullmatch(r"(-?)(?=\d)(?:(\d{1,4})d)? ?(?:(\d{1,4})h)? ?(?:(\d{1,4})m)?", str(text))
    if not parts:
        raise ValueError("not a delay, such as 30m, 6h or 2d 12h")
    days, hours, minutes = (int(number or 0) for number in parts.groups()[1:])
    length = timedelta(days=days, hours=hours, minutes=minutes)
    return -length if parts[1] else length


def cadence(periods: Sequence[Period]) -> Every | None:
    """The longest unit that fits in the usual gap between the periods, or None if they are too few."""
    starts = sorted({period.start for period in periods})
    if len(starts) < 2:
        return periods[0].every if periods and periods[0].every in _MONTHS else None
    if periods[0].every in _MONTHS and len(starts) < 4:
        return periods[0].every
    gaps = [(later - earlier) / timedelta(days=1) for earlier, later in pairwise(starts)]
    usual = median_low(gaps)
    for every in reversed(DAYS):
        if usual >= 0.9 * DAYS[every] and len({containing(s, every) for s in starts}) == len(
            starts
        ):
            return every
    return "minute"


_YEAR_FIRST = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_./]?)(0[1-9]|1[0-2])"
    r"(?:\2([0-3]\d)(?:T([0-2]\d)(?:[:-]?([0-5]\d)(?:[:-]?\d\d)?)?)?)?(?!\d)"
)
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-_.](\d\d?)[-_.]((?:19|20)\d\d)(?!\d)")


def in_names(names: Sequence[str]) -> list[Period | None]:
    """The date in each file name.

    The names together decide whether the day or the month is first.
    """
    late = [_YEAR_LAST.search(name) for name in names]
    orders = [
        (month, day)
        for month, day in ((1, 2), (2, 1))
        if all(int(match[month]) <= 12 for match in late if match)
    ]
    periods: list[Period | None] = []
    for name, match in zip(names, late, strict=True):
        if match:
            readings = {f"{match[3]}-{int(match[m]):02}-{int(match[d]):02}" for m, d in orders}
            if len(readings) != 1:
                raise SidecheckError(
                    f'The date in "{name}" could have its day or its month first. '
                    "Name the period yourself, as in 2024-02-08=FILE."
                )
            periods.append(parse(readings.pop()))
        elif found := _YEAR_FIRST.findall(name):
            year, _, month, day, hour, minute = found[-1]
            clock = f"T{hour}:{minute or '00'}" if hour else ""
            periods.append(parse("-".join(filter(None, (year, month, day))) + clock))
        else:
            periods.append(None)
    return periods
