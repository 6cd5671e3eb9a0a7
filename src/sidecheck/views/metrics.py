"""Users' own numbers: those that they track, and those in contracts, whole or by group."""

from dataclasses import dataclass

from sidecheck.checks import CHECKS
from sidecheck.detection import Series, thresholds
from sidecheck.periods import Period
from sidecheck.store import Store, batches, readings
from sidecheck.store.batches import TRACKED, Attempt, Span
from sidecheck.store.readings import Trend

_CHECKS = [name for name, check in CHECKS.items() if check.scope == "metric"]


@dataclass(frozen=True)
class ListedMetric:
    contract: str
    name: str


def listed(store: Store) -> dict[str, ListedMetric]:
    """All metrics by their name in links. A contract's metric is prefixed with the contract's name."""
    found = {}
    for contract, name in readings.rules_with_series(store, _CHECKS) if store.exists else ():
        title = name if contract.startswith(TRACKED) else f"{contract}: {name}"
        found[title] = ListedMetric(contract, name)
    return dict(sorted(found.items()))


@dataclass(frozen=True)
class Trends:
    values: dict[Series, Trend]  # one for each group
    vanished: dict[Series, list[Period]]  # the periods in which a group should have had a value
    batches: list[Attempt]  # starting with the first in which the metric has a reading


def _vanished(shares: Trend) -> list[Period]:
    """The periods in which a group was missing, going by its share of the rows.

    A small group that comes and goes does not count.
    """
    found, rows = [], list[float]()
    for period, share in shares.items():
        recent = rows[-thresholds.ENOUGH_BATCHES :]
        fewest = min(recent, default=0)
        is_always_there = fewest > 0 and len(recent) == thresholds.ENOUGH_BATCHES
        is_expected = is_always_there or fewest >= thresholds.SEGMENT_ROWS or share.is_outside
        if is_expected and not share.value:
            found.append(period)
        else:
            rows.append(share.value * share.size)
    return found


def trends(store: Store, metric: ListedMetric, span: Span) -> Trends:
    """A metric's series. Groups that are now out of band or missing come first, and then the largest."""
    seen = batches.of(store, metric.contract, span)
    found = readings.trends(store, seen, lambda k: k.check in _CHECKS and k.column == metric.name)
    first = min((min(own) for own in found.values()), default=None)
    # Each group's share of the rows is a series of the same rule.
    values = [key for key, own in found.items() if next(iter(own.values())).unit == "number"]
    shares = {key.segment: own for key, own in found.items() if key not in values}
    # drop the ungrouped series from before the metric had groups
    if any(key.segment for key in values):
        values = [key for key in values if key.segment]
    vanished = {key: _vanished(shares.get(key.segment, {})) for key in values}

    def rank(key: Series) -> tuple[bool, float]:
        own = list(found[key].values())
        is_bad = own[-1].is_outside or seen[-1].period in vanished[key]
        return not is_bad, -sum(reading.size for reading in own)

    ranked = {key: found[key] for key in sorted(values, key=rank)}
    return Trends(ranked, vanished, [own for own in seen if first and own.period >= first])
