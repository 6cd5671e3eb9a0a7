"""Measures of two columns together."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import isfinite
from typing import Any

from sidecheck.engines.conditions import as_finite
from sidecheck.engines.table import Table
from sidecheck.engines.unpivot import chunks, stacked
from sidecheck.measures import Measure
from sidecheck.measures.measure import Segment
from sidecheck.measures.profile import NUMBERS

Answers = Iterator[tuple[Measure, Any]]
_SEGMENT_ROWS = 10
_SEGMENT_SHARE = 0.01


def _by_first(measures: Sequence[Measure]) -> Iterator[tuple[str, Sequence[Measure]]]:
    ordered = sorted(measures, key=lambda measure: measure.columns)
    for first, group in groupby(ordered, lambda measure: measure.columns[0]):
        yield from ((first, chunk) for chunk in chunks(list(group), 300))


def by_segment(table: Table, measures: Sequence[Measure]) -> Answers:
    least = max(_SEGMENT_ROWS, _SEGMENT_SHARE * table.sample_rows)
    for group in chunks(sorted(measures, key=lambda measure: measure.columns[1]), 300):
        segments, columns = (list(dict.fromkeys(m.columns[n] for m in group)) for n in (0, 1))
        fields = [table[column] for column in columns]
        sizes = [f"abs({f.number})" if f.kind in NUMBERS else "1" for f in fields]
        # Neither 0 nor infinity has an order of magnitude.
        logs = "".join(
            f", CASE WHEN {size} BETWEEN 1e-300 AND 1e150 THEN ln({size}) END AS l{n}"
            for n, size in enumerate(sizes)
        )
        carried = "".join(f", {field.alias}, l{n}" for n, field in enumerate(fields))
        labels = [table[segment].text for segment in segments]
        long = stacked(f"(SELECT *{logs} FROM {table.sample}) AS t", labels, carried)
        outputs = (f"count({f.alias}), count(l{n}), avg(l{n})" for n, f in enumerate(fields))
        rows = table.run(
            f"SELECT i, v, count(*), {', '.join(outputs)} FROM ({long}) AS l "
            f"WHERE v IS NOT NULL GROUP BY i, v HAVING count(*) >= {_SEGMENT_ROWS}"
        )
        for measure in group:
            index, at = (
                segments.index(measure.columns[0]),
                3 + 3 * columns.index(measure.columns[1]),
            )
            own = (row for row in rows if row[0] == index and row[2] >= least)
            yield measure, {row[1]: Segment(row[2], *row[at : at + 3]) for row in own}


def correlations(table: Table, measures: Sequence[Measure]) -> Answers:
    for group in chunks(measures, 500):
        fields = {table[column] for measure in group for column in measure.columns}
        ranks = ", ".join(
            f"CASE WHEN {field.alias} IS NOT NULL THEN CAST(rank() OVER "
            f"(ORDER BY {as_finite(field)}) AS DOUBLE) END AS {field.alias}"
            for field in fields
        )
        pairs = [[table[column].alias for column in measure.columns] for measure in group]
        outputs = ", ".join(f"corr({first}, {second})" for first, second in pairs)
        (row,) = table.run(f"SELECT {outputs} FROM (SELECT {ranks} FROM {table.sample}) AS r")
        for measure, value in zip(group, row, strict=True):
            yield measure, round(value, 4) if value is not None and isfinite(value) else None


def conflicts(table: Table, measures: Sequence[Measure]) -> Answers:
    for key, group in _by_first(measures):
        fields = [table[measure.columns[1]] for measure in group]
        values = [field.text if field.kind == "boolean" else field.alias for field in fields]
        mixed = ", ".join(
            f"CASE WHEN min({value}) <> max({value}) THEN 1 ELSE 0 END AS m{i}"
            for i, value in enumerate(values)
        )
        alias = table[key].alias
        keys = (
            f"SELECT {mixed} FROM {table.sample} WHERE {alias} IS NOT NULL "
            f"GROUP BY {alias} HAVING count(*) > 1"
        )
        sums = ", ".join(f"sum(m{i})" for i in range(len(group)))
        ((total, *row),) = table.run(f"SELECT count(*), {sums} FROM ({keys}) AS k")
        for measure, value in zip(group, row, strict=True):
            yield measure, [int(value), total] if total else None
