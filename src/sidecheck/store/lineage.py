"""Where each batch came from, and how contracts descend from one another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from sidecheck.sources import FileFacts
from sidecheck.store.database import Store
from sidecheck.store.tables import deliveries, edges, reports


@dataclass(frozen=True)
class Origin:
    """What a scheduler knows about a batch."""

    dag: str | None = None
    run: str | None = None
    task: str | None = None
    url: str | None = None  # the task's page
    # the contracts just upstream; they replace those that this DAG last named
    parents: Sequence[str] | None = None


@dataclass(frozen=True)
class Delivery:
    contract: str
    period: str
    report: int
    status: str
    recorded_at: datetime
    rows: int | None
    origin: Origin
    files: list[FileFacts]


def insert(
    db: sa.Connection, report: int, contract: str, origin: Origin, files: Sequence[FileFacts]
) -> None:
    run = {"dag": origin.dag, "run": origin.run, "task": origin.task, "url": origin.url}
    db.execute(deliveries.insert(), run | {"report": report, "files": list(map(vars, files))})
    if origin.parents is not None:
        link = {"child": contract, "dag": origin.dag or ""}
        db.execute(edges.delete().filter_by(**link))
        for parent in set(origin.parents) - {contract}:
            db.execute(edges.insert(), link | {"parent": parent})


def delivered(
    store: Store, contract: str, report: int | None = None, most: int = 1
) -> list[Delivery]:
    """One report's delivery, or else the latest readable deliveries, newest first."""
    if not store.exists:
        return []
    query = sa.select(reports, deliveries).join(deliveries).where(reports.c.contract == contract)
    query = query.where(reports.c.rows.is_not(None) if report is None else reports.c.id == report)
    with store.transaction() as db:
        rows = db.execute(query.order_by(reports.c.id.desc()).limit(most)).all()
    return [
        Delivery(
            contract,
            row.period,
            row.id,
            row.status,
            row.recorded_at,
            row.rows,
            Origin(row.dag, row.run, row.task, row.url),
            [FileFacts(**file) for file in row.files],
        )
        for row in rows
    ]


def has_reported(store: Store, contract: str, dag: str, run: str) -> bool:
    if not store.exists:
        return False
    query = sa.select(reports.c.id).filter_by(contract=contract).join(deliveries)
    with store.transaction() as db:
        return db.scalar(query.filter_by(dag=dag, run=run).limit(1)) is not None


def as_of(store: Store, contract: str, start: datetime) -> Delivery | None:
    """The delivery of the latest period that starts no later than `start`."""
    if not store.exists:
        return None
    query = sa.select(reports.c.id).filter_by(contract=contract)
    query = query.where(reports.c.start <= start, reports.c.rows.is_not(None))
    with store.transaction() as db:
        report = db.scalar(query.order_by(reports.c.start.desc(), reports.c.id.desc()).limit(1))
    return None if report is None else delivered(store, contract, report)[0]


@dataclass(frozen=True)
class Lineage:
    last: Delivery | None
    ancestors: list[str]
    descendants: list[str]


@dataclass(frozen=True)
class Graph:
    edges: frozenset[tuple[str, str]]  # parent, child

    def parents(self, contract: str) -> list[str]:
        return sorted(parent for parent, child in self.edges if child == contract)

    def ancestors(self, contract: str) -> list[str]:
        """The contracts upstream of this one, the nearest first."""
        return _reach(contract, [(child, parent) for parent, child in self.edges])

    def descendants(self, contract: str) -> list[str]:
        return _reach(contract, self.edges)


def _reach(start: str, steps: Iterable[tuple[str, str]]) -> list[str]:
    found, ordered = [start], sorted(steps)
    for name in found:
        found += [end for begin, end in ordered if begin == name and end not in found]
    return found[1:]


def parents(store: Store, contract: str) -> list[str]:
    if not store.exists:
        return []
    with store.transaction() as db:
        return sorted(set(db.scalars(sa.select(edges.c.parent).filter_by(child=contract))))


def children(store: Store, contract: str) -> list[str]:
    with store.transaction() as db:
        return sorted(set(db.scalars(sa.select(edges.c.child).filter_by(parent=contract))))


def of(store: Store, contract: str) -> Lineage:
    whole, last = graph(store), next(iter(delivered(store, contract)), None)
    return Lineage(last, whole.ancestors(contract), whole.descendants(contract))


def graph(store: Store) -> Graph:
    if not store.exists:
        return Graph(frozenset())
    with store.transaction() as db:
        return Graph(frozenset((row.parent, row.child) for row in db.execute(sa.select(edges))))
