"""Keep any one person's number out of the contract and the baseline, even in unmarked columns.

The quantiles of six salaries are the six salaries. The store may hold those, as it holds example
rows, but the two files go into git. So the profiles that a fit uses pass through here first.
"""

import re
from collections import defaultdict
from dataclasses import replace
from math import copysign, floor, inf, isnan, log2, sqrt

import numpy as np

from sidecheck.checks import CHECKS, Setup
from sidecheck.detection import History, Series
from sidecheck.measures import Profile, Summary
from sidecheck.privacy import personal

CROWD = 20  # among fewer values than this, a quantile may identify a person
FEW = 5  # a total of fewer values than this nearly reveals each of them
_SHARED = 3  # a value that this many rows share identifies nobody
_SMALL_COUNT = 10  # up to here, whole numbers are flags, grades and counts
_BINS = 4  # the least number of bins across a column's range
_COUNTS = {"count", "count_if", "approx_count_distinct", "filter"}
_SUMS = {"sum", "avg", "mean", "count", "cast", "coalesce", "nullif", "round", "abs"}


def binned(value: float, widest: float) -> float:
    """The middle of the value's bin. Bins are powers of two wide, so their middles are not round."""
    widest = min(widest, abs(value) / _BINS)
    if not 1e-300 < widest < inf:
        return value
    width = 2.0 ** floor(log2(widest))
    return copysign((floor(abs(value) / width) + 0.5) * width, value)


def _total_precision(rows: float) -> float:
    """The width of a total's bins, as a share of the total.

    If bins were narrower than a typical value, the difference of two totals could reveal one value.
    """
    return min(2 / max(rows, 1), 1 / _BINS)


def names_rows(setup: Setup) -> bool:
    """Whether the table has a column that could identify the person behind a row."""
    return not {"identifier", "text"}.isdisjoint(setup.roles.values())


def is_private(setup: Setup, column: str) -> bool:
    """Whether a column is sensitive or excluded, or its name says that it holds people's pay."""
    is_pay = setup.roles.get(column) == "measure" and personal.heads_pay(column, names_rows(setup))
    return is_pay or column in setup.sensitive or column in setup.excluded


def may_keep_total(setup: Setup, column: str, rows: int) -> bool:
    """Whether a column's exact total over so many values may go into a baseline."""
    if is_private(setup, column) or setup.roles.get(column) != "measure":
        return False
    return rows >= FEW or not names_rows(setup)


def _tells_of_one(setup: Setup, column: str, rows: float) -> bool:
    """Whether a quantile of this many values could be traced to one person."""
    if setup.roles.get(column) != "measure" or column in setup.sensitive:  # blurred already
        return False
    return is_private(setup, column) or (rows < CROWD and names_rows(setup))


def _value(value: float, usual: Summary, rows: float) -> float:
    """Round a value to a bin.

    Bins narrow with more rows, as a quantile's error does, but stay wide in the tails.
    """
    if float(value).is_integer() and abs(value) <= _SMALL_COUNT:
        return value
    low, middle, high = (usual.quantile(level) for level in (0.05, 0.5, 0.95))
    scale = max(high - low, abs(value - middle)) or abs(value)
    bins = max(_BINS, sqrt(rows)) if low <= value <= high else _BINS
    return binned(value, scale / bins)


def _total(total: float, rows: float) -> float:
    return binned(total, abs(total) * _total_precision(rows))


def _summary(setup: Setup, column: str, summary: Summary) -> Summary:
    size = summary.size
    if summary.mean is not None and not may_keep_total(setup, column, size):
        summary = replace(summary, mean=_total(summary.mean * size, size) / size)
    if not _tells_of_one(setup, column, size):
        return summary
    shared = {label: rows for label, rows in summary.counts.items() if rows >= _SHARED}
    exact, points = set(map(float, shared)), []
    for value in (summary.ends[0], *summary.quantiles, summary.ends[1]):
        points.append(value if value in exact else _value(value, summary, size))
    least, *quantiles, most = sorted(points)
    counts = {}
    for label, rows in summary.counts.items():
        if label in shared or _value(float(label), summary, size) == float(label):
            counts[label] = rows
    return replace(summary, min=least, max=most, quantiles=quantiles, counts=counts)


def profile_for_git(profile: Profile, setup: Setup) -> Profile:
    """Round a redacted profile further, so that the rules and reference fitted on it can go into git."""
    columns, values = dict(profile.columns), dict(profile.values)
    for name, summary in profile.summaries.items():
        if summary.quantiles and setup.roles.get(name) == "measure":
            columns[name] = replace(columns[name], summary=_summary(setup, name, summary))
    for wanted, value in profile.values.items():
        if wanted.name == "part":
            values[wanted] = profile_for_git(value, setup)
    return replace(profile, columns=columns, values=values)


def _reading(setup: Setup, key: Series, value: float, rows: float) -> float:
    column, check = str(key.column), CHECKS[key.check]
    if check.follows_volume and not may_keep_total(setup, column, int(rows)):  # a total
        return _total(value, rows)
    if not (check.tells_values(key.signal) and _tells_of_one(setup, column, rows)):
        return value
    usual = setup.reference.get(column)
    return _value(value, usual, rows) if usual and usual.quantiles else binned(value, inf)


def history_for_git(history: History, setup: Setup, kept: History) -> History:
    """Round the store's readings so that a refit can copy them into the baseline.

    Readings that the baseline already has, in `kept`, stay as they are.
    """
    by_rows: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for position, key in enumerate(history.series):
        if key.check in CHECKS and key.column in setup.measures:
            by_rows[key.column, key.terms].append(position)
    before = {entry.start: kept.readings(row) for row, entry in enumerate(kept.entries)}
    values = history.values.copy()
    for positions in by_rows.values():
        # Not every reading says how many rows it rests on, so the column's others must tell.
        sizes = np.fmax.reduce(history.sizes[:, positions], axis=1).tolist()
        for row, entry in enumerate(history.entries):
            for position in positions:
                key, value = history.series[position], float(values[row, position])
                is_kept = before.get(entry.start, {}).get(key, (None,))[0] == value
                if not (isnan(value) or is_kept):
                    values[row, position] = _reading(setup, key, value, sizes[row])
    return replace(history, values=values)


def metric_precision(sql: str, rows: float) -> float:
    """How precisely a metric on a private column may be shown, as a share of its value.

    Only plain sums and means hide a value among the `rows`. Any other aggregate may pick one out.
    """
    calls = {name.lower() for name in re.findall(r"(\w+)\s*\(", sql)}
    if calls <= _COUNTS:
        return 0
    is_of_all = calls <= _SUMS and not re.search(r"(?i)\bcase\b", sql)
    return _total_precision(rows if is_of_all else 1)
