"""The findings that did not pass and the times of arrival, from which incidents are followed."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from sidecheck.detection import RuleKey
from sidecheck.periods import Period
from sidecheck.store.tables import findings, reports


class Problem(NamedTuple):
    check: str
    column: str | None
    status: str
    incident: str | None
    message: str | None  # None for a rule that did not run and stopped no pass
    detail: str | None
    digest: str | None


@dataclass(frozen=True)
class Verdict:
    id: int
    period: Period
    rows: int | None  # None where the batch could not be read
    recorded_at: datetime
    problems: list[Problem]

    @cached_property
    def stopping(self) -> dict[RuleKey, Problem]:
        """Those that kept the batch from passing."""
        rows = [row for row in self.problems if row.message]
        if self.rows == 0:  # that its rules could not run is no second fault
            rows = [row for row in rows if row.status == "failed"] or rows
        return {(row.check, row.column): row for row in rows}


class Arrival(NamedTuple):
    period: Period
    at: datetime
    was_read: bool = True


def earliest_after(db: sa.Connection, report: int) -> dict[str, datetime]:
    """For each contract that has later reports, the first period that they are about."""
    query = sa.select(*reports.c["contract", "start"]).where(reports.c.id > report)
    return {row.contract: row.start for row in sorted(db.execute(query), reverse=True)}


def verdicts(db: sa.Connection, contract: str, since: datetime) -> list[Verdict]:
    """Every attempt at the periods from `since` on, in the order in which they were recorded."""
    own = (reports.c.contract == contract) & (reports.c.start >= since)
    query = sa.select(*findings.c[("report", *Problem._fields)]).join(reports).where(own)
    problems = defaultdict(list)
    for id_, *problem in db.execute(query.where(findings.c.status != "notice")):
        problems[id_].append(Problem(*problem))
    return [
        Verdict(r.id, Period(r.start, r.every), r.rows, r.recorded_at, problems[r.id])
        for r in db.execute(sa.select(reports).where(own).order_by(reports.c.id))
    ]


def arrivals(db: sa.Connection, contract: str, most: int) -> list[Arrival]:
    """The attempts at the last periods, oldest first."""
    query = sa.select(*reports.c["start", "every", "recorded_at", "rows"])
    query = query.filter_by(contract=contract).order_by(reports.c.start.desc(), reports.c.id.desc())
    return [
        Arrival(Period(start, every), at, rows is not None)
        for start, every, at, rows in reversed(db.execute(query.limit(most)).all())
    ]


def last_recorded(db: sa.Connection, contract: str | None) -> dict[str, tuple[int, datetime]]:
    """The id and the time of each contract's newest report, or of one's."""
    own = sa.true() if contract is None else reports.c.contract == contract
    ids = sa.select(sa.func.max(reports.c.id)).where(own).group_by(reports.c.contract)
    query = sa.select(*reports.c["contract", "id", "recorded_at"]).where(reports.c.id.in_(ids))
    return {name: (id_, at) for name, id_, at in db.execute(query)}


def last_checked(db: sa.Connection, contract: str) -> datetime:
    """When a batch last came that could be checked."""
    query = sa.select(sa.func.max(reports.c.recorded_at)).filter_by(contract=contract)
    return db.scalar(query.where(reports.c.status != "not checked")) or datetime.min
