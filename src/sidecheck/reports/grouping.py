"""Group the failures of one batch by their causes.

Failures are taken in the order of their causes. Each joins the first earlier one that explains it,
or else leads a group of its own. So no failure can merge two groups.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from math import log
from typing import get_args

from sidecheck.reports.finding import Cause, Finding

_RANKS = {cause: rank for rank, cause in enumerate((*get_args(Cause), None))}

# These only say that a number has moved, which any other fault in the same column may explain.
_SYMPTOMS = ("level", "rounding", "stuck", "mix", "relation", "total")

# These explain any other failure in the same column.
_OF_A_WHOLE_COLUMN = ("schema", "swap", "retyped")

# In a key's column, these can make distinct keys equal.
_MERGE_KEYS = ("nulls", "placeholder", "renamed", "new labels", "format")

# For each fault of the whole delivery, the causes that it also shows up as, in any column.
_SHOWS_AS: dict[Cause | None, tuple[Cause, ...]] = {
    "stale": ("cut short", "surplus", "clock", "level", "mix", "total"),
    "empty": ("empty", "total", "not run"),
    "malformed": ("cut short", "total"),
    "schema": ("schema",),
    "copies": ("repeats", "surplus", "total"),
    "repeats": ("surplus",),
    "cut short": ("cut short", "clock", "stuck", "mix", "total"),
    "surplus": ("surplus", "mix", "total"),
    "clock": ("clock",),
}

# For each change to the past, the causes that it shows up as in the current period.
_REWRITTEN_AS: dict[Cause | None, tuple[Cause, ...]] = {
    "history lost": ("empty", "cut short"),
    "history added": ("copies", "repeats", "surplus"),
}

_FEW_ROWS = 0.01  # a smaller share of rows cannot move any percentile that is followed
_MOST_ROWS = 0.8  # the share of the smaller fault's rows that must also have the other
_BY_CHANCE = 0.001  # the accepted chance of linking two unrelated faults


def share_rows(first: Finding, second: Finding, shared: int, rows: int) -> bool:
    """Whether it is evidence of one cause that `shared` of a batch's `rows` fail both."""
    fewer, more = sorted((first.count or 0, second.count or 0))
    if not shared:
        return False
    if not first.columns.isdisjoint(second.columns):
        return shared >= fewer / 2
    # Rows that nearly fill the batch overlap with any others.
    overlap, by_chance = shared / fewer, more / rows
    if overlap < _MOST_ROWS or overlap <= by_chance:
        return False
    # This is Chernoff's bound on the chance of so large an overlap.
    surprise = overlap * log(overlap / by_chance)
    if overlap < 1:
        surprise += (1 - overlap) * log((1 - overlap) / (1 - by_chance))
    return shared == more or fewer * surprise > -log(_BY_CHANCE)


def is_rewritten_alike(history: Finding, own: Finding) -> bool:
    """Whether a period's own failure looks like what has happened to the table's past."""
    if own.status != "failed" or own.of_table or not history.periods:
        return False
    restated = {reading.name for reading in history.seen}
    is_of_its_column = history.cause == "restated" and not restated.isdisjoint(own.columns)
    return is_of_its_column or own.cause in _REWRITTEN_AS.get(history.cause, ())


def with_rewrites_tied(findings: Sequence[Finding], before: Collection[str]) -> list[Finding]:
    """Link a change to the past with like failures in this batch, if the change reaches up to it.

    `before` are the names of the periods just before the batch.
    """
    tied = []
    for finding in findings:
        if not set(finding.periods).isdisjoint(before):
            alike = (own.rule for own in findings if is_rewritten_alike(finding, own))
            finding = replace(finding, same_rows=frozenset(alike))
        tied.append(finding)
    return tied


def _share(finding: Finding) -> float | None:
    """The share of rows at fault, if the finding counts any."""
    if finding.seen and finding.seen[0].unit == "share" and finding.seen[0].is_above:
        return finding.seen[0].value
    return None


def _rank(finding: Finding, failures: Sequence[Finding]) -> tuple[bool, int, bool, bool]:
    rank = _RANKS[finding.cause]
    in_its_rows = {other.cause for other in failures if other.rule in (finding.same_rows or ())}
    if finding.cause == "repeats" and not in_its_rows.isdisjoint(_MERGE_KEYS):
        rank = _RANKS[None]  # as a lead, the key would merge the faults of all its columns
    is_of_a_part = finding.where is not None
    return finding.status != "failed", rank, is_of_a_part, not _share(finding)


def _in_the_same_rows(first: Finding, second: Finding) -> bool:
    if second.rule in (first.same_rows or ()):
        return True
    # A failed join empties many columns at once, and not all of them are searched for their rows.
    are_nulls = first.cause == second.cause == "nulls" and first.where == second.where
    share = _share(first)
    if not are_nulls or share is None or share != _share(second):
        return False
    return share == 1 or first.same_rows is None or second.same_rows is None


def _in_the_same_column(first: Finding, second: Finding) -> bool:
    if first.columns.isdisjoint(second.columns):
        return False
    if first.cause in _OF_A_WHOLE_COLUMN or second.cause == "total":
        return True
    if second.status == "not checked":
        return first.cause == second.cause
    if first.cause == "nulls":
        # Nulls that are spread evenly leave the other values as they were. Those of one segment, of
        # one stretch of time, or of rows that fail in other columns too, may not.
        is_uneven = bool(first.segment or first.span or first.same_rows)
        return second.cause in _SYMPTOMS and is_uneven and (_share(first) or 1) >= _FEW_ROWS
    if second.cause in _SYMPTOMS:
        return (_share(first) or 1) >= _FEW_ROWS
    # Where both were searched for and share no rows, they are two faults.
    return second.cause != "nulls" and (first.same_rows is None or second.same_rows is None)


def _in_the_same_delivery(first: Finding, second: Finding) -> bool:
    if first.where is not None or second.cause not in _SHOWS_AS.get(first.cause, ()):
        return False
    if first.cause in ("copies", "repeats") and second.cause == "surplus" and second.seen:
        too_many = second.seen[0].value - second.seen[0].limit
        return (first.count or 0) >= too_many / 2
    if first.cause == "copies" and second.cause == "repeats" and first.count and second.count:
        return first.count >= second.count / 2
    return True


# The strongest evidence first.
_EVIDENCE: tuple[Callable[[Finding, Finding], bool], ...] = (
    _in_the_same_rows,
    _in_the_same_column,
    _in_the_same_delivery,
)


def _home(finding: Finding, groups: list[list[Finding]]) -> list[Finding] | None:
    for accounts_for in _EVIDENCE:
        for members in groups:
            if any(accounts_for(member, finding) for member in members):
                return members
    return None


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """The findings that stop a batch, in one list for each cause. The first in a list is its lead."""
    groups: list[list[Finding]] = []
    failures = [finding for finding in findings if finding.stops]
    for finding in sorted(failures, key=lambda failure: _rank(failure, failures)):
        if (home := _home(finding, groups)) is None:
            groups.append([finding])
        else:
            home.append(finding)
    return groups
