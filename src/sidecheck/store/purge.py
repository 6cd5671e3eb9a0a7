"""Take a column's values out of everything that is already on record."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import sqlalchemy as sa

from sidecheck.contract.baseline import Revision
from sidecheck.contract.baseline_file import plain_revision, revision_of
from sidecheck.reports import Finding, say
from sidecheck.store import ledger, points, reports
from sidecheck.store.database import Store
from sidecheck.store.documents import SERIES, Catalog, pack_numbers, unpack_numbers
from sidecheck.store.reports import Judged
from sidecheck.store.tables import (
    decisions,
    documents,
    earlier_files,
    events,
    findings,
    incidents,
    messages,
    passes,
    pruned,
    series,
    versions,
    withheld,
)
from sidecheck.store.tables import reports as attempts


@dataclass(frozen=True)
class Cleaning:
    """For each kind of record, the function that removes the values."""

    judged: Callable[[Judged], Judged]
    finding: Callable[[Finding], Finding]
    contract: Callable[[str], str]
    revision: Callable[[Revision], Revision]


def purged(store: Store, contract: str) -> set[str]:
    with store.transaction() as db:
        return set(db.scalars(sa.select(withheld.c.column).filter_by(contract=contract)))


def _renumber_pruned(old: Catalog, new: Catalog, columns: Collection[str]) -> None:
    """Renumber the series of pruned batches.

    Series of these columns are dropped, since they can no longer be redacted.
    """
    kept = {
        id_: (key, unit)
        for id_, (key, unit) in old.series.items()
        if key.column not in columns and not (key.segment and key.segment[0] in columns)
    }
    own = {"contract": old.contract}
    for row in old.db.execute(sa.select(pruned).filter_by(**own)).all():
        numbers = unpack_numbers(row.lasting)
        numbers = numbers[:, [id_ in kept for id_ in numbers[SERIES]]]
        keys = [kept[id_] for id_ in numbers[SERIES]]
        ids = new.series_ids(keys)
        numbers[SERIES] = [ids[key] for key, _ in keys]
        same = pruned.update().filter_by(**own, start=row.start)
        old.db.execute(same, {"lasting": pack_numbers(numbers)})


def _clean_timelines(db: sa.Connection, contract: str, clean: Cleaning) -> None:
    query = sa.select(*events.c["id", "findings"]).join(incidents)
    for row in db.execute(query.where(incidents.c.contract == contract)).all():
        cleaned = [clean.finding(Finding.from_stored(own)).to_stored() for own in row.findings]
        if cleaned:
            db.execute(events.update().filter_by(id=row.id), {"findings": cleaned})
    db.execute(
        incidents.update().filter_by(contract=contract), {"headline": None, "is_stale": True}
    )
    for row in db.execute(sa.select(*messages.c["id", "contracts"])).all():
        if contract in row.contracts:
            withheld_text = {"body": str(say("withheld")), "incidents": []}
            db.execute(messages.update().filter_by(id=row.id), withheld_text)


def purge(store: Store, contract: str, columns: Collection[str], clean: Cleaning) -> None:
    """Remove these columns' values from a contract's records. Nothing else ever changes a report."""
    own = {"contract": contract}
    with store.transaction(write=True) as db:
        if db.dialect.name == "sqlite":
            db.exec_driver_sql("PRAGMA secure_delete = ON")
        db.execute(withheld.delete().filter_by(**own).where(withheld.c.column.in_(columns)))
        db.execute(withheld.insert(), [own | {"column": name} for name in columns])
        old, new = Catalog(db, contract), Catalog(db, contract)
        stale = [(series, max(old.series, default=0)), (passes, max(old.passes, default=0))]
        new.start_afresh()
        stored = sa.select(attempts, documents).join(documents)
        for id_ in db.scalars(sa.select(attempts.c.id).filter_by(**own)).all():
            before = reports.judged_of(old, db.execute(stored.where(attempts.c.id == id_)).one())
            after = clean.judged(before)
            document = reports.document(new, after.report, after.profile)
            db.execute(documents.update().filter_by(report=id_), document)
            points.delete(db, id_)
            points.insert(new, id_, document["readings"])
            db.execute(findings.delete().filter_by(report=id_))
            reports.index_findings(db, replace(after.report, id=id_))
        _renumber_pruned(old, new, columns)
        for table, last in stale:
            db.execute(table.delete().filter_by(**own).where(table.c.id <= last))
        _clean_timelines(db, contract, clean)
        ledger.forget_totals(db, contract, columns)
        db.execute(earlier_files.delete().filter_by(**own))
        for row in db.execute(sa.select(versions).filter_by(**own)).all():
            same = versions.update().filter_by(**own, version=row.version)
            db.execute(same, {"text": clean.contract(row.text)})
        for row in db.execute(sa.select(decisions).filter_by(**own)).all():
            if row.revision:
                cleaned = plain_revision(clean.revision(revision_of(row.revision)))
                db.execute(decisions.update().filter_by(id=row.id), {"revision": cleaned})
