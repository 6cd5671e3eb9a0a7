"""Queries about contracts, their batches, the attempts at each batch, and contract versions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from sidecheck import periods
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period
from sidecheck.reports import Status
from sidecheck.store.database import Store
from sidecheck.store.tables import deliveries, reports, versions

TRACKED = "metric:"  # the prefix of a tracked metric's name; no contract's name can have it
MOST = 400  # the most periods in one chart or list
_FIELDS = reports.c["id", "contract", "start", "every", "status", "rows", "version", "recorded_at"]


@dataclass(frozen=True)
class Attempt:
    id: int
    contract: str
    period: Period
    status: Status
    rows: int | None
    version: str
    recorded_at: datetime


@dataclass(frozen=True)
class Span:
    """The periods that start from `since` and before `until`."""

    since: datetime = datetime.min
    until: datetime = datetime.max

    def holds(self, period: Period) -> bool:
        return self.since <= period.start < self.until


ALWAYS = Span()


@dataclass(frozen=True)
class Version:
    version: str
    text: str
    recorded_at: datetime


class Arrival(NamedTuple):
    period: Period
    at: datetime
    was_read: bool = True


def _attempts(rows: Iterable[Any]) -> list[Attempt]:
    return [Attempt(i, name, Period(start, every), *rest) for i, name, start, every, *rest in rows]


def names(store: Store, tracked: bool = False) -> list[str]:
    if not store.exists:
        return []
    with store.transaction() as db:
        found = db.scalars(sa.select(versions.c.contract).distinct())
        return sorted(name for name in found if name.startswith(TRACKED) == tracked)


def dags(store: Store) -> dict[str, str]:
    """The DAG that last delivered to each contract that has one."""
    known = sa.select(versions.c.contract).distinct().subquery()
    dag = sa.select(deliveries.c.dag).join(reports).where(deliveries.c.dag.is_not(None))
    dag = dag.where(reports.c.contract == known.c.contract).correlate(known)
    dag = dag.order_by(reports.c.start.desc(), reports.c.id.desc()).limit(1)
    with store.transaction() as db:
        rows = db.execute(sa.select(known.c.contract, dag.scalar_subquery())).all()
    return {name: dag for name, dag in rows if dag}


def statuses(store: Store, contracts: Iterable[str]) -> dict[Period, set[str]]:
    """The statuses of these contracts' newest attempts in each period."""
    newest = sa.select(sa.func.max(reports.c.id)).where(reports.c.contract.in_(contracts))
    newest = newest.group_by(reports.c.contract, reports.c.start)
    query = sa.select(*reports.c["start", "every", "status"]).where(reports.c.id.in_(newest))
    found = defaultdict(set)
    with store.transaction() as db:
        for start, every, status in db.execute(query.distinct()):
            found[Period(start, every)].add(status)
    return found


def recent(
    store: Store, contracts: Iterable[str], span: Span = ALWAYS, most: int = MOST
) -> dict[str, list[Attempt]]:
    """The newest attempt at each contract's last periods, oldest first."""
    ids = (
        sa.select(sa.func.max(reports.c.id))
        .where(reports.c.contract == sa.bindparam("name"))
        .where(reports.c.start >= span.since, reports.c.start < span.until)
        .group_by(reports.c.start)
        .order_by(reports.c.start.desc())
        .limit(most)
    )
    query = sa.select(*_FIELDS).where(reports.c.id.in_(ids)).order_by(reports.c.start)
    with store.transaction() as db:
        return {name: _attempts(db.execute(query, {"name": name})) for name in contracts}


def of(store: Store, contract: str, span: Span = ALWAYS, most: int = MOST) -> list[Attempt]:
    return recent(store, [contract], span, most)[contract]


def attempts(store: Store, contract: str, period: str | None = None) -> list[Attempt]:
    """Every attempt at the batch that holds `period`, or at the last batch. The newest is last."""
    moment = periods.parse(period).start if period else datetime.max
    own = reports.c.contract == contract
    start = sa.select(sa.func.max(reports.c.start)).where(own, reports.c.start <= moment)
    query = sa.select(*_FIELDS).where(own, reports.c.start == start.scalar_subquery())
    found = []
    if store.exists:
        with store.transaction() as db:
            found = _attempts(db.execute(query.order_by(reports.c.id)))
    if not found or (period and moment >= found[-1].period.end):
        raise SidecheckError(f"{contract} has no report{f' for {period}' if period else ''}.")
    return found


def text_in_use(db: sa.Connection, contract: str) -> str:
    """The text of the contract version that judged the last batch."""
    same = (versions.c.contract == reports.c.contract) & (versions.c.version == reports.c.version)
    query = sa.select(versions.c.text).join(reports, same).where(reports.c.contract == contract)
    return db.scalar(query.order_by(reports.c.start.desc(), reports.c.id.desc()).limit(1)) or ""


def last_text(store: Store, contract: str) -> str:
    with store.transaction() as db:
        return text_in_use(db, contract)


def mentioning(store: Store, name: str, checks: Sequence[str]) -> list[str]:
    """The contracts with a version whose text contains this name and one of these checks."""
    has_check = sa.or_(*(versions.c.text.contains(check) for check in checks))
    query = sa.select(versions.c.contract).where(versions.c.text.contains(name), has_check)
    with store.transaction() as db:
        return list(db.scalars(query.distinct()))


def versions_of(store: Store, contract: str) -> list[Version]:
    """The versions of a contract that have judged a batch, oldest first."""
    query = sa.select(*versions.c["version", "text", "recorded_at"]).filter_by(contract=contract)
    with store.transaction() as db:
        return [Version(*row) for row in db.execute(query.order_by(versions.c.recorded_at))]


def versions_in_turn(store: Store, contract: str) -> list[str]:
    """A contract's versions in the order in which they were used. A restored version appears again."""
    query = sa.select(reports.c.version).filter_by(contract=contract).order_by(reports.c.id)
    with store.transaction() as db:
        return [version for version, _ in groupby(db.scalars(query))]


def arrivals(db: sa.Connection, contract: str, most: int) -> list[Arrival]:
    """The attempts at the last periods, oldest first."""
    query = sa.select(*reports.c["start", "every", "recorded_at", "rows"])
    query = query.filter_by(contract=contract).order_by(reports.c.start.desc(), reports.c.id.desc())
    return [
        Arrival(Period(start, every), at, rows is not None)
        for start, every, at, rows in reversed(db.execute(query.limit(most)).all())
    ]


def last_recorded(db: sa.Connection, contract: str | None) -> dict[str, tuple[int, datetime]]:
    """The id and the time of the newest report of one contract, or of each contract."""
    own = sa.true() if contract is None else reports.c.contract == contract
    ids = sa.select(sa.func.max(reports.c.id)).where(own).group_by(reports.c.contract)
    query = sa.select(*reports.c["contract", "id", "recorded_at"]).where(reports.c.id.in_(ids))
    return {name: (id_, at) for name, id_, at in db.execute(query)}


def last_checked(db: sa.Connection, contract: str) -> datetime:
    """When a batch of this contract was last checked."""
    query = sa.select(sa.func.max(reports.c.recorded_at)).filter_by(contract=contract)
    return db.scalar(query.where(reports.c.status != "not checked")) or datetime.min
