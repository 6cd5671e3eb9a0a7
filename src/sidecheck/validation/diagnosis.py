"""Find where each failure lies, what may have caused it, and which failures share their rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate, combinations
from typing import Any

from sidecheck.engines.conditions import filtered
from sidecheck.engines.locations import Location, RowSearch, locate
from sidecheck.engines.profiles import count_shared
from sidecheck.engines.table import Unavailable
from sidecheck.measures import Measure, Summary, measure
from sidecheck.periods import Every, Period
from sidecheck.privacy.redact import Audience
from sidecheck.reports import Finding, Phrase, RuleId, grouping, say
from sidecheck.validation import extents
from sidecheck.validation.clues import MAY_BE_A_UNIT, Clue, clue, sought_values
from sidecheck.validation.examined import MOST, ExaminedBatch, segmenting

_MOST_EXPLAINED = 12
_MOST_SWAPPED = 30  # the most columns that are searched for a swapped pair
_BY_CHANCE = 0.01  # a segment is named only if chance would put the rows in it less often than this
_LEAST_FOR_A_SPAN = 5


def _segment(
    examined: ExaminedBatch, finding: Finding, location: Location, count: int
) -> tuple[str, str, int] | None:
    (names, named), found = segmenting(examined, finding), []
    for name in names:
        label, hits, size = location.label(name, MOST * count)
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
    labelled, sought = segmenting(examined, finding)[0], sought_values(examined, finding, rows)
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
    if finding.factor:  # already described by `extents.widened`
        values = Clue(factor=finding.factor)
        phrases += [say("text", text=detail) for detail in finding.details]
    else:
        values = clue(examined, finding, rows, location, count)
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
        found = locate(own.table, searches, examined.clock, MOST)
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


def located(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    """Each failure with its rows, and where they lie."""
    found = _explained(examined, failures)
    reach, widened = extents.of(examined, found), {}
    for index, (judged, explained) in enumerate(zip(failures, found, strict=True)):
        extent = reach.get(judged.rule)
        if extent and (judged.count, explained.factor) != (extent.count, extent.factor):
            is_said = any(own.count and own.rule in extent.rules for own in failures)
            widened[index] = extents.widened(examined, judged, extent, is_said)
    for index, explained in zip(widened, _explained(examined, list(widened.values())), strict=True):
        found[index] = explained
    return found


def _with_shared_rows(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    located = [
        (found, found.suspects)
        for found in failures
        if found.suspects and found.same_rows is not None
    ]
    pairs = list(combinations(located, 2))
    counts = count_shared(examined.table, [(ours, theirs) for (_, ours), (_, theirs) in pairs])
    others: dict[RuleId, set[RuleId]] = defaultdict(set)
    for ((first, _), (second, _)), shared in zip(pairs, counts, strict=True):
        if grouping.share_rows(first, second, shared, examined.table.rows):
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
