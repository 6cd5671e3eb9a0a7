"""The entries that checks have added to each log's ledger since it was fitted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from sidecheck.measures.census import Tally
from sidecheck.measures.ledger import Account
from sidecheck.store.database import Store, now
from sidecheck.store.tables import decisions, ledger

_AT_A_TIME = 500  # ids in one statement


@dataclass(frozen=True)
class LedgerEntry:
    """One entry of a ledger.

    A disputed entry counts only after a person has decided on the failure that disputed it.
    """

    account: Account
    tally: Tally
    fit: str  # the id of the baseline that it adds to
    disputed_by: str | None = None  # a check, or the period's own verdict
    after: int = 0  # the id of the last decision made before it
    at: datetime = field(default_factory=now)
    id: int = 0


def read(store: Store, contract: str, scope: str) -> list[LedgerEntry]:
    """A ledger's entries, oldest first."""
    if not store.exists:
        return []
    query = sa.select(ledger).filter_by(contract=contract, scope=scope).order_by(ledger.c.id)
    found = []
    with store.transaction() as db:
        for row in db.execute(query):
            account, tally = Account(row.kind, row.start, row.key), Tally(row.rows, row.totals)
            found.append(
                LedgerEntry(account, tally, row.fit, row.disputed_by, row.after, row.at, row.id)
            )
    return found


def write(
    store: Store, contract: str, scope: str, new: Sequence[LedgerEntry], dropped: Collection[int]
) -> None:
    if not new and not dropped:
        return
    ids = list(dropped)
    with store.transaction(write=True) as db:
        for start in range(0, len(ids), _AT_A_TIME):
            db.execute(ledger.delete().where(ledger.c.id.in_(ids[start : start + _AT_A_TIME])))
        after = db.scalar(sa.select(sa.func.max(decisions.c.id))) or 0
        rows = []
        for entry in new:
            row = {"contract": contract, "scope": scope, "fit": entry.fit, "at": entry.at}
            row |= {"rows": entry.tally.rows, "totals": dict(entry.tally.totals)}
            rows.append(
                row | entry.account._asdict() | {"disputed_by": entry.disputed_by, "after": after}
            )
        if rows:
            db.execute(ledger.insert(), rows)


def forget_totals(db: sa.Connection, contract: str, columns: Collection[str]) -> None:
    for row in db.execute(sa.select(*ledger.c["id", "totals"]).filter_by(contract=contract)).all():
        if not row.totals.keys().isdisjoint(columns):
            kept = {name: total for name, total in row.totals.items() if name not in columns}
            db.execute(ledger.update().filter_by(id=row.id), {"totals": kept})
