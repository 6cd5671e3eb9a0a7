"""Count placeholders such as 9999 on all rows, if a column's minimum or maximum suggests any."""

from collections.abc import Iterator, Sequence
from functools import partial

from sidecheck.engines.conditions import DAY, NUMBER_PLACEHOLDER, PLACEHOLDER_DAYS, as_finite
from sidecheck.engines.queries import STACK, Answers, Query, Rows, by_index, chunks, stacked
from sidecheck.engines.table import Field, Table
from sidecheck.measures import Measure
from sidecheck.measures.measure import PLACEHOLDER_NUMBERS

_APART = 3  # 999 is a placeholder only if it is this many times the column's other values
_NUMBERS = {float(number) for number in PLACEHOLDER_NUMBERS}


def are_possible(field: Field, low: float, high: float) -> bool:
    """Whether a column with this range may hold placeholders.

    A numeric one would be at either end.
    """
    if field.kind == "timestamp":
        return any(low // DAY <= day <= high // DAY for day in PLACEHOLDER_DAYS)
    return -low in _NUMBERS or high in _NUMBERS


def _read(measures: Sequence[Measure], found: Rows) -> Answers:
    for index, own in by_index(found).items():
        counts, below, above = {}, 0, 0
        for _, suspect, rows, low, high in own:
            if suspect is None:
                below, above = _APART * min(low or 0, 0), _APART * max(high or 0, 0)
            else:
                counts[suspect] = int(rows)
        yield measures[index], sum(n for value, n in counts.items() if not below <= value <= above)


def among_numbers(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    """Count numeric placeholders.

    Each candidate gets a result row, and all other values share one.
    """
    suspect = f"CASE WHEN {NUMBER_PLACEHOLDER.replace('{v}', 'v')} THEN v END"
    for chunk in chunks(measures, STACK):
        long = stacked(table.whole, [as_finite(table[measure.columns[0]]) for measure in chunk])
        source = f"(SELECT i, v, {suspect} AS suspect FROM ({long}) AS l) AS p GROUP BY i, suspect"
        outputs = ["i", "suspect", "count(*)", "min(v)", "max(v)"]
        yield Query([], outputs, source, partial(_read, chunk))
