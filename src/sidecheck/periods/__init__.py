"""Periods, zones and calendars."""

from sidecheck.periods.calendar import Calendar
from sidecheck.periods.file_names import in_names
from sidecheck.periods.period import DAYS, Every, Period, cadence, containing, parse
from sidecheck.periods.schedule import Schedule, Stretch

__all__ = [
    "DAYS",
    "Calendar",
    "Every",
    "Period",
    "Schedule",
    "Stretch",
    "cadence",
    "containing",
    "in_names",
    "parse",
]
