"""Guesses at what happened, for signals whose own value is evidence of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidecheck.reports.finding import Reading

Evidence = Callable[["Reading"], bool]


def _always(reading: "Reading") -> bool:
    return True


def _at_least(share: float) -> Evidence:
    return lambda reading: reading.value >= share


def _times_the_usual(least: float, most: float) -> Evidence:
    return lambda reading: bool(reading.usual and least <= reading.value / reading.usual <= most)


def _is_whole_hours(reading: "Reading") -> bool:
    return abs(reading.value - round(reading.value)) < 0.25 and abs(reading.value) <= 14


# Keyed by the signal's phrase. The first guess whose test passes is used.
GUESSES: dict[str, list[tuple[Evidence, str]]] = {
    "digits.highest": [(_times_the_usual(7, 14), "Have some values gained a digit?")],
    "duplicates.duplicates": [
        (lambda reading: abs(reading.value - 0.5) < 0.05, "Was the batch loaded twice?"),
        (_at_least(0.05), "Has a join or a retry repeated them?"),
    ],
    "follows.correlation": [(_times_the_usual(0, 0.5), "Has a join matched the wrong rows?")],
    "precision.whole": [(_always, "Were they rounded, or put in a smaller unit?")],
    "rows.rows": [(_times_the_usual(0, 0.6), "Is a part of the load missing?")],
    "text_form.garbled": [(_always, "Was a file read in the wrong encoding?")],
    "text_form.length": [(_times_the_usual(0, 0.7), "Were they cut off?")],
    "text_form.quoted": [(_always, "Were the quotes of a CSV file kept?")],
    "timing.after the last": [(_always, "Did the load stop early?")],
    "timing.before the first": [(_always, "Did the load start late?")],
    "timing.midnight": [(_at_least(1), "Have the times lost their hours?")],
    "timing.shift": [(_is_whole_hours, "Has the time zone changed?")],
    "variety.at the least": [(_always, "Were lower values clipped?")],
    "variety.at the most": [(_always, "Were higher values clipped?")],
    "variety.commonest": [(_at_least(0.95), "Is it stuck, or filled with a default?")],
}


def guess_of(key: str, reading: "Reading") -> str | None:
    return next((text for holds, text in GUESSES.get(key, ()) if holds(reading)), None)
