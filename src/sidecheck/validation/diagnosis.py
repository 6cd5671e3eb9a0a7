"""Find where each failure lies, what may have caused it, and which failures share their rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate, combinations
from math import log
from typing import Any, Literal, NamedTuple

from sidecheck.checks import CHECKS, Rule, Setup
from sidecheck.engines import Table
from sidecheck.engines.conditions import filtered
from sidecheck.engines.locations import Clock, Location, RowSearch, locate
from sidecheck.engines.profiles import count_rows
from sidecheck.engines.table import Unavailable
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.measures.marks import is_mark
from sidecheck.measures.profile import NUMBERS, time_column_of
from sidecheck.periods import Every, Period
from sidecheck.privacy.redact import WITHHELD, Audience, Redactor
from sidecheck.reports import Cause, Finding, Phrase, RuleId, grouping, say
from sidecheck.reports.words import EPOCH
from sidecheck.validation.extents import Extent, FailedColumn, extent_of

_MOST_EXPLAINED = 12
_MOST_SEARCHED = 8  # the most columns that are searched for a segment
_MOST_SWAPPED = 30  # the most columns that are searched for a swapped pair
_MOST = 0.8
_BY_CHANCE = 0.01  # a segment is named only if chance would put the rows in it less often than this
_NEAR_FACTOR = 0.2  # as a natural logarithm of the ratio
_LEAST_FOR_A_SPAN = 5
_FACTORS, _OF_TIME = (10, 100, 1000, 1e4, 1e6, 1e9), (60, 3600)
_NAMES_A_DURATION = re.compile(r"(?i)time|duration|delay|wait|latency|elapsed|hour|min|sec|_[hs]$")
_APART = 2  # values in another unit are at least this many times beyond the other values
MAY_BE_A_UNIT = ("outliers", "level", "broken rule", "rounding", "format")


@dataclass(frozen=True)
class ExaminedBatch:
    table: Table
    redactor: Redactor
    redacted: Profile  # the profile as the checks saw it
    rules: Sequence[Rule]

    @property
    def profile(self) -> Profile:
        """The unredacted profile. Its values may be shown only through the redactor."""
        return self.redactor.profile

    @property
    def setup(self) -> Setup:
        return self.redactor.setup

    def shown(self, column: str) -> bool:
        hidden = self.setup.sensitive | self.setup.excluded
        return column in self.table.fields and column not in hidden

    def named(self, column: str, label: str, to: Audience) -> bool:
        return bool(self.redactor.redact_value(column, label, to) == label)

    def cell(self, column: str, value: Any) -> Any:
        """A value as an example row may show it."""
        redacted = self.redactor.redact_value(column, value, "store")
        is_withheld = (redacted is None and value is not None) or is_mark(str(redacted))
        return WITHHELD if is_withheld else redacted

    @property
    def time(self) -> str | None:
        column = time_column_of(self.profile)
        return column if column and self.shown(column) else None

    @property
    def clock(self) -> Clock | None:
        """The buckets for locating rows in time: hours, days or months of local time."""
        if self.time is None:
            return None
        times = self.profile.summaries[self.time]
        days = (times.ends[1] - times.ends[0]) / 86400
        every: Every = "hour" if days <= 3 else "day" if days <= 200 else "month"
        middle = EPOCH + timedelta(seconds=times.quantile(0.5))
        local = self.setup.calendar.local_time(middle, bool(self.table[self.time].zone))
        return Clock(self.time, every, local - middle)

    @property
    def key(self) -> list[str]:
        """The columns by which a person would look a row up."""
        for rule in self.rules:
            columns = CHECKS[rule.check].key(rule)
            if columns and all(map(self.shown, columns)):
                return list(columns)
        roles = self.setup.roles
        names = [name for name in roles if roles[name] in ("identifier", "counter")]
        return list(filter(self.shown, [*list(names or roles)[:2], self.time or ""]))


def _segmenting(examined: ExaminedBatch, finding: Finding) -> tuple[list[str], list[str]]:
    """The columns to search for a segment, and those of them that are known to hold segments."""
    summaries = examined.profile.summaries
    grouped = [
        name
        for name, role in examined.setup.roles.items()
        if role in ("category", "identifier") and name in summaries and summaries[name].distinct > 1
    ]
    named = [*examined.setup.segments, *grouped]
    # Small integer codes, such as a shop's number, look like counts, so they are tried last.
    codes = [
        n
        for n, s in summaries.items()
        if examined.table[n].kind == "integer" and 1 < s.distinct <= 150
    ]
    names = [n for n in dict.fromkeys([*named, *codes]) if n != finding.column]
    return list(filter(examined.shown, names))[:_MOST_SEARCHED], named


def _label(location: Location, column: str, count: int) -> tuple[str, int, int]:
    """The label that most failing rows share, how many have it, and how many rows have it in all.

    The counts are 0 if there is no such label.
    """
    label = location.labels.get(column)
    return label if label and label.hits >= _MOST * count else ("", 0, 0)


def _segment(
    examined: ExaminedBatch, finding: Finding, location: Location, count: int
) -> tuple[str, str, int] | None:
    (names, named), found = _segmenting(examined, finding), []
    for name in names:
        label, hits, size = _label(location, name, count)
        if not hits:
            continue
        by_chance = (size / examined.table.rows) ** (hits - 1)
        if 1 < size <= examined.table.rows / 2 and by_chance < _BY_CHANCE:
            found.append((name in named, hits, -size, -names.index(name), name, label))
    if not found:
        return None
    _, hits, _, _, name, label = max(found)
    return name, label, hits


def _span(
    examined: ExaminedBatch, location: Location, count: int
) -> tuple[datetime, datetime, int, Every] | None:
    """The time span that holds the most failing rows and the fewest other rows."""
    if examined.clock is None:
        return None
    buckets, every = location.over_time, examined.clock.every
    hits = [0, *accumulate(bucket[1] for bucket in buckets)]
    sizes = [0, *accumulate(bucket[2] for bucket in buckets)]
    windows = [
        ((hits[end] - hits[start]) / count, (sizes[end] - sizes[start]) / sizes[-1], start, end)
        for start in range(len(buckets))
        for end in range(start + 1, min(len(buckets), start + 100) + 1)
    ]
    dense = [
        (inside - 2 * size, start, end) for inside, size, start, end in windows if inside >= 0.5
    ]
    excess, start, end = max(dense, default=(0, 0, 0))
    if excess <= 0.1:
        return None
    return buckets[start][0], buckets[end - 1][0], hits[end] - hits[start], every


def _factor(column: str, here: float, usual: float) -> float | None:
    """The round factor between two numbers, if there is one. 60 and 3,600 count only for durations."""
    distance = abs(log(here / usual)) if here / usual > 0 else 0
    factors = (*_FACTORS, *(_OF_TIME if _NAMES_A_DURATION.search(column) else ()))
    return next((factor for factor in factors if abs(distance - log(factor)) < _NEAR_FACTOR), None)


def _is_a_tail(summary: Summary, here: float, share: float) -> bool:
    """Whether the outermost `share` of values, around `here`, are just the tail of the distribution."""
    is_upper = here > summary.quantile(0.5)
    inner = [level for level in measure.QUANTILES if share < level <= 0.5] or [0.5]
    edge = summary.quantile(round(1 - inner[0], 3) if is_upper else inner[0])
    return here * edge > 0 and abs(log(here / edge)) < log(_APART)


class _Values(NamedTuple):
    """What the values at fault have in common."""

    says: Phrase | None = None
    cause: Cause | None = None
    factor: float | None = None


def _numbers(examined: ExaminedBatch, finding: Finding, location: Location, count: int) -> _Values:
    column, table = str(finding.column), examined.table
    label, hits, _ = _label(location, column, count)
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
        return _Values()
    if here and usual and count > 1 and (factor := _factor(column, here, usual)):
        is_large = abs(here) > abs(usual)
        says = say("values.too large" if is_large else "values.too small", near=near, factor=factor)
        return _Values(says, "unit", factor if is_large else 1 / factor)
    is_said = hits and CHECKS[finding.check].names_the_value
    if is_of_all or is_said or (count >= table.rows / 2 and not hits):
        return _Values()
    if hits and near == float(label):
        return _Values(say("values.same", near=near, count=count))
    return _Values(say("values.near", near=near))


def _sought_values(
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


def _values(
    examined: ExaminedBatch, finding: Finding, rows: Measure, location: Location, count: int
) -> _Values:
    sought = _sought_values(examined, finding, rows)
    if sought == "numbers":
        return _numbers(examined, finding, location, count)
    label, hits, _ = _label(location, str(finding.column), count)
    return _Values(say("values.placeholder", label=label)) if sought and hits else _Values()


def _portion(hits: int, count: int) -> Phrase:
    return say("place.all") if hits == count else say("place.most", share=hits / count)


def _search(examined: ExaminedBatch, finding: Finding, rows: Measure) -> RowSearch:
    """What to query about a failure's rows."""
    if rows.name == "among" and rows.args[1]:  # a check knows some labels only by their marks
        by = rows.columns[0]
        labels = [
            label for known in rows.args[0] for label in examined.redactor.unmarked(by, known)
        ]
        rows = measure.among(by, labels)
    own = [finding.column] if finding.column else [*finding.involves, *rows.columns]
    shown = list(dict.fromkeys([*examined.key, *filter(examined.shown, own)]))
    labelled, sought = _segmenting(examined, finding)[0], _sought_values(examined, finding, rows)
    if sought:
        labelled.append(str(finding.column))
    return RowSearch(rows, labelled, shown, finding.column if sought == "numbers" else None)


def _examples(
    examined: ExaminedBatch, shown: Sequence[str], location: Location
) -> tuple[dict[str, Any], ...]:
    places = (
        ("line", "(line)") if examined.setup.sensitive else ("line", "(line)", "file", "(file)")
    )
    return tuple(
        {
            name: examined.cell(name, value) if name in shown else value
            for name, value in row.items()
            if name in (*shown, *places)
        }
        for row in location.examples
    )


def _place(
    examined: ExaminedBatch, segment: tuple[str, str], portion: Phrase | None, to: Audience
) -> Phrase:
    by, label = segment
    if not examined.named(by, label, to):
        return say("place.unnamed segment", by=by)
    return say(
        "place.segment" if portion else "place.is segment", portion=portion, by=by, label=label
    )


def _explain(
    examined: ExaminedBatch, finding: Finding, search: RowSearch, location: Location
) -> Finding:
    rows, segment, portion = search.rows, None, None
    if rows.name == "among" and rows.args[1]:
        by, labels = rows.columns[0], rows.args[0]
        if by != finding.column and len(labels) == 1:
            segment = by, labels[0]
    is_sampled = rows.name == "at" and len(rows.args) < (finding.count or 0)
    count = len(rows.args) if is_sampled else finding.count
    count = count or location.count
    if not count:
        return finding
    if segment is None and (top := _segment(examined, finding, location, count)):
        segment, portion = top[:2], _portion(top[2], count)

    phrases, examples, span = (
        list[Phrase | None](),
        _examples(examined, search.shown, location),
        None,
    )
    if rows.name == "unreadable" and examples and "line" in examples[0]:
        phrases.append(say("place.line", line=examples[0]["line"]))
    if count >= _LEAST_FOR_A_SPAN and (when := _span(examined, location, count)):
        first, last, hits, every = when
        span = str(Period(first, every)), str(Period(last, every))
        key = "place.period" if first == last else "place.periods"
        phrases.append(say(key, portion=_portion(hits, count), first=span[0], last=span[1]))
    if finding.factor:  # already described by `_widened`
        values = _Values(factor=finding.factor)
        phrases += [say("text", text=detail) for detail in finding.details]
    else:
        values = _values(examined, finding, rows, location, count)
    phrases += [values.says, say("place.sampled", count=count) if is_sampled else None]

    def details(to: Audience) -> tuple[str, ...]:
        # A metric's own sentence names its group, unless that is withheld from alerts.
        is_said = segment and finding.cause == "total" and examined.named(*segment, "anyone")
        place = _place(examined, segment, portion, to) if segment and not is_said else None
        return tuple(str(phrase) for phrase in (place, *phrases) if phrase)

    private, public = details("store"), details("anyone")
    return replace(
        finding,
        details=private,
        public_details=None if public == private else public,
        count=count,
        segment=segment if segment and examined.named(*segment, "store") else None,
        span=span,
        cause=values.cause if values.cause and finding.cause in MAY_BE_A_UNIT else finding.cause,
        factor=values.factor,
        examples=examples,
        suspects=finding.suspects if _where_of(finding) else rows,
        same_rows=frozenset(),
    )


def _where_of(finding: Finding) -> str | None:
    rows = finding.suspects
    return str(rows.args[0]) if rows and rows.name == "within" else None


def _explained_together(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    """Explain failures that have the same `where`, in shared scans."""
    try:
        where = _where_of(failures[0])
        own, searches = replace(examined, table=filtered(examined.table, where)), []
        for finding in failures:
            assert finding.suspects is not None
            rows = finding.suspects.args[1] if where else finding.suspects
            searches.append(_search(own, finding, rows))
        found = locate(own.table, searches, examined.clock, _MOST)
        return [_explain(own, *each) for each in zip(failures, searches, found, strict=True)]
    # keep the verdict, and omit the error's text, which may quote a value
    except Exception as error:
        if len(failures) > 1 and not isinstance(error, Unavailable):
            return [_explained_together(examined, [finding])[0] for finding in failures]
        details = (str(say("place.unknown", error=type(error).__name__)),)
        return [replace(finding, details=details, public_details=()) for finding in failures]


def _explained(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    with_rows = [index for index, finding in enumerate(failures) if finding.suspects]
    by_where: dict[str | None, list[int]] = defaultdict(list)
    for index in with_rows[:_MOST_EXPLAINED]:
        by_where[_where_of(failures[index])].append(index)
    explained = dict(enumerate(failures))
    for indexes in by_where.values():
        found = _explained_together(examined, [failures[index] for index in indexes])
        explained.update(zip(indexes, found, strict=True))
    return list(explained.values())


def _may_be_a_unit(finding: Finding) -> bool:
    """Whether a change of unit could explain a failure.

    A shifted mean counts, though it names no rows.
    """
    has_rows = finding.same_rows is not None
    is_a_level = finding.suspects is None and finding.cause == "level" and bool(finding.seen)
    is_of_values = finding.cause in (*MAY_BE_A_UNIT, "unit") and finding.where is None
    return is_of_values and (has_rows or is_a_level)


def _extents(examined: ExaminedBatch, failures: Sequence[Finding]) -> dict[RuleId, Extent]:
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
        column = FailedColumn(
            examined.table, name, batch, usual, _segmenting(examined, own[0])[0], examined.clock
        )
        with suppress(Exception):  # each engine has its own errors, and the verdict stands
            if extent := extent_of(column, own):
                found |= dict.fromkeys(extent.rules, extent)
    return found


def _widened(examined: ExaminedBatch, finding: Finding, extent: Extent, is_said: bool) -> Finding:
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


def located(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    """Each failure with its rows, and where they lie."""
    found = _explained(examined, failures)
    extents, widened = _extents(examined, found), {}
    for index, (judged, explained) in enumerate(zip(failures, found, strict=True)):
        extent = extents.get(judged.rule)
        if extent and (judged.count, explained.factor) != (extent.count, extent.factor):
            is_said = any(own.count and own.rule in extent.rules for own in failures)
            widened[index] = _widened(examined, judged, extent, is_said)
    for index, explained in zip(widened, _explained(examined, list(widened.values())), strict=True):
        found[index] = explained
    return found


def _with_shared_rows(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    located = [(found, found.suspects) for found in failures if found.same_rows is not None]
    pairs = [
        (first, second, measure.both(its_rows, their_rows))
        for (first, its_rows), (second, their_rows) in combinations(located, 2)
        if its_rows and their_rows
    ]
    counted = count_rows(examined.table, [both for _, _, both in pairs])
    others: dict[RuleId, set[RuleId]] = defaultdict(set)
    for first, second, both in pairs:
        if grouping.share_rows(first, second, counted.get(both, 0), examined.table.rows):
            others[first.rule].add(second.rule)
            others[second.rule].add(first.rule)
    return [
        replace(found, same_rows=frozenset(others[found.rule])) if found.rule in others else found
        for found in failures
    ]


def _resembles(batch: Summary | None, usual: Summary | None) -> bool:
    if not (batch and usual and batch.counts):
        return False
    if batch.quantiles and usual.quantiles:
        return usual.quantile(0.01) <= batch.quantile(0.5) <= usual.quantile(0.99)
    return sum(n for label, n in batch.counts.items() if label in usual.counts) > batch.size / 2


def _with_swaps(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    now, usual = examined.profile.summaries.get, examined.setup.reference.get
    columns = dict.fromkeys(finding.column for finding in failures if finding.column)
    odd = [name for name in columns if usual(name) and not _resembles(now(name), usual(name))]
    swaps: dict[str | None, str] = {}
    for first, second in combinations(odd[:_MOST_SWAPPED], 2):
        if _resembles(now(first), usual(second)) and _resembles(now(second), usual(first)):
            swaps |= {first: second, second: first}
    return [
        replace(found, cause="swap", involves=(*found.involves, swaps[found.column]))
        if found.column in swaps
        else found
        for found in failures
    ]


def diagnose(examined: ExaminedBatch, findings: Sequence[Finding]) -> list[Finding]:
    """The findings, with all that is known of each failure's rows and cause."""
    failures = [finding for finding in findings if finding.status == "failed"]
    diagnosed = iter(
        _with_swaps(examined, _with_shared_rows(examined, located(examined, failures)))
    )
    found = []
    for finding in findings:
        if finding.status == "failed":
            new = next(diagnosed)
            # A sample may have stood in for a validator's many failing rows.
            is_sampled = finding.count and new.suspects == finding.suspects
            finding = replace(new, count=finding.count) if is_sampled else new
        found.append(finding)
    return found
