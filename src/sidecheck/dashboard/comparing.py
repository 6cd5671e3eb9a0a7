"""Two summaries of a column, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10
from pathlib import Path

from sidecheck.measures import Column, Summary
from sidecheck.measures.pooling import shares
from sidecheck.reports import words
from sidecheck.workflows.project import Project
from sidecheck.workflows.recall import recall

_BARS = 20


@dataclass(frozen=True)
class Bin:
    label: str
    first: float
    second: float
    edge: str | None = None  # the upper end of a range; empty for the last, which has none


@dataclass(frozen=True)
class Reference:
    summary: Summary | None  # None also where the project's files are not on this machine
    hidden: bool  # the column is sensitive or excluded now, whatever older batches stored


def reference(project: Path, contract: str, column: str) -> Reference:
    home = Project(project)
    if not home.has(contract):
        return Reference(None, False)
    setup = recall(home.store, home.read(contract))[0].setup
    hidden = column in setup.sensitive | setup.excluded
    return Reference(None if hidden else setup.reference.get(column), hidden)


def values(column: Column | None) -> Summary | None:
    """The summary, if it was stored with its values."""
    summary = column and column.summary
    return summary if summary and (summary.counts or summary.quantiles) else None


def comparable(first: Summary | None, second: Summary | None) -> bool:
    return bool(first and second and bool(first.quantiles) == bool(second.quantiles))


def _edges(first: Summary, second: Summary) -> list[float]:
    """Round numbers across the bulk of both, so that a few wild values do not flatten it."""
    for tail in (0.05, 0.001):
        low = min(side.quantile(tail) for side in (first, second))
        high = max(side.quantile(round(1 - tail, 3)) for side in (first, second))
        if high > low:
            break
    else:
        return [low]
    rough = (high / _BARS - low / _BARS) * 1.2
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough * 0.999)
    return sorted({n * step for n in range(floor(low / step) - 1, ceil(high / step) + 2)})


def _names(numbers: Sequence[float], times: bool) -> list[str]:
    """With as many digits as it takes to tell them apart."""
    if times and len(set(moments := list(map(words.moment, numbers)))) == len(numbers):
        return moments
    spelled = ([words.number(n, digits) for n in numbers] for digits in (6, 10, 15))
    return next((s for s in spelled if len(set(s)) == len(s)), list(map(repr, numbers)))


def _visible(label: str) -> str:
    plain = label and label == label.strip() and label.isprintable()
    return label if plain else words.quoted(label)


def bins(first: Summary, second: Summary, times: bool = False) -> list[Bin]:
    """The shares of both, by label, by value where there are few, or else by range."""
    if not first.quantiles:
        found = [Bin(_visible(k), *pair) for k, pair in shares(first, second).items()]
        # The labels that moved most must not vanish among the others.
        moved = sorted(found, key=lambda b: -abs(b.first - b.second))[: _BARS // 2]
        found.sort(key=lambda b: (b not in moved, -b.first - b.second))
        shown, rest = sorted(found[:_BARS], key=lambda b: -b.first), found[_BARS:]
        others = sum(b.first for b in rest), sum(b.second for b in rest)
        return shown + [Bin(words.count(len(rest), "other"), *others)] * bool(rest)
    few = sorted({float(label) for side in (first, second) for label in side.counts})
    if first.complete and second.complete and len(few) <= _BARS:
        edges, labels = few[:-1], _names(few, times)
        ends: Sequence[str | None] = [None] * len(few)
    else:
        edges = _edges(first, second)
        names = _names(edges, times)
        inner = (f"{a} to {b}" for a, b in pairwise(names))
        labels, ends = [f"≤ {names[0]}", *inner, f"> {names[-1]}"], [*names, ""]
    steps = ([0, *map(side.share_up_to, edges), 1] for side in (first, second))
    parts = ([max(b - a, 0.0) for a, b in pairwise(side)] for side in steps)
    found = [Bin(*row) for row in zip(labels, *parts, ends, strict=True)]
    filled = [index for index, bin_ in enumerate(found) if bin_.first or bin_.second]
    return found[max(filled[0] - 1, 0) : filled[-1] + 1]  # an empty bar carries the first edge


def changed_labels(first: Summary, second: Summary) -> list[tuple[str, str, float]]:
    """Each new or lost label, with its share. Only a complete list can prove one absent."""
    return [
        (kind, label, count / has.size)
        for kind, has, lacks in (("new", second, first), ("lost", first, second))
        if lacks.complete and not has.quantiles
        for label, count in has.counts.items()
        if label not in lacks.counts
    ]
