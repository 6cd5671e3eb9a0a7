"""Keep the incidents in the store up to date with its reports and the clock, and list them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from sidecheck.errors import SidecheckError
from sidecheck.incidents import causes, lateness
from sidecheck.incidents.incident import QUIET_BATCHES, Fault, Incident, late_event, with_snoozes
from sidecheck.incidents.lateness import Late
from sidecheck.project import headers
from sidecheck.reports import say
from sidecheck.store import batches, decisions, events
from sidecheck.store.database import Store, StoreError, now
from sidecheck.store.decisions import Decision
from sidecheck.store.events import Event, Verdict

log = logging.getLogger("sidecheck")
_MOST_ID = 2**31


def load(db: sa.Connection, contract: str | None, decided: Sequence[Decision]) -> list[Incident]:
    return [Incident(**vars(record)) for record in events.read(db, contract, decided)]


def _saved(
    db: sa.Connection, before: Sequence[Incident], after: Sequence[Incident]
) -> list[Incident]:
    saved = []
    for place, incident in enumerate(after):
        if incident.id == causes.NEW:
            incident = replace(incident, id=events.create(db, incident.contract, incident.status))
        known = len(before[place].timeline) if place < len(before) else 0
        events.append(db, incident.id, incident.timeline[known:])
        saved.append(incident)
    return saved


def _follow_contract(db: sa.Connection, name: str, since: datetime, new: range) -> None:
    """Apply a contract's new reports to its incidents.

    `new` has their ids, and `since` the first period.
    """
    decided = decisions.read(db, name)
    if decisions.retirement(db, decided):
        return
    found = load(db, name, decided)
    header = headers.parsed(name, batches.text_in_use(db, name))
    is_snapshot = header is not None and header.is_snapshot
    for incident in found:
        if not incident.has_ended and len(incident.passes) < QUIET_BATCHES:
            since = min(since, incident.standing[0].period.start)
    checked: dict[datetime, Verdict] = {}
    for batch in events.verdicts(db, name, since, new.start):
        if batch.id < new.stop:
            checked[batch.period.start] = batch
        if batch.id in new:
            found = _saved(db, found, causes.follow(name, found, batch, checked, is_snapshot))


def _summary(incident: Incident) -> dict[str, object]:
    """An incident's row for the view. The state ignores snoozes, which the view applies by the clock."""
    lead = incident.findings[0]
    return {
        "state": replace(incident, snoozed_until=None).state,
        "snoozed_until": incident.snoozed_until,
        "cause": lead.cause,
        "column_name": lead.column,
        "headline": incident.title,
        "owner": incident.owner,
        "first_period": incident.periods[0],
        "last_period": incident.periods[-1],
        "opened_at": incident.timeline[0].at,
    }


def summarise(db: sa.Connection) -> None:
    """Bring the view `sidecheck_incidents` up to date with the timelines."""
    stale = events.stale(db)
    for name in set(stale.values()):
        decided = decisions.read(db, name)
        own = [incident for incident in load(db, name, decided) if incident.id in stale]
        for incident in with_snoozes(own, decided, now()):
            events.summarise(db, incident.id, _summary(incident))


def follow(db: sa.Connection, until: datetime = datetime.max) -> None:
    """Apply the new reports to the incidents, once each and in the order in which they were recorded."""
    done, last = events.progress(db, until)
    for name, since in sorted(events.earliest_after(db, done).items()):
        _follow_contract(db, name, since, range(done + 1, last + 1))
    events.advance(db, last)
    summarise(db)


def catch_up(store: Store) -> None:
    with store.transaction() as db:
        done, last = events.progress(db)
        is_behind = done < last or bool(events.stale(db))
    if is_behind:
        with store.transaction(write=True) as db:
            follow(db)


def settle(db: sa.Connection, incident: Incident, made: Decision, faults: Iterable[Fault]) -> None:
    """Put an acceptance or a dismissal on the timeline, for each period that it resolves."""
    events.append(db, incident.id, incident.settlement(made, faults))


def note(db: sa.Connection, made: Decision, incidents: Iterable[Incident]) -> None:
    """Put any other kind of decision on these incidents' timelines."""
    for incident in incidents:
        events.append(db, incident.id, [Event(made.kind, made.recorded_at, decision=made)])


def _unrecorded(late: Late, found: Sequence[Incident]) -> list[Event]:
    own = [i for i in found if (i.contract, i.status) == (late.contract, "late")]
    known = {start for incident in own for start in incident.faults}
    return [
        late_event(period, due, str(say("batch.late", period=period, due=due, last=late.last)))
        for period, due in zip(late.periods, late.due, strict=True)
        if period.start not in known
    ]


def _record(db: sa.Connection, late: Late) -> None:
    found = load(db, late.contract, decisions.read(db, late.contract))
    if new := _unrecorded(late, found):
        live = [own.id for own in found if own.status == "late" and causes.is_live(own)]
        events.append(db, live[-1] if live else events.create(db, late.contract, "late"), new)


def update(store: Store, contract: str | None = None) -> None:
    """Apply new reports and newly late batches to the incidents. Without any, nothing is written."""
    catch_up(store)
    overdue = lateness.late(store, contract)
    found = stored(store, contract) if overdue else []
    if names := [late.contract for late in overdue if _unrecorded(late, found)]:
        with store.transaction(write=True) as db:
            follow(db)
            for name in names:  # look again under the lock, since the batch may just have come
                for late in lateness.late(store, name):
                    _record(db, late)
            summarise(db)


def stored(store: Store, contract: str | None = None) -> list[Incident]:
    """The incidents as they were last updated. This may be called inside a transaction."""
    with store.transaction() as db:
        decided = decisions.read(db, contract)
        found = with_snoozes(load(db, contract, decided), decided, now())
    for place, incident in enumerate(found):
        is_waiting = incident.status == "late" and not incident.has_ended
        if is_waiting and headers.is_gone(store, incident.contract):
            found[place] = replace(incident, is_orphan=True)
    return found


def incidents(store: Store, contract: str | None = None) -> list[Incident]:
    """All incidents, brought up to date and oldest first."""
    if not store.exists:
        return []
    store.prepare()  # a store that cannot even be read is an error
    try:
        update(store, contract)
    except StoreError as error:
        log.warning("Batches that have just become late are not listed. %s", error)
    return stored(store, contract)


def by_id(store: Store, id_: int) -> Incident:
    contract = None
    if store.exists and 0 < id_ < _MOST_ID:
        with store.transaction() as db:
            contract = events.contract_of(db, id_)
    if contract is None:
        raise SidecheckError(f"There is no incident {id_}. See: sidecheck incidents --all")
    return next(incident for incident in stored(store, contract) if incident.id == id_)
