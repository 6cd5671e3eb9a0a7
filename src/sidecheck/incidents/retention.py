"""Remove old periods, and keep what bands, refits and unresolved incidents need."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from sidecheck import periods
from sidecheck.detection import thresholds
from sidecheck.detection.history import memory
from sidecheck.incidents import incidents
from sidecheck.store import batches, outbox
from sidecheck.store.database import Store
from sidecheck.store.reports import history
from sidecheck.store.tables import decisions, documents, pruned, reports, versions

_AT_ONCE = 500  # reports deleted in one transaction, so that a validation never waits long


@dataclass(frozen=True)
class Pruned:
    reports: int
    values: int  # values of tracked metrics
    spared: int  # reports that are old enough to go, but still needed


def _history_start(db: sa.Connection, contract: str, every: periods.Every) -> datetime:
    dismissed = sa.select(decisions.c.start).filter_by(contract=contract, kind="dismissed")
    starts = sa.select(reports.c.start).distinct().filter_by(contract=contract)
    starts = starts.join(documents).where(
        documents.c.profile.is_not(None), reports.c.start.not_in(dismissed)
    )
    recent = db.scalars(starts.order_by(reports.c.start.desc()).limit(memory(every))).all()
    last = sa.select(sa.func.max(reports.c.start)).filter_by(contract=contract)
    return recent[-1] if recent else db.scalar(last) or datetime.min


def _keep_lasting(db: sa.Connection, contract: str, ids: list[int]) -> None:
    """Save these reports' volumes, totals and metrics, which are needed for years to learn seasons."""
    columns = *reports.c["contract", "start", "every"], *documents.c["failed", "lasting"]
    query = sa.select(*columns).join(documents).where(reports.c.id.in_(ids))
    found = db.execute(query.where(documents.c.profile.is_not(None)).order_by(reports.c.id))
    own = pruned.delete().filter_by(contract=contract)
    if newest := {row.start: row._asdict() for row in found}:
        db.execute(own.where(pruned.c.start.in_(newest)))
        db.execute(pruned.insert(), list(newest.values()))
    starts = sa.select(pruned.c.start).filter_by(contract=contract).order_by(pruned.c.start.desc())
    if forgotten := db.scalar(starts.offset(thresholds.LASTING_BATCHES).limit(1)):
        db.execute(own.where(pruned.c.start <= forgotten))


def _prune_contract(store: Store, name: str, before: datetime, dry_run: bool) -> tuple[int, int]:
    with store.transaction() as db:
        query = sa.select(*reports.c["id", "start", "every"]).filter_by(contract=name)
        rows = db.execute(query.order_by(reports.c.start, reports.c.id)).all()
        every: periods.Every = rows[-1].every if rows else "day"
        remembered = _history_start(db, name, every)
    old = [row for row in rows if periods.Period(row.start, row.every).end <= before]
    cut = min([remembered, *(row.start for row in rows[len(old) :][:1])])
    unresolved = [incident for incident in incidents(store, name) if not incident.has_ended]
    needed = {start for incident in unresolved for start in incident.faults}
    past = history(store, name, every, datetime.max)
    needed |= {past.entries[row].start for row in past.last_good(every)}
    ids = [row.id for row in old if row.start < cut and row.start not in needed]
    used = sa.select(reports.c.version).filter_by(contract=name)
    for first in range(0, 0 if dry_run else len(ids), _AT_ONCE):
        with store.transaction(write=True) as db:
            _keep_lasting(db, name, ids[first : first + _AT_ONCE])
            db.execute(reports.delete().where(reports.c.id.in_(ids[first : first + _AT_ONCE])))
            db.execute(
                versions.delete().filter_by(contract=name).where(versions.c.version.not_in(used))
            )
    return len(ids), len(old) - len(ids)


def prune(store: Store, before: datetime, dry_run: bool = False) -> Pruned:
    """Delete all reports of the periods that ended by `before`. Incidents and decisions stay."""
    gone, values, spared = 0, 0, 0
    for name in [*batches.names(store), *batches.names(store, tracked=True)]:
        removed, kept = _prune_contract(store, name, before, dry_run)
        if name.startswith(batches.TRACKED):
            values += removed
        else:
            gone, spared = gone + removed, spared + kept
    if store.exists and not dry_run:
        with store.transaction(write=True) as db:
            outbox.prune(db, before)
    return Pruned(gone, values, spared)
