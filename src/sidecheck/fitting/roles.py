"""What each column is for, from its values."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, pairwise
from operator import methodcaller
from statistics import median
from typing import NamedTuple

from sidecheck.measures import Profile, Role, Summary
from sidecheck.measures.marks import is_mark
from sidecheck.measures.profile import summaries_of
from sidecheck.periods import Period
from sidecheck.privacy import personal

_MOST_SEGMENTS = 5
_MOST_SEGMENT_LABELS = 150
_BEST_SEGMENT_LABELS = 12
_ROWS_IN_A_SEGMENT = 8
_LABEL_LENGTH = 30
_ROSTER = 10  # the fewest rows in a fixed list of entities
_MANY_CODES = 30
_LONG_NUMBER = 7  # digits, as in a phone number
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


class Profiled(NamedTuple):
    period: Period | None  # None for a reference batch that came without one
    profile: Profile
    is_slice: bool = False


def whole(batches: Sequence[Profiled]) -> list[Profile]:
    return [batch.profile for batch in batches if not batch.is_slice]


def _is_calendar(batches: Sequence[Profiled], column: str) -> bool:
    spans = []
    for period, profile, _ in batches:
        if period and (summary := profile.summaries.get(column)):
            days = [period.start + timedelta(days=n) for n in range(max(1, int(period.days)))]
            values = {summary.min, summary.max} if summary.quantiles else set(summary.counts)
            spans.append((days, values or {None}))
    for part in _CALENDAR:
        if spans and all(values <= set(map(part, days)) for days, values in spans):
            return True
    return False


@lru_cache(maxsize=1024)
def _names_of(day: datetime) -> frozenset[str]:
    return frozenset({str(part(day)).casefold() for part in _CALENDAR} | {f"{day:%y}"})


def _names_its_period(label: str, days: Sequence[datetime]) -> bool:
    """Whether a label names one of these days or its period, as "P02", "feb-24" or "2024 Q1" do."""
    words = re.findall(r"\d+|[^\W\d]{3,}", label.casefold())
    numbers = [word for word in words if word.isdecimal()]
    for parts in map(_names_of, days):
        are_parts = [number in parts or number.lstrip("0") in parts for number in numbers]
        if all(are_parts) and (numbers or not parts.isdisjoint(words)):
            return True
    return False


def _follows_the_calendar(batches: Sequence[Profiled], column: str) -> bool:
    """Whether a column's labels name their period, or each batch has one label that never returns."""
    named, stamps = [], []
    for period, profile, is_slice in batches:
        if period and not is_slice and (summary := profile.summaries.get(column)):
            days = [period.start + timedelta(days=n) for n in range(max(1, int(period.days)))]
            is_few = summary.complete and summary.distinct <= len(days)
            named.append(is_few and all(_names_its_period(own, days) for own in summary.counts))
            stamps.append(next(iter(summary.counts)) if summary.distinct == 1 else None)
    runs = [label for label, _ in groupby(stamps)]
    is_numbered = all(label and re.search(r"\d", label) for label in runs)
    return bool(named) and (all(named) or (is_numbered and 1 < len(runs) == len(set(runs))))


def _is_a_roster(summaries: Sequence[Summary]) -> bool:
    """Whether every batch lists the same ids: whole numbers of similar length, once each."""
    if len(summaries) < 2 or not all(
        own.quantiles and own.distinct == own.size for own in summaries
    ):
        return False
    same = sum(earlier.ends == later.ends for earlier, later in pairwise(summaries))
    last = summaries[-1]
    is_even = last.traits["most_digits"] - last.traits["digits"] < 0.6 and last.ends[0] >= 0
    return is_even and last.size >= _ROSTER and same >= 0.8 * (len(summaries) - 1)


def _advances(batches: Sequence[Profiled], column: str) -> bool:
    """Whether each batch's values start about where those of the batch before ended."""
    profiles = [batch.profile for batch in batches if batch.is_slice] or whole(batches)
    known = [summary for summary in summaries_of(profiles, column) if summary.quantiles]
    steps = [a.quantile(0.9) < b.quantile(0.1) for a, b in pairwise(known)]
    return len(steps) >= 3 and sum(steps) >= 0.9 * len(steps)


def _is_code(summary: Summary) -> bool:
    """Whether whole numbers look like ids: distinct and close together, or long and far apart."""
    low, high = summary.ends
    if low < 0 or summary.traits.get("decimals", 0) < -0.6:
        return False
    digits = summary.traits["most_digits"]
    is_even = digits - summary.traits["digits"] < 0.6
    if summary.distinct == summary.size:
        is_dense = summary.size >= 5 and high - low < 2 * summary.size
        return is_dense or (is_even and digits >= _LONG_NUMBER)
    is_sparse = summary.distinct < 0.1 * (high - low) and summary.size >= 3 * summary.distinct
    is_long = summary.traits["digits"] >= _LONG_NUMBER
    return (is_even and digits >= 9) or (is_sparse and (is_long or (is_even and low >= 1000)))


def _of_numbers(batches: Sequence[Profiled], column: str, summaries: Sequence[Summary]) -> Role:
    if any(summary.traits["fractional"] for summary in summaries):
        return "counter" if _advances(batches, column) else "measure"
    if _is_calendar(batches, column):
        return "clock"
    if _advances(batches, column):
        return "counter"
    codes = sum(not summary.quantiles or _is_code(summary) for summary in summaries)
    is_flag = all(summary.quantiles and set(summary.ends) <= {0, 1} for summary in summaries)
    # In a column such as "passengers", numbers of very different lengths are counts and not ids.
    is_uneven = median(own.traits["most_digits"] - own.traits["digits"] for own in summaries) > 1
    is_of_people = personal.heads_peoples_numbers(column) and not is_uneven
    is_named = not is_flag and (is_of_people or personal.heads_codes(column))
    return (
        "identifier"
        if is_named or codes > len(summaries) / 2 or _is_a_roster(summaries)
        else "measure"
    )


def _of_text(column: str, summaries: Sequence[Summary]) -> Role:
    def usual(trait: str) -> float:
        return median(summary.traits[trait] for summary in summaries)

    other: Role = "text" if usual("space") > 0.3 else "identifier"
    labels = {label for summary in summaries for label in summary.counts}
    named = {label for label in labels if not is_mark(label)}
    if not all(summary.complete for summary in summaries) or personal.are_personal(column, named):
        return other
    earlier = {label for summary in summaries[:-1] for label in summary.counts}
    last = summaries[-1]
    recurs = not earlier or sum(n for x, n in last.counts.items() if x in earlier) > last.size / 2
    # A table with one row for each customer repeats its names in every batch, but not within one.
    is_shared = median(summary.size / summary.distinct for summary in summaries) >= 1.5
    is_coded = len(labels) > _MANY_CODES and usual("digit") > 0.9
    is_label = (is_shared or personal.heads_things(column)) and not is_coded
    return "category" if recurs and is_label and usual("length") <= _LABEL_LENGTH else other


def role_of(batches: Sequence[Profiled], column: str) -> Role:
    profiles = [profile for profile in whole(batches) if column in profile.summaries]
    if not profiles:
        return "empty"
    summaries = summaries_of(profiles, column)
    match profiles[-1].columns[column].kind:
        case "timestamp":
            return "clock"
        case "boolean":
            return "category"
        case "text":
            is_calendar = _is_calendar(batches, column) or _follows_the_calendar(batches, column)
            return "clock" if is_calendar else _of_text(column, summaries)
    return _of_numbers(batches, column, summaries)


def roles_of(batches: Sequence[Profiled], given: Mapping[str, Role]) -> dict[str, Role]:
    """The latest batch's columns, each with the role that it was given or that its values show."""
    roles = {name: given.get(name, "empty") for name in whole(batches)[-1].columns}
    return {
        name: role_of(batches, name) if role == "empty" else role for name, role in roles.items()
    }


def segments_of(profiles: Sequence[Profile], roles: Mapping[str, Role]) -> list[str]:
    """Columns that split a batch into a few sizeable groups."""
    sizes = {}
    for name, role in roles.items():
        summaries = summaries_of(profiles, name)
        if role in ("category", "identifier", "text") and summaries:
            distinct = median(summary.distinct for summary in summaries)
            rows = median(summary.size for summary in summaries)
            if 2 <= distinct <= min(_MOST_SEGMENT_LABELS, rows / _ROWS_IN_A_SEGMENT):
                sizes[name] = distinct
    chosen = sorted(sizes, key=lambda name: abs(sizes[name] - _BEST_SEGMENT_LABELS))
    return [name for name in roles if name in chosen[:_MOST_SEGMENTS]]
