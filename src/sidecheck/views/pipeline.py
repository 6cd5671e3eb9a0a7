"""A pipeline's stages in one period."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from sidecheck.incidents import lateness, origins
from sidecheck.periods import Period
from sidecheck.store import batches, lineage
from sidecheck.store.batches import Attempt
from sidecheck.store.database import Store


@dataclass(frozen=True)
class Stage:
    contract: str
    parents: list[str]
    status: str  # a report's, "late" or "no batch"
    batch: Attempt | None
    rows_in: int | None  # its parents' rows, where all are known
    broke_first: bool

    @property
    def rows_out(self) -> int | None:
        return self.batch.rows if self.batch else None


def pipelines(store: Store) -> dict[str, list[str]]:
    """Each DAG's contracts. Those that no DAG delivers to are named after their lineage's root."""
    graph, found = lineage.graph(store), dict[str, list[str]]()
    for entry in batches.entries(store):
        above = graph.ancestors(entry.name)
        if entry.pipeline or above or graph.descendants(entry.name):
            found.setdefault(entry.pipeline or [entry.name, *above][-1], []).append(entry.name)
    return dict(sorted(found.items()))


def periods_of(store: Store, contracts: list[str]) -> list[Period]:
    """Those that any stage has a batch for or is late for, oldest first."""
    known = {b.period for own in batches.recent(store, contracts).values() for b in own}
    overdue = (late for name in contracts for late in lateness.late(store, name))
    return sorted({p.start: p for p in (*(o.periods[0] for o in overdue), *known)}.values())


def stages(store: Store, contracts: list[str], period: Period) -> list[Stage]:
    """Upstream first, with the stages of other pipelines that feed these."""
    graph = lineage.graph(store)
    names = sorted({*contracts, *(parent for name in contracts for parent in graph.parents(name))})
    parents = {name: [p for p in graph.parents(name) if p in names] for name in names}
    try:
        names = list(TopologicalSorter(parents).static_order())
    except CycleError:  # two DAGs may each feed the other
        names.sort()
    during = {name: origins.during(store, name, period) for name in names}
    # Of a stage that has several batches in the period, the last that failed stands for them.
    own = {
        name: max(found, key=lambda batch: (batch.status == "failed", batch.period))
        for name, found in during.items()
        if found
    }
    status = {name: batch.status for name, batch in own.items()}

    def stage(name: str) -> Stage:
        late = name not in own and any(
            overdue.periods[0].start <= period.start <= overdue.periods[-1].start
            for overdue in lateness.late(store, name)
        )
        # A parent of another cadence has rows for a different stretch of time.
        alike = [own[p] for p in parents[name] if p in own and own[p].period == period]
        rows = [batch.rows for batch in alike if batch.rows is not None]
        return Stage(
            name,
            parents[name],
            status.get(name, "late" if late else "no batch"),
            own.get(name),
            sum(rows) if rows and len(rows) == len(parents[name]) else None,
            status.get(name) == "failed" and "failed" not in map(status.get, parents[name]),
        )

    return list(map(stage, names))
