"""Times that are stored as numbers: seconds since 1970, fractions of a second, or 20240208."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from sidecheck.engines.queries import count_of
from sidecheck.engines.text_formats import COMPACT_DATE, TextFormat
from sidecheck.periods import Calendar, Period

_PER_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_DATES = "YYYYMMDD"
# Between 1980 and 2100, the ranges of the units do not overlap.
_PLAUSIBLE = (datetime(1980, 1, 1), datetime(2100, 1, 1))
_ENDS = (datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59))
_LARGEST = 2**63 - 1


def _seconds(moment: datetime) -> int:
    return int(moment.replace(tzinfo=UTC).timestamp())


def _date(moment: datetime) -> int:
    """The first midnight from this moment on, as 20240208."""
    return int(f"{moment + timedelta(days=1) - timedelta.resolution:%Y%m%d}")


def ranges(period: Period | None = None, calendar: Calendar | None = None) -> list[tuple[int, int]]:
    """A period's range of numbers in each unit.

    Without a period, the range of all plausible times.
    """
    clock = in_utc = _PLAUSIBLE
    if period and calendar:
        clock, in_utc = (calendar.bounds(period, zoned) for zoned in (False, True))
    start, end = map(_seconds, in_utc)
    return [
        *((start * n, end * n) for n in _PER_SECOND.values()),
        (_date(clock[0]), _date(clock[1])),
    ]


def unit_of(run: Callable[[str], list[Any]], relation: str, number: str) -> str | None:
    """The unit in which most of the numbers are plausible times."""
    counts = ", ".join(count_of(f"v >= {low} AND v < {high}") for low, high in ranges())
    numbers = f"SELECT nullif({number}, 0) AS v FROM {relation}"
    ((filled, *plausible),) = run(f"SELECT count(v), {counts} FROM ({numbers}) AS n")
    found = zip((*_PER_SECOND, _DATES), plausible, strict=True)
    return next((unit for unit, count in found if count >= filled / 2), None)


def _as_date(number: str) -> TextFormat:
    digits = f"CAST(CAST({number} AS BIGINT) AS VARCHAR)"
    time = f"CASE WHEN {number} BETWEEN 10000101 AND 99991231 THEN {COMPACT_DATE.of(digits)} END"
    return TextFormat("timestamp", time, _DATES, unit=_DATES)


def as_format(number: str, unit: str) -> TextFormat:
    """The format that reads `number`, which is SQL over {v}, as a time. Out of range gives null."""
    if unit == _DATES:
        return _as_date(number)
    low, high = (_seconds(end) * _PER_SECOND[unit] for end in _ENDS)
    is_time = f"{number} BETWEEN {max(low, -_LARGEST)} AND {min(high, _LARGEST)}"
    micros = f"CAST(round(CAST({number} AS DOUBLE) * {1e6 / _PER_SECOND[unit]:e}) AS BIGINT)"
    nanos = None
    if unit == "nanoseconds":  # too many digits for a double
        whole = f"CAST({number} AS BIGINT)"
        micros = f"({whole} - {whole} % 1000) // 1000"
        nanos = f"CASE WHEN {is_time} THEN {whole} % 1000 END"
    time = f"CASE WHEN {is_time} THEN make_timestamp({micros}) END"
    return TextFormat("timestamp", time, f"epoch {unit}", zone="UTC", unit=unit, nanos=nanos)
