"""From the evidence about rows that differ to their likely cause, and to where they lie."""

from collections.abc import Mapping, Sequence
from math import isclose, sqrt
from typing import NamedTuple

from sidecheck.engines.evidence import PLACES, DifferenceEvidence
from sidecheck.engines.matching import Way
from sidecheck.measures import Kind
from sidecheck.warehouse.compare.comparison import (
    CauseName,
    DifferenceCause,
    DifferingSegment,
    DifferingSpan,
    PeriodRows,
)

_NEARLY_ALL = 0.95
_MOST = 0.8
_BY_CHANCE = 0.001  # a pattern less likely than this is not put down to chance
_LEAST_ROWS = 3  # with fewer rows, any change looks like a common factor
_RATIO_SPREAD = 0.05  # relative to the change; leaves room for rounding to cents
_UNITS = (10, 60, 100, 1000, 3600, 1e4, 1e6, 1e9)
_HOUR = 3600
_ZONE_STEP, _WIDEST_ZONE = 900, 14 * _HOUR


def _factor(evidence: DifferenceEvidence) -> DifferenceCause | None:
    if evidence["with ratio"] < max(_NEARLY_ALL * evidence["rows"], _LEAST_ROWS):
        return None
    ratio = evidence["ratios"] / evidence["weight"]
    spread = sqrt(max(evidence["squared ratios"] / evidence["weight"] - ratio**2, 0))
    if not ratio or spread > _RATIO_SPREAD * min(abs(ratio - 1), abs(ratio)):
        return None
    if isclose(ratio, -1, rel_tol=0.01):
        return DifferenceCause("sign")
    for unit in _UNITS:
        for factor in (unit, 1 / unit):
            if isclose(ratio, factor, rel_tol=0.01):
                return DifferenceCause("unit", factor)
    return DifferenceCause("factor", ratio) if ratio > 0 else None


def _has_one_step(evidence: DifferenceEvidence) -> bool:
    least, greatest = evidence["least step"], evidence["greatest step"]
    return (
        bool(least) and evidence["rows"] >= _LEAST_ROWS and isclose(least, greatest, rel_tol=1e-6)
    )


def _of_numbers(evidence: DifferenceEvidence) -> DifferenceCause | None:
    if _has_one_step(evidence):
        return DifferenceCause("offset", evidence["step"])
    if factor := _factor(evidence):
        return factor
    for places in PLACES:
        if evidence[f"rounded {places}"] == evidence["rows"] >= _LEAST_ROWS:
            return DifferenceCause("rounding", places)
    return None


def _of_times(evidence: DifferenceEvidence) -> DifferenceCause | None:
    """The cause of changed times. Daylight saving may make a zone's shift vary by an hour."""
    if evidence["dates"] == evidence["rows"]:
        return DifferenceCause("dates")
    least, greatest = round(evidence["least step"], 3), round(evidence["greatest step"], 3)
    are_zones = all(s % _ZONE_STEP == 0 and 0 < abs(s) <= _WIDEST_ZONE for s in (least, greatest))
    if are_zones and greatest - least <= _HOUR:
        return DifferenceCause(
            "time zone", min(least, greatest, key=lambda s: abs(s - evidence["step"]))
        )
    return DifferenceCause("time shift", evidence["step"]) if _has_one_step(evidence) else None


def _of_text(evidence: DifferenceEvidence) -> DifferenceCause | None:
    names: tuple[CauseName, ...] = ("spaces", "case", "cut short")
    for name in names:
        if evidence[name] >= _NEARLY_ALL * evidence["rows"]:
            return DifferenceCause(name)
    return None


def of_values(kind: Kind, evidence: DifferenceEvidence) -> DifferenceCause | None:
    """What nearly all changes of one column have in common. Its values are not yet redacted."""
    enough = _NEARLY_ALL * evidence["rows"]
    if not enough:
        return None
    if evidence["blanks"] >= enough:
        return DifferenceCause("blanks")
    if evidence["now null"] >= enough:
        return DifferenceCause("nulls")
    if evidence["were null"] >= enough:
        return DifferenceCause("nulls filled")
    for other, rows in evidence.swaps.items():
        if rows >= max(enough, _LEAST_ROWS):
            return DifferenceCause("swap", column=other)
    found = _of_text(evidence) if kind == "text" else None
    if kind == "timestamp":
        found = _of_times(evidence)
    if found is None and evidence.commonest:
        new, rows, old = evidence.commonest
        if rows >= max(enough, _LEAST_ROWS):
            return DifferenceCause("constant" if old is None else "replaced", old=old, new=new)
    return _of_numbers(evidence) if kind in ("integer", "decimal") else found


class _Ends(NamedTuple):
    first: str
    last: str


def _ends(periods: Sequence[PeriodRows], count: str) -> _Ends | None:
    """The first and the last period in which this count is not 0."""
    found = [own.period for own in periods if own.period and getattr(own, count)]
    return _Ends(found[0], found[-1]) if found else None


def of_rows(
    way: Way, evidence: DifferenceEvidence, periods: Sequence[PeriodRows]
) -> DifferenceCause | None:
    """The cause of added, lost or repeated rows. `periods` are in order, and cover both sides."""
    if way == "repeated":
        return DifferenceCause("fan-out", evidence["most of a key"] or None)
    base_rows = sum(own.base for own in periods)
    candidate_rows = sum(own.candidate for own in periods)
    if not (base_rows and candidate_rows):
        return DifferenceCause("empty" if base_rows else "was empty")
    if sum(own.lost for own in periods) == base_rows:
        return DifferenceCause("new keys")
    if evidence["rows"] and evidence["repeats"] == evidence["rows"]:
        return DifferenceCause("repeats removed")
    # The side that lacks the rows may start or end in the middle of a period.
    differing = _ends(periods, way)
    other = _ends(periods, "candidate" if way == "lost" else "base")
    having = _ends(periods, "base" if way == "lost" else "candidate")
    if not (differing and other and having):
        return None
    if having.first < other.first and differing.last <= other.first:
        return DifferenceCause("starts later" if way == "lost" else "starts earlier")
    if having.last > other.last and differing.first >= other.last:
        return DifferenceCause("ends earlier" if way == "lost" else "ends later")
    return None


def span_of(
    counts: Mapping[str | None, int], among: Mapping[str | None, int]
) -> DifferingSpan | None:
    """The span of periods that holds the differing rows, or None if they are spread all over.

    `counts` has the differing rows of each period, and `among` all the rows that could differ.
    """
    periods = [period for period, rows in among.items() if period and rows]
    hit = [period for period in periods if counts.get(period)]
    if not hit or counts.get(None):
        return None
    inside = periods[periods.index(hit[0]) : periods.index(hit[-1]) + 1]
    rows, differing = sum(among[period] for period in inside), sum(counts.values())
    # A few scattered rows leave some periods at either end untouched by chance.
    share_inside = rows / sum(among.values())
    is_by_chance = len(inside) > 1 and share_inside**differing > _BY_CHANCE
    is_most_of_the_table = share_inside > _MOST and differing < _NEARLY_ALL * rows
    if share_inside == 1 or is_by_chance or is_most_of_the_table:
        return None
    return DifferingSpan(hit[0], hit[-1], differing / rows, hit[-1] == periods[-1])


def segment_of(
    evidence: DifferenceEvidence,
    shares: Mapping[str, Mapping[str, float]],
    differing: int,
    rows: int,
) -> DifferingSegment | None:
    """The label that holds most of the differing rows, and far more than its share of all `rows`.

    `shares` has those shares, by column and label. The label is not yet redacted.
    """
    found = []
    for column, counts in evidence.labels.items():
        for label, hits in counts.items():
            usual, share = shares[column].get(label, 1), hits / evidence["rows"]
            is_telling = usual <= _MOST * share and usual ** (hits - 1) < _BY_CHANCE
            if share >= _MOST and is_telling:
                is_whole = share == 1 and round(usual * rows) == differing
                found.append((share, -usual, column, label, is_whole))
    if not found:
        return None
    share, _, column, label, is_whole = max(found)
    return DifferingSegment(column, label, share, is_whole)
