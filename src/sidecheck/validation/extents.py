"""Finds all the rows that a change of unit has affected.

A rule sees only the values that cross its limit. Prices in cents break `max: 120` from 1.21 on, but
the cheaper ones are just as wrong. So values are split into usual and odd ones. If the odd ones
fill the column, a segment or a time span, every value there counts as wrong.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from math import log, log10, sqrt

from sidecheck.engines import Table
from sidecheck.engines.locations import Clock, Location, RowSearch, locate
from sidecheck.engines.profiles import count_rows, count_shared
from sidecheck.measures import Measure, Summary, measure
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Period
from sidecheck.reports import Finding, RuleId, say
from sidecheck.reports.words import EPOCH
from sidecheck.validation.clues import MAY_BE_A_UNIT, NEAR_FACTOR
from sidecheck.validation.examined import MOST, ExaminedBatch, segmenting

_LEAST_ROWS = 5
_NEAR_POWER = 0.5  # looser, since a segment's usual level differs from its column's
_SLACK = 0.02  # the share of rows by which a batch may differ from the baseline
_CLEARLY_MORE = 10  # times as many odd values as a good batch would have


@dataclass(frozen=True)
class _Column:
    """A column of numbers in which something has failed."""

    table: Table
    name: str
    batch: Summary
    usual: Summary  # the column's reference distribution
    segmenting: Sequence[str]  # the columns to search for a segment
    clock: Clock | None


@dataclass(frozen=True)
class Extent:
    rows: Measure
    count: int
    factor: float
    median: float  # the median of the odd values
    rules: frozenset[RuleId]  # the rules whose failures it explains


@dataclass(frozen=True)
class _Split:
    """A column's values, split at the geometric midpoint between the usual unit and the new one."""

    filled: Measure  # neither null nor 0, which is the same in any unit
    odd: Measure
    false_share: float  # the share of good values that look odd
    missed_share: float  # the share of wrong values that look usual

    def is_all_wrong(self, odd: int, filled: int) -> bool:
        allowed = (2 * self.missed_share + _SLACK) * filled
        return odd > filled / 2 and filled - odd <= allowed + 1

    def is_all_good(self, odd: int, filled: int) -> bool:
        return odd <= (2 * self.false_share + _SLACK) * filled + 1


def _split(column: str, usual: Summary, factor: float) -> _Split:
    middle, step = abs(usual.quantile(0.5)), sqrt(max(factor, 1 / factor))
    low, high = middle / step, middle * step
    zeros = usual.traits.get("zero", 0)
    large_share = usual.share_outside(-high, high) / (1 - zeros)
    small_share = max(0, 1 - usual.share_outside(-low, low) / (1 - zeros))
    filled = measure.outside(column, 0, 0)
    if factor > 1:
        return _Split(filled, measure.outside(column, -high, high), large_share, small_share)
    small = measure.both(measure.beyond(column, ("<", low)), measure.beyond(column, (">", -low)))
    return _Split(filled, measure.both(filled, small), small_share, large_share)


def _power_of_ten(here: float | None, usual: Summary, level: float = 0.5) -> float | None:
    """The power of ten between a number and a quantile of the usual values, if there is one."""
    there = usual.quantile(level)
    if not (here and there) or here / there < 0:
        return None
    exponent = round(log10(here / there))
    power = 10.0**exponent
    # A batch has its own mix of cheap and dear rows, but no mix explains a factor of 100.
    leads_back = abs(exponent) > 1 and usual.quantile(0.25) <= here / power <= usual.quantile(0.75)
    is_near = abs(log(here / there / power)) < _NEAR_POWER
    return power if exponent and (is_near or leads_back) else None


def _likely_factors(column: _Column, failures: Sequence[Finding]) -> Iterator[float | None]:
    """Candidates for the factor.

    The values beyond a limit are only the largest of the wrong ones, and so may not show it.
    """
    for found in failures:
        yield found.factor
    for level in (0.5, 0.9, 0.1):
        yield _power_of_ten(column.batch.quantile(level), column.usual, level)
    for by, label in _segments(failures):
        search = RowSearch(measure.among(by, [label]), number=column.name)
        yield _power_of_ten(locate(column.table, [search])[0].median, column.usual)


def _segments(failures: Sequence[Finding]) -> list[tuple[str, str]]:
    return list(dict.fromkeys(found.segment for found in failures if found.segment))


def _between(clock: Clock, start: datetime, end: datetime) -> Measure:
    first, last = ((moment - clock.shift - EPOCH).total_seconds() for moment in (start, end))
    return measure.both(
        measure.beyond(clock.column, (">=", first)), measure.beyond(clock.column, ("<", last))
    )


def _stretch(split: _Split, clock: Clock, odd: Location, filled: Location) -> Measure | None:
    """The rows from the first period that is all wrong to the last.

    Odd values in the two adjacent periods are included.
    """
    whole = []
    for (start, hits, _), (_, size, _) in zip(odd.over_time, filled.over_time, strict=True):
        if split.is_all_wrong(hits, size):
            whole.append(Period(start, clock.every))
    if not whole:
        return None
    first, last = whole[0], whole[-1]
    beside = _between(clock, first.start - (first.end - first.start), last.following.end)
    return measure.either(_between(clock, first.start, last.end), measure.both(beside, split.odd))


def _parts(
    column: _Column,
    split: _Split,
    failures: Sequence[Finding],
    odd: Location,
    filled: Location,
) -> Iterator[Measure]:
    """The parts of the batch that may be wrong throughout."""
    shared = [(by, label.text) for by, label in odd.labels.items()]
    for by, label in dict.fromkeys([*_segments(failures), *shared]):
        yield measure.both(measure.among(by, [label]), split.filled)
    if column.clock and (stretch := _stretch(split, column.clock, odd, filled)):
        yield measure.both(stretch, split.filled)


def _wrong_rows(
    table: Table, split: _Split, parts: Sequence[Measure], odd: int, filled: int
) -> Measure | None:
    if split.is_all_wrong(odd, filled):
        return split.filled
    counts = count_rows(table, [*parts, *(measure.both(part, split.odd) for part in parts)])
    for part in parts:
        size, hits = counts.get(part, 0), counts.get(measure.both(part, split.odd), 0)
        if split.is_all_wrong(hits, size) and split.is_all_good(odd - hits, filled - size):
            return part
    # The wrong values are scattered, so only those that look odd can be counted.
    return split.odd if odd >= _CLEARLY_MORE * split.false_share * filled else None


def _accounted_for(table: Table, rows: Measure, failures: Sequence[Finding]) -> frozenset[RuleId]:
    """The rules whose failing rows lie mostly in `rows`, and those that name no rows."""
    rules = {found.rule for found in failures if found.suspects is None}
    located = [(found, found.suspects) for found in failures if found.suspects]
    counts = count_shared(table, [(own, rows) for _, own in located])
    for (found, _), shared in zip(located, counts, strict=True):
        if shared >= (found.count or 0) / 2:
            rules.add(found.rule)
    return frozenset(rules)


def _extent_of(column: _Column, failures: Sequence[Finding]) -> Extent | None:
    """The extent of a change of unit in a column, if any.

    `failures` are the column's located failures.
    """
    table, middle = column.table, column.usual.quantile(0.5)
    failures = [own for own in failures if own.count is None or own.count >= _LEAST_ROWS]
    if not (failures and middle):
        return None
    factor = next(filter(None, _likely_factors(column, failures)), None)
    if factor is None:
        return None
    split = _split(column.name, column.usual, factor)
    of_odd = RowSearch(split.odd, [*column.segmenting, column.name], number=column.name)
    odd, filled = locate(table, [of_odd, RowSearch(split.filled)], column.clock, MOST)
    if column.name in odd.labels or not odd.median:  # one value over and over is a placeholder
        return None
    if abs(log(abs(odd.median / middle / factor))) > NEAR_FACTOR:
        factor = _power_of_ten(odd.median, column.usual)
    parts = list(_parts(column, split, failures, odd, filled))
    if (
        factor is None
        or (rows := _wrong_rows(table, split, parts, odd.count, filled.count)) is None
    ):
        return None
    count = count_rows(table, [rows])[rows]
    return Extent(rows, count, factor, odd.median, _accounted_for(table, rows, failures))


def _may_be_a_unit(finding: Finding) -> bool:
    """Whether a change of unit could explain a failure.

    A shifted mean counts, though it names no rows.
    """
    has_rows = finding.same_rows is not None
    is_a_level = finding.suspects is None and finding.cause == "level" and bool(finding.seen)
    is_of_values = finding.cause in (*MAY_BE_A_UNIT, "unit") and finding.where is None
    return is_of_values and (has_rows or is_a_level)


def of(examined: ExaminedBatch, failures: Sequence[Finding]) -> dict[RuleId, Extent]:
    """The extent of each located failure that a change of unit explains."""
    by_column: dict[str, list[Finding]] = defaultdict(list)
    for finding in filter(_may_be_a_unit, failures):
        if finding.column and examined.shown(finding.column):
            by_column[finding.column].append(finding)
    found: dict[RuleId, Extent] = {}
    for name, own in by_column.items():
        batch, usual = examined.profile.summaries.get(name), examined.setup.reference.get(name)
        if not (batch and batch.quantiles and usual and usual.quantiles):
            continue
        # A pinned rule is exact, so on its own it blames only the rows that break it.
        if examined.table[name].kind not in NUMBERS or all(finding.pinned for finding in own):
            continue
        column = _Column(
            examined.table, name, batch, usual, segmenting(examined, own[0])[0], examined.clock
        )
        with suppress(Exception):  # each engine has its own errors, and the verdict stands
            if extent := _extent_of(column, own):
                found |= dict.fromkeys(extent.rules, extent)
    return found


def widened(examined: ExaminedBatch, finding: Finding, extent: Extent, is_said: bool) -> Finding:
    """The failure with all the rows of its extent, instead of only those that its rule caught.

    `is_said` means that another failure, which counts rows and gives the headline, describes the
    extent.
    """
    near = examined.redactor.redact_value(str(finding.column), extent.median)
    if near is None:
        return finding
    key = "values.all too large" if extent.factor > 1 else "values.all too small"
    share, times = extent.count / examined.table.rows, max(extent.factor, 1 / extent.factor)
    sentence = str(say(key, count=extent.count, share=share, near=near, factor=times))
    found = replace(finding, cause="unit", factor=extent.factor, details=(sentence,))
    if finding.pinned:
        return found
    found = replace(found, count=extent.count, suspects=extent.rows)
    if finding.count is None:
        return replace(found, details=()) if is_said else found
    # Replace the statement, which counts only the rows beyond a limit and would contradict this.
    seen = [own._replace(value=share) for own in finding.seen[:1] if own.unit == "share"]
    return replace(found, statement=sentence, details=(), seen=tuple(seen))
