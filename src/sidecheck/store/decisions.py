"""What people have said about failures: who, when and why."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from sidecheck.baselines import Amendment
from sidecheck.baselines.file_format import amendment_of, plain_amendment, rule_keys
from sidecheck.detection import RuleKey
from sidecheck.store.database import Store, now
from sidecheck.store.tables import decisions, reports


@dataclass(frozen=True)
class Decision:
    contract: str
    period: str
    start: datetime
    kind: Literal["accepted", "dismissed"]
    rules: frozenset[RuleKey]
    who: str
    why: str
    amendment: Amendment | None = None  # what an acceptance does to the contract
    recorded_at: datetime = field(default_factory=now)


def insert(db: sa.Connection, decision: Decision) -> None:
    amendment = decision.amendment and plain_amendment(decision.amendment)
    plain = {"rules": sorted(decision.rules, key=str), "amendment": amendment}
    db.execute(decisions.insert(), vars(decision) | plain)


def mended(store: Store, contract: str) -> set[datetime]:
    """The starts of the periods that passed in a rerun, after their failure was dismissed."""
    same = (reports.c.contract == decisions.c.contract) & (reports.c.start == decisions.c.start)
    last = sa.select(reports.c.status).where(same).order_by(reports.c.id.desc()).limit(1)
    query = sa.select(*decisions.c["start", "rules"]).filter_by(contract=contract, kind="dismissed")
    with store.transaction() as db:
        rows = db.execute(query.where(last.scalar_subquery() == "passed").order_by(decisions.c.id))
        had_failed = {row.start: bool(row.rules) for row in rows}  # by its last dismissal
    return {start for start in had_failed if had_failed[start]}


def listed(store: Store, contract: str | None = None) -> list[Decision]:
    """Oldest first."""
    if not store.exists:
        return []
    query = sa.select(*decisions.c[1:]).order_by(decisions.c.id)
    with store.transaction() as db:
        rows = db.execute(query if contract is None else query.filter_by(contract=contract)).all()
    return [
        replace(
            Decision(**row._asdict()),
            rules=rule_keys(row.rules),
            amendment=row.amendment and amendment_of(row.amendment),
        )
        for row in rows
    ]
