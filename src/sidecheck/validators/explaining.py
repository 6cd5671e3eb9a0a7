"""Say where a failure lies and what may have caused it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from math import log

from sidecheck.checks import Rule, Setup
from sidecheck.engines import Table, locating, profile
from sidecheck.errors import first_line
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Every, Period
from sidecheck.reports import Finding, words
from sidecheck.validators.observing import time_column_of

_MOST_EXPLAINED = 12
_MOST = 0.8
_FACTORS = (10, 60, 100, 1000, 3600, 1e4, 1e6, 1e9)


@dataclass(frozen=True)
class Scene:
    table: Table
    profile: Profile  # with its labels
    setup: Setup
    rules: Sequence[Rule]

    def shown(self, column: str) -> bool:
        hidden = self.setup.sensitive | self.setup.excluded
        return column in self.table.fields and column not in hidden

    def labelled(self, column: str) -> bool:
        return self.shown(column) and self.setup.roles.get(column) == "category"

    def public(self, column: str) -> bool:
        return self.shown(column) and self.setup.roles.get(column) in ("category", "measure")

    @property
    def time(self) -> str | None:
        column = time_column_of(self.profile)
        return column if column and self.shown(column) else None

    @property
    def key(self) -> list[str]:
        """The columns by which a person would look a row up."""
        for rule in self.rules:
            own = [rule.column or ""] if rule.check == "unique" else []
            columns: list[str] = getattr(rule.settings, "columns", own)
            if columns and all(map(self.shown, columns)):
                return list(columns)
        names = [
            name for name, role in self.setup.roles.items() if role in ("identifier", "counter")
        ]
        return list(filter(self.shown, [*list(names or self.setup.roles)[:2], self.time or ""]))


def _segment(
    scene: Scene, finding: Finding, rows: Measure, count: int
) -> tuple[str, str, int] | None:
    summaries = scene.profile.summaries
    grouped = [
        name
        for name, role in scene.setup.roles.items()
        if role in ("category", "identifier") and name in summaries and summaries[name].distinct > 1
    ]
    named = [*scene.setup.segments, *grouped]
    # Small codes, such as a shop's number, cannot be told from counts. They are the last resort.
    codes = [
        n
        for n, s in summaries.items()
        if scene.table[n].kind == "integer" and 1 < s.distinct <= 150
    ]
    names = [n for n in dict.fromkeys([*named, *codes]) if n != finding.column]
    found = [
        (name in named, hits, -size, -index, name, label)
        for index, name in enumerate(list(filter(scene.shown, names))[:8])
        for label, hits, size in filter(None, [locating.top_label(scene.table, rows, name)])
        if hits >= _MOST * count
        and 1 < size <= scene.table.rows / 2
        and (size / scene.table.rows) ** (hits - 1) < 0.01  # so few rows could meet by chance
    ]
    if not found:
        return None
    _, hits, _, _, name, label = max(found)
    return name, label, hits


def _span(scene: Scene, rows: Measure, count: int) -> tuple[datetime, datetime, int, Every] | None:
    """The stretch that holds most of the rows, and least of the batch's others."""
    if scene.time is None:
        return None
    first, last = scene.profile.summaries[scene.time].ends
    days = (last - first) / 86400
    every: Every = "hour" if days <= 3 else "day" if days <= 200 else "month"
    buckets = locating.over_time(scene.table, rows, scene.time, every)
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


def _causes(scene: Scene, finding: Finding, rows: Measure, count: int) -> Iterator[tuple[str, str]]:
    """Each as a name and a sentence, the likeliest first."""
    column, table = finding.column, scene.table
    if column is None or not scene.shown(column) or finding.check in ("null_share", "unique"):
        return
    top = locating.top_label(table, rows, column)
    numeric = table[column].kind in NUMBERS
    same = top is not None and top[1] >= _MOST * count
    if top and same and finding.check == "special_share":
        yield "placeholder", f"They read {words.quoted(top[0])}: a placeholder for a missing value?"
    if not numeric or not scene.public(column) or finding.check in ("special_share", "type"):
        return
    reference = scene.setup.reference(column)
    if count < table.rows / 2 and finding.check != "level":
        here = locating.median_of(table, rows, column, inside=True)
        usual = locating.median_of(table, rows, column, inside=False)
    else:
        here = scene.profile.summaries[column].quantile(0.5)
        usual = reference.quantile(0.5) if reference and reference.quantiles else None
    # The far tail of a wide column always looks like some multiple of its middle.
    if here and usual and here / usual > 0 and count > 1:
        for factor in _FACTORS:
            if abs(abs(log(here / usual)) - log(factor)) < 0.2:
                way = "large" if abs(here) > abs(usual) else "small"
                yield (
                    "unit",
                    (
                        f"They are near {words.number(here, 3)}, about {factor:,.0f} times too {way}: "
                        "a change of unit?"
                    ),
                )
    if finding.check == "level":
        return
    if top and same:
        yield "value", f"{'It is' if count == 1 else 'They are'} {words.number(float(top[0]))}."
    elif here is not None and count < table.rows / 2:
        yield "value", f"They are near {words.number(here, 3)}."


def _portion(hits: int, count: int) -> str:
    return "All" if hits == count else f"Most ({words.share(hits / count)})"


def _columns_in(scene: Scene, finding: Finding, rows: Measure) -> list[str]:
    if rows.name == "violates":
        return [name for name in scene.table.fields if name in rows.args[0]]
    return list(rows.columns) if finding.column is None else [finding.column]


def _explain(scene: Scene, finding: Finding, rows: Measure) -> Finding:
    segment = None
    if rows.name == "outermost":
        label = scene.profile.get(measure.by_segment(*rows.columns))["labels"][rows.args[0]]
        segment, rows = (rows.columns[0], label), measure.among(rows.columns[0], [label])
    count = finding.count or profile(scene.table, [rows]).get(rows)
    if not count:
        return finding
    said: list[tuple[str, bool]] = []  # each sentence, and whether it may leave the store
    if segment and scene.shown(segment[0]):
        said.append((f"It is {segment[0]} {segment[1]}.", scene.labelled(segment[0])))
    elif found := _segment(scene, finding, rows, count):
        segment = found[:2]
        said.append(
            (
                f"{_portion(found[2], count)} come from {found[0]} {found[1]}.",
                scene.labelled(found[0]),
            )
        )
    shown = list(
        dict.fromkeys([*scene.key, *filter(scene.shown, _columns_in(scene, finding, rows))])
    )
    examples = tuple(locating.examples(scene.table, rows, shown)) if shown else ()
    if rows.name == "unreadable" and examples and "line" in examples[0]:
        said.append((f"The first is on line {examples[0]['line']}.", True))
    span = None
    if count >= 5 and (when := _span(scene, rows, count)):
        span = str(Period(when[0], when[3])), str(Period(when[1], when[3]))
        stretch = f"in {span[0]}" if span[0] == span[1] else f"from {span[0]} to {span[1]}"
        said.append((f"{_portion(when[2], count)} fall {stretch}.", True))
    cause, sentence = next(_causes(scene, finding, rows, count), (None, ""))
    said.append((sentence, True))
    hidden = f"It lies in one {segment[0]}." if segment else ""
    return replace(
        finding,
        message=" ".join(filter(None, [finding.message, *(text for text, _ in said)])),
        redacted=None
        if all(public for _, public in said)
        else " ".join(filter(None, [finding.message, *(t if ok else hidden for t, ok in said)])),
        count=count,
        segment=segment if segment and scene.shown(segment[0]) else None,
        span=span,
        cause=finding.cause or (cause if cause != "value" else None),
        examples=examples,
        suspects=rows,
    )


def explain(scene: Scene, findings: Sequence[Finding]) -> list[Finding]:
    explained, budget = [], _MOST_EXPLAINED
    for finding in findings:
        if finding.status == "failed" and finding.suspects and budget:
            budget -= 1
            try:
                finding = _explain(scene, finding, finding.suspects)
            except Exception as error:  # the verdict stands without its explanation
                message = f"{finding.message} (It could not be located: {first_line(error)})"
                finding = replace(finding, message=message, redacted=finding.message)
        explained.append(finding)
    return explained
