"""The shape of each column, from its value counts.

Columns are stacked, so a query's size does not grow with the traits, and each trait is computed
once for each distinct value. A value that is to be shown gets a row of its own, and all of a
column's other values share one.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import floor, log10
from typing import Any

from sidecheck.engines.conditions import NUMBER_TRAITS, TEXT_TRAITS, as_finite
from sidecheck.engines.queries import STACK, Answers, Query, Rows, by_index, chunks, value_counts
from sidecheck.engines.table import Table
from sidecheck.measures import Measure, Summary
from sidecheck.measures.measure import MAX_LABELS, MAX_SHAPES, QUANTILES

_MAX_NUMBER_LABELS = 50
_LONGEST_LABEL = 200
_SINGLE_DIGITS, _DOUBLE_DIGITS = 7, 12  # the reliable digits in a mean of such floats
_TINY = 1e-290  # PostgreSQL refuses a product that rounds to 0
_SIZES = "count(*) OVER (PARTITION BY i) AS size, max(n) OVER (PARTITION BY i) AS most"


def _rows_with(test: str) -> str:
    return f"sum(CASE WHEN {test.replace('{v}', 'v')} THEN n END)"


def _total(cells: Sequence[float | None]) -> float:
    return sum(filter(None, cells))


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if cell is not None]


def _most_frequent_first(values: Sequence[Any], counts: Sequence[float]) -> dict[Any, int]:
    pairs = sorted(zip(values, counts, strict=True), key=lambda pair: (-pair[1], pair[0]))
    return {value: int(count) for value, count in pairs}


def _rounded(traits: dict[str, Any]) -> dict[str, float]:
    return {name: float(f"{value:.8g}") for name, value in traits.items() if value is not None}


def _ranked_numbers(counts: str) -> str:
    """The value counts with `shown`, which is the value itself if a label or a quantile needs it."""
    ordered = (
        f"SELECT i, v, n, {_SIZES}, "
        "sum(n) OVER (PARTITION BY i ORDER BY v NULLS FIRST ROWS UNBOUNDED PRECEDING) AS upto, "
        f"sum(n) OVER (PARTITION BY i) AS total FROM ({counts}) AS c"
    )
    # The margin is what single precision loses, so that 2.55 has two decimals in any type.
    margin = f"CASE WHEN abs(v) > {_TINY} THEN abs(v) * 6e-8 END AS margin"
    digits = "floor(ln(greatest(abs(v), 1)) / ln(10) + 1e-12) + 1 AS digits"
    # Where each value's rows start and end, in thousandths of the column. All quantiles but the
    # outermost are multiples of 25, so only the few values that cross such a point are fetched.
    spans = "floor((upto - n) * 1000 / total) AS low, floor(upto * 1000 / total) AS high"
    crosses = "high > low AND (low < 10 OR high >= 990 OR floor(high / 25) * 25 > low)"
    shown = f"CASE WHEN size <= {_MAX_NUMBER_LABELS} OR ({crosses}) THEN v END AS shown"
    spanned = f"SELECT *, {spans} FROM ({ordered}) AS o"
    return f"SELECT *, {margin}, {digits}, {shown} FROM ({spanned}) AS s"


def _read_numbers(measures: Sequence[Measure], found: Rows) -> Answers:
    for index, own in by_index(found).items():
        _, values, counts, highs, sizes, commonest, mosts, *rest = zip(*own, strict=True)
        most_digits, digits, places, *with_traits = rest
        size, distinct, most = sum(counts), int(sizes[0]), mosts[0]
        rows = dict(zip(NUMBER_TRAITS, map(_total, with_traits), strict=True))
        nonzero = size - rows["zero"]
        traits = {name: count / size for name, count in rows.items()} | {
            "decimals": _total(places) / nonzero if nonzero else None,
            "commonest": most / size,
            "most_digits": max(most_digits),
            "digits": sum(digits) / size,
        }
        shown = [pair for pair in zip(values, highs, strict=True) if pair[0] is not None]
        cuts, marks = zip(*sorted(shown), strict=True)
        quantiles = [cuts[bisect_left(marks, round(1000 * q))] + 0.0 for q in QUANTILES]
        frequent = {min(_filled(commonest)): int(most)}
        if distinct <= _MAX_NUMBER_LABELS:
            frequent = _most_frequent_first(values, counts)
        labels = {repr(value + 0.0).removesuffix(".0"): n for value, n in frequent.items()}
        summary = Summary(int(size), distinct, _rounded(traits), quantiles=quantiles, counts=labels)
        yield measures[index], summary


def of_numbers(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    steps = " ".join(
        f"WHEN abs(v - round(v * 1e{places}) * 1e{-places}) <= margin THEN {places}"
        for places in range(-3, 7)
    )
    places = f"CASE WHEN v = 0 THEN NULL WHEN margin IS NULL THEN 7 {steps} ELSE 7 END"
    outputs = [
        *("i", "shown", "sum(n)", "max(high)", "max(size)"),
        *("min(CASE WHEN n = most THEN v END)", "max(most)"),
        *("max(digits)", "sum(n * digits)", f"sum(n * {places})"),
        *map(_rows_with, NUMBER_TRAITS.values()),
    ]
    for chunk in chunks(measures, STACK):
        values = [as_finite(table[measure.columns[0]]) for measure in chunk]
        ranked = _ranked_numbers(value_counts(table.sample, values))
        source = f"({ranked}) AS m GROUP BY i, shown"
        yield Query([], outputs, source, partial(_read_numbers, chunk))


def _read_text(measures: Sequence[Measure], found: Rows) -> Answers:
    for index, own in by_index(found, place=3).items():
        values, commonest, digests, _, counts, sizes, mosts, *rest = zip(*own, strict=True)
        lengths, longest, *with_traits = rest
        size, distinct, most = sum(counts), int(sizes[0]), mosts[0]
        rows = dict(zip(TEXT_TRAITS, map(_total, with_traits), strict=True))
        traits = {name: count / size for name, count in rows.items()}
        traits |= {"commonest": most / size, "length": sum(lengths) / size, "longest": max(longest)}
        # The digest lets a fingerprint tell apart batches that differ only in their text.
        traits = _rounded(traits) | {"digest": int(min(digests)[-10:], 16)}
        labels = {min(_filled(commonest)): int(most)}
        if distinct <= MAX_LABELS:
            labels = _most_frequent_first(values, counts)
        yield measures[index], Summary(int(size), distinct, traits, counts=labels)


def of_text(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    label = f"left(v, {_LONGEST_LABEL})"
    texts = [
        f"left(shown, {_LONGEST_LABEL})",
        f"min(CASE WHEN n = most THEN {label} END)",
        "min(md5(v))",
    ]
    numbers = [
        *("i", "sum(n)", "max(size)", "max(most)", "sum(n * length(v))", "max(length(v))"),
        *map(_rows_with, TEXT_TRAITS.values()),
    ]
    for chunk in chunks(measures, STACK):
        counts = value_counts(table.sample, [table[measure.columns[0]].text for measure in chunk])
        sized = f"SELECT i, v, n, {_SIZES} FROM ({counts}) AS c"
        marked = f"SELECT *, CASE WHEN size <= {MAX_LABELS} THEN v END AS shown FROM ({sized}) AS s"
        source = f"({marked}) AS m GROUP BY i, shown"
        yield Query(texts, numbers, source, partial(_read_text, chunk))


def with_mean(summary: Summary, mean: float, single: bool) -> Summary:
    """The summary with its mean, rounded to drop float noise: the mean of 0.1 and 0.5 is 0.3."""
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


def recounted(summary: Summary, as_text: Summary) -> Summary:
    """The summary with its counts taken from text, since integers past 2^53 collide as floats."""
    counts = list(as_text.counts.items())[: None if as_text.distinct <= _MAX_NUMBER_LABELS else 1]
    traits = summary.traits | {"commonest": as_text.traits["commonest"]}
    return replace(summary, distinct=as_text.distinct, counts=dict(counts), traits=traits)


def _read_shapes(measures: Sequence[Measure], found: Rows) -> Answers:
    forms = by_index(found, place=1)
    for index, measure in enumerate(measures):
        yield measure, sorted(form for form, _ in forms.get(index, ())) or None


def shapes(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    shape = "v"
    for characters, mark in (("[A-Z]", "A"), ("[a-z]", "a"), ("[^ -~]", "\u00bf")):
        shape = f"regexp_replace({shape}, '{characters}', '{mark}', 'g')"
    for chunk in chunks(measures, STACK):
        texts = [table[measure.columns[0]].text for measure in chunk]
        nines = [f"translate({text}, '012345678', '999999999')" for text in texts]
        counts = value_counts(table.sample, nines)
        forms = f"SELECT DISTINCT i, {shape} AS form FROM ({counts}) AS c"
        sized = f"SELECT i, form, count(*) OVER (PARTITION BY i) AS size FROM ({forms}) AS f"
        source = f"({sized}) AS s WHERE size <= {MAX_SHAPES}"
        yield Query(["form"], ["i"], source, partial(_read_shapes, chunk))
