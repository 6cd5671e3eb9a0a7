"""Queries about incidents, the events on their timelines, and the verdicts behind those events."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from sidecheck.periods import Period
from sidecheck.reports import Finding, RuleId
from sidecheck.reports.finding import rule_ids
from sidecheck.store.decisions import Decision
from sidecheck.store.documents import unpassed
from sidecheck.store.tables import documents, events, followed, incidents, reports


class Event(NamedTuple):
    kind: str  # failed, not checked, late, worsened, mended, passed, or a decision's kind
    at: datetime
    period: Period | None = None
    findings: tuple[Finding, ...] = ()  # a bad batch's findings, with the lead first
    rows: int | None = None  # that batch's row count
    rules: frozenset[RuleId] = frozenset()  # the rules that a decision covers
    decision: Decision | None = None


@dataclass(frozen=True)
class StoredIncident:
    id: int
    contract: str
    status: str  # "failed", "not checked" or "late"
    timeline: tuple[Event, ...] = ()


class Verdict(NamedTuple):
    """One attempt at a batch."""

    period: Period
    rows: int | None  # None where the batch could not be read
    recorded_at: datetime
    findings: Sequence[Finding]  # at least those that failed or did not run
    id: int = 0


def create(db: sa.Connection, contract: str, status: str) -> int:
    row = {"contract": contract, "status": status}
    return db.execute(incidents.insert().returning(incidents.c.id), row).scalar_one()  # type: ignore[no-any-return]


def append(db: sa.Connection, incident: int, new: Iterable[Event]) -> None:
    rows = [
        {
            "incident": incident,
            "kind": event.kind,
            "at": event.at,
            "start": event.period and event.period.start,
            "every": event.period and event.period.every,
            "findings": [finding.to_stored() for finding in event.findings],
            "rows": event.rows,
            "rules": sorted(event.rules, key=str),
            "decision": event.decision and event.decision.id,
        }
        for event in new
    ]
    if rows:
        db.execute(events.insert(), rows)
        db.execute(incidents.update().filter_by(id=incident), {"is_stale": True})


def stale(db: sa.Connection) -> dict[int, str]:
    """The id and the contract of each incident whose summary is out of date."""
    query = sa.select(*incidents.c["id", "contract"]).filter_by(is_stale=True)
    return {row.id: row.contract for row in db.execute(query)}


def summarise(db: sa.Connection, incident: int, summary: Mapping[str, object]) -> None:
    db.execute(incidents.update().filter_by(id=incident), {**summary, "is_stale": False})


@lru_cache(maxsize=2**14)
def _decoded(findings: str, rules: str) -> tuple[tuple[Finding, ...], frozenset[RuleId]]:
    """Decode an event's JSON. It is cached, since the dashboard rereads it on every visit."""
    return tuple(map(Finding.from_stored, json.loads(findings))), rule_ids(json.loads(rules))


def read(
    db: sa.Connection, contract: str | None, decided: Sequence[Decision]
) -> list[StoredIncident]:
    """The incidents of one contract or of all, with their timelines, oldest first."""
    own = sa.true() if contract is None else incidents.c.contract == contract
    listed = sa.select(*incidents.c["id", "contract", "status"])
    rows = db.execute(listed.where(own).order_by(incidents.c.id)).all()
    by_id, timelines = {decision.id: decision for decision in decided}, defaultdict(list)
    texts = (sa.cast(column, sa.Text) for column in events.c["findings", "rules"])
    columns = events.c["incident", "kind", "at", "start", "every", "rows", "decision"]
    query = sa.select(*columns, *texts).join(incidents).where(own).order_by(events.c.id)
    for id_, kind, at, start, every, count, decision, *stored in db.execute(query):
        if decision is None or decision in by_id:  # skip a decision made since `decided` was read
            findings, rules = _decoded(*stored)
            period = start and Period(start, every)
            timelines[id_].append(
                Event(kind, at, period, findings, count, rules, by_id.get(decision))
            )
    return [
        StoredIncident(row.id, row.contract, row.status, tuple(timelines[row.id])) for row in rows
    ]


def contract_of(db: sa.Connection, incident: int) -> str | None:
    query = sa.select(incidents.c.contract).filter_by(id=incident)
    return db.execute(query).scalar_one_or_none()


def progress(db: sa.Connection, until: datetime = datetime.max) -> tuple[int, int]:
    """The id of the last report that the timelines include, and of the last one recorded by `until`."""
    last = sa.select(reports.c.id).where(reports.c.recorded_at <= until)
    done = db.execute(sa.select(followed.c.report)).scalar_one()
    return done, max(done, db.scalar(last.order_by(reports.c.id.desc()).limit(1)) or 0)


def advance(db: sa.Connection, report: int) -> None:
    db.execute(followed.update(), {"report": report})


def earliest_after(db: sa.Connection, report: int) -> dict[str, datetime]:
    """For each contract that has later reports, the first period that they are about."""
    query = sa.select(*reports.c["contract", "start"]).where(reports.c.id > report)
    return {row.contract: row.start for row in sorted(db.execute(query), reverse=True)}


def verdicts(db: sa.Connection, contract: str, since: datetime, first: int) -> list[Verdict]:
    """The attempts at the periods from `since` on, in the order in which they were recorded.

    Of those before the report `first`, only each period's newest is included.
    """
    own = (reports.c.contract == contract) & (reports.c.start >= since)
    newest = sa.select(sa.func.max(reports.c.id)).where(own, reports.c.id < first)
    is_wanted = (reports.c.id >= first) | reports.c.id.in_(newest.group_by(reports.c.start))
    query = sa.select(reports, documents.c.findings).join(documents).order_by(reports.c.id)
    rows = db.execute(query.where(own, is_wanted))
    found = []
    for row in rows:
        findings = list(unpassed(row.findings).values())
        found.append(
            Verdict(Period(row.start, row.every), row.rows, row.recorded_at, findings, row.id)
        )
    return found
