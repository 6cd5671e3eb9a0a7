"""Answer many measures in few scans."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sidecheck.engines import relations, summaries
from sidecheck.engines.conditions import as_finite, condition, joins, key_of
from sidecheck.engines.relations import Answers
from sidecheck.engines.stacking import chunks
from sidecheck.engines.table import OUTPUTS, Table, Unavailable
from sidecheck.errors import first_line
from sidecheck.measures import Column, Measure, Profile, Summary
from sidecheck.measures.profile import NUMBERS


def profile(table: Table, measures: Iterable[Measure]) -> Profile:
    """A measure that cannot be computed gets an error, and never stops the others."""
    groups: dict[Callable[..., Answers], list[Measure]] = defaultdict(list)
    summarised, errors = [], {}
    for measure in dict.fromkeys(measures):
        if absent := [name for name in measure.columns if name not in table.fields]:
            errors[measure.key] = f"the column {absent[0]} is missing"
        elif measure.name == "summary":
            summarised.append(measure.columns[0])
        else:
            groups[_ANSWERS.get(measure.name, _count)].append(measure)
    columns = _columns(table, summarised)
    values: dict[str, Any] = {}
    for answer, group in groups.items():
        _attempt(answer, table, group, values, errors)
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
    )


def _attempt(
    answer: Callable[..., Answers],
    table: Table,
    group: Sequence[Measure],
    values: dict[str, Any],
    errors: dict[str, str],
) -> None:
    try:
        values.update({measure.key: value for measure, value in answer(table, group)})
    except Unavailable:
        raise
    except Exception as error:  # each engine has its own errors; halving finds the measure at fault
        if len(group) == 1:
            errors[group[0].key] = first_line(error)
            return
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            _attempt(answer, table, half, values, errors)


def aggregate(table: Table, outputs: Sequence[str], joined: str = "") -> list[Any]:
    return [
        value
        for chunk in chunks(outputs, OUTPUTS)
        for value in table.run(f"SELECT {', '.join(chunk)} FROM {table.relation}{joined}")[0]
    ]


def _columns(table: Table, summarised: Sequence[str]) -> dict[str, Column]:
    numeric = [name for name in summarised if table[name].kind in (*NUMBERS, "timestamp")]
    textual = [name for name in summarised if table[name].kind in ("text", "boolean")]
    shapes = dict([*summaries.of_numbers(table, numeric), *summaries.of_text(table, textual)])
    outputs = {}
    for name, field in table.fields.items():
        outputs[name, "filled"] = f"count({field.alias})"
        if field.raw:
            outputs[name, "unreadable"] = f"count({field.raw})"
        if field.kind == "decimal":
            outputs[name, "finite"] = f"count({as_finite(field)})"
    for name in numeric:
        outputs |= {(name, f): f"{f}({as_finite(table[name])})" for f in ("min", "max", "avg")}
    found = dict(zip(outputs, aggregate(table, list(outputs.values())), strict=True))
    columns = {}
    for name, field in table.fields.items():
        filled, unreadable = found[name, "filled"], found.get((name, "unreadable"), 0)
        summary = shapes.get(name)
        if summary and (name, "min") in found:
            low, high, mean = (found[name, part] + 0.0 for part in ("min", "max", "avg"))
            summary = replace(summary, min=low, max=high, mean=float(f"{mean:.12g}"))
            if field.kind == "integer" and max(-low, high) >= 2**53:
                summary = summaries.recounted(table, name, summary)
        infinite = filled - found.get((name, "finite"), filled)
        nulls = table.rows - filled - unreadable
        columns[name] = Column(field.kind, field.stored, nulls, unreadable, infinite, summary)
    return columns


def _fingerprint(rows: int, columns: dict[str, Column]) -> str:
    """From the numbers, not the bytes, so it holds across formats, engines and row orders."""

    def marks(summary: Summary) -> object:
        mean = summary.mean and f"{summary.mean:.9g}"
        return summary.min, summary.max, mean, summary.counts, summary.traits.get("digest")

    parts = [(name, c.nulls, c.summary and marks(c.summary)) for name, c in sorted(columns.items())]
    return hashlib.sha256(repr((rows, parts)).encode()).hexdigest()[:16]


def _count(table: Table, measures: Sequence[Measure]) -> Answers:
    outputs = [f"count(CASE WHEN {condition(table, m)} THEN 1 END)" for m in measures]
    return zip(measures, aggregate(table, outputs, joins(table, measures)), strict=True)


def _repeats(table: Table, measures: Sequence[Measure]) -> Answers:
    has_key = False
    for measure in sorted(measures, key=lambda measure: not measure.columns):
        if has_key and not measure.columns:  # rows that differ in a key cannot be duplicates
            yield measure, 0
            continue
        key, filled = key_of(table, measure)
        extra = 0
        if suspects := table.engine.narrow(table.relation, key, filled):
            groups = f"SELECT count(*) AS n FROM {suspects} WHERE {filled} GROUP BY {key}"
            extra = int(table.run(f"SELECT sum(n - 1) FROM ({groups}) AS g")[0][0] or 0)
        if measure.columns and not extra and not has_key:
            has_key = not table.run(f"SELECT 1 FROM {table.relation} WHERE NOT ({filled}) LIMIT 1")
        yield measure, extra


def _shapes(table: Table, measures: Sequence[Measure]) -> Answers:
    columns = [measure.columns[0] for measure in measures]
    return zip(measures, summaries.shapes(table, columns), strict=True)


_ANSWERS: dict[str, Callable[..., Answers]] = {
    "repeats": _repeats,
    "duplicates": _repeats,
    "shapes": _shapes,
    "by_segment": relations.by_segment,
    "correlation": relations.correlations,
    "conflicts": relations.conflicts,
}
