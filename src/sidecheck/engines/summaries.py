"""The shape of each column, from its value counts.

Columns are stacked, so a query's size does not grow with the traits, and each trait is computed
once for each distinct value.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import floor, log10
from typing import Any

from sidecheck.engines.conditions import (
    NUMBER_TRAITS,
    TEXT_TRAITS,
    as_finite,
)
from sidecheck.engines.table import Table
from sidecheck.engines.unpivot import STACK, chunks, value_counts
from sidecheck.measures import Summary
from sidecheck.measures.measure import MAX_LABELS, MAX_SHAPES, QUANTILES

_MAX_NUMBER_LABELS = 50
_LONGEST_LABEL = 200
_SINGLE_DIGITS, _DOUBLE_DIGITS = 7, 12  # that are sure, in a mean of such floats
_TINY = 1e-290  # PostgreSQL refuses a product that rounds to 0
_SIZES = "count(*) OVER w AS size, max(n) OVER w AS most"


def _rows(test: str) -> str:
    return f"sum(CASE WHEN {test.replace('{v}', 'v')} THEN n END)"


def _listed(test: str, *values: str) -> str:
    """The values of the rows that pass, then the commonest value and its rows."""
    lists = "".join(f"array_agg({value}) FILTER (WHERE {test}), " for value in values)
    return f"{lists}min(CASE WHEN n = most THEN {values[0]} END), max(n)"


def _labels(values: Any, counts: Any, commonest: Any, most: int, few: bool) -> dict[Any, int]:
    """Every value of a column that has few, and the commonest of any other."""
    pairs = zip(values, counts, strict=True) if few else [(commonest, most)]
    return {label: int(n) for label, n in sorted(pairs, key=lambda pair: (-pair[1], pair[0]))}


def _rounded(traits: dict[str, Any]) -> dict[str, float]:
    return {name: float(f"{value:.8g}") for name, value in traits.items() if value is not None}


def _numbers_query(counts: str) -> str:
    shares = ", ".join(map(_rows, NUMBER_TRAITS.values()))
    # The margin is what single precision loses, so that 2.55 has two decimals in any type.
    steps = " ".join(
        f"WHEN abs(v - round(v * 1e{places}) * 1e{-places}) <= margin THEN {places}"
        for places in range(-3, 7)
    )
    each = (
        f"SELECT i, v, n, CASE WHEN abs(v) > {_TINY} THEN abs(v) * 6e-8 END AS margin, "
        f"floor(ln(greatest(abs(v), 1)) / ln(10) + 1e-12) + 1 AS digits FROM ({counts}) AS c"
    )
    ordered = (
        f"SELECT *, {_SIZES}, "
        "sum(n) OVER (PARTITION BY i ORDER BY v ROWS UNBOUNDED PRECEDING) AS upto, "
        f"sum(n) OVER w AS total FROM ({each}) AS e WINDOW w AS (PARTITION BY i)"
    )
    # In thousandths of the column, where each value's rows start and end. All quantiles but the
    # outermost are multiples of 25, so only the few values that cross such a mark are fetched.
    spans = "floor((upto - n) * 1000 / total) AS low, floor(upto * 1000 / total) AS high"
    crosses = "high > low AND (low < 10 OR high >= 990 OR floor(high / 25) * 25 > low)"
    marked = f"SELECT *, size <= {_MAX_NUMBER_LABELS} OR ({crosses}) AS shown"
    return (
        f"SELECT i, sum(n), count(*), {_listed('shown', 'v', 'n', 'high')}, max(digits), "
        f"sum(n * digits), sum(n * CASE WHEN v = 0 THEN NULL WHEN margin IS NULL THEN 7 "
        f"{steps} ELSE 7 END), {shares} "
        f"FROM ({marked} FROM (SELECT *, {spans} FROM ({ordered}) AS o) AS s) AS m GROUP BY i"
    )


def of_numbers(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, Summary]]:
    for chunk in chunks(columns, STACK):
        counts = value_counts(table.sample, [as_finite(table[column]) for column in chunk])
        for i, size, distinct, values, ns, highs, *rest in table.run(_numbers_query(counts)):
            commonest, most, most_digits, digits, places, *shares = rest
            rows = {name: n or 0 for name, n in zip(NUMBER_TRAITS, shares, strict=True)}
            traits = {name: n / size for name, n in rows.items()} | {
                "decimals": None if places is None else places / (size - rows["zero"]),
                "commonest": most / size,
                "most_digits": most_digits,
                "digits": digits / size,
            }
            cuts, marks = sorted(values), sorted(highs)
            quantiles = [cuts[bisect_left(marks, round(1000 * q))] + 0.0 for q in QUANTILES]
            found = _labels(values, ns, commonest, most, distinct <= _MAX_NUMBER_LABELS)
            labels = {repr(v + 0.0).removesuffix(".0"): n for v, n in found.items()}
            yield (
                chunk[i],
                Summary(int(size), distinct, _rounded(traits), quantiles=quantiles, counts=labels),
            )


def of_text(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, Summary]]:
    frequent = _listed(f"size <= {MAX_LABELS}", f"left(v, {_LONGEST_LABEL})", "n")
    shares = ", ".join(map(_rows, TEXT_TRAITS.values()))
    for chunk in chunks(columns, STACK):
        counts = value_counts(table.sample, [table[column].text for column in chunk])
        sized = f"SELECT i, v, n, {_SIZES} FROM ({counts}) AS c WINDOW w AS (PARTITION BY i)"
        for i, size, distinct, digest, length, longest, *rest in table.run(
            "SELECT i, sum(n), count(*), min(md5(v)), sum(n * length(v)), max(length(v)), "
            f"{frequent}, {shares} FROM ({sized}) AS s GROUP BY i"
        ):
            traits = {name: (n or 0) / size for name, n in zip(TEXT_TRAITS, rest[4:], strict=True)}
            traits |= {"commonest": rest[3] / size, "length": length / size, "longest": longest}
            # The digest lets a fingerprint tell apart batches that differ only in their text.
            traits = _rounded(traits) | {"digest": int(digest[-10:], 16)}
            labels = _labels(rest[0], rest[1], rest[2], rest[3], distinct <= MAX_LABELS)
            yield chunk[i], Summary(int(size), distinct, traits, counts=labels)


def with_mean(summary: Summary, mean: float, single: bool) -> Summary:
    """Without the digits that only rounding made, so that the mean of 0.1 and 0.5 is 0.3."""
    low, high = summary.ends
    if single:
        import numpy as np

        low, high = (float(str(np.float32(end))) for end in summary.ends)
    size = max(abs(mean), abs(summary.quantile(0.25)), abs(summary.quantile(0.75))) or 1
    places = (_SINGLE_DIGITS if single else _DOUBLE_DIGITS) - 1 - floor(log10(size))
    mean = round(mean, max(places, 1)) + 0.0
    return replace(summary, mean=min(max(mean, low), high))


def with_placeholders(summary: Summary, share: float) -> Summary:
    return replace(summary, traits=summary.traits | _rounded({"placeholder": share}))


def recounted(table: Table, column: str, summary: Summary) -> Summary:
    """Integers past 2^53 fall together as floats, and stay apart as text."""
    ((_, exact),) = of_text(table, [column])
    counts = list(exact.counts.items())[: None if exact.distinct <= _MAX_NUMBER_LABELS else 1]
    traits = summary.traits | {"commonest": exact.traits["commonest"]}
    return replace(summary, distinct=exact.distinct, counts=dict(counts), traits=traits)


def shapes(table: Table, columns: Sequence[str]) -> Iterator[list[str] | None]:
    shape = "v"
    for characters, mark in (("[A-Z]", "A"), ("[a-z]", "a"), ("[^ -~]", "\u00bf")):
        shape = f"regexp_replace({shape}, '{characters}', '{mark}', 'g')"
    for chunk in chunks(columns, STACK):
        texts = [table[column].text for column in chunk]
        nines = [f"translate({text}, '012345678', '999999999')" for text in texts]
        counts = value_counts(table.sample, nines)
        forms = f"SELECT DISTINCT i, {shape} AS v FROM ({counts}) AS c"
        sized = f"SELECT i, v, count(*) OVER (PARTITION BY i) AS size FROM ({forms}) AS f"
        rows = table.run(f"SELECT i, v FROM ({sized}) AS s WHERE size <= {MAX_SHAPES}")
        for index in range(len(chunk)):
            yield sorted(form for i, form in rows if i == index) or None
