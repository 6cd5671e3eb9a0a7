"""The measures, by name.

A condition picks rows, and its value is how many it picks. Conditions, `repeats` and `duplicates`
are exact. The others describe shape, and come from a sample where a batch is large.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

QUANTILES = (0.001, 0.005, 0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99, 0.995, 0.999)
PLACEHOLDER_NUMBERS = (*(10**digits - 1 for digits in range(3, 11)), 2**31 - 1, 2**31, 2**32 - 1)
PLACEHOLDER_WORDS = (
    *("", "-", "--", "?", "n/a", "#n/a", "na", "nan", "nil", "none", "null", "(null)", "\\n"),
    *("missing", "undefined", "unknown"),
)
MAX_LABELS = 250
MAX_SHAPES = 20


@dataclass(frozen=True)
class Measure:
    name: str
    columns: tuple[str, ...] = ()
    args: tuple[Any, ...] = ()

    @cached_property
    def key(self) -> str:
        return json.dumps([self.name, *self.columns, *self.args], default=lambda part: part.key)


def null(column: str) -> Measure:
    return Measure("null", (column,))


def unreadable(column: str) -> Measure:
    """Text that could not be read as the column's type."""
    return Measure("unreadable", (column,))


def trait(column: str, name: str, present: bool = True) -> Measure:
    """Values with, or without, one of the traits whose shares a `Summary` holds."""
    return Measure("trait", (column,), (name, present))


def outside(column: str, low: float | None, high: float | None) -> Measure:
    """Values below `low` or above `high`. Times are seconds since 1970."""
    return Measure("outside", (column,), (low, high))


def beyond(column: str, *bounds: tuple[str, float | str]) -> Measure:
    """Values that meet any comparison, such as ("<=", 0) or (">", "2024-02-08 14:00")."""
    return Measure("beyond", (column,), bounds)


def among(column: str, labels: Iterable[str], inside: bool = True) -> Measure:
    return Measure("among", (column,), (tuple(labels), inside))


def mismatch(column: str, pattern: str) -> Measure:
    return Measure("mismatch", (column,), (pattern,))


def quoted(column: str) -> str:
    """A column's name as it stands in a SQL expression."""
    return '"' + column.replace('"', '""') + '"'


def violates(expression: str, exact: bool = False) -> Measure:
    """Rows where a SQL expression is false. As in a CHECK constraint, null is no violation."""
    if exact:  # floats get no allowance for rounding
        return Measure("violates", (), (expression, exact))
    return Measure("violates", (), (expression,))


def both(first: Measure, second: Measure) -> Measure:
    return Measure("both", (), (first, second))


def repeats(*columns: str, skip_nulls: str = "any", count_first: bool = False) -> Measure:
    """Rows beyond the first with the same key, or with `count_first` all that share a key.

    A row takes no part if "any" of its key is null, if "all" is, or "never".
    """
    if skip_nulls == "any" and not count_first:
        return Measure("repeats", columns)
    return Measure("repeats", columns, (skip_nulls, count_first))


def duplicates() -> Measure:
    """Rows beyond the first that are equal in every column."""
    return Measure("duplicates")


def summary(column: str) -> Measure:
    return Measure("summary", (column,))


def shapes(column: str) -> Measure:
    """The forms that text takes, such as AA-999, or None where they are many."""
    return Measure("shapes", (column,))


@lru_cache(maxsize=1024)  # asked for very often, and its key is worth keeping
def by_segment(segment: str, column: str) -> Measure:
    """How far the most unusual segments stand from the others, in size of values and in nulls."""
    return Measure("by_segment", (segment, column))


def outermost(by_segment: Measure, part: str) -> Measure:
    """Stands for the rows of the segment that is furthest out: "above", "below" or in "nulls"."""
    return Measure("outermost", by_segment.columns, (part,))


def correlation(first: str, second: str) -> Measure:
    """Spearman's rank correlation."""
    return Measure("correlation", (first, second))


def conflicts(key: str, column: str) -> Measure:
    """Of the values of `key` that recur: how many meet several values of `column`, and of all."""
    return Measure("conflicts", (key, column))


def upstream(contract: str) -> Measure:
    """This batch over another contract's for the same period: in rows, totals and distinct keys."""
    return Measure("upstream", (contract,))


def orphans(column: str, contract: str, key: str, source: str | None) -> Measure:
    """Rows whose value is not in the column `key` of another contract's batch."""
    return Measure("orphans", (column,), (contract, key, source))


def taken(keys: Iterable[str], name: str) -> list[Measure]:
    """The measures of one name among a profile's keys, for those that have columns only."""
    parts = map(json.loads, keys)
    return [Measure(name, tuple(columns)) for found, *columns in parts if found == name]


def at(positions: Iterable[int | str], *columns: str) -> Measure:
    """Rows that were picked outside the engine, for what they hold in these columns."""
    return Measure("at", columns, tuple(positions))
