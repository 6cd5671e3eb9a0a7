"""The shape of each column, from its value counts.

Columns are stacked, so a query's size does not grow with the traits, and each trait is computed
once for each distinct value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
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
_SIZES = "count(*) OVER w AS size, max(n) OVER w AS most"


def _rows(test: str) -> str:
    return f"sum(n) FILTER (WHERE {test.replace('{v}', 'v')})"


def _frequent(value: str, most: int) -> str:
    """Every value of a column that has up to `most`, and the commonest of any other."""
    few = f"FILTER (WHERE size <= {most})"
    return f"array_agg({value}) {few}, array_agg(n) {few}, min({value}) FILTER (WHERE n = most), max(n)"


def _labels(values: Any, counts: Any, commonest: Any, most: int) -> dict[Any, int]:
    pairs = zip(values or [commonest], counts or [most], strict=True)
    return {label: int(n) for label, n in sorted(pairs, key=lambda pair: (-pair[1], pair[0]))}


def _rounded(traits: dict[str, Any]) -> dict[str, float]:
    return {name: float(f"{value:.8g}") for name, value in traits.items() if value is not None}


def of_numbers(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, Summary]]:
    known = NUMBER_TRAITS["placeholder"].replace("{v}", "v")
    # 999 is a placeholder only where it stands well apart from the column's other values.
    apart = f"{known} AND (v > 3 * greatest(top, 0) OR v < 3 * least(bottom, 0))"
    tests = NUMBER_TRAITS | {"placeholder": apart}
    steps = " ".join(f"WHEN {multiple_of(10.0**-places)} THEN {places}" for places in range(-3, 7))
    decimals = f"sum(n * CASE {steps} ELSE 7 END) FILTER (WHERE v <> 0)".replace("{v}", "v")
    cuts = [f"min(v) FILTER (WHERE mille >= {round(1000 * level)})" for level in QUANTILES]
    outputs = [*map(_rows, tests.values()), decimals, "max(digits)", "sum(n * digits)", *cuts]
    upto = "sum(n) OVER (PARTITION BY i ORDER BY v ROWS UNBOUNDED PRECEDING)"
    ordinary = f"(CASE WHEN NOT ({known}) THEN v END) OVER w"
    for chunk in chunks(columns, STACK):
        counts = value_counts(table.sample, [as_finite(table[column]) for column in chunk])
        ordered = (
            f"SELECT i, v, n, {_SIZES}, max{ordinary} AS top, min{ordinary} AS bottom, "
            f"CAST({upto} AS DOUBLE) * 1000 / CAST(sum(n) OVER w AS DOUBLE) AS mille, "
            "floor(ln(greatest(abs(v), 1)) / ln(10) + 1e-12) + 1 AS digits "
            f"FROM ({counts}) AS c WINDOW w AS (PARTITION BY i)"
        )
        for i, size, distinct, *rest in table.run(
            f"SELECT i, sum(n), count(*), {_frequent('v', _MAX_NUMBER_LABELS)}, "
            f"{', '.join(outputs)} FROM ({ordered}) AS o GROUP BY i"
        ):
            labels = {repr(v + 0.0).removesuffix(".0"): n for v, n in _labels(*rest[:4]).items()}
            rows = dict(zip(tests, rest[4:], strict=False))
            places, most_digits, digits, *quantiles = rest[4 + len(tests) :]
            traits = {name: (count or 0) / size for name, count in rows.items()} | {
                "decimals": None if places is None else places / (size - (rows["zero"] or 0)),
                "commonest": rest[3] / size,
                "most_digits": most_digits,
                "digits": digits / size,
            }
            quantiles = [cut + 0.0 for cut in quantiles]
            yield (
                chunk[i],
                Summary(size, distinct, _rounded(traits), quantiles=quantiles, counts=labels),
            )


def of_text(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, Summary]]:
    frequent = _frequent(f"left(v, {_LONGEST_LABEL})", MAX_LABELS)
    shares = ", ".join(map(_rows, TEXT_TRAITS.values()))
    for chunk in chunks(columns, STACK):
        counts = value_counts(table.sample, [as_text(table[column]) for column in chunk])
        sized = f"SELECT i, v, n, {_SIZES} FROM ({counts}) AS c WINDOW w AS (PARTITION BY i)"
        for i, size, distinct, digest, length, longest, *rest in table.run(
            "SELECT i, sum(n), count(*), min(md5(v)), sum(n * length(v)), max(length(v)), "
            f"{frequent}, {shares} FROM ({sized}) AS s GROUP BY i"
        ):
            traits = {name: (n or 0) / size for name, n in zip(TEXT_TRAITS, rest[4:], strict=True)}
            traits |= {"commonest": rest[3] / size, "length": length / size, "longest": longest}
            # The digest lets a fingerprint tell apart batches that differ only in their text.
            traits = _rounded(traits) | {"digest": int(digest[-10:], 16)}
            yield chunk[i], Summary(size, distinct, traits, counts=_labels(*rest[:4]))


def recounted(table: Table, column: str, summary: Summary) -> Summary:
    """Integers past 2^53 fall together as floats, and stay apart as text."""
    ((_, exact),) = of_text(table, [column])
    counts = list(exact.counts.items())[: None if exact.distinct <= _MAX_NUMBER_LABELS else 1]
    traits = summary.traits | {"commonest": exact.traits["commonest"]}
    return replace(summary, distinct=exact.distinct, counts=dict(counts), traits=traits)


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
