"""Measures of two columns together."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from math import isfinite, sqrt

from sidecheck.engines.conditions import as_finite
from sidecheck.engines.queries import Answers, Query, Rows, by_index, chunks, stacked
from sidecheck.engines.table import Field, Table
from sidecheck.measures import Measure
from sidecheck.measures.measure import GROUPS, Segment
from sidecheck.measures.profile import NUMBERS

_LOG_STEPS = 1e6
_SEGMENT_ROWS = 4
_SEGMENT_PARTS = 100  # a segment has at least one row in this many


def _distinct(measures: Sequence[Measure], place: int) -> list[str]:
    return list(dict.fromkeys(measure.columns[place] for measure in measures))


def _log_size(field: Field) -> str:
    """SQL for the logarithm of a value's magnitude. It is null for 0 and for infinity."""
    size = f"abs({field.number})" if field.kind in NUMBERS else "1"
    return f"CASE WHEN {size} BETWEEN 1e-300 AND 1e150 THEN ln({size}) END"


def _read_segments(measures: Sequence[Measure], found: Rows) -> Answers:
    segments, columns = _distinct(measures, 0), _distinct(measures, 1)
    by_segment = by_index(found, place=1)
    outputs = {place: list(zip(*rows, strict=True)) for place, rows in by_segment.items()}
    for measure in measures:
        segment, column = measure.columns
        if (own := outputs.get(segments.index(segment))) is None:
            yield measure, {}
            continue
        start = 3 + 3 * columns.index(column)
        labels, rows, (filled, nonzero, log_sizes) = own[0], own[2], own[start : start + 3]
        # Engines differ in a logarithm's last digits.
        sizes = [size and round(size * _LOG_STEPS) / _LOG_STEPS for size in log_sizes]
        parts = map(Segment, map(int, rows), map(int, filled), map(int, nonzero), sizes)
        yield measure, dict(zip(labels, parts, strict=True))


def by_segment(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    for columns in chunks(sorted(_distinct(measures, 1)), table.width // 3):
        group = [measure for measure in measures if measure.columns[1] in columns]
        logs, carried, outputs = "", "", []
        for number, column in enumerate(_distinct(group, 1)):
            field, log = table[column], f"l{number}"
            logs += f", {_log_size(field)} AS {log}"
            carried += f", {field.alias}, {log}"
            outputs += [f"count({field.alias})", f"count({log})", f"avg({log})"]
        labels = [table[segment].text for segment in _distinct(group, 0)]
        long = stacked(f"(SELECT *{logs} FROM {table.sample}) AS t", labels, carried)
        names = [f"stat{number}" for number in range(len(outputs))]
        named = ", ".join(f"{sql} AS {name}" for sql, name in zip(outputs, names, strict=True))
        groups = f"SELECT i, v, count(*) AS n, {named} FROM ({long}) AS l GROUP BY i, v"
        sized = f"SELECT *, sum(n) OVER (PARTITION BY i) AS total FROM ({groups}) AS g"
        is_large = f"n >= {_SEGMENT_ROWS} AND n * {_SEGMENT_PARTS} >= total"
        source = f"({sized}) AS s WHERE v IS NOT NULL AND {is_large}"
        yield Query(["v"], ["i", "n", *names], source, partial(_read_segments, group))


def _read_entities(measures: Sequence[Measure], found: Rows) -> Answers:
    for place, measure in enumerate(measures):
        sums, rows = [0.0] * GROUPS, [0] * GROUPS
        for digit, *cells in found:
            group = int(digit, 16) % GROUPS
            sums[group] += cells[2 * place] or 0
            rows[group] += int(cells[2 * place + 1])
        yield (
            measure,
            [[round(total / (n or 1), 5), n] for total, n in zip(sums, rows, strict=True)],
        )


def by_entity(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    """Measure entities on all rows, since two samples would hold different ones.

    They are bucketed by MD5, which is the same on every engine.
    """
    for key, alike in groupby(measures, lambda measure: measure.columns[1:]):
        for group in chunks(list(alike), table.width // 2):
            name = " || '|' || ".join(f"coalesce({table[column].text}, '')" for column in key)
            logs, outputs = "", []
            for number, measure in enumerate(group):
                logs += f", {_log_size(table[measure.columns[0]])} AS l{number}"
                outputs += [f"sum(l{number})", f"count(l{number})"]
            rows = f"SELECT left(md5({name}), 1) AS digit{logs} FROM {table.whole}"
            source = f"({rows}) AS e GROUP BY digit"
            yield Query(["digit"], outputs, source, partial(_read_entities, group))


def _read_correlations(measures: Sequence[Measure], found: Rows) -> Answers:
    for measure, value in zip(measures, found[0], strict=True):
        yield measure, round(value, 4) if value is not None and isfinite(value) else None


def correlations(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    for group in chunks(measures, table.width):
        ranks = []
        for column in dict.fromkeys([*_distinct(group, 0), *_distinct(group, 1)]):
            field = table[column]
            rank = f"CAST(rank() OVER (ORDER BY {as_finite(field)}) AS DOUBLE)"
            ranks.append(f"CASE WHEN {field.alias} IS NOT NULL THEN {rank} END AS r{field.alias}")
        outputs = []
        for measure in group:
            first, second = (table[column].alias for column in measure.columns)
            outputs.append(f"corr(r{first}, r{second})")
        source = f"(SELECT {', '.join(ranks)} FROM {table.sample}) AS r"
        yield Query([], outputs, source, partial(_read_correlations, group))


def _read_scatters(measures: Sequence[Measure], found: Rows) -> Answers:
    for measure, mean, square in zip(measures, found[0][::2], found[0][1::2], strict=True):
        yield measure, None if mean is None else round(sqrt(max(square - mean**2, 0)), 4)


def scatters(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    for group in chunks(measures, table.width // 2):
        logs, outputs = [], []
        for column in dict.fromkeys([*_distinct(group, 0), *_distinct(group, 1)]):
            logs.append(f"{_log_size(table[column])} AS l{table[column].alias}")
        for measure in group:
            first, second = (table[column].alias for column in measure.columns)
            ratio = f"(l{first} - l{second})"
            outputs += [f"avg({ratio})", f"avg({ratio} * {ratio})"]
        source = f"(SELECT {', '.join(logs)} FROM {table.sample}) AS r"
        yield Query([], outputs, source, partial(_read_scatters, group))


def _read_conflicts(measures: Sequence[Measure], found: Rows) -> Answers:
    total, *mixed = found[0]
    for measure, count in zip(measures, mixed, strict=True):
        yield measure, [int(count), int(total)] if total else None


def conflicts(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    ordered = sorted(measures, key=lambda measure: measure.columns)
    for key, alike in groupby(ordered, lambda measure: measure.columns[0]):
        for group in chunks(list(alike), table.width):
            mixed = []
            for number, measure in enumerate(group):
                field = table[measure.columns[1]]
                value = field.text if field.kind == "boolean" else field.alias
                mixed.append(
                    f"CASE WHEN min({value}) <> max({value}) THEN 1 ELSE 0 END AS m{number}"
                )
            alias = table[key].alias
            keys = (
                f"SELECT {', '.join(mixed)} FROM {table.sample} WHERE {alias} IS NOT NULL "
                f"GROUP BY {alias} HAVING count(*) > 1"
            )
            sums = [f"sum(m{number})" for number in range(len(group))]
            yield Query([], ["count(*)", *sums], f"({keys}) AS k", partial(_read_conflicts, group))
