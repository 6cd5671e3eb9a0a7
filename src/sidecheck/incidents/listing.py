"""The incidents as they stand now, by the store, the clock and the project's files."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from sidecheck.errors import SidecheckError
from sidecheck.incidents import following, lateness
from sidecheck.incidents.incident import LATE, Incident
from sidecheck.incidents.lateness import Late
from sidecheck.store import decisions, timelines
from sidecheck.store.database import Store, StoreError, now
from sidecheck.store.decisions import Decision
from sidecheck.store.timelines import Event

log = logging.getLogger("sidecheck")
_MOST_ID = 2**31


def _unrecorded(late: Late, found: Sequence[Incident]) -> list[Event]:
    own = [i for i in found if (i.contract, i.status) == (late.contract, "late")]
    known = {start for incident in own for start in incident.faults}
    return [
        Event("late", due, period, frozenset([LATE]))
        for period, due in zip(late.periods, late.due, strict=True)
        if period.start not in known
    ]


def _record(db: sa.Connection, late: Late) -> None:
    found = following.load(db, late.contract, decisions.read(db, late.contract))
    if not (events := _unrecorded(late, found)):
        return
    live = [i.id for i in found if i.status == "late" and following.is_live(i)]
    if not live:
        title = (
            f"The batch for {events[0].period} has not come. It was due by "
            f"{events[0].at:%Y-%m-%d %H:%M} UTC, and the last to come was {late.last}."
        )
        live = [timelines.create(db, late.contract, "late", title, title).id]
    timelines.append(db, live[-1], events)


def update(store: Store, contract: str | None = None) -> None:
    """Take in what has been recorded and what has become late. It writes only if there is any."""
    following.catch_up(store)
    overdue = lateness.late(store, contract)
    found = stored(store, contract) if overdue else []
    if names := [late.contract for late in overdue if _unrecorded(late, found)]:
        with store.transaction(write=True) as db:
            following.follow(db)
            for name in names:  # again under the lock, since the batch may just have come
                for late in lateness.late(store, name):
                    _record(db, late)


def is_snoozed_by(snooze: Decision, incident: Incident) -> bool:
    columns = {column for _, column in incident.rules}
    is_covered = snooze.column is None or columns == {snooze.column}
    return snooze.contract == incident.contract and is_covered and not incident.has_ended


def stored(store: Store, contract: str | None = None) -> list[Incident]:
    """As they were last updated. This may be called inside a transaction."""
    with store.transaction() as db:
        decided = decisions.read(db, contract)
        found = following.load(db, contract, decided)
    snoozes = [(d.until, d) for d in decisions.in_force(decided) if d.until and d.until > now()]
    for index, incident in enumerate(found):
        if ends := [until for until, snooze in snoozes if is_snoozed_by(snooze, incident)]:
            found[index] = replace(incident, snoozed_until=max(ends))
    return found


def incidents(store: Store, contract: str | None = None) -> list[Incident]:
    """All that there have been, oldest first."""
    if not store.exists:
        return []
    with store.transaction():  # a store that cannot even be read is an error
        pass
    try:
        update(store, contract)
    except StoreError as error:
        log.warning("Batches that have just become late are not listed. %s", error)
    found = stored(store, contract)
    for index, incident in enumerate(found):
        is_waiting = incident.status == "late" and not incident.has_ended
        if is_waiting and lateness.header_of(store, incident.contract) is None:
            found[index] = replace(incident, is_orphan=True)
    return found


def by_id(store: Store, id_: int) -> Incident:
    contract = None
    if store.exists and 0 < id_ < _MOST_ID:
        with store.transaction() as db:
            contract = timelines.contract_of(db, id_)
    if contract is None:
        raise SidecheckError(f"There is no incident {id_}. See: sidecheck incidents --all")
    return next(incident for incident in stored(store, contract) if incident.id == id_)
