"""The measures, by name.

A condition picks rows, and its value is how many it picks. Conditions, `repeats` and `duplicates`
are exact, and so are aggregates and a summary's ends, mean and placeholders. The others describe
shape, and come from a sample where a batch is large.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

QUANTILES = (0.001, 0.005, 0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99, 0.995, 0.999)
NINES = tuple(10**digits - 1 for digits in range(5, 16))  # longer runs are no exact doubles
_TYPE_ENDS = (2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**64 - 1)
PLACEHOLDER_NUMBERS = (999, 9999, *NINES, *_TYPE_ENDS)  # with either sign
PLACEHOLDER_DATES = (
    *("0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01"),
    *("2099-12-31", "2999-12-31", "9999-12-31"),
)
PLACEHOLDER_WORDS = (
    *("", "-", "--", "?", "n/a", "#n/a", "na", "nan", "nil", "none", "null", "(null)", "\\n"),
    *("missing", "undefined", "unknown"),
)
MAX_LABELS = 250
MAX_SHAPES = 20
GROUPS = 8  # of a panel's entities
MAX_GROUPS = 10_000
NULL_GROUP = "(null)"


@dataclass(frozen=True)
class Measure:
    name: str
    columns: tuple[str, ...] = ()
    args: tuple[Any, ...] = ()


class Segment(NamedTuple):
    """A column within the rows that share one label of another."""

    rows: int
    filled: int
    nonzero: int
    log_size: float | None  # the mean logarithm of the values that are not 0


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


def either(first: Measure, second: Measure) -> Measure:
    return Measure("either", (), (first, second))


def within(where: str, rows: Measure) -> Measure:
    """A condition, among the rows for which a SQL expression is true."""
    return Measure("within", (), (where, rows))


def part(where: str, measures: Iterable[Measure]) -> Measure:
    """A `Profile` of the rows for which a SQL expression is true."""
    return Measure("part", (), (where, *measures))


def repeats(*columns: str, skip_nulls: str = "any", count_first: bool = False) -> Measure:
    """Rows beyond the first with the same key, or with `count_first` all that share a key.

    A row takes no part if "any" of its key is null, if "all" is, or "never".
    """
    if skip_nulls == "any" and not count_first:
        return Measure("repeats", columns)
    return Measure("repeats", columns, (skip_nulls, count_first))


def repeats_in_table(key: Measure) -> Measure:
    """The same for the rows of one period, among those of their whole log."""
    return Measure("repeats_in_table", key.columns, (key,))


def audit() -> Measure:
    """An `Audit` of the whole log that a batch is cut from, or None if that can wait."""
    return Measure("audit")


def latest_times(column: str) -> Measure:
    """For the latest days on which the column has a time, the last one. It is never kept."""
    return Measure("latest_times", (column,))


def duplicates() -> Measure:
    """Rows beyond the first that are equal in every column."""
    return Measure("duplicates")


def summary(column: str) -> Measure:
    return Measure("summary", (column,))


def shapes(column: str) -> Measure:
    """The forms that text takes, such as AA-999, or None where they are many."""
    return Measure("shapes", (column,))


def by_segment(segment: str, column: str) -> Measure:
    """For each sizeable segment, by its label: a `Segment`."""
    return Measure("by_segment", (segment, column))


def by_entity(column: str, *key: str) -> Measure:
    """The entities in a few groups, by a hash of their key. For each, a mean logarithm and rows."""
    return Measure("by_entity", (column, *key))


def aggregate(sql: str, by: str | None) -> Measure:
    """{label of `by`: (a SQL aggregate or None, rows)}. Without `by`, the one label is ""."""
    return Measure("aggregate", () if by is None else (by,), (sql,))


def blurred(metric: Measure) -> Measure:
    """Of an aggregate on a private column: {label: (the value that may be told, its precision)}."""
    return Measure("blurred", (), (metric,))


def mean(column: str) -> Measure:
    """The exact mean, also of a column whose summary is blurred."""
    return Measure("mean", (column,))


def exact_times(column: str) -> Measure:
    """The summary of a column of times as it was before it was blurred. It is never kept."""
    return Measure("exact_times", (column,))


def correlation(first: str, second: str) -> Measure:
    """Spearman's rank correlation."""
    return Measure("correlation", (first, second))


def scatter(first: str, second: str) -> Measure:
    """The standard deviation of the logarithm of their ratio, over the rows."""
    return Measure("scatter", (first, second))


def conflicts(key: str, column: str) -> Measure:
    """Of the values of `key` that recur: how many meet several values of `column`, and of all."""
    return Measure("conflicts", (key, column))


def upstream(contract: str) -> Measure:
    """This batch over another contract's for the same period: in rows, totals and distinct keys."""
    return Measure("upstream", (contract,))


def compared(contract: str) -> Measure:
    """The id of another contract's report for the same period, when this batch was held to it."""
    return Measure("compared", (contract,))


def orphans(column: str, contract: str, key: str, source: str | None, where: str | None) -> Measure:
    """Rows whose value is not in the column `key` of another contract's batch."""
    return Measure("orphans", (column,), (contract, key, source, where))


def returned(sql: str, dialect: str) -> Measure:
    """The number of rows that a query over contracts' tables returns."""
    return Measure("returned", (), (sql, dialect))


def at(positions: Iterable[int | str], *columns: str) -> Measure:
    """Rows that were picked outside the engine, for what they hold in these columns."""
    return Measure("at", columns, tuple(positions))


def outcomes(file: str) -> Measure:
    """What a validator's own library makes of the batch."""
    return Measure("outcomes", (), (file,))
