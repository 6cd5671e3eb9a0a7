"""One function for each measure that a check can ask an engine for.

A condition is a measure that selects rows, and its value is their number. Conditions, `repeats`,
`duplicates`, aggregates, and a summary's minimum, maximum, mean and placeholders are exact. The
other measures describe shape, and come from a sample if the batch is large.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

QUANTILES = (0.001, 0.005, 0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99, 0.995, 0.999)
NINES = tuple(10**digits - 1 for digits in range(5, 16))  # a double cannot hold more nines exactly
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
LARGEST_EXACT = 2**53  # a double holds every integer up to this
MAX_LABELS = 250
MAX_SHAPES = 20
GROUPS = 8  # how many hash buckets `by_entity` puts the entities in
MAX_GROUPS = 10_000
NULL_GROUP = "(null)"


class Measure(NamedTuple):
    name: str
    columns: tuple[str, ...] = ()
    args: tuple[Any, ...] = ()


class Segment(NamedTuple):
    """Statistics of a column within one segment: the rows that share a label in another column."""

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
    """A condition, restricted to the rows for which a SQL expression is true."""
    return Measure("within", (), (where, rows))


def part(where: str, measures: Iterable[Measure]) -> Measure:
    """A `Profile` of the rows for which a SQL expression is true."""
    return Measure("part", (), (where, *measures))


def repeats(*columns: str, skip_nulls: str = "any", count_first: bool = False) -> Measure:
    """Rows beyond the first with the same key, or with `count_first` all rows that share a key.

    `skip_nulls` says when a row is ignored: if "any" of its key is null, if "all" is, or "never".
    """
    if skip_nulls == "any" and not count_first:
        return Measure("repeats", columns)
    return Measure("repeats", columns, (skip_nulls, count_first))


def repeats_in_table(key: Measure) -> Measure:
    """Rows of one period whose key is repeated anywhere in their whole log."""
    return Measure("repeats_in_table", key.columns, (key,))


def audit() -> Measure:
    """An `Audit` of the whole log that a batch comes from, or None if no audit is due."""
    return Measure("audit")


def latest_times(column: str) -> Measure:
    """The column's last time on each of its most recent days. This is never stored."""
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
    """Statistics of `column`, grouped by the column `segment`. Very small groups are left out."""
    return Measure("by_segment", (segment, column))


def by_entity(column: str, *key: str) -> Measure:
    """The mean logarithm of a column and the row count, in each hash bucket of the key."""
    return Measure("by_entity", (column, *key))


def aggregate(sql: str, by: str | None) -> Measure:
    """A SQL aggregate for each group, as {label: (value or None, rows)}.

    Without `by`, the only label is the empty string.
    """
    return Measure("aggregate", () if by is None else (by,), (sql,))


def blurred(metric: Measure) -> Measure:
    """An aggregate of a private column, rounded for sharing, as {label: (value, precision)}."""
    return Measure("blurred", (), (metric,))


def mean(column: str) -> Measure:
    """The exact mean, also of a column whose summary is blurred."""
    return Measure("mean", (column,))


def exact_times(column: str) -> Measure:
    """The summary of a time column before it was blurred. This is never stored."""
    return Measure("exact_times", (column,))


def correlation(first: str, second: str) -> Measure:
    """Spearman's rank correlation."""
    return Measure("correlation", (first, second))


def scatter(first: str, second: str) -> Measure:
    """The standard deviation, over the rows, of the logarithm of the two columns' ratio."""
    return Measure("scatter", (first, second))


def conflicts(key: str, column: str) -> Measure:
    """How many repeated values of `key` go with several values of `column`, and how many repeat."""
    return Measure("conflicts", (key, column))


def upstream(contract: str) -> Measure:
    """The ratios of this batch to another contract's batch: in rows, totals and distinct keys."""
    return Measure("upstream", (contract,))


def compared(contract: str) -> Measure:
    """The id of the other contract's report that this batch was compared with."""
    return Measure("compared", (contract,))


def orphans(column: str, contract: str, key: str, source: str | None, where: str | None) -> Measure:
    """Rows whose value is not in the column `key` of another contract's batch."""
    return Measure("orphans", (column,), (contract, key, source, where))


def returned(sql: str, dialect: str) -> Measure:
    """The number of rows that a query over contracts' tables returns."""
    return Measure("returned", (), (sql, dialect))


def at(positions: Iterable[int | str], *columns: str) -> Measure:
    """Rows at given positions, which code outside the engine picked because of these columns."""
    return Measure("at", columns, tuple(positions))


def outcomes(file: str) -> Measure:
    """The results of running a validator file on the batch with its own library."""
    return Measure("outcomes", (), (file,))
