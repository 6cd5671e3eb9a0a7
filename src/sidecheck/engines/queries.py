"""Building blocks for the measures' queries, and a way to send several as one statement."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

T = TypeVar("T")
Rows = list[tuple[Any, ...]]
Answers = Iterable[tuple[Any, Any]]  # pairs of a key, usually a measure, and its value

STACK = 40  # the most columns that one query stacks


@dataclass(frozen=True)
class Query:
    """A query, and a function that reads its rows.

    They hold `texts` and then `numbers`, in any order.
    """

    texts: Sequence[str]
    numbers: Sequence[str]
    source: str  # all that follows FROM
    read: Callable[[Rows], Answers]

    @property
    def sql(self) -> str:
        return f"SELECT {', '.join([*self.texts, *self.numbers])} FROM {self.source}"


def as_one(queries: Sequence[Query], run: Callable[[str], Rows]) -> list[Rows]:
    """Each query's rows, from one statement. Nulls pad the narrower ones to a common width."""
    text_count = max(len(query.texts) for query in queries)
    number_count = max(len(query.numbers) for query in queries)
    selects = []
    for index, query in enumerate(queries):
        texts = [*query.texts, *["CAST(NULL AS VARCHAR)"] * text_count][:text_count]
        numbers = [*query.numbers, *["NULL"] * number_count][:number_count]
        outputs = [str(index), *texts, *(f"CAST({number} AS DOUBLE)" for number in numbers)]
        named = ", ".join(f"{output} AS a{place}" for place, output in enumerate(outputs))
        selects.append(f"SELECT {named} FROM {query.source}")

    found: list[Rows] = [[] for _ in queries]
    for index, *cells in run(" UNION ALL ".join(selects)):
        query = queries[index]
        texts, numbers = cells[:text_count], cells[text_count:]
        found[index].append((*texts[: len(query.texts)], *numbers[: len(query.numbers)]))
    return found


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def count_of(test: str) -> str:
    return f"count(CASE WHEN {test} THEN 1 END)"


def stacked(relation: str, values: Sequence[str], more: str = "") -> str:
    """A query that unpivots `values` into i, their index, and v, with `more` columns beside them.

    This keeps a query about many columns short, however much it asks of each.
    """
    cases = " ".join(f"WHEN {i} THEN {value}" for i, value in enumerate(values))
    indexes = ", ".join(f"({i})" for i in range(len(values)))
    return f"SELECT i, CASE i {cases} END AS v{more} FROM {relation}, (VALUES {indexes}) AS s(i)"


def value_counts(relation: str, values: Sequence[str]) -> str:
    """A query for each column's value counts: its index i, a non-null value v, and its count n.

    The count is a double, since a sum of integers takes a wide type that is several times slower.
    """
    return (
        f"SELECT i, v, CAST(count(*) AS DOUBLE) AS n FROM ({stacked(relation, values)}) AS l "
        "GROUP BY i, v HAVING count(v) > 0"
    )


def by_index(rows: Rows, place: int = 0) -> dict[int, Rows]:
    """Group the rows of a stacked query by their column index, which is at position `place`."""
    index = itemgetter(place)
    return {int(i): list(own) for i, own in groupby(sorted(rows, key=index), index)}
