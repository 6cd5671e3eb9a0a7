"""Guess a failure's cause from the values at fault: a placeholder, or a round factor."""

import re
from math import log
from typing import Literal, NamedTuple

from sidecheck.checks import CHECKS
from sidecheck.engines.locations import Location
from sidecheck.measures import Measure, Summary, measure
from sidecheck.measures.profile import NUMBERS
from sidecheck.reports import Cause, Finding, Phrase, say
from sidecheck.validation.examined import MOST, ExaminedBatch

MAY_BE_A_UNIT = ("outliers", "level", "broken rule", "rounding", "format")
NEAR_FACTOR = 0.2  # as a natural logarithm of the ratio
_FACTORS, _OF_TIME = (10, 100, 1000, 1e4, 1e6, 1e9), (60, 3600)
_NAMES_A_DURATION = re.compile(r"(?i)time|duration|delay|wait|latency|elapsed|hour|min|sec|_[hs]$")
_APART = 2  # values in another unit are at least this many times beyond the other values


def _factor(column: str, here: float, usual: float) -> float | None:
    """The round factor between two numbers, if there is one. 60 and 3,600 count only for durations."""
    distance = abs(log(here / usual)) if here / usual > 0 else 0
    factors = (*_FACTORS, *(_OF_TIME if _NAMES_A_DURATION.search(column) else ()))
    return next((factor for factor in factors if abs(distance - log(factor)) < NEAR_FACTOR), None)


def _is_a_tail(summary: Summary, here: float, share: float) -> bool:
    """Whether the outermost `share` of values, around `here`, are just the tail of the distribution."""
    is_upper = here > summary.quantile(0.5)
    inner = [level for level in measure.QUANTILES if share < level <= 0.5] or [0.5]
    edge = summary.quantile(round(1 - inner[0], 3) if is_upper else inner[0])
    return here * edge > 0 and abs(log(here / edge)) < log(_APART)


class Clue(NamedTuple):
    """What the values at fault have in common."""

    says: Phrase | None = None
    cause: Cause | None = None
    factor: float | None = None


def _numbers(examined: ExaminedBatch, finding: Finding, location: Location, count: int) -> Clue:
    column, table = str(finding.column), examined.table
    label, hits, _ = location.label(column, MOST * count)
    # When the level has moved, all rows are at fault, and the suspects are only the extremes.
    is_of_all = any(CHECKS[finding.check].tells_values(own.name) for own in finding.readings[:1])
    if count < table.rows / 2 and not is_of_all:
        here, usual = location.median, location.median_of_others
        # A long tail or one repeated value can be a round multiple of the median by chance.
        summary = examined.profile.summaries[column]
        is_one_value = hits and not summary.complete  # in a column of many different values
        if is_one_value or (here and _is_a_tail(summary, here, count / table.rows)):
            usual = None
    else:
        reference = examined.setup.reference.get(column)
        here = examined.profile.summaries[column].quantile(0.5)
        usual = reference.quantile(0.5) if reference and reference.quantiles else None
    near = examined.redactor.redact_value(column, float(label) if hits and not is_of_all else here)
    if near is None:
        return Clue()
    if here and usual and count > 1 and (factor := _factor(column, here, usual)):
        is_large = abs(here) > abs(usual)
        says = say("values.too large" if is_large else "values.too small", near=near, factor=factor)
        return Clue(says, "unit", factor if is_large else 1 / factor)
    is_said = hits and CHECKS[finding.check].names_the_value
    if is_of_all or is_said or (count >= table.rows / 2 and not hits):
        return Clue()
    if hits and near == float(label):
        return Clue(say("values.same", near=near, count=count))
    return Clue(say("values.near", near=near))


def sought_values(
    examined: ExaminedBatch, finding: Finding, rows: Measure
) -> Literal["placeholder", "numbers"] | None:
    """Which kind of failing values to look for as a clue to the cause, if any."""
    column = finding.column
    if (
        column is None
        or not examined.shown(column)
        or rows.name in ("null", "repeats", "unreadable")
    ):
        return None
    if finding.cause == "placeholder":
        return "placeholder" if rows.args[:1] in (("placeholder",), ("zero",)) else None
    is_number = examined.table[column].kind in NUMBERS and column in examined.profile.summaries
    return "numbers" if is_number and not CHECKS[finding.check].structural else None


def clue(
    examined: ExaminedBatch, finding: Finding, rows: Measure, location: Location, count: int
) -> Clue:
    sought = sought_values(examined, finding, rows)
    if sought == "numbers":
        return _numbers(examined, finding, location, count)
    label, hits, _ = location.label(str(finding.column), MOST * count)
    return Clue(say("values.placeholder", label=label)) if sought and hits else Clue()
