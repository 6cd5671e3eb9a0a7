"""Remove old periods, and keep what bands, refits and open incidents need."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from sidecheck import periods
from sidecheck.detection.history import memory
from sidecheck.incidents import Incident, incidents
from sidecheck.store import batches
from sidecheck.store.database import Store
from sidecheck.store.tables import decisions, documents, reports, versions

_AT_ONCE = 500  # reports in one transaction, so that a validation never waits long for its turn


@dataclass(frozen=True)
class Pruned:
    reports: int
    values: int  # of tracked series
    spared: int  # reports that are old enough to go, and still needed


def _history_start(db: sa.Connection, contract: str, every: periods.Every) -> datetime:
    dismissed = sa.select(decisions.c.start).filter_by(contract=contract, kind="dismissed")
    starts = sa.select(reports.c.start).distinct().filter_by(contract=contract)
    starts = starts.join(documents).where(
        documents.c.profile.is_not(None), reports.c.start.not_in(dismissed)
    )
    recent = db.scalars(starts.order_by(reports.c.start.desc()).limit(memory(every))).all()
    last = sa.select(sa.func.max(reports.c.start)).filter_by(contract=contract)
    return recent[-1] if recent else db.scalar(last) or datetime.min


def _between_incidents(cut: datetime, found: Sequence[Incident]) -> datetime:
    """Incidents are derived from reports, so one that lost its start would become another."""
    for incident in sorted(found, key=lambda incident: incident.opened, reverse=True):
        if incident.state == "open" or periods.parse(incident.periods[-1]).start >= cut:
            cut = min(cut, incident.opened)
    return cut


def _prune_contract(store: Store, name: str, before: datetime, dry_run: bool) -> tuple[int, int]:
    with store.transaction() as db:
        query = sa.select(*reports.c["id", "start", "every"]).filter_by(contract=name)
        rows = db.execute(query.order_by(reports.c.start, reports.c.id)).all()
        history = _history_start(db, name, rows[-1].every if rows else "day")
    old = [row for row in rows if periods.Period(row.start, row.every).end <= before]
    cut = min([history, *(row.start for row in rows[len(old) :][:1])])
    cut = _between_incidents(cut, incidents(store, name))
    ids = [row.id for row in old if row.start < cut]
    used = sa.select(reports.c.version).filter_by(contract=name)
    for first in range(0, 0 if dry_run else len(ids), _AT_ONCE):
        with store.transaction(write=True) as db:
            db.execute(reports.delete().where(reports.c.id.in_(ids[first : first + _AT_ONCE])))
            db.execute(
                versions.delete().filter_by(contract=name).where(versions.c.version.not_in(used))
            )
    return len(ids), len(old) - len(ids)


def prune(store: Store, before: datetime, dry_run: bool = False) -> Pruned:
    """Periods that ended by `before` go, with all their attempts. Decisions stay."""
    gone, values, spared = 0, 0, 0
    for name in [*batches.names(store), *batches.names(store, tracked=True)]:
        removed, kept = _prune_contract(store, name, before, dry_run)
        if name.startswith(batches.TRACKED):
            values += removed
        else:
            gone, spared = gone + removed, spared + kept
    return Pruned(gone, values, spared)
