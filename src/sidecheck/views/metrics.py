"""Users' own numbers: those that they track, and those in contracts, whole or by group."""

from dataclasses import dataclass

from sidecheck.checks import CHECKS
from sidecheck.detection import Series
from sidecheck.periods import Period
from sidecheck.store import Store, batches, readings
from sidecheck.store.batches import TRACKED, Span
from sidecheck.store.readings import Trend

_CHECKS = [name for name, check in CHECKS.items() if check.scope == "metric"]


@dataclass(frozen=True)
class Metric:
    contract: str
    name: str


def listed(store: Store) -> dict[str, Metric]:
    """By the name that a link gives it: a tracked one's own, or else with its contract's."""
    found = {}
    for contract, name in readings.rules_with_series(store, _CHECKS) if store.exists else ():
        title = name if contract.startswith(TRACKED) else f"{contract}: {name}"
        found[title] = Metric(contract, name)
    return dict(sorted(found.items()))


def trends(store: Store, metric: Metric, span: Span) -> tuple[dict[Series, Trend], list[Period]]:
    """One for each group, and the periods of them all.

    Those that were last seen outside their bands come first, and then the largest.
    """
    seen = batches.of(store, metric.contract, span)
    found = readings.trends(store, seen, lambda k: k.check in _CHECKS and k.column == metric.name)

    def rank(key: Series) -> tuple[bool, float]:
        own = list(found[key].values())
        return not own[-1].is_outside, -sum(reading.size for reading in own)

    # Each group's share of the rows is a series of the same rule.
    values = [key for key, own in found.items() if next(iter(own.values())).unit == "number"]
    if any(key.segment for key in values):  # the whole is from before the metric had groups
        values = [key for key in values if key.segment]
    periods = sorted({period for own in found.values() for period in own})
    return {key: found[key] for key in sorted(values, key=rank)}, periods
