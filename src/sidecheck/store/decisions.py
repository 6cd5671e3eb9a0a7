"""What people have said about failures: who, when and why."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from sidecheck.baselines.baseline import rule_keys
from sidecheck.periods import Period
from sidecheck.reports import RuleKey
from sidecheck.store.database import Store, now
from sidecheck.store.tables import decisions

Verdict = Literal["accepted", "dismissed"]


@dataclass(frozen=True)
class Decision:
    contract: str
    period: str
    start: datetime
    kind: Verdict
    rules: frozenset[RuleKey]
    who: str
    why: str
    recorded_at: datetime


def record(
    store: Store,
    contract: str,
    period: Period,
    kind: Verdict,
    rules: Iterable[RuleKey],
    who: str,
    why: str,
) -> Decision:
    decision = Decision(
        contract, str(period), period.start, kind, frozenset(rules), who, why, now()
    )
    with store.transaction(write=True) as db:
        db.execute(decisions.insert(), vars(decision) | {"rules": sorted(decision.rules, key=str)})
    return decision


def listed(store: Store, contract: str | None = None) -> list[Decision]:
    query = sa.select(*decisions.c[1:]).order_by(decisions.c.id)
    with store.transaction() as db:
        rows = db.execute(query if contract is None else query.filter_by(contract=contract))
        return [replace(Decision(**row._asdict()), rules=rule_keys(row.rules)) for row in rows]
