"""Pack reports around series, and record tracked metrics as reports.

It all happens in one transaction, so a worker that is killed leaves the store as it was.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

from sidecheck import checks, contracts
from sidecheck.baselines import Profiled
from sidecheck.baselines.fitting import reference_of
from sidecheck.baselines.tracked import judge_values
from sidecheck.detection import Entry, History, Series, thresholds
from sidecheck.errors import SidecheckError
from sidecheck.migrations.files import profile_of
from sidecheck.periods import Period
from sidecheck.reports import Finding, Reading, Report
from sidecheck.store import reports, tables
from sidecheck.store.batches import TRACKED
from sidecheck.store.documents import Catalog

revision = "v002"
down_revision = "v001"

_TOLD_EVERY = 500  # reports
_OLD = sa.table(
    "sidecheck_documents",
    sa.column("report"),
    sa.column("profile", sa.JSON),
    sa.column("document", sa.JSON),
)
_TRACKED = sa.table(
    "sidecheck_tracked",
    *map(sa.column, ("name", "every", "value")),
    sa.column("start", sa.DateTime),
)


def _finding(plain: dict[str, Any], status: str, rows: int | None) -> Finding:
    readings = tuple(Reading(**reading, size=rows or 1) for reading in plain["readings"])
    tuples: dict[str, Any] = {
        name: plain[name] and tuple(plain[name]) for name in ("segment", "span")
    }
    finding = replace(
        Finding(**plain | tuples), readings=readings, examples=tuple(plain["examples"])
    )
    return replace(finding, blocks=status == "not checked")


def _rules_of(db: sa.Connection, contract: str) -> contracts.Contract | None:
    """The contract as it last judged a batch."""
    query = sa.select(tables.versions.c.text).filter_by(contract=contract)
    try:
        return contracts.parse(
            db.scalar(query.order_by(tables.versions.c.recorded_at.desc())) or ""
        )
    except SidecheckError:
        return None


def _completed(report: Report, fresh: dict[Series, tuple[float, float]]) -> Report:
    """With the readings that today's checks take from its profile. They have no band, and are facts."""
    findings = []
    for finding in report.findings:
        own = {key: fresh.pop(key) for key in list(fresh) if key.rule == finding.key}
        readings = []
        for reading in finding.readings:
            value, size = own.pop(Series(*finding.key, reading.name), (None, reading.size))
            readings.append(reading._replace(size=size) if value is not None else reading)
        readings += [
            Reading(k.signal, v, None, None, "fact", k.segment, n) for k, (v, n) in own.items()
        ]
        findings.append(replace(finding, readings=tuple(readings)))
    return replace(report, findings=tuple(findings))


def _converted(db: sa.Connection, name: str, rows: list[Any]) -> Iterator[dict[str, Any]]:
    """A contract's reports. The profiles that its history was made of are turned into readings."""
    catalog, contract, history = Catalog(db, name), _rules_of(db, name), History()
    recent = sorted({row.start for row in rows})[-thresholds.BATCHES_REMEMBERED :]
    setup = None
    for row in rows:
        stored = db.execute(sa.select(_OLD).where(_OLD.c.report == row.id)).one()
        findings = tuple(
            _finding(plain, row.status, row.rows) for plain in stored.document["findings"]
        )
        report = Report(
            name, row.period, row.version, row.rows, findings, stored.document["sampled"]
        )
        profile = stored.profile and profile_of(stored.profile)
        if profile and contract and row.start >= recent[0]:
            batch = Profiled(Period(row.start, row.every), profile)
            if setup is None and profile.rows:
                reference = reference_of({column: [profile] for column in profile.columns})
                setup = replace(contract.setup, reference=reference.summaries)
            rules = [replace(rule, pinned=False) for rule in contract.rules]
            cases = checks.cases(rules, setup or contract.setup, batch.period, history)
            own = checks.read(cases, profile, Entry(batch.period, reports.blamed(report.failures)))
            history, report = history.merged(own), _completed(report, own.readings(0))
        if row.status == "not checked":
            blocked = tables.findings.update().filter_by(report=row.id, status="not checked")
            db.execute(blocked, {"message": findings[0].shareable if findings else "No rule ran."})
        yield reports.document(catalog, report, profile) | {"report": row.id}


def _convert_reports(db: sa.Connection) -> None:
    columns = tables.reports.c
    rows = db.execute(
        sa.select(tables.reports).order_by(columns.contract, columns.start, columns.id)
    ).all()
    done = 0
    for name, own in groupby(rows, lambda row: row.contract):
        for document in _converted(db, name, list(own)):
            db.execute(tables.documents.insert(), document)
            done += 1
            if done % _TOLD_EVERY == 0:
                print(f"Upgrading the store: {done:,} of {len(rows):,} reports", file=sys.stderr)


def _convert_tracked(db: sa.Connection) -> None:
    rows = db.execute(sa.select(_TRACKED).order_by(_TRACKED.c.name)).all()
    for name, own in groupby(rows, lambda row: row.name):
        values = {Period(row.start, row.every): row.value for row in own}
        catalog, at = Catalog(db, TRACKED + name), datetime.min
        version = {
            "contract": catalog.contract,
            "version": "tracked",
            "text": "",
            "recorded_at": at,
        }
        db.execute(tables.versions.insert(), version)
        for parts in judge_values(catalog.contract, name, values, History()):
            reports.insert(catalog, reports.Judged(*parts), parts[1].end)


def upgrade() -> None:
    db = op.get_bind()
    for table in (tables.series, tables.passes, tables.documents, tables.withheld):
        table.create(db)
    op.add_column("sidecheck_decisions", sa.Column("amendment", sa.JSON(none_as_null=True)))
    _convert_reports(db)
    _convert_tracked(db)
    for name in ("sidecheck_documents", "sidecheck_metrics", "sidecheck_tracked"):
        op.drop_table(name)
