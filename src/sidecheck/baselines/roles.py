"""What each column is for, from its values."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from operator import methodcaller
from statistics import median

from sidecheck.checks import Observation
from sidecheck.checks.check import summaries_of
from sidecheck.measures import Role, Summary

_MOST_SEGMENTS = 5
_CALENDAR: tuple[Callable[[datetime], int | str], ...] = (
    *(methodcaller("strftime", form) for form in ("%A", "%a", "%B", "%b", "%Y-%m")),
    lambda day: day.year,
    lambda day: day.month,
    lambda day: day.day,
    lambda day: (day.month + 2) // 3,
    lambda day: day.isocalendar().week,
    lambda day: day.timetuple().tm_yday,
    lambda day: day.weekday(),
    lambda day: day.isoweekday(),
    lambda day: day.year * 100 + day.month,
    lambda day: day.year * 10000 + day.month * 100 + day.day,
)
# Thirty first names look exactly like thirty product lines. So a heading may also mark a column
# as personal. That only withholds its values: no heading ever gives a column a rule.
_PERSONAL = re.compile(
    r"\b(id|uid|uuid|(first|last|sur|user|full|nick)?name|e?mail|phone|mobile|address|street|ssn"
    r"|iban|passport|password|token|secret|ip|login|user|customer|patient|employee|author"
    r"|comments?|notes?)$"
)


def _personal(heading: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+|\d+", " ", heading)
    return _PERSONAL.search(spaced.lower().strip()) is not None


def _is_calendar(history: Sequence[Observation], column: str) -> bool:
    def values(summary: Summary) -> set[object]:
        return (
            {*summary.counts}
            if summary.min is None and summary.counts
            else {summary.min, summary.max}
        )

    dated = [(o.period, s) for o in history if o.period and (s := o.profile.summaries.get(column))]
    spans = [
        ([period.start + timedelta(days=n) for n in range(max(1, int(period.days)))], summary)
        for period, summary in dated
    ]
    return bool(spans) and any(
        all(values(s) <= set(map(part, days)) for days, s in spans) for part in _CALENDAR
    )


def _advances(history: Sequence[Observation], column: str) -> bool:
    """Each batch starts about where the one before it ended."""
    sliced = [seen for seen in history if seen.is_slice]
    known = [s for s in summaries_of(sliced or history, column) if s.quantiles]
    steps = [a.quantile(0.9) < b.quantile(0.1) for a, b in pairwise(known)]
    return len(steps) >= 3 and sum(steps) >= 0.9 * len(steps)


def _is_code(summary: Summary) -> bool:
    """Whole numbers that name things: all different and close together, or long and far apart."""
    low, high = summary.ends
    if low < 0 or summary.traits.get("decimals", 0) < -0.6:
        return False
    digits = summary.traits["most_digits"]
    even_length = digits - summary.traits["digits"] < 0.6
    if summary.distinct == summary.size:
        return (summary.size >= 5 and high - low < 2 * summary.size) or (
            even_length and digits >= 7
        )
    sparse = summary.distinct < 0.1 * (high - low) and summary.size >= 3 * summary.distinct
    return (even_length and digits >= 9) or (sparse and even_length and low >= 1000)


def _of_numbers(history: Sequence[Observation], column: str, whole: Sequence[Summary]) -> Role:
    if any(summary.traits["fractional"] for summary in whole):
        return "counter" if _advances(history, column) else "measure"
    if _is_calendar(history, column):
        return "clock"
    if _advances(history, column):
        return "counter"
    codes = sum(not summary.quantiles or _is_code(summary) for summary in whole)
    return "identifier" if codes > len(whole) / 2 or _personal(column) else "measure"


def _of_text(column: str, summaries: Sequence[Summary]) -> Role:
    spaced = median(summary.traits["space"] for summary in summaries) > 0.3
    other: Role = "text" if spaced else "identifier"
    if _personal(column) or any(s.traits["address"] > 0.5 or not s.complete for s in summaries):
        return other
    labels = {label for summary in summaries for label in summary.counts}
    earlier = {label for summary in summaries[:-1] for label in summary.counts}
    last = summaries[-1]
    recurring = (
        not earlier or sum(n for x, n in last.counts.items() if x in earlier) > last.size / 2
    )
    # A table with one row for each customer repeats its names in every batch, but not within one.
    shared = median(summary.size / summary.distinct for summary in summaries) >= 1.5
    short = median(summary.traits["length"] for summary in summaries) <= 30
    coded = len(labels) > 30 and median(summary.traits["digit"] for summary in summaries) > 0.9
    return "category" if recurring and shared and short and not coded else other


def role_of(history: Sequence[Observation], column: str) -> Role:
    batches = [seen for seen in history if not seen.is_slice]
    if not (summaries := summaries_of(batches, column)):
        return "empty"
    latest = next(seen for seen in reversed(batches) if column in seen.profile.summaries)
    match latest.profile.columns[column].kind:
        case "timestamp":
            return "clock"
        case "boolean":
            return "category"
        case "text":
            return "clock" if _is_calendar(history, column) else _of_text(column, summaries)
    return _of_numbers(history, column, summaries)


def segments_of(history: Sequence[Observation], roles: Mapping[str, Role]) -> list[str]:
    """Columns that split a batch into a few sizeable groups."""
    batches = [seen for seen in history if not seen.is_slice]
    sizes = {}
    for name, role in roles.items():
        if role in ("category", "identifier") and (summaries := summaries_of(batches, name)):
            distinct = median(summary.distinct for summary in summaries)
            if 2 <= distinct <= min(150, median(summary.size for summary in summaries) / 8):
                sizes[name] = distinct
    chosen = sorted(sizes, key=lambda name: abs(sizes[name] - 12))[:_MOST_SEGMENTS]
    return [name for name in roles if name in chosen]
