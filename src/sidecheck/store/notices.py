"""The notices in the newest attempt at each batch."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from sidecheck.periods import Period
from sidecheck.reports import Finding
from sidecheck.store.batches import Span
from sidecheck.store.database import Store
from sidecheck.store.documents import unpassed
from sidecheck.store.tables import documents, findings, reports


class Notice(NamedTuple):
    contract: str
    period: Period
    finding: Finding
    recorded_at: datetime
    report: int
    place: int  # among the report's findings


def latest(
    store: Store, contracts: Collection[str], checks: Collection[str], span: Span, most: int
) -> list[Notice]:
    """Of the last `most` batches that have any, newest first."""
    noticed = sa.select(findings.c.report).filter_by(status="notice")
    rerun = reports.alias()
    same = (rerun.c.contract == reports.c.contract) & (rerun.c.start == reports.c.start)
    order = reports.c.start.desc(), reports.c.contract
    ids = sa.select(reports.c.id).where(
        reports.c.id.in_(noticed.where(findings.c.check.in_(checks))),
        reports.c.contract.in_(contracts),
        reports.c.start >= span.since,
        reports.c.start < span.until,
        ~sa.exists().where(same, rerun.c.id > reports.c.id),
    )
    query = sa.select(
        *reports.c["id", "contract", "start", "every", "recorded_at"], documents.c.findings
    )
    query = query.join(documents).where(reports.c.id.in_(ids.order_by(*order).limit(most)))
    with store.transaction() as db:
        rows = db.execute(query.order_by(*order)).all()
    return [
        Notice(row.contract, Period(row.start, row.every), finding, row.recorded_at, row.id, place)
        for row in rows
        for place, finding in unpassed(row.findings).items()
        if finding.status == "notice" and finding.check in checks
    ]
