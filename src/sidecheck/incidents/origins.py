"""Find where a fault entered a pipeline, and what lies downstream."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from sidecheck.periods import Period
from sidecheck.store import batches, lineage
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.store.lineage import Graph

_MOST_FEEDING = 50_000  # the most batches of one stage that are read for another's period


@dataclass(frozen=True)
class Blast:
    first: list[str]  # the failed stages with no failed stage above them
    downstream: list[str]  # the other stages below those


def overlap(one: Period, other: Period) -> bool:
    return one.start < other.end and other.start < one.end


def during(store: Store, contract: str, period: Period) -> list[Attempt]:
    """The batches within the period, or the longer one that holds it."""
    inside = batches.of(store, contract, Span(period.start, period.end), _MOST_FEEDING)
    before = batches.of(store, contract, Span(period.start - timedelta(366), period.start), 1)
    return [batch for batch in (*before, *inside) if overlap(batch.period, period)]


def blast(store: Store, contract: str, period: Period, parents: Iterable[str] = ()) -> Blast:
    """A failed batch's origin and blast radius. The search upstream stops at any stage that passed."""
    first: list[str] = []
    with store.transaction():
        graph = Graph(lineage.graph(store).edges | {(parent, contract) for parent in parents})
        broken = [(contract, period)]
        for name, when in broken:
            above = []
            for parent in graph.parents(name):
                for batch in during(store, parent, when):
                    if batch.status == "failed" and parent != contract:
                        above.append((parent, batch.period))
            broken += [stage for stage in above if stage not in broken]
            if not above and name not in first:
                first.append(name)
    first = first or [contract]
    below = dict.fromkeys(name for origin in first for name in graph.descendants(origin))
    above_it = [
        name for name in graph.ancestors(contract) if name not in graph.descendants(contract)
    ]
    return Blast(first, [name for name in below if name not in (contract, *first, *above_it)])
