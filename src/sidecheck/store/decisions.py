"""People's decisions about incidents and contracts, with who made them, when and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

import sqlalchemy as sa

from sidecheck.contract.baseline import Revision
from sidecheck.contract.baseline_file import plain_revision, revision_of
from sidecheck.reports import RuleId
from sidecheck.reports.finding import rule_ids
from sidecheck.store import batches
from sidecheck.store.database import Store, now
from sidecheck.store.documents import pack, unpack
from sidecheck.store.tables import decisions, earlier_files, incidents, reports

Kind = Literal[
    "accepted",
    "dismissed",
    "acknowledged",
    "snoozed",
    "retired",
    "pinned",
    "quietened",
    "refitted",
    "undone",
]


@dataclass(frozen=True)
class Decision:
    contract: str
    period: str  # the batch that it is about, or else the contract's last batch
    start: datetime
    kind: Kind
    rules: frozenset[RuleId]
    who: str
    why: str
    revision: Revision | None = None  # what it does to the contract
    recorded_at: datetime = field(default_factory=now)
    others: tuple[datetime, ...] = ()  # the starts of earlier batches that it also covers
    column: str | None = None  # the column that is snoozed
    until: datetime | None = None  # when a snooze ends
    undoes: int | None = None
    summary: str | None = None  # what a refit has learned from
    id: int | None = None  # set once recorded

    @property
    def starts(self) -> tuple[datetime, ...]:
        return (*self.others, self.start)


class FileTexts(NamedTuple):
    """The texts of a contract's files before a decision changed them."""

    contract: str
    baseline: str | None = None  # kept only for the last refit, and empty if there was no baseline


def in_force(decided: Sequence[Decision]) -> list[Decision]:
    undone = {decision.undoes for decision in decided if decision.undoes}
    return [d for d in decided if d.kind != "undone" and d.id not in undone]


def revisions(decided: Sequence[Decision]) -> tuple[list[Revision], set[str]]:
    """All revisions that were made, and the ids of those that have been undone."""
    made = [decision.revision for decision in decided if decision.revision]
    holding = {decision.revision.id for decision in in_force(decided) if decision.revision}
    return made, {revision.id for revision in made} - holding


def insert(db: sa.Connection, decision: Decision) -> Decision:
    row = vars(decision) | {
        "rules": sorted(decision.rules, key=str),
        "revision": decision.revision and plain_revision(decision.revision),
        "others": [start.isoformat() for start in decision.others],
    }
    del row["id"]
    id_ = db.execute(decisions.insert().returning(decisions.c.id), row).scalar_one()
    # A snooze, or its end, also affects incidents whose timelines do not list it.
    unresolved = incidents.update().filter_by(contract=decision.contract)
    db.execute(unresolved.where(incidents.c.state != "resolved"), {"is_stale": True})
    return replace(decision, id=id_)


def keep_files(db: sa.Connection, decision: Decision, files: FileTexts) -> None:
    """Keep the files as they were before a decision.

    Only the latest baseline is kept, since it is large.
    """
    if files.baseline is not None:
        db.execute(earlier_files.update().filter_by(contract=decision.contract), {"baseline": None})
    row = {"decision": decision.id, "contract": decision.contract, "text": pack(files.contract)}
    baseline = None if files.baseline is None else pack(files.baseline)
    db.execute(earlier_files.insert(), row | {"baseline": baseline})


def kept_files(db: sa.Connection, contract: str) -> dict[int, FileTexts]:
    """A contract's earlier files, by the id of the decision that changed them, newest first."""
    query = sa.select(earlier_files).filter_by(contract=contract)
    found = {}
    for row in db.execute(query.order_by(earlier_files.c.decision.desc())):
        found[row.decision] = FileTexts(unpack(row.text), row.baseline and unpack(row.baseline))
    return found


def mended(store: Store, contract: str) -> set[datetime]:
    """The starts of the periods that passed in a rerun, after their failure was dismissed."""
    same = (reports.c.contract == decisions.c.contract) & (reports.c.start == decisions.c.start)
    last = sa.select(reports.c.status).where(same).order_by(reports.c.id.desc()).limit(1)
    query = sa.select(*decisions.c["start", "rules"]).filter_by(contract=contract, kind="dismissed")
    with store.transaction() as db:
        rows = db.execute(query.where(last.scalar_subquery() == "passed").order_by(decisions.c.id))
        # each period's last dismissal wins
        had_failed = {row.start: bool(row.rules) for row in rows}
    return {start for start in had_failed if had_failed[start]}


def read(db: sa.Connection, contract: str | None = None) -> list[Decision]:
    """The decisions on one contract or on all, oldest first."""
    query = sa.select(decisions).order_by(decisions.c.id)
    return [
        replace(
            Decision(**row._asdict()),
            rules=rule_ids(row.rules),
            revision=row.revision and revision_of(row.revision),
            others=tuple(map(datetime.fromisoformat, row.others or ())),
        )
        for row in db.execute(query if contract is None else query.filter_by(contract=contract))
    ]


def listed(store: Store, contract: str | None = None) -> list[Decision]:
    if not store.exists:
        return []
    with store.transaction() as db:
        return read(db, contract)


def retirement(db: sa.Connection, decided: Sequence[Decision]) -> Decision | None:
    """The decision that retired a contract, or None if a batch has been checked since."""
    last = next((d for d in reversed(in_force(decided)) if d.kind == "retired"), None)
    return last if last and batches.last_checked(db, last.contract) <= last.recorded_at else None


def retired(store: Store) -> set[str]:
    if not store.exists:
        return set()
    with store.transaction() as db:
        decided = read(db, None)
        names = {decision.contract for decision in decided if decision.kind == "retired"}
        found = set()
        for name in names:
            own = [decision for decision in decided if decision.contract == name]
            if retirement(db, own):
                found.add(name)
        return found
