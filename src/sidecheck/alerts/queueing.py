"""Compare the open incidents with those announced, and put the difference in the outbox."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from sidecheck import periods
from sidecheck.alerts import wording
from sidecheck.baselines.file_format import rule_keys
from sidecheck.incidents import Incident, incidents
from sidecheck.store import Store, lineage, reports
from sidecheck.store.database import now
from sidecheck.store.tables import alerts

_BURST = 4
_QUIET = timedelta(minutes=30)


def _backfilling(store: Store, contract: str, sent: Sequence[Any]) -> bool:
    """A replay of old periods gets a few messages. What is still open afterwards gets the rest."""
    if sum(row.queued_at > now() - _QUIET for row in sent) < _BURST:
        return False
    latest = lineage.delivered(store, contract)
    period = periods.parse(latest[0].period) if latest else None
    return period is not None and period.end + timedelta(days=period.days + 8) < now()


def _announcement(store: Store, incident: Incident) -> tuple[str, str]:
    if not incident.reports:
        return wording.opened(incident, None, None)
    found = reports.latest(store, incident.contract, periods.Period(incident.opened, "minute"))
    blast = lineage.blast(store, incident.contract, incident.opened)
    return wording.opened(incident, found.report if found else None, blast)


def _changes(
    store: Store, db: sa.Connection, contract: str, own: Sequence[Incident], sent: Sequence[Any]
) -> Iterator[dict[str, Any]]:
    """Incidents are matched by their rules, which stay when a rerun or backfill moves their start."""
    unannounced = [incident for incident in own if incident.state == "open"]
    for row in (row for row in sent if not row.closed):
        rules, this = rule_keys(row.rules), alerts.update().filter_by(id=row.id)
        if same := next((incident for incident in unannounced if incident.rules & rules), None):
            unannounced.remove(same)
            db.execute(this, {"rules": sorted(same.rules, key=str)})
            continue
        db.execute(this, {"closed": True})
        ended = next((i for i in reversed(own) if i.state != "open" and i.rules & rules), None)
        title, body = wording.cleared(contract, row.body.partition("\n")[0], ended)
        yield {"title": title, "body": body, "rules": row.rules, "closed": True, "clears": True}
    for incident in unannounced:
        title, body = _announcement(store, incident)
        yield {
            "title": title,
            "body": body,
            "rules": sorted(incident.rules, key=str),
            "closed": False,
            "clears": False,
        }


def enqueue(store: Store, routes: Mapping[str, Sequence[str]], only: str | None) -> None:
    """`routes` names the routes of each contract."""
    with store.transaction(write=True) as db:  # inside the lock, so that two tasks never both tell
        found = incidents(store, only)
        relevant = sa.or_(~alerts.c.closed, alerts.c.queued_at > now() - _QUIET)
        query = sa.select(alerts).where(relevant).order_by(alerts.c.id)
        rows = db.execute(query if only is None else query.filter_by(contract=only)).all()
        for contract, names in routes.items():
            own = [incident for incident in found if incident.contract == contract]
            for route in names:
                sent = [row for row in rows if (row.contract, row.route) == (contract, route)]
                if _backfilling(store, contract, sent):
                    continue
                stamp = {"contract": contract, "route": route, "queued_at": now(), "due_at": now()}
                for message in list(_changes(store, db, contract, own, sent)):
                    db.execute(alerts.insert(), message | stamp)
