from collections.abc import Callable
from math import log, log2, sqrt
from typing import Literal

import numpy as np
from pydantic import Field

from sidecheck.checks.check import Case, Evidence, Examined, Pin, Settings
from sidecheck.checks.signals import is_news, learned
from sidecheck.detection import thresholds
from sidecheck.detection.history import Numbers
from sidecheck.measures import Profile, Summary
from sidecheck.measures.profile import shares
from sidecheck.reports import Finding, Phrase, Reading, Status, say

Distance = Literal["linf", "psi", "js", "wasserstein"]
_MOST_NAMED = 10


class Drift(Settings):
    distance: Distance = Field("linf", description="linf, psi, js or wasserstein")
    max: float | None = Field(None, ge=0, description="fail beyond this; else drift is a notice")


def _gaps(first: Summary, second: Summary) -> tuple[Numbers, Numbers]:
    """The points of both cumulative distributions, and the gap between the two at each."""
    points = np.sort(np.concatenate((first.points, second.points)))
    return points, abs(first.share_up_to(points) - second.share_up_to(points))


def _linf(first: Summary, second: Summary) -> float:
    if first.quantiles:
        return float(_gaps(first, second)[1].max())
    return max(abs(p - q) for p, q in shares(first, second).values())


def _psi(first: Summary, second: Summary) -> float:
    # half a row keeps the sum finite if one side lacks a label
    tiny = 0.5 / min(first.size, second.size)
    return sum((p - q) * log((p + tiny) / (q + tiny)) for p, q in shares(first, second).values())


def _js(first: Summary, second: Summary) -> float:
    divergence = 0.0
    for p, q in shares(first, second).values():
        middle = (p + q) / 2
        divergence += sum(share * log2(share / middle) for share in (p, q) if share > 0) / 2
    return sqrt(max(0, divergence))


def _wasserstein(first: Summary, second: Summary) -> float:
    """The Wasserstein distance, in the baseline's standard deviations. For labels, total variation."""
    if not first.quantiles:
        return sum(abs(p - q) for p, q in shares(first, second).values()) / 2
    points, gaps = _gaps(first, second)
    area = float(np.diff(points) @ gaps[:-1])
    least, most = first.ends
    deviation = (first.quantile(0.99) - first.quantile(0.01)) / 4.65 or most - least
    return area / deviation if deviation else float(area > 0)


DISTANCES: dict[Distance, Callable[[Summary, Summary], float]] = {
    "linf": _linf,
    "psi": _psi,
    "js": _js,
    "wasserstein": _wasserstein,
}


def _by_chance(distance: Distance, first: Summary, second: Summary) -> float:
    """The distance that two samples of these sizes could have by chance, from one distribution."""
    if first.distinct == 1:
        return 0
    variance = 1 / first.size + 1 / second.size
    if distance in ("linf", "wasserstein"):
        return (2 if distance == "linf" else 4) * sqrt(variance)
    bins = len(shares(first, second))
    chi_squared = (bins + 5 * sqrt(2 * bins)) * variance
    return chi_squared if distance == "psi" else sqrt(chi_squared / 4)


def _few_lacking(summary: Summary, others: Summary) -> list[str]:
    """The labels in `summary` that `others` lacks, or nothing if they are too many to name."""
    labels = [label for label in summary.counts if label not in others.counts]
    return labels if others.complete and len(labels) <= _MOST_NAMED else []


def _change(first: Summary, second: Summary) -> Phrase:
    if first.quantiles:
        return say("drift.median", before=first.quantile(0.5), now=second.quantile(0.5))
    return say("labels.changes", new=_few_lacking(second, first), lost=_few_lacking(first, second))


def _examine(case: Case[Drift], profile: Profile) -> Examined:
    first, second = case.setup.reference.get(case.column), profile.summaries.get(case.column)
    name, pinned = case.settings.distance, case.settings.max
    if not (first and second and _are_comparable(first, second)):
        yield case.finding("not checked", say("drift.no values"), blocks=pinned is not None)
        return
    distance = DISTANCES[name](first, second)
    limit = max(
        thresholds.DRIFT_NOTICE[name] if pinned is None else pinned, _by_chance(name, first, second)
    )
    readings = (Reading("drift", round(distance, 9), None, limit),)
    is_told = readings[0].is_outside
    if is_told and pinned is None:
        is_told = is_news(np.append(case.past("drift"), distance), limit)
    if not is_told:
        yield case.finding("passed", say("drift.holds", name=name), readings=readings)
        return
    facts = {"distance": distance, "name": name, "limit": limit, "change": _change(first, second)}
    says = say("drift.moved" if name == "linf" else "drift.far", **facts)
    status: Status = "notice" if pinned is None else "failed"
    yield case.finding(status, says, readings=readings, seen=readings)


def _are_comparable(first: Summary, second: Summary) -> bool:
    if first.quantiles or second.quantiles:
        return bool(first.quantiles and second.quantiles)
    return bool(first.counts and second.counts)


def _why(evidence: Evidence) -> str | None:
    suits = evidence.role in ("measure", "category") and bool(evidence.summaries)
    return "" if suits else None


def _pin(case: Case[Drift], notice: Finding) -> Pin:
    return "drift", {"max": thresholds.DRIFT_NOTICE[case.settings.distance]}


CHECK = learned(
    "drift",
    "accuracy",
    "The values have not drifted far from the baseline. Drift is a notice, unless `max` is set.",
    _examine,  # type: ignore[arg-type]
    _why,
    settings=Drift,
    shorthand="max",
    cause="level",
    is_distance=True,
    pin=_pin,
)
