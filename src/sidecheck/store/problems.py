"""The findings that did not pass and the times of arrival, from which incidents are followed."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from sidecheck.detection import RuleKey
from sidecheck.periods import Period
from sidecheck.store.database import Store
from sidecheck.store.reports import newest
from sidecheck.store.tables import findings, reports


class Problem(NamedTuple):
    check: str
    column: str | None
    status: str
    incident: str | None
    message: str | None  # None for a rule that did not run and stopped no pass


@dataclass(frozen=True)
class Troubled:
    id: int
    contract: str
    period: str
    start: datetime
    was_read: bool
    recorded_at: datetime
    problems: list[Problem]

    @property
    def stopping(self) -> dict[RuleKey, Problem]:
        """Those that kept the batch from passing."""
        return {(row.check, row.column): row for row in self.problems if row.message}


def troubled(store: Store, contract: str | None) -> list[Troubled]:
    """The newest attempts that have a problem or follow one, by contract and then oldest first."""
    own = findings.c.report.in_(newest(contract)) & (findings.c.status != "notice")
    # A check that only ever waits is in every report, and in no incident.
    stopped = sa.select(findings.c.check).where(own, findings.c.message.is_not(None))
    with store.transaction() as db:
        own &= findings.c.check.in_(db.scalars(stopped.distinct()).all())
    before = sa.func.lag(reports.c.id).over(
        partition_by=reports.c.contract, order_by=reports.c.start
    )
    columns = reports.c["id", "contract", "period", "start", "rows", "recorded_at"]
    ordered = sa.select(*columns, before.label("before")).where(reports.c.id.in_(newest(contract)))
    listed, ids = ordered.subquery(), sa.select(findings.c.report).where(own)
    query = sa.select(listed).where(listed.c.id.in_(ids) | listed.c.before.in_(ids))
    problems = defaultdict(list)
    with store.transaction() as db:
        for id_, *problem in db.execute(
            sa.select(*findings.c[("report", *Problem._fields)]).where(own)
        ):
            problems[id_].append(Problem(*problem))
        rows = db.execute(query.order_by(listed.c.contract, listed.c.start)).all()
    return [
        Troubled(
            r.id, r.contract, r.period, r.start, r.rows is not None, r.recorded_at, problems[r.id]
        )
        for r in rows
    ]


def arrivals(store: Store, contract: str | None) -> dict[str, list[tuple[Period, datetime]]]:
    """Each contract's periods, oldest first, with the time when each first came."""
    query = (
        sa.select(reports.c.contract, reports.c.start, sa.func.max(reports.c.every))
        .add_columns(sa.func.min(reports.c.recorded_at))
        .where(reports.c.rows.is_not(None))
        .group_by(reports.c.contract, reports.c.start)
        .order_by(reports.c.contract, reports.c.start)
    )
    found = defaultdict(list)
    with store.transaction() as db:
        own = query if contract is None else query.where(reports.c.contract == contract)
        for name, start, every, came in db.execute(own):
            found[name].append((Period(start, every), came))
    return found
