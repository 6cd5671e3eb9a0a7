"""What people have said about failures: who, when and why."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from sidecheck.baselines import Amendment
from sidecheck.baselines.file_format import amendment_of, plain_amendment, rule_keys
from sidecheck.detection import RuleKey
from sidecheck.store.database import Store, now
from sidecheck.store.tables import decisions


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
