"""A user's own SQL aggregates, on all rows of a batch or of each group in it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import partial
from math import isfinite
from typing import Any

from sidecheck.engines.queries import Answers, Query, Rows, chunks
from sidecheck.engines.table import Table, Unmeasurable
from sidecheck.measures import Measure
from sidecheck.measures.measure import MAX_GROUPS, NULL_GROUP
from sidecheck.sources.formats.literals import literal


def as_number(value: Any) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if value is None:
        return None
    if not isinstance(value, int | float | Decimal):
        raise Unmeasurable("it gives no number")
    return float(value) if isfinite(value) else None


def _too_many_groups(by: str) -> Unmeasurable:
    return Unmeasurable(
        f'{by} has more than {MAX_GROUPS:,} groups. Give "by" a column with fewer values'
    )


def _label(table: Table, by: str) -> str:
    """SQL for a row's group.

    In DuckDB the groups are counted first, since a median holds memory for each.
    """
    if not table.engine.server and table.rows > MAX_GROUPS:
        groups = f"SELECT DISTINCT {table[by].alias} FROM {table.whole} LIMIT {MAX_GROUPS + 1}"
        if table.run(f"SELECT count(*) FROM ({groups}) AS g")[0][0] > MAX_GROUPS:
            raise _too_many_groups(by)
    return f"coalesce({table[by].text}, {literal(NULL_GROUP)})"


def _read(measures: Sequence[Measure], found: Rows) -> Answers:
    if len(found) > MAX_GROUPS:
        raise _too_many_groups(measures[0].columns[0])
    largest_first = sorted(found, key=lambda row: (-row[1], row[0]))
    for index, measure in enumerate(measures):
        groups = {}
        for label, rows, *values in largest_first:
            groups[label] = as_number(values[index]), int(rows)
        yield measure, groups


def _query(table: Table, measures: Sequence[Measure]) -> Query:
    from sidecheck.engines.row_rules import bind_aggregate

    by = measures[0].columns
    label = _label(table, *by) if by else "''"
    windows: list[str] = []
    totals = [bind_aggregate(measure.args[0], table, windows, label) for measure in measures]
    rows = f"SELECT {', '.join(['*', f'{label} AS label', *windows])} FROM {table.whole}"
    names = [f"m{number}" for number in range(len(measures))]
    outputs = ", ".join(f"{total} AS {name}" for total, name in zip(totals, names, strict=True))
    groups = f"SELECT count(*) AS n, {outputs} FROM ({rows}) AS r"
    if by:
        groups = (
            f"SELECT label, count(*) AS n, {outputs} FROM ({rows}) AS r "
            f"GROUP BY label LIMIT {MAX_GROUPS + 1}"
        )
    texts = ["label" if by else label]
    return Query(texts, ["n", *names], f"({groups}) AS g", partial(_read, measures))


def queries(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    """One query for each set of aggregates that share their grouping."""
    for by in dict.fromkeys(measure.columns for measure in measures):
        alike = [measure for measure in measures if measure.columns == by]
        for chunk in chunks(alike, table.width):
            yield _query(table, chunk)


def as_total(table: Table, measure: Measure) -> str | None:
    """An ungrouped aggregate's SQL, if it can be added to a shared scan of all rows.

    Otherwise None.
    """
    from sidecheck.engines.row_rules import bind_aggregate

    if measure.columns:
        return None
    windows: list[str] = []
    total = bind_aggregate(measure.args[0], table, windows, "''")
    return None if windows else total
