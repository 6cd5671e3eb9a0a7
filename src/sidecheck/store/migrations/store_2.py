"""Convert the rows that Sidecheck 0.2 stored: series, findings, timelines and decisions.

This runs after the last Alembic revision, so that current code writes into current tables.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import Any

import sqlalchemy as sa

from sidecheck.contract.baseline_file import plain_revision
from sidecheck.detection import Series
from sidecheck.incidents.incident import LATE
from sidecheck.reports import Finding, Reading, grouping
from sidecheck.reports.finding import blamed
from sidecheck.store import tables
from sidecheck.store.documents import Catalog, pack, passing_text, unpack, unpack_numbers
from sidecheck.store.migrations import baseline_2
from sidecheck.store.migrations.findings import OldRules, contracts_of, told_apart

TOLD_EVERY = 100  # reports between two progress lines
_INCIDENTS = sa.table(
    "sidecheck_timelines", *map(sa.column, ("id", "contract", "status", "title", "message"))
)

# Each attempt's row count and blocking findings, keyed by its period's start and its time.
Stopped = dict[tuple[datetime, datetime], tuple[int | None, list[Finding]]]


def show_progress(done: int, total: int) -> None:
    if done % TOLD_EVERY == 0:
        print(f"Upgrading the store: {done:,} of {total:,} reports", file=sys.stderr)


def _convert_catalog(db: sa.Connection, name: str, rules: OldRules) -> None:
    series, passes = tables.series, tables.passes
    for row in db.execute(sa.select(series).filter_by(contract=name)).all():
        key = rules.series(Series(row.check, row.column, row.signal))
        if (key.signal, key.terms) != (row.signal, ""):
            db.execute(
                series.update().filter_by(id=row.id), {"signal": key.signal, "terms": key.terms}
            )
    for row in db.execute(sa.select(passes).filter_by(contract=name)).all():
        fields = ("check", "column", "message", "dimension", "pinned")
        old = dict(zip(fields, json.loads(row.finding), strict=True))
        text = passing_text(rules.finding(old | {"status": "passed"}))
        db.execute(passes.update().filter_by(id=row.id), {"finding": text})


def _convert_report(catalog: Catalog, id_: int, rules: OldRules) -> list[Finding]:
    """Convert one report, and return its findings that did not pass."""
    db, documents = catalog.db, tables.documents
    query = sa.select(*documents.c["findings", "readings"]).filter_by(report=id_)
    packed_findings, packed_readings = db.execute(query).one()
    items = unpack(packed_findings)
    old = {place: item for place, item in enumerate(items) if isinstance(item, dict)}
    if not old:
        return []
    readings: dict[int, list[Reading]] = {}
    if any(item["status"] == "failed" for item in old.values()):
        for _, place, reading in catalog.readings(unpack_numbers(packed_readings)):
            readings.setdefault(place, []).append(reading)
    findings = [rules.finding(item, readings.get(place, ())) for place, item in old.items()]
    findings = told_apart(findings, [item["incident"] for item in old.values()])
    for place, finding in zip(old, findings, strict=True):
        items[place] = finding.to_stored()
    failed = sorted(blamed(found for found in findings if found.status == "failed"), key=str)
    db.execute(
        documents.update().filter_by(report=id_), {"findings": pack(items), "failed": failed}
    )
    return findings


def _convert_reports(
    db: sa.Connection, name: str, rules: OldRules, counter: Iterator[int], total: int
) -> Stopped:
    catalog, stopped = Catalog(db, name), Stopped()
    query = (
        sa.select(tables.reports).join(tables.documents).where(tables.reports.c.contract == name)
    )
    for row in db.execute(query.order_by(tables.reports.c.id)).all():
        show_progress(next(counter), total)
        groups = grouping.by_cause(_convert_report(catalog, row.id, rules))
        if groups:
            stopped[row.start, row.recorded_at] = row.rows, [own for one in groups for own in one]
    return stopped


def _from_the_title(incident: Any, rules: OldRules, keys: Sequence[Any]) -> Finding:
    """Rebuild a finding from an incident's title, if the batch was late or its report was pruned."""
    if incident.status == "late":
        return Finding(LATE.check, None, "failed", incident.title, "timeliness", cause="late")
    named = (key for key in keys if incident.title.startswith(f"{key[1]}: "))
    check, column = next(named, (keys[0][0], None))
    old = {"check": check, "column": column, "status": incident.status}
    redacted = incident.title if incident.title != incident.message else None
    return rules.finding(old | {"message": incident.message, "redacted": redacted})


def _convert_timeline(db: sa.Connection, incident: Any, rules: OldRules, stopped: Stopped) -> None:
    events = tables.events
    faults: dict[datetime, tuple[list[Finding], set[tuple[str, str | None]]]] = {}
    query = sa.select(events).filter_by(incident=incident.id).order_by(events.c.id)
    for event in db.execute(query).all():
        keys, new = {(check, column) for check, column in event.rules}, dict[str, Any](findings=[])
        if event.kind in ("failed", "not checked", "late"):
            rows, findings = stopped.get((event.start, event.at), (None, []))
            own = [found for found in findings if (found.check, found.column) in keys]
            own.sort(key=lambda found: not incident.title.startswith(found.shareable))
            own = own or [_from_the_title(incident, rules, event.rules)]
            faults[event.start] = own, keys
            slim = [replace(found, examples=(), same_rows=None).to_stored() for found in own]
            new = {"findings": slim, "rows": rows, "rules": []}
        elif keys:  # an acceptance or a dismissal
            own, unsettled = faults[event.start]
            is_whole = unsettled <= keys
            settled = [f.rule for f in own if is_whole or (f.check, f.column) in keys]
            new["rules"] = sorted(settled, key=str)
        db.execute(events.update().filter_by(id=event.id), new)


def _convert_decisions(db: sa.Connection, name: str, rules: OldRules) -> None:
    decisions = tables.decisions
    for row in db.execute(sa.select(decisions).filter_by(contract=name)).all():
        new: dict[str, Any] = {"rules": [rules.id(*key) for key in row.rules]}
        if row.revision:
            new["revision"] = plain_revision(baseline_2.revision_of(row.revision, rules, row.kind))
        db.execute(decisions.update().filter_by(id=row.id), new)


def convert(db: sa.Connection) -> None:
    if "title" not in (column["name"] for column in sa.inspect(db).get_columns(_INCIDENTS.name)):
        return
    total = db.scalar(sa.select(sa.func.count()).select_from(tables.documents)) or 0
    counter = count()
    for name in db.scalars(sa.select(tables.versions.c.contract).distinct()).all():
        rules = OldRules(list(contracts_of(db, name)))
        _convert_catalog(db, name, rules)
        stopped = _convert_reports(db, name, rules, counter, total)
        for incident in db.execute(sa.select(_INCIDENTS).filter_by(contract=name)).all():
            _convert_timeline(db, incident, rules, stopped)
        _convert_decisions(db, name, rules)
    for column in ("title", "message"):
        db.exec_driver_sql(f"ALTER TABLE {_INCIDENTS.name} DROP COLUMN {column}")
    if total:
        print("The store is upgraded.", file=sys.stderr)
