"""Queries across contracts: the newest notices, and how batches fared in each dimension."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from sidecheck.periods import Period
from sidecheck.reports import Finding
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.store.documents import passing_finding, unpack, unpassed
from sidecheck.store.tables import documents, findings, passes, reports


class Notice(NamedTuple):
    contract: str
    period: Period
    finding: Finding
    recorded_at: datetime
    report: int
    place: int  # its index among the report's findings


def latest(
    store: Store, contracts: Collection[str], checks: Collection[str], span: Span, most: int
) -> list[Notice]:
    """These checks' notices from the last `most` batches that have any, newest first."""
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
    notices = []
    for row in rows:
        period = Period(row.start, row.every)
        for place, found in unpassed(row.findings).items():
            if found.status == "notice" and found.check in checks:
                notices.append(Notice(row.contract, period, found, row.recorded_at, row.id, place))
    return notices


_RULES: dict[tuple[str, str, str], Counter[str]] = {}  # by store, contract and version


def _rules(db: sa.Connection, batch: Attempt) -> Counter[str]:
    """How many findings a report has in each dimension, without unpacking its readings."""
    items = unpack(db.execute(sa.select(documents.c.findings).filter_by(report=batch.id)).one()[0])
    query = sa.select(*passes.c["id", "finding"]).filter_by(contract=batch.contract)
    passing = {id_: passing_finding(text).dimension for id_, text in db.execute(query)}
    return Counter(
        Finding.from_stored(i).dimension if isinstance(i, dict) else passing[i[0]] for i in items
    )


def outcomes(store: Store, checked: Sequence[Attempt]) -> Counter[tuple[str, bool]]:
    """How many batches passed and failed in each dimension, of those where one of its rules ran."""
    # The ids are inlined, since there may be more of them than a driver allows parameters.
    ids = sa.bindparam(
        "ids", [batch.id for batch in checked], sa.Integer, expanding=True, literal_execute=True
    )
    key = findings.c["report", "dimension", "status"]
    query = sa.select(*key, sa.func.count()).where(findings.c.report.in_(ids)).group_by(*key)
    found, place = Counter[tuple[str, bool]](), repr(store)
    with store.transaction() as db:
        counts = {(row[0], row[1], row[2]): row[3] for row in db.execute(query)}
        for batch in reversed(checked):
            version = place, batch.contract, batch.version
            if version not in _RULES:
                _RULES[version] = _rules(db, batch)
            for dimension, rules in _RULES[version].items():
                if (batch.id, dimension, "failed") in counts:
                    found[dimension, False] += 1
                elif rules > counts.get((batch.id, dimension, "not checked"), 0):
                    found[dimension, True] += 1
    return found
