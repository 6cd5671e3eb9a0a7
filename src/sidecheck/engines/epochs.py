"""Times that are stored as numbers: seconds since 1970, or fractions of a second."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from sidecheck.engines.text_formats import TextFormat
from sidecheck.errors import SidecheckError

_PER_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
# From 1980 to 2100, no number is a time in two units, and 20240208 is none in any.
PLAUSIBLE = (datetime(1980, 1, 1), datetime(2100, 1, 1))
_ENDS = (datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59))
_LARGEST = 2**63 - 1


def _seconds(moment: datetime) -> int:
    return int(moment.replace(tzinfo=UTC).timestamp())


def ranges(start: datetime, end: datetime) -> list[tuple[int, int]]:
    """A stretch of time in UTC, in each unit."""
    return [(_seconds(start) * n, _seconds(end) * n) for n in _PER_SECOND.values()]


def _tests(number: str, start: datetime, end: datetime) -> list[str]:
    return [f"({number} >= {low} AND {number} < {high})" for low, high in ranges(start, end)]


def within(number: str, start: datetime, end: datetime) -> str:
    """In any unit, so that rows are not lost from their period when the unit changes."""
    return f"({' OR '.join(_tests(number, start, end))})"


def no_times(column: str) -> SidecheckError:
    """A column such as 20240208 would otherwise make every period look empty."""
    return SidecheckError(
        f'the time column "{column}" holds numbers that are not times since 1970.'
    )


def unit_of(run: Callable[[str], list[Any]], relation: str, number: str) -> str | None:
    """The unit in which most of the numbers are plausible times."""
    counts = ", ".join(f"count(CASE WHEN {test} THEN 1 END)" for test in _tests("v", *PLAUSIBLE))
    numbers = f"SELECT nullif({number}, 0) AS v FROM {relation}"
    ((filled, *plausible),) = run(f"SELECT count(v), {counts} FROM ({numbers}) AS n")
    found = zip(_PER_SECOND, plausible, strict=True)
    return next((unit for unit, count in found if count >= filled / 2), None)


def as_format(number: str, unit: str) -> TextFormat:
    """`number` is SQL over {v}. One that is beyond any date cannot be read."""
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
