"""Answer many measures in few scans."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sidecheck.engines import aggregates, placeholders, relations, summaries
from sidecheck.engines.conditions import (
    as_finite,
    condition,
    counts_first,
    filtered,
    joins,
    key_of,
    suspects,
)
from sidecheck.engines.relations import Answers
from sidecheck.engines.table import SAMPLE_ABOVE, Field, Table, Unavailable, Unmeasurable
from sidecheck.measures import Column, Measure, Profile, Summary
from sidecheck.measures.measure import trait
from sidecheck.measures.profile import NUMBERS

Totals = dict[str, Any]  # the values of aggregates over all rows, by their SQL


def profile(table: Table, measures: Iterable[Measure]) -> Profile:
    """A measure that cannot be computed gets an error, and never stops the others."""
    groups: dict[Callable[..., Answers], list[Measure]] = defaultdict(list)
    summarised, errors = [], {}
    for measure in dict.fromkeys(measures):
        if absent := [name for name in measure.columns if name not in table.fields]:
            errors[measure] = f"the column {absent[0]} is missing"
        elif measure.name == "summary":
            summarised.append(measure.columns[0])
        else:
            groups[_ANSWERS.get(measure.name, _count)].append(measure)
    numeric = [name for name in summarised if table[name].kind in (*NUMBERS, "timestamp")]
    values: dict[Measure, Any] = {}
    # A column's ends will show whether any value lies outside a range.
    ended = set(numeric)
    ranges = {m: None for m in groups[_count] if m.name == "outside" and m.columns[0] in ended}
    counts, groups[_count] = [m for m in groups[_count] if m not in ranges], list(ranges)
    words = {}  # a sample would miss a handful of placeholders
    if table.rows > SAMPLE_ABOVE:
        texts = [name for name in summarised if table[name].kind == "text"]
        words = {name: _counted(table, trait(name, "placeholder")) for name in texts}
    try:  # decoding the batch is most of the work, so one scan serves all that it can
        counted = {measure: _counted(table, measure) for measure in counts}
        outputs = [*_basics(table, numeric, _as_stored), *counted.values(), *words.values()]
        totals = table.aggregate(outputs, joins(table, counts), sampling=bool(summarised))
        values = {key: totals[output] for key, output in counted.items()}
    except Unavailable:
        raise
    except Exception:  # each engine has its own errors; the measure at fault is found below
        totals = table.aggregate([*_basics(table, numeric, as_finite), *words.values()])
        groups[_count] += counts
    columns = _columns(table, summarised, numeric, totals)
    columns |= _with_placeholders(
        table, columns, {name: totals[sql] for name, sql in words.items()}
    )
    values |= {m: 0 for m in ranges if _is_within(columns[m.columns[0]], *m.args)}
    for answer, group in groups.items():
        if unanswered := [measure for measure in group if measure not in values]:
            _attempt(answer, table, unanswered, values, errors)
    sampled = table.sample_rows if summarised else table.rows
    return Profile(
        table.rows,
        columns,
        values,
        errors,
        _fingerprint(table.rows, columns),
        sampled if sampled < table.rows else None,
        table.repeated_names,
        table.form,
        table.rejected,
        table.undated,
    )


def count_rows(table: Table, conditions: Sequence[Measure]) -> dict[Measure, int]:
    """Reads only the columns that they name. One that cannot be computed is left out."""
    values: dict[Measure, int] = {}
    _attempt(_count, table, conditions, values, {})
    return values


def _is_within(column: Column, low: float | None, high: float | None) -> bool:
    if column.infinite or not column.summary:
        return False
    least, most = column.summary.ends
    exact = max(-least, most) < 2**53
    return exact and (low is None or low <= least) and (high is None or most <= high)


def _attempt(
    answer: Callable[..., Answers],
    table: Table,
    group: Sequence[Measure],
    values: dict[Measure, Any],
    errors: dict[Measure, str],
) -> None:
    try:
        values.update(dict(answer(table, group)))
    except Unavailable:
        raise
    except Exception as error:  # halving finds the measure at fault
        if len(group) == 1:
            if isinstance(error, Unmeasurable):
                errors[group[0]] = str(error)
            else:
                errors[group[0]] = table.why_not(lambda rows: list(answer(rows, group)))
            return
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            _attempt(answer, table, half, values, errors)


def _as_stored(field: Field) -> str:
    return field.alias if field.kind in NUMBERS else field.number


def _spread(value: str) -> list[str]:
    return [f"min({value})", f"max({value})", f"avg({value})"]


def _basics(table: Table, numeric: Sequence[str], value: Callable[[Field], str]) -> list[str]:
    fields = table.fields.values()
    outputs = [f"count({alias})" for field in fields for alias in (field.alias, field.raw) if alias]
    outputs += [output for name in numeric for output in _spread(value(table[name]))]
    known = set(numeric)
    return outputs + [
        f"count({as_finite(field)})"
        for name, field in table.fields.items()
        if field.kind == "decimal" and (name not in known or value is as_finite)
    ]


def _columns(
    table: Table, summarised: Sequence[str], numeric: Sequence[str], totals: Totals
) -> dict[str, Column]:
    # Infinities are rare, so only a column whose ends show one is scanned again without them.
    ends = {name: map(totals.get, _spread(_as_stored(table[name]))[:2]) for name in numeric}
    again = [table[name] for name in numeric if any(abs(end or 0) >= 1e150 for end in ends[name])]
    totals |= table.aggregate(
        [
            sql
            for field in again
            for sql in (*_spread(as_finite(field)), f"count({as_finite(field)})")
        ]
    )
    textual = [name for name in summarised if table[name].kind in ("text", "boolean")]
    shapes = dict([*summaries.of_numbers(table, numeric), *summaries.of_text(table, textual)])
    columns = {}
    for name, field in table.fields.items():
        filled, unreadable = totals[f"count({field.alias})"], totals.get(f"count({field.raw})", 0)
        summary, finite = shapes.get(name), filled
        if field.kind == "decimal":
            finite = totals.get(f"count({as_finite(field)})", filled)
        if summary and summary.quantiles:
            value = as_finite if f"avg({as_finite(field)})" in totals else _as_stored
            low, high, mean = (float(totals[output]) + 0.0 for output in _spread(value(field)))
            summary = summaries.with_mean(replace(summary, min=low, max=high), mean, field.single)
            if field.kind == "integer" and max(-low, high) >= 2**53:
                summary = summaries.recounted(table, name, summary)
        nulls = table.rows - filled - unreadable
        columns[name] = Column(
            field.kind,
            field.stored,
            nulls,
            unreadable,
            filled - finite,
            summary,
            field.zone,
            field.unit,
        )
    return columns


def _with_placeholders(
    table: Table, columns: dict[str, Column], words: dict[str, int]
) -> dict[str, Column]:
    """The columns whose placeholders are counted on all rows. `words` has the counts for text."""
    shapes = {name: column.summary for name, column in columns.items() if column.summary}
    ends = {name: summary.ends for name, summary in shapes.items() if summary.quantiles}
    counts = dict.fromkeys(ends, 0) | placeholders.count(table, ends) | words
    found = {}
    for name in counts.keys() & shapes.keys():
        column = columns[name]
        share = counts[name] / (table.rows - column.nulls - column.unreadable - column.infinite)
        found[name] = replace(column, summary=summaries.with_placeholders(shapes[name], share))
    return found


def _fingerprint(rows: int, columns: dict[str, Column]) -> str:
    """From the numbers, not the bytes, so it holds across formats, engines and row orders."""

    def marks(summary: Summary) -> object:
        mean = summary.mean and f"{summary.mean:.9g}"
        return summary.min, summary.max, mean, summary.counts, summary.traits.get("digest")

    parts = [(name, c.nulls, c.summary and marks(c.summary)) for name, c in sorted(columns.items())]
    return hashlib.sha256(repr((rows, parts)).encode()).hexdigest()[:16]


def _counted(table: Table, measure: Measure) -> str:
    return f"count(CASE WHEN {condition(table, measure)} THEN 1 END)"


def _count(table: Table, measures: Sequence[Measure]) -> Answers:
    outputs = {measure: _counted(table, measure) for measure in measures}
    totals = table.aggregate(list(outputs.values()), joins(table, measures))
    return ((measure, totals[output]) for measure, output in outputs.items())


def _repeats(table: Table, measures: Sequence[Measure]) -> Answers:
    keys: list[str] = []  # for each key without repeats, the rows that it covers
    for measure in sorted(measures, key=lambda measure: not measure.columns):
        gaps = (f"SELECT 1 FROM {table.whole} WHERE NOT ({filled}) LIMIT 1" for filled in keys)
        if not measure.columns and not all(map(table.run, gaps)):
            yield measure, 0  # rows that differ in a key cannot be duplicates
            continue
        key, filled = key_of(table, measure)
        extra = 0
        if rows := suspects(table, measure):
            groups = f"SELECT count(*) AS n FROM {rows} WHERE {filled} GROUP BY {key}"
            at_fault = "n" if counts_first(measure) else "n - 1"
            query = f"SELECT sum({at_fault}) FROM ({groups}) AS g WHERE n > 1"
            extra = int(table.run(query)[0][0] or 0)
        keys += [] if extra else [filled]
        yield measure, extra


def _shapes(table: Table, measures: Sequence[Measure]) -> Answers:
    columns = [measure.columns[0] for measure in measures]
    return zip(measures, summaries.shapes(table, columns), strict=True)


def _parts(table: Table, measures: Sequence[Measure]) -> Answers:
    for measure in measures:
        where, *wanted = measure.args
        yield measure, profile(filtered(table, where), wanted)


_ANSWERS: dict[str, Callable[..., Answers]] = {
    "part": _parts,
    "repeats": _repeats,
    "duplicates": _repeats,
    "shapes": _shapes,
    "aggregate": aggregates.answer,
    "by_segment": relations.by_segment,
    "correlation": relations.correlations,
    "conflicts": relations.conflicts,
}
