"""Write reports, and read them back as reports or as history."""

from collections import defaultdict
from collections.abc import MutableMapping, Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from sidecheck.checks import Observation
from sidecheck.checks.history import WINDOW
from sidecheck.measures import Profile
from sidecheck.periods import Period
from sidecheck.reports import Report, RuleKey
from sidecheck.sources import FileFacts
from sidecheck.store import lineage
from sidecheck.store.database import Store, now
from sidecheck.store.tables import decisions, documents, findings, metrics, reports, versions


def record(
    store: Store,
    report: Report,
    period: Period,
    profile: Profile | None,
    contract_text: str,
    origin: lineage.Origin,
    files: Sequence[FileFacts],
) -> Report:
    """Add an attempt. Nothing is overwritten."""
    document = report.to_dict()
    del document["failures"]  # they are among its findings
    batch = {"contract": report.contract, "version": report.version, "recorded_at": now()}
    with store.transaction(write=True) as db:
        known = sa.select(versions.c.version).filter_by(
            contract=report.contract, version=report.version
        )
        if db.scalar(known) is None:
            db.execute(versions.insert(), batch | {"text": contract_text})
        when = {"period": report.period, "start": period.start, "every": period.every}
        outcome = {"status": report.status, "rows": report.rows}
        id_ = db.execute(
            reports.insert().returning(reports.c.id), batch | when | outcome
        ).scalar_one()
        stored = {"report": id_, "profile": profile and profile.to_dict(), "document": document}
        db.execute(documents.insert(), stored)
        lineage.insert(db, id_, report.contract, origin, files)
        problems, readings = [], []
        for finding in report.findings:
            rule = {"report": id_, "check": finding.check, "column": finding.column}
            readings += [rule | vars(reading) for reading in finding.readings]
            if finding.status != "passed":
                state = {"status": finding.status, "dimension": finding.dimension}
                message = finding.shareable if finding.status == "failed" else None
                problems.append(rule | state | {"incident": finding.incident, "message": message})
        for table, rows in ((findings, problems), (metrics, readings)):
            if rows:
                db.execute(table.insert(), rows)
    return replace(report, id=id_)


def newest(contract: str | None = None) -> sa.Select[int]:
    """The id of each batch's newest attempt."""
    query = sa.select(sa.func.max(reports.c.id)).group_by(reports.c.contract, reports.c.start)
    return query if contract is None else query.where(reports.c.contract == contract)


def latest(
    store: Store, contract: str, period: Period | None = None, status: str | None = None
) -> tuple[Report, Period, Profile | None] | None:
    """The newest attempt at a period, or at the last period with this status."""
    query = sa.select(reports, documents).join(documents).where(reports.c.id.in_(newest(contract)))
    if period:
        query = query.where(reports.c.start == period.start)
    if status:
        query = query.where(reports.c.status == status)
    with store.transaction() as db:
        row = db.execute(query.order_by(reports.c.start.desc()).limit(1)).first()
    if row is None:
        return None
    profile = row.profile and Profile.from_dict(row.profile)
    return Report.from_dict(row.document, row.id), Period(row.start, row.every), profile


def history(
    store: Store,
    contract: str,
    before: datetime = datetime.max,
    cache: MutableMapping[int, Observation] | None = None,
) -> list[Observation]:
    """The newest measured attempt at each earlier period. A report never changes, so `cache`
    spares reading one twice."""
    if not store.exists:
        return []
    cache = {} if cache is None else cache
    measured = newest(contract).where(reports.c.start < before, reports.c.rows.is_not(None))
    dismissed = sa.exists().where(
        decisions.c.contract == contract,
        decisions.c.kind == "dismissed",
        decisions.c.start == reports.c.start,
    )
    recent = measured.where(~dismissed).order_by(reports.c.start.desc()).limit(WINDOW)
    with store.transaction() as db:
        ids = db.scalars(recent).all()
        if missing := [id_ for id_ in ids if id_ not in cache]:
            failed: dict[int, set[RuleKey]] = defaultdict(set)
            failures = sa.select(findings).filter_by(status="failed")
            for found in db.execute(failures.where(findings.c.report.in_(missing))):
                failed[found.report].add((found.check, found.column))
            wanted = sa.select(*reports.c["id", "start", "every"], documents.c.profile).join(
                documents
            )
            for row in db.execute(wanted.where(reports.c.id.in_(missing))):
                period, keys = Period(row.start, row.every), frozenset(failed[row.id])
                cache[row.id] = Observation(period, Profile.from_dict(row.profile), keys)
    found_now = [cache[id_] for id_ in reversed(ids)]
    for stale in cache.keys() - set(ids):
        del cache[stale]
    return found_now
