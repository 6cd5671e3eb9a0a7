"""Write reports, and read them back as reports, profiles or history."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from sidecheck.checks import CHECKS
from sidecheck.detection import Entry, History, thresholds
from sidecheck.detection.history import memory
from sidecheck.errors import SidecheckError
from sidecheck.fitting.roles import Profiled
from sidecheck.measures import Profile
from sidecheck.periods import Every, Period
from sidecheck.reports import Report
from sidecheck.reports.finding import blamed, rule_ids
from sidecheck.sources import FileFacts
from sidecheck.store import lineage, points
from sidecheck.store.database import Store, now
from sidecheck.store.documents import Catalog, pack, profile_of
from sidecheck.store.lineage import Origin
from sidecheck.store.tables import documents, findings, pruned, reports, versions

_LASTING = frozenset(name for name, check in CHECKS.items() if check.lasting)


@dataclass(frozen=True)
class Judged:
    """A report, with what is recorded beside it."""

    report: Report
    period: Period
    profile: Profile | None = None  # None where the batch could not be read
    origin: Origin = field(default_factory=Origin)
    files: Sequence[FileFacts] = ()
    # the original delivery time, if the batch is only being judged again
    delivered_at: datetime | None = None


def document(catalog: Catalog, report: Report, profile: Profile | None) -> dict[str, Any]:
    return catalog.packed(report.findings, _LASTING) | {
        "profile": profile and pack(profile.to_dict()),
        "failed": sorted(blamed(report.failures), key=str),
        "sampled": report.sampled,
    }


def _insert(catalog: Catalog, judged: Judged) -> Report:
    db, report, period = catalog.db, judged.report, judged.period
    row: dict[str, Any] = {"contract": report.contract, "version": report.version}
    row |= {"recorded_at": judged.delivered_at or now()}
    row |= {"period": report.period, "start": period.start, "every": period.every}
    row |= {"status": report.status, "rows": report.rows}
    id_ = db.execute(reports.insert().returning(reports.c.id), row).scalar_one()
    packed = document(catalog, report, judged.profile)
    db.execute(documents.insert(), packed | {"report": id_})
    points.insert(catalog, id_, packed["readings"])
    lineage.insert(db, id_, report.contract, judged.origin, judged.files)
    report = replace(report, id=id_)
    index_findings(db, report)
    return report


def index_findings(db: sa.Connection, report: Report) -> None:
    rows = []
    for found in report.findings:
        if found.status != "passed":
            row = {"report": report.id, "check": found.check, "column": found.column}
            rows.append(row | {"status": found.status, "dimension": found.dimension})
    if rows:
        db.execute(findings.insert(), rows)


def insert(db: sa.Connection, contract_text: str, judged: Sequence[Judged]) -> list[Report]:
    version = {"contract": judged[0].report.contract, "version": judged[0].report.version}
    if db.scalar(sa.select(versions.c.version).filter_by(**version)) is None:
        db.execute(versions.insert(), version | {"text": contract_text, "recorded_at": now()})
    return add_attempts(db, judged)


def add_attempts(db: sa.Connection, judged: Sequence[Judged]) -> list[Report]:
    """Insert reports whose contract version is already recorded."""
    catalog = Catalog(db, judged[0].report.contract)
    return [_insert(catalog, one) for one in judged]


def record(store: Store, contract_text: str, *judged: Judged) -> list[Report]:
    """Add an attempt at each period, all of one contract and version. Nothing is overwritten."""
    with store.transaction(write=True) as db:
        return insert(db, contract_text, judged)


def newest(contract: str | None = None) -> sa.Select[int]:
    """The id of each batch's newest attempt."""
    query = sa.select(sa.func.max(reports.c.id)).group_by(reports.c.contract, reports.c.start)
    return query if contract is None else query.where(reports.c.contract == contract)


def judged_of(catalog: Catalog, row: Any) -> Judged:
    found = catalog.findings(row.findings, row.readings)
    report = Report(row.contract, row.period, row.version, row.rows, found, row.sampled, row.id)
    return Judged(report, Period(row.start, row.every), profile_of(row.profile))


def _last(store: Store, *conditions: sa.ColumnElement[bool]) -> Judged | None:
    if not store.exists:
        return None
    query = sa.select(reports, documents).join(documents).where(*conditions)
    with store.transaction() as db:
        row = db.execute(query.order_by(reports.c.start.desc()).limit(1)).first()
        return judged_of(Catalog(db, row.contract), row) if row else None


def latest(store: Store, contract: str, period: Period | None = None) -> Judged | None:
    """The newest attempt at a period, by default the last period."""
    conditions: list[sa.ColumnElement[bool]] = [reports.c.id.in_(newest(contract))]
    conditions += [reports.c.start == period.start] if period else []
    return _last(store, *conditions)


def latest_id(store: Store, contract: str, period: Period) -> int | None:
    if not store.exists:
        return None
    with store.transaction() as db:
        return db.scalar(newest(contract).where(reports.c.start == period.start))


def by_id(store: Store, id_: int) -> Judged:
    if (found := _last(store, reports.c.id == id_)) is None:
        raise SidecheckError("That report has been pruned.")
    return found


def _measured(contract: str, until: datetime, most: int, *columns: Any) -> sa.Select[Any]:
    """A query for the newest attempt that has a profile, in each of the last `most` periods."""
    ids = newest(contract).join(documents).where(reports.c.start <= until)
    ids = ids.where(documents.c.profile.is_not(None)).order_by(reports.c.start.desc()).limit(most)
    query = sa.select(reports.c.start, reports.c.every, *columns).join(documents)
    return query.where(reports.c.id.in_(ids)).order_by(reports.c.start)


def history(store: Store, contract: str, every: Every | None, until: datetime) -> History:
    """The history up to `until`.

    It has all readings of recent batches, and only the lasting ones of older batches.
    """
    if not store.exists:
        return History()
    with store.transaction() as db:
        recent = _measured(contract, until, memory(every) + 1, documents.c.readings)
        full = {row.start: row.readings for row in db.execute(recent)}
        long = _measured(
            contract, until, thresholds.LASTING_BATCHES, *documents.c["failed", "lasting"]
        )
        older = sa.select(pruned).filter_by(contract=contract).where(pruned.c.start <= until)
        known = {row.start: row for row in (*db.execute(older), *db.execute(long))}
        rows = [known[start] for start in sorted(known)[-thresholds.LASTING_BATCHES :]]
        entries = [Entry(Period(row.start, row.every), rule_ids(row.failed)) for row in rows]
        catalog = Catalog(db, contract)
        found = catalog.history(entries, [full.get(row.start, row.lasting) for row in rows])
        if good := [entries[row].start for row in found.last_good(every)]:
            kept = _measured(contract, good[-1], len(rows), documents.c.readings)
            full |= {r.start: r.readings for r in db.execute(kept.where(reports.c.start.in_(good)))}
            found = catalog.history(entries, [full.get(row.start, row.lasting) for row in rows])
        return found


def profiles(store: Store, contract: str, most: int) -> list[Profiled]:
    if not store.exists:
        return []
    with store.transaction() as db:
        rows = db.execute(_measured(contract, datetime.max, most, documents.c.profile)).all()
    found = ((Period(row.start, row.every), profile_of(row.profile)) for row in rows)
    return [Profiled(period, profile) for period, profile in found if profile]
