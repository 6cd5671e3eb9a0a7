"""Stack many columns into one long relation, so that a query does not grow with its outputs."""

from collections.abc import Iterator, Sequence
from typing import Any

STACK = 40


def chunks(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def stacked(relation: str, values: Sequence[str], more: str = "") -> str:
    """A query with a row for each row and value: i, the index in `values`, v, and `more`."""
    cases = " ".join(f"WHEN {i} THEN {value}" for i, value in enumerate(values))
    indexes = ", ".join(f"({i})" for i in range(len(values)))
    return f"SELECT i, CASE i {cases} END AS v{more} FROM {relation}, (VALUES {indexes}) AS s(i)"


def value_counts(relation: str, values: Sequence[str]) -> str:
    """A query for i; v, a value that is not null; and n, its rows.

    That is a double, since a sum of integers takes a wide type that is several times slower.
    """
    return (
        f"SELECT i, v, CAST(count(*) AS DOUBLE) AS n FROM ({stacked(relation, values)}) AS l "
        "GROUP BY i, v HAVING count(v) > 0"
    )
