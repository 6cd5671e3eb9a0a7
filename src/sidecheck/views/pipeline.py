"""A pipeline's stages in one period."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from sidecheck.incidents import Incident, incidents, origins
from sidecheck.periods import Period, containing
from sidecheck.store import batches, lineage
from sidecheck.store.database import Store
from sidecheck.views.grid import WORST_FIRST, Statuses, decided_periods, statuses

_BROKE = ("failed", "dismissed", "accepted")


@dataclass(frozen=True)
class StageStatus:
    contract: str
    parents: list[str]
    batches: Statuses  # several, if the stage's periods are shorter than the one shown
    rows_in: int | None  # its parents' rows, where all are known
    rows_out: int | None
    broke_first: int  # the number of periods in which it failed and none of its parents did

    @property
    def status(self) -> str:
        return _worst(self.batches.values())

    @property
    def summary(self) -> str:
        """Such as "failed in 4 of 28, first in 3"."""
        count, total = len(self.worst), len(self.batches)
        text = f"{self.status} first" if self.broke_first == count > 0 else self.status
        if total > 1:
            text += f" in {count} of {total}"
        return f"{text}, first in {self.broke_first}" if 0 < self.broke_first < count else text

    @property
    def worst(self) -> list[Period]:
        """The periods that have that status."""
        status = self.status
        return sorted(period for period, own in self.batches.items() if own == status)


def _worst(found: Iterable[str]) -> str:
    return min(found, key=WORST_FIRST.index, default="no batch")


def pipelines(store: Store) -> dict[str, list[str]]:
    """Each pipeline's contracts.

    A pipeline is a DAG, or else a set of linked contracts named after its first root.
    """
    if not store.exists:
        return {}
    dags, graph, found = batches.dags(store), lineage.graph(store), defaultdict(list)
    both_ways = lineage.Graph(graph.edges | {(child, parent) for parent, child in graph.edges})
    linked, children = {name for edge in graph.edges for name in edge}, {c for _, c in graph.edges}
    for name in batches.names(store):
        if name in linked and name not in dags:
            kin = [name, *both_ways.descendants(name)]
            root = min(kin, key=lambda other: (other in children, other))
            dags = dict.fromkeys(kin, root) | dags
        if name in dags:
            found[dags[name]].append(name)
    return dict(sorted(found.items()))


def incidents_of(store: Store, contracts: Iterable[str]) -> dict[str, list[Incident]]:
    return {name: incidents(store, name) for name in contracts}


def periods_of(store: Store, members: Mapping[str, Sequence[Incident]]) -> Statuses:
    """The worst status in each period that any stage has a batch for or is late for."""
    found = [incident for own in members.values() for incident in own]
    known, decided = batches.statuses(store, members), decided_periods(found)
    for period, own in known.items():
        if period.start in decided and own != {"passed"}:
            known[period] = {decided[period.start]}
    for period in statuses((), found, batches.ALWAYS):
        known[period].add("late")
    return {period: _worst(known[period]) for period in sorted(known)}


def months_of(known: Statuses) -> Statuses:
    """The worst status in each month, for a pipeline of shorter periods."""
    found = defaultdict(list)
    for period, status in known.items():
        if period.days <= 7:
            found[containing(period.start, "month")].append(status)
    return {month: _worst(own) for month, own in found.items()}


def stages(
    store: Store, members: Mapping[str, Sequence[Incident]], period: Period
) -> list[StageStatus]:
    """A pipeline's stages, upstream first, including those of other pipelines that feed it."""
    graph = lineage.graph(store)
    names = sorted({*members, *(parent for name in members for parent in graph.parents(name))})
    parents = {name: [p for p in graph.parents(name) if p in names] for name in names}
    try:
        names = list(TopologicalSorter(parents).static_order())
    except CycleError:  # two DAGs may each feed the other
        names.sort()
    everyone = {**members, **incidents_of(store, set(names) - members.keys())}
    own: dict[str, Statuses] = {}
    rows, covered = {}, {}
    for name in names:
        seen = origins.during(store, name, period)
        known = statuses(seen, everyone[name], batches.ALWAYS)
        own[name] = {p: status for p, status in known.items() if origins.overlap(p, period)}
        if counted := [batch.rows for batch in seen if batch.rows is not None]:
            rows[name], covered[name] = sum(counted), max(period.days, seen[0].period.days)

    def has_failed(name: str, when: Period) -> bool:
        return any(s in _BROKE and origins.overlap(p, when) for p, s in own[name].items())

    def stage(name: str) -> StageStatus:
        # A parent of a longer cadence has rows for a different stretch of time.
        alike = [rows[p] for p in parents[name] if covered.get(p) == covered.get(name, period.days)]
        rows_in = sum(alike) if alike and len(alike) == len(parents[name]) else None
        first = 0
        for when, status in own[name].items():
            if status == "failed" and not any(has_failed(above, when) for above in parents[name]):
                first += 1
        return StageStatus(name, parents[name], own[name], rows_in, rows.get(name), first)

    return list(map(stage, names))
