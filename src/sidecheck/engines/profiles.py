"""Answer many measures in two scans: one aggregate over all rows, and then the rest together."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sidecheck.engines import aggregates, census, keys, placeholders, relations, summaries
from sidecheck.engines.conditions import as_finite, condition, filtered
from sidecheck.engines.queries import Answers, Query, Rows, chunks, count_of
from sidecheck.engines.repeats import marked
from sidecheck.engines.table import (
    SAMPLE_ABOVE,
    WELL_SAMPLED,
    Field,
    Reloaded,
    Table,
    Unavailable,
    Unmeasurable,
)
from sidecheck.measures import Column, Measure, Profile, Summary, measure
from sidecheck.measures.measure import LARGEST_EXACT
from sidecheck.measures.profile import NUMBERS

Totals = dict[str, Any]  # the values of aggregates over all rows, by their SQL
Values = dict[Measure, Any]
Planner = Callable[[Table, Sequence[Measure]], Iterable[Query]]

_INFINITE = 1e150


def profile(table: Table, measures: Iterable[Measure]) -> Profile:
    """Compute the measures.

    One that cannot be computed gets an error, and does not stop the others.
    """
    wanted, summarised, parts, errors = [], [], [], {}
    for item in dict.fromkeys(measures):
        if absent := [name for name in item.columns if name not in table.fields]:
            errors[item] = f"the column {absent[0]} is missing"
        elif item.name == "summary":
            summarised.append(item.columns[0])
        elif item.name == "part":
            parts.append(item)
        else:
            wanted.append(item)

    totals, values = _first_scan(table, summarised, wanted)
    ends = _ends(table, summarised, totals)
    for item in wanted:
        if item.name == "outside" and _is_within(table, item, ends, totals):
            values[item] = 0
    needed = [item for item in _for_summaries(table, summarised, ends) if item not in values]
    unanswered = [item for item in wanted if item not in values]
    _second_scan(table, needed, unanswered, values, errors)
    for item in parts:
        _attempt(_of_part, table, [item], values, errors)

    columns = {name: _column(table, name, totals, values) for name in table.fields}
    sampled = table.sample_rows if summarised else table.rows
    return Profile(
        table.rows,
        columns,
        {item: values[item] for item in (*wanted, *parts) if item in values},
        errors,
        _fingerprint(table.rows, columns),
        sampled if sampled < table.rows else None,
        table.repeated_names,
        table.form,
        table.rejected,
    )


def count_rows(table: Table, conditions: Sequence[Measure]) -> dict[Measure, int]:
    """Count the rows of each condition, without a full profile. One that fails is left out."""
    if unknown := [item for item in conditions if item not in table.counts]:
        _attempt(partial(_answers, _counts), table, unknown, table.counts, {})
    return {item: table.counts[item] for item in conditions if item in table.counts}


def count_shared(table: Table, pairs: Sequence[tuple[Measure, Measure]]) -> list[int]:
    """The rows that meet both conditions of each pair, or 0 if they cannot be counted.

    The share of a large fault's rows that meet the other condition is taken from the sample.
    """
    boths, estimates = [measure.both(*pair) for pair in pairs], {}
    unknown = [
        both for both in boths if both not in table.counts and set(both.args) <= table.counts.keys()
    ]
    if unknown and table.has_a_local_sample:
        asked = list(dict.fromkeys([*unknown, *(own for both in unknown for own in both.args)]))
        sampled: Values = {}
        _attempt(partial(_answers, partial(_counts, rows=table.sample)), table, asked, sampled, {})
        for both in unknown:
            fewer = min(both.args, key=table.counts.__getitem__)
            if both in sampled and sampled.get(fewer, 0) >= WELL_SAMPLED:
                estimates[both] = round(sampled[both] / sampled[fewer] * table.counts[fewer])
    counts = estimates | count_rows(table, [both for both in boths if both not in estimates])
    return [counts.get(both, 0) for both in boths]


def _is_numeric(field: Field) -> bool:
    return field.kind in (*NUMBERS, "timestamp")


def _as_stored(field: Field) -> str:
    return field.alias if field.kind in NUMBERS else field.number


def _spread(value: str) -> list[str]:
    return [f"min({value})", f"max({value})", f"avg({value})"]


def _basics(table: Table, summarised: Sequence[str], value: Callable[[Field], str]) -> list[str]:
    outputs, has_summary = [], set(summarised)
    for name, field in table.fields.items():
        outputs += [f"count({alias})" for alias in (field.alias, field.raw) if alias]
        if name in has_summary and _is_numeric(field):
            outputs += _spread(value(field))
        if field.kind == "decimal" and (name not in has_summary or value is as_finite):
            outputs.append(f"count({as_finite(field)})")
    return outputs


def _conditions_to_count(
    table: Table, summarised: Sequence[str], wanted: Sequence[Measure]
) -> list[Measure]:
    """The conditions for the first scan.

    A server counts all that may be needed, to avoid another scan.
    """
    counted = [item for item in wanted if item.name not in _PLANNERS]
    kinds: tuple[str, ...] = ("text", "timestamp")
    if not table.engine.server:
        # The column's minimum and maximum will show whether any value lies outside a range.
        ended = {name for name in summarised if _is_numeric(table[name])}
        counted = [m for m in counted if m.name != "outside" or m.columns[0] not in ended]
        kinds = ("text",) if table.rows > SAMPLE_ABOVE else ()
    # A sample would miss a handful of placeholders.
    searched = [name for name in summarised if table[name].kind in kinds]
    return counted + [measure.trait(name, "placeholder") for name in searched]


def _first_scan(
    table: Table, summarised: Sequence[str], wanted: Sequence[Measure]
) -> tuple[Totals, Values]:
    """Compute all that fits in one aggregate query, since decoding the batch is most of the work."""
    conditions = _conditions_to_count(table, summarised, wanted)
    repeats, metrics = [], {}
    try:
        counts = {item: count_of(condition(table, item)) for item in conditions}
        outputs = [*_basics(table, summarised, _as_stored), *counts.values()]
        if table.engine.server:
            repeats = keys.worth_screening([m for m in wanted if _planner(m) is keys.queries])
            if "parallel distinct" not in table.engine.server.lacks:
                outputs += [output for item in repeats for output in keys.screen(table, item)]
            for item in wanted:
                if item.name == "aggregate" and (total := aggregates.as_total(table, item)):
                    metrics[item] = total
        outputs += metrics.values()
        totals = table.aggregate(outputs, marked(table, conditions), sampling=bool(summarised))
        values: Values = {item: totals[output] for item, output in counts.items()}
        values |= keys.screened(table, repeats, wanted, totals)
        for item, output in metrics.items():
            values[item] = {"": (aggregates.as_number(totals[output]), table.rows)}
    except Unavailable:
        raise
    except Exception:  # any engine's error; the second scan finds the measure at fault
        return table.aggregate(_basics(table, summarised, as_finite)), {}
    return totals, values


def _spread_of(field: Field, totals: Totals) -> list[Any]:
    value = as_finite if f"avg({as_finite(field)})" in totals else _as_stored
    return [totals[output] for output in _spread(value(field))]


def _ends(table: Table, summarised: Sequence[str], totals: Totals) -> dict[str, list[float]]:
    """The least and the greatest finite value of each numeric column that has any."""
    numeric = [name for name in summarised if _is_numeric(table[name])]
    # Infinities are rare, so only a column whose extremes show one is scanned again without them.
    again = []
    for name in numeric:
        low, high, _ = _spread_of(table[name], totals)
        if low is not None and max(-float(low), float(high)) >= _INFINITE:
            finite = as_finite(table[name])
            again += [*_spread(finite), f"count({finite})"]
    totals.update(table.aggregate(again))
    ends = {name: _spread_of(table[name], totals)[:2] for name in numeric}
    return {name: list(map(float, pair)) for name, pair in ends.items() if None not in pair}


def _infinite(field: Field, totals: Totals) -> int:
    if field.kind != "decimal":
        return 0
    filled = totals[f"count({field.alias})"]
    return int(filled - totals.get(f"count({as_finite(field)})", filled))


def _is_within(
    table: Table, outside: Measure, ends: dict[str, list[float]], totals: Totals
) -> bool:
    (name,), (low, high) = outside.columns, outside.args
    if name not in ends or _infinite(table[name], totals):
        return False
    least, most = ends[name]
    is_exact = max(-least, most) < LARGEST_EXACT
    return is_exact and (low is None or low <= least) and (high is None or most <= high)


def _for_summaries(
    table: Table, summarised: Sequence[str], ends: dict[str, list[float]]
) -> Iterator[Measure]:
    """The measures that these columns' summaries are put together from."""
    for name in summarised:
        field = table[name]
        yield Measure("numbers" if _is_numeric(field) else "text", (name,))
        if field.kind == "text" and table.rows > SAMPLE_ABOVE:
            yield measure.trait(name, "placeholder")
        if name not in ends:
            continue
        low, high = ends[name]
        if field.kind == "integer" and max(-low, high) >= LARGEST_EXACT:
            yield Measure("text", (name,))
        if placeholders.are_possible(field, low, high):
            yield _placeholders_of(name, field)


def _placeholders_of(name: str, field: Field) -> Measure:
    if field.kind in NUMBERS:
        return Measure("placeholders", (name,))
    return measure.trait(name, "placeholder")


def _by_planner(measures: Sequence[Measure]) -> dict[Planner, list[Measure]]:
    groups = defaultdict(list)
    for item in measures:
        groups[_planner(item)].append(item)
    return groups


def _plan_all(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    for planner, group in _by_planner(measures).items():
        yield from planner(table, group)


def _answers(planner: Planner, table: Table, measures: Sequence[Measure]) -> Answers:
    return table.answer(lambda rows: planner(rows, measures))


def _second_scan(
    table: Table,
    needed: Sequence[Measure],
    wanted: Sequence[Measure],
    values: Values,
    errors: dict[Measure, str],
) -> None:
    """Compute the remaining measures.

    Errors in `needed` ones are raised, as a profile requires them.
    """
    if table.engine.server:
        try:
            values.update(_answers(_plan_all, table, [*needed, *wanted]))
            return
        except Unavailable:
            raise
        except Exception:  # the measure at fault is found below
            pass
    values.update(_answers(_plan_all, table, needed))
    for planner, group in _by_planner(wanted).items():
        _attempt(partial(_answers, planner), table, group, values, errors)


def _attempt(
    answer: Callable[[Table, Sequence[Measure]], Answers],
    table: Table,
    group: Sequence[Measure],
    values: Values,
    errors: dict[Measure, str],
) -> None:
    try:
        values.update(dict(answer(table, group)))
    except Unavailable:
        raise
    except Exception as error:  # bisect to find the measure at fault
        if len(group) > 1:
            for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                _attempt(answer, table, half, values, errors)
        elif isinstance(error, Unmeasurable):
            errors[group[0]] = str(error)
        else:
            errors[group[0]] = table.why_not(lambda rows: list(answer(rows, group)))


def _summary(name: str, field: Field, totals: Totals, values: Values) -> Summary | None:
    as_text: Summary | None = values.get(Measure("text", (name,)))
    summary: Summary | None = values.get(Measure("numbers", (name,)))
    if summary is None:
        return None if _is_numeric(field) else as_text
    spread = _spread_of(field, totals)
    if None in spread:  # on a server without snapshots, values arrived between the two scans
        raise Reloaded
    low, high, mean = (float(total) + 0.0 for total in spread)
    summary = summaries.with_mean(replace(summary, min=low, max=high), mean, field.single)
    return summaries.recounted(summary, as_text) if as_text else summary


def _column(table: Table, name: str, totals: Totals, values: Values) -> Column:
    field = table[name]
    filled, unreadable = totals[f"count({field.alias})"], totals.get(f"count({field.raw})", 0)
    infinite, summary = _infinite(field, totals), _summary(name, field, totals, values)
    counted = values.get(_placeholders_of(name, field), 0 if _is_numeric(field) else None)
    if summary and counted is not None and filled > infinite:
        summary = summaries.with_placeholders(summary, counted / (filled - infinite))
    nulls = table.rows - filled - unreadable
    return Column(
        field.kind, field.stored, nulls, unreadable, infinite, summary, field.zone, field.unit
    )


def _fingerprint(rows: int, columns: dict[str, Column]) -> str:
    """A checksum of the batch's statistics, which is the same in any format, engine or row order."""

    def marks(summary: Summary) -> object:
        mean = summary.mean and f"{summary.mean:.9g}"
        return summary.min, summary.max, mean, summary.counts, summary.traits.get("digest")

    parts = [(name, c.nulls, c.summary and marks(c.summary)) for name, c in sorted(columns.items())]
    return hashlib.sha256(repr((rows, parts)).encode()).hexdigest()[:16]


def _read_counts(measures: Sequence[Measure], found: Rows) -> Answers:
    return zip(measures, map(int, found[0]), strict=True)


def _counts(table: Table, measures: Sequence[Measure], rows: str | None = None) -> Iterator[Query]:
    for chunk in chunks(measures, table.width):
        outputs = [count_of(condition(table, item)) for item in chunk]
        yield Query([], outputs, marked(table, chunk, rows), partial(_read_counts, chunk))


def _of_part(table: Table, measures: Sequence[Measure]) -> Answers:
    for item in measures:
        where, *wanted = item.args
        yield item, profile(filtered(table, where), wanted)


# Any other measure is a condition, whose rows are counted.
_PLANNERS: dict[str, Planner] = {
    "numbers": summaries.of_numbers,
    "text": summaries.of_text,
    "placeholders": placeholders.among_numbers,
    "shapes": summaries.shapes,
    "repeats": keys.queries,
    "duplicates": keys.queries,
    "aggregate": aggregates.queries,
    "by_segment": relations.by_segment,
    "by_entity": relations.by_entity,
    "correlation": relations.correlations,
    "scatter": relations.scatters,
    "conflicts": relations.conflicts,
    "latest_times": census.latest_times,
}


def _planner(item: Measure) -> Planner:
    return _PLANNERS.get(item.name, _counts)
