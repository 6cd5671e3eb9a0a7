"""Select a period's rows, for a time column of any type and on any engine.

The column is compared as it is stored, so that an index or a partition can be used.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import Any, Literal

from sidecheck.engines import epochs
from sidecheck.engines.text_formats import COMPACT_DATE, HAS_ZONE, ISO
from sidecheck.errors import SidecheckError, suggest
from sidecheck.measures import Kind
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Calendar, Period

# How a column stores times. An "instant" has a time zone, and a "clock" time has none.
TimeForm = Literal["instant", "clock", "date", "number", "text"]
Range = tuple[Any, Any]  # includes its start and excludes its end
# A range that holds any text that starts like a time, for sources that can only filter by range.
ANY_TEXT: list[Range] = [("1000-01-01", "9999-12-32")]


def column_index(names: Sequence[str], name: str) -> int:
    if name not in names:
        raise SidecheckError(f'there is no column "{name}". {suggest(name, names)}')
    return names.index(name)


def form_of(name: str, kind: Kind | None, zoned: bool = False, is_date: bool = False) -> TimeForm:
    if is_date:
        return "date"
    if kind == "timestamp":
        return "instant" if zoned else "clock"
    if kind in NUMBERS:
        return "number"
    if kind == "boolean":
        raise SidecheckError(f'the time column "{name}" holds {kind}, not times.')
    return "text"


def _next_midnight(moment: datetime) -> date:
    return (moment + timedelta(days=1) - timedelta.resolution).date()


def ranges(form: TimeForm, period: Period, calendar: Calendar) -> list[Range]:
    """The ranges of stored values that hold a period.

    For text, they are whole days around it in each spelling, which covers any time zone.
    """
    if form == "number":
        return list(epochs.ranges(period, calendar))
    if form == "date":
        return [(_next_midnight(period.start), _next_midnight(period.end))]
    if form == "text":
        first, last = period.start - timedelta(days=1), period.end + timedelta(days=2)
        return [(f"{first:{day}}", f"{last:{day}}") for day in ("%Y-%m-%d", "%Y%m%d")]
    return [calendar.bounds(period, zoned=form == "instant")]


def _literal(value: Any) -> str:
    """A bound as SQL. Every engine reads quoted text as the type of the column it is compared with."""
    return str(value) if isinstance(value, int) else f"'{value}'"


def within(column: str, ends: Sequence[Range], write: Callable[[Any], str] = _literal) -> str:
    tests = [f"{column} >= {write(low)} AND {column} < {write(high)}" for low, high in ends]
    return f"({' OR '.join(tests) or '1 = 0'})"


def typed_time(moment: datetime) -> str:
    return f"TIMESTAMP '{moment}'"


def time_of_text(text: str) -> str:
    return f"coalesce({ISO.of(text)}, {COMPACT_DATE.of(text)})"


def exactly(value: str, form: TimeForm, period: Period, calendar: Calendar) -> str:
    """The exact condition for a value lying in the period, in DuckDB's SQL."""
    if form != "text":
        write = _literal if form == "number" else typed_time
        return within(value, ranges(form, period, calendar), write)
    time = time_of_text(value)
    zoned = exactly(time, "instant", period, calendar)
    by_the_clock = exactly(time, "clock", period, calendar)
    return f"CASE WHEN {HAS_ZONE.replace('{v}', value)} THEN {zoned} ELSE {by_the_clock} END"


def is_a_time(value: str, form: TimeForm) -> str:
    """A condition for whether a number or a text is a time at all, in DuckDB's SQL."""
    if form == "number":
        return within(value, epochs.ranges())
    return f"{time_of_text(value)} IS NOT NULL"


def looks_like_a_time(plausible: object) -> bool:
    """Whether a value that was found within the plausible numbers or ANY_TEXT really is a time."""
    if isinstance(plausible, str):
        return re.fullmatch(r"\d{4}-\d\d-\d\d([T ].*)?|\d{8}", plausible) is not None
    return plausible is not None


def no_times(column: str, form: TimeForm) -> SidecheckError:
    """The error for a time column of values such as 202402, which would make every period look empty."""
    if form == "number":
        held = "numbers that are not times since 1970, or dates such as 20240208"
    else:
        held = "text, and no times such as 2024-02-08 06:00 or dates such as 20240208"
    return SidecheckError(f'the time column "{column}" holds {held}.')
