"""A histogram of two summaries of a column, and the values that only one of them has."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import ceil, floor, inf, log10, nextafter
from typing import NamedTuple

from sidecheck.measures import Summary
from sidecheck.measures.measure import QUANTILES
from sidecheck.measures.profile import shares
from sidecheck.reports import words

_BARS = 20
_STEP = 0.05  # the share of rows from one quantile to the next
_EXACT = 1e15  # below this, a float can tell whole numbers apart
_MANY_ZEROS = 0.01  # from this share on, zeros get a bar of their own


class Bin(NamedTuple):
    label: str
    first: float
    second: float


def _edges(first: Summary, second: Summary, are_whole: bool) -> list[float]:
    """Round bin edges that span the bulk of both summaries and leave out the outliers."""
    for tail in (0.05, 0.001):
        low = min(side.quantile(tail) for side in (first, second))
        high = max(side.quantile(round(1 - tail, 3)) for side in (first, second))
        if high > low:
            break
    else:
        return [low]
    rough = max((high / _BARS - low / _BARS) * 1.2, 1 if are_whole else 0)
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough * 0.999)
    ends = range(floor(low / step) - 1, ceil(high / step) + 2)
    return sorted({float(f"{n * step:.15g}") for n in ends})


def _names(numbers: Sequence[float]) -> list[str]:
    """The numbers as text, with as many digits as it takes to tell them apart."""
    spelled = ([words.number(n, digits) for n in numbers] for digits in (6, 10, 15))
    return next((s for s in spelled if len(set(s)) == len(s)), list(map(repr, numbers)))


def _visible(label: str) -> str:
    plain = label and label == label.strip() and label.isprintable()
    return label if plain else words.quoted(label)


def _by_label(first: Summary, second: Summary) -> list[Bin]:
    found = [Bin(_visible(label), *pair) for label, pair in shares(first, second).items()]
    # The labels that moved most must not vanish among the others.
    moved = sorted(found, key=lambda b: -abs(b.first - b.second))[: _BARS // 2]
    found.sort(key=lambda b: (b not in moved, -b.first - b.second))
    shown, rest = sorted(found[:_BARS], key=lambda b: -b.first), found[_BARS:]
    if rest:
        others = sum(b.first for b in rest), sum(b.second for b in rest)
        shown.append(Bin(words.count(len(rest), "other"), *others))
    return shown


def _share_below(side: Summary, edge: float) -> float:
    """The share of values below an edge.

    It is interpolated between quantiles, except that zeros and negatives are counted.
    """
    estimate = float(side.share_up_to(nextafter(edge, -inf)))
    if side.complete or "zero" not in side.traits:
        return estimate
    negative = side.traits["negative"]
    if edge <= 0:
        return min(estimate, negative) if edge else negative
    up_to_zero = negative + side.traits["zero"]
    return up_to_zero if edge == nextafter(0, 1) else max(estimate, up_to_zero)


def _is_whole(side: Summary) -> bool:
    values = (*side.quantiles, *side.ends)
    is_exact = all(float(value).is_integer() and abs(value) < _EXACT for value in values)
    return is_exact and not side.traits.get("fractional")


def _has_ties(first: Summary, second: Summary) -> bool:
    return any(len(set(side.quantiles)) < len(QUANTILES) for side in (first, second))


def _bounds_below(side: Summary, edge: float) -> tuple[float, float]:
    """The least and the most that the share below an edge can be."""
    is_counted = edge in (0, 1) and "zero" in side.traits
    if is_counted and not side.complete:
        share = side.traits["negative"] + side.traits["zero"] * edge
        return share, share
    if side.complete or not side.ends[0] < edge <= side.ends[1]:
        return _share_below(side, edge), _share_below(side, edge)
    place = bisect_left(side.quantiles, edge)
    levels = (0, *QUANTILES, 1)
    below = sum(count for label, count in side.counts.items() if float(label) < edge)
    above = sum(side.counts.values()) - below
    return max(levels[place], below / side.size), min(levels[place + 1], 1 - above / side.size)


def _shares_below(first: Summary, second: Summary, edge: float) -> tuple[float, float]:
    """Both sides' shares below an edge, for integers with ties.

    Interpolation would invent a difference. Quantiles only bound the share. So each side gets the
    share within its bounds that is nearest to the other's, and bars differ only where the columns
    must.
    """
    (low, high), (other_low, other_high) = _bounds_below(first, edge), _bounds_below(second, edge)
    middle = (max(low, other_low) + min(high, other_high)) / 2
    return min(max(middle, low), high), min(max(middle, other_low), other_high)


def _resolved(first: Summary, second: Summary, edges: Sequence[float]) -> list[float]:
    """The edges, with each bar below one quantile step merged into the next.

    Such a bar would be mostly estimation error.
    """
    kept, before = list[float](), (0.0, 0.0)
    for edge in edges:
        below = _shares_below(first, second, edge)
        largest = max(below[0] - before[0], below[1] - before[1])
        if not kept or not 0 < largest < _STEP:
            kept.append(edge)
            before = below
    return kept


def _whole_ranges(first: Summary, second: Summary) -> tuple[list[float], list[str]]:
    """Bin edges for whole numbers, and labels that give each bin's first and last number."""
    edges = _edges(first, second, are_whole=True)
    zeros = {0.0, 1.0} if _has_zeros(first, second) else set()
    if _has_ties(first, second) and not (first.complete and second.complete):
        edges = _resolved(first, second, edges)
    edges = sorted({*zeros, *edges})
    labels = [f"< {edges[0]:,.0f}"]
    for low, high in pairwise(edges):
        labels.append(f"{low:,.0f}" if high - low == 1 else f"{low:,.0f} to {high - 1:,.0f}")
    return edges, [*labels, f"≥ {edges[-1]:,.0f}"]


def _has_zeros(first: Summary, second: Summary) -> bool:
    return max(side.traits.get("zero", 0) for side in (first, second)) >= _MANY_ZEROS


def _ranges(first: Summary, second: Summary) -> tuple[list[float], list[str]]:
    """Bin edges and labels. A bin includes its lower edge but not its upper."""
    edges = _edges(first, second, are_whole=False)
    has_zeros = _has_zeros(first, second)
    if has_zeros:
        edges = sorted({0.0, *edges})
    names = _names(edges)
    labels = [f"< {names[0]}", *(f"{a} to {b}" for a, b in pairwise(names)), f"≥ {names[-1]}"]
    if has_zeros:
        above = edges.index(0) + 1
        edges.insert(above, nextafter(0, 1))
        labels[above : above + 1] = "0", f"> {labels[above].removeprefix('≥ ')}"
    return edges, labels


def bins(first: Summary | None, second: Summary | None) -> list[Bin]:
    """Both summaries' shares in each bin: by label, by value if there are few, or else by range."""
    if first is None or second is None or bool(first.quantiles) != bool(second.quantiles):
        return []
    if not first.quantiles:
        return _by_label(first, second)
    few = sorted({float(label) for side in (first, second) for label in side.counts})
    are_whole = _is_whole(first) and _is_whole(second)
    if first.complete and second.complete and len(few) <= _BARS:
        edges, labels = few[1:], _names(few)
    else:
        edges, labels = _whole_ranges(first, second) if are_whole else _ranges(first, second)
    if are_whole and _has_ties(first, second):
        pairs = [_shares_below(first, second, edge) for edge in edges]
    else:
        pairs = [(_share_below(first, edge), _share_below(second, edge)) for edge in edges]
    parts = []
    for side in (0, 1):
        below = accumulate([0, *(min(pair[side], 1) for pair in pairs), 1], max)
        parts.append([upper - lower for lower, upper in pairwise(below)])
    found = [Bin(*row) for row in zip(labels, *parts, strict=True)]
    filled = [index for index, bin_ in enumerate(found) if max(bin_.first, bin_.second) > 1e-7]
    return found[filled[0] : filled[-1] + 1]


def changed_values(first: Summary, second: Summary) -> list[tuple[str, str, float]]:
    """Each new or lost value, with its share. Only a complete list can prove one absent."""
    changed = []
    for kind, has, lacks in (("new", second, first), ("lost", first, second)):
        for label, count in has.counts.items():
            if lacks.complete and label not in lacks.counts:
                changed.append((kind, label, count / has.size))
    return changed
