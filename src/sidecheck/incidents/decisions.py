"""Dismiss, acknowledge, snooze, retire and undo. Each is one row in the store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from sidecheck.errors import SidecheckError, suggest
from sidecheck.fitting.refit import REFITS_KEPT
from sidecheck.incidents import Incident, by_id, revisions, timelines
from sidecheck.incidents.alerts.announcements import announce
from sidecheck.incidents.choice import DecisionRequest, choose
from sidecheck.incidents.incident import is_covered, snoozes
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.reports import words
from sidecheck.store import Store, batches, decisions, reports
from sidecheck.store.database import now
from sidecheck.store.decisions import Decision, Kind


def _require_batches(store: Store, name: str) -> None:
    known = [*batches.names(store), *batches.names(store, tracked=True)]
    if name not in known:
        raise SidecheckError(f"{name} has no batch on record. {suggest(name, known)}".strip())


@contextmanager
def _deciding(project: Project, name: str) -> Iterator[tuple[sa.Connection, list[Incident]]]:
    store = project.store
    _require_batches(store, name)
    timelines.update(store, name)
    with store.transaction(write=True) as db:
        timelines.follow(db)
        yield db, timelines.stored(store, name)
    announce(project, name)


def _as_of_now(store: Store, name: str, kind: Kind, who: str, why: str) -> Decision:
    """A decision that is not about a batch. It is dated by the contract's last period."""
    recent = [batch.period for batch in batches.of(store, name, most=10)]
    last = next((period for period in reversed(recent) if period.start <= now()), recent[-1])
    return Decision(name, str(last), last.start, kind, frozenset(), who, why)


def dismiss(project: Project, name: str, call: DecisionRequest) -> Period:
    """Mark an incident or a batch as a one-off, and return its last period."""
    with _deciding(project, name) as (db, known):
        chosen = choose(name, known, call)
        faults = [fault for incident in chosen for fault in call.faults(incident)]
        if not faults and reports.latest(project.store, name, call.period) is None:
            raise SidecheckError(f"{name} has no batch for {call.period} on record.")
        *others, last = sorted({fault.period for fault in faults}) or filter(None, [call.period])
        rules = frozenset(key for fault in faults for key in fault.standing)
        made = Decision(name, str(last), last.start, "dismissed", rules, call.who, call.why)
        made = decisions.insert(db, replace(made, others=tuple(p.start for p in others)))
        for incident in chosen:
            timelines.settle(db, incident, made, call.faults(incident))
    return last


def acknowledge(project: Project, id_: int, owner: str, why: str = "") -> None:
    name = by_id(project.store, id_).contract
    with _deciding(project, name) as (db, _):
        incident = by_id(project.store, id_)
        if incident.has_ended:
            raise SidecheckError(f"Incident {id_} is {incident.state} already.")
        made = _as_of_now(project.store, name, "acknowledged", owner, why)
        timelines.note(db, decisions.insert(db, made), [incident])


def _require_column(project: Project, name: str, column: str, known: Sequence[Incident]) -> None:
    named = {own for incident in known for found in incident.findings for own in found.columns}
    if column not in named:
        fit = project.read(name)
        named |= {
            *fit.contract.columns,
            *(rule.column for rule in fit.contract.rules if rule.column),
        }
        last = reports.latest(project.store, name)
        named.update(last.profile.columns if last and last.profile else ())
    if column not in named:
        raise SidecheckError(f'{name} has no column "{column}". {suggest(column, named)}')


def snooze(
    project: Project, name: str, until: datetime, column: str | None, who: str, why: str = ""
) -> None:
    """Hold the alerts of a contract or a column. Verdicts and gates stay as they are."""
    if until <= now():
        raise SidecheckError(f"{until:%Y-%m-%d %H:%M} UTC has passed. Give a later time.")
    with _deciding(project, name) as (db, known):
        if column is not None:
            _require_column(project, name, column, known)
        made = _as_of_now(project.store, name, "snoozed", who, why)
        made = decisions.insert(db, replace(made, until=until, column=column))
        timelines.note(db, made, [incident for incident in known if is_covered(incident, made)])


def retire(project: Project, name: str, who: str, why: str = "") -> None:
    """Expect no more batches, and end the contract's incidents."""
    with _deciding(project, name) as (db, known):
        if decisions.retirement(db, decisions.read(db, name)):
            raise SidecheckError(f"{name} is retired already.")
        made = decisions.insert(db, _as_of_now(project.store, name, "retired", who, why))
        timelines.note(db, made, [incident for incident in known if not incident.has_ended])


def undo(project: Project, made: Decision, who: str, why: str = "") -> None:
    """Take back one decision, whatever has been decided since."""
    name = made.contract
    with _deciding(project, name) as (db, known):
        holding = decisions.in_force(decisions.read(db, name))
        if made.id not in (decision.id for decision in holding):
            raise SidecheckError(f"Decision {made.id} has been taken back already.")
        refits = [decision.id for decision in holding if decision.kind == "refitted"]
        if made.id in refits[:-REFITS_KEPT]:
            raise SidecheckError(
                f"Only the last {REFITS_KEPT} refits can be taken back. "
                f"To start afresh: sidecheck fit {name}"
            )
        _take_back(project, db, [made], known, who, why)
    if made.revision:
        revisions.update_files(project, name, undone=made)


def _take_back(
    project: Project,
    db: sa.Connection,
    decided: Sequence[Decision],
    known: Sequence[Incident],
    who: str,
    why: str,
) -> None:
    for made in decided:
        undoing = replace(
            _as_of_now(project.store, made.contract, "undone", who, why), undoes=made.id
        )
        affected = [one for one in known if made.id in (own.id for own in one.decisions)]
        timelines.note(db, decisions.insert(db, undoing), affected)


def snooze_meant(name: str, holding: Sequence[Decision], column: str | None) -> Decision:
    """The snooze that a request means. Without a column, it is the whole contract's, or the only one."""
    by_column = {made.column: made for made in holding}
    if column in by_column:
        return by_column[column]
    if column is None and len(holding) == 1:
        return holding[0]
    if not holding:
        raise SidecheckError(f"{name} is not snoozed.")
    listed = words.listing(own or "the whole contract" for own in by_column)
    start = f"{column} of {name} is not snoozed. " if column else "Say which one with --column. "
    raise SidecheckError(f"{start}These are snoozed: {listed}.")


def end_snooze(
    project: Project, name: str, column: str | None, who: str, why: str = ""
) -> Decision:
    with _deciding(project, name) as (db, known):
        decided = decisions.read(db, name)
        made = snooze_meant(name, snoozes(decided, now()), column)
        # Undo the snoozes that it replaced too, or they would come back.
        same = [
            own for own in decisions.in_force(decided) if own.until and own.column == made.column
        ]
        _take_back(project, db, same, known, who, why)
    return made


def last_decision(store: Store, what: int | str, kind: Kind | None = None) -> Decision:
    """The last decision in force on an incident, given by id, or on a contract, given by name."""
    if isinstance(what, int):
        holding, subject = by_id(store, what).decisions, f"Incident {what}"
    else:
        _require_batches(store, what)
        holding, subject = decisions.in_force(decisions.listed(store, what)), what
    # Refits may run on a schedule, so prefer any decision that a person made.
    others = [made for made in holding if made.kind != "refitted"]
    for made in reversed(others or holding):
        if kind in (None, made.kind):
            return made
    raise SidecheckError(
        f"{subject} is not {kind}." if kind else f"{subject} has no decision to undo."
    )


def last_of_several(incidents: Sequence[Incident]) -> list[Decision]:
    """The last decision on several incidents, which is recorded once for each of them."""
    last = [incident.decisions[-1] for incident in incidents if incident.decisions]
    if not last:
        return []
    # Leave out a decision that was made on one of them alone, for another reason.
    newest = max(last, key=lambda made: made.id or 0)
    said = newest.kind, newest.who, newest.why
    return list(
        {made.id: made for made in last if (made.kind, made.who, made.why) == said}.values()
    )


def numbered(store: Store, id_: int) -> Decision:
    for made in decisions.listed(store):
        if made.id == id_ and made.kind != "undone":
            return made
    raise SidecheckError(f"There is no decision {id_}. See: sidecheck decisions")
