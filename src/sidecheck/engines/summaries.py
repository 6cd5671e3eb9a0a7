"""The shape of each column, from its value counts.

Columns are stacked into one long relation, so a query's size does not grow with the traits, and
each trait is computed once for each distinct value.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from sidecheck.engines.conditions import (
    NUMBER_TRAITS,
    TEXT_TRAITS,
    as_finite,
    as_text,
    multiple_of,
)
from sidecheck.engines.stacking import STACK, chunks, value_counts
from sidecheck.engines.table import Table
from sidecheck.measures import Summary
from sidecheck.measures.measure import MAX_LABELS, MAX_SHAPES, QUANTILES

_MAX_NUMBER_LABELS = 50
_LONGEST_LABEL = 200


def _mean(value: str, where: str = "1 = 1") -> str:
    weight = f"CASE WHEN {where} THEN CAST(n AS DOUBLE) END"
    return f"sum(CASE WHEN {where} THEN CAST(n AS DOUBLE) * ({value}) END) / sum({weight})"


def _share(test: str) -> str:
    return f"CAST(sum(CASE WHEN {test.replace('{v}', 'v')} THEN n ELSE 0 END) AS DOUBLE) / sum(n)"


def _most_frequent(table: Table, counts: str, value: str, most: int) -> dict[int, dict[Any, int]]:
    """Every value of a column that has up to `most`, and the commonest of any other."""
    ranked = (
        "SELECT i, v, n, count(*) OVER (PARTITION BY i) AS size, "
        f"row_number() OVER (PARTITION BY i ORDER BY n DESC, v) AS place FROM {counts}"
    )
    found: dict[int, dict[Any, int]] = {}
    query = f"SELECT i, {value}, n FROM ({ranked}) AS r WHERE size <= {most} OR place = 1"
    for i, label, n in sorted(table.run(query), key=lambda row: (-row[2], row[1])):
        found.setdefault(i, {})[label] = int(n)
    return found


def _traits(names: Sequence[str], values: Sequence[Any]) -> dict[str, float]:
    pairs = zip(names, values, strict=False)
    return {name: float(f"{float(value):.8g}") for name, value in pairs if value is not None}


def of_numbers(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, Summary]]:
    known = NUMBER_TRAITS["placeholder"].replace("{v}", "v")
    steps = (f"WHEN {multiple_of(10.0**-places)} THEN {places}" for places in range(-3, 7))
    digits = "floor(log10(greatest(abs(v), 1)) + 1e-12) + 1"
    traits = {name: _share(test) for name, test in NUMBER_TRAITS.items()} | {
        # 999 is a placeholder only where it stands well apart from the column's other values.
        "placeholder": _share(
            f"{known} AND (v > 3 * greatest(top, 0) OR v < 3 * least(bottom, 0))"
        ),
        "decimals": _mean(f"CASE {' '.join(steps)} ELSE 7 END".replace("{v}", "v"), "v <> 0"),
        "commonest": "CAST(max(n) AS DOUBLE) / sum(n)",
        "most_digits": f"max({digits})",
        "digits": _mean(digits),
    }
    quantiles = [f"min(CASE WHEN upto >= {level} * total THEN v END)" for level in QUANTILES]
    ordinary = f"(CASE WHEN NOT ({known}) THEN v END) OVER (PARTITION BY i)"
    for chunk in chunks(columns, STACK):
        counts = table.engine.keep(
            value_counts(table.sample, [as_finite(table[column]) for column in chunk])
        )
        labels = _most_frequent(table, counts, "v", _MAX_NUMBER_LABELS)
        ordered = (
            "SELECT i, v, n, sum(n) OVER (PARTITION BY i ORDER BY v ROWS UNBOUNDED PRECEDING) "
            "AS upto, sum(n) OVER (PARTITION BY i) AS total, "
            f"max{ordinary} AS top, min{ordinary} AS bottom FROM {counts}"
        )
        outputs = ", ".join([*traits.values(), *quantiles])
        query = f"SELECT i, sum(n), count(*), {outputs} FROM ({ordered}) AS o GROUP BY i"
        for i, size, distinct, *rest in table.run(query):
            frequent = {repr(v + 0.0).removesuffix(".0"): n for v, n in labels[i].items()}
            found, cuts = _traits(list(traits), rest), [cut + 0.0 for cut in rest[len(traits) :]]
            yield chunk[i], Summary(int(size), distinct, found, quantiles=cuts, counts=frequent)


def of_text(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, Summary]]:
    traits = {name: _share(test) for name, test in TEXT_TRAITS.items()} | {
        "commonest": "CAST(max(n) AS DOUBLE) / sum(n)",
        "length": _mean("length(v)"),
        "longest": "max(length(v))",
    }
    for chunk in chunks(columns, STACK):
        counts = table.engine.keep(
            value_counts(table.sample, [as_text(table[column]) for column in chunk])
        )
        labels = _most_frequent(table, counts, f"left(v, {_LONGEST_LABEL})", MAX_LABELS)
        outputs = ", ".join(traits.values())
        query = f"SELECT i, sum(n), count(*), min(md5(v)), {outputs} FROM {counts} GROUP BY i"
        for i, size, distinct, digest, *rest in table.run(query):
            # The digest lets a fingerprint tell apart batches that differ only in their text.
            found = _traits(list(traits), rest) | {"digest": int(digest[-10:], 16)}
            yield chunk[i], Summary(int(size), distinct, found, counts=labels[i])


def shapes(table: Table, columns: Sequence[str]) -> Iterator[list[str] | None]:
    shape = "v"
    for characters, mark in (("[A-Z]", "A"), ("[a-z]", "a"), ("[0-9]", "9"), ("[^ -~]", "\u00bf")):
        shape = f"regexp_replace({shape}, '{characters}', '{mark}', 'g')"
    for chunk in chunks(columns, STACK):
        counts = value_counts(table.sample, [as_text(table[column]) for column in chunk])
        forms = f"SELECT DISTINCT i, {shape} AS v FROM ({counts}) AS c"
        sized = f"SELECT i, v, count(*) OVER (PARTITION BY i) AS size FROM ({forms}) AS f"
        rows = table.run(f"SELECT i, v FROM ({sized}) AS s WHERE size <= {MAX_SHAPES}")
        for index in range(len(chunk)):
            yield sorted(form for i, form in rows if i == index) or None
