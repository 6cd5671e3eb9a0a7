"""Take a column's values out of everything that is already on record."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import sqlalchemy as sa

from sidecheck.baselines import Amendment
from sidecheck.baselines.file_format import amendment_of, plain_amendment
from sidecheck.store import reports
from sidecheck.store.database import Store
from sidecheck.store.documents import Catalog
from sidecheck.store.reports import Judged
from sidecheck.store.tables import (
    alerts,
    decisions,
    documents,
    findings,
    passes,
    series,
    versions,
    withheld,
)
from sidecheck.store.tables import reports as attempts

WITHHELD = "The details are withheld, since a column is sensitive."


@dataclass(frozen=True)
class Cleaning:
    """How each kind of record loses the values."""

    judged: Callable[[Judged], Judged]
    contract: Callable[[str], str]
    amendment: Callable[[Amendment], Amendment]


def forgotten(store: Store, contract: str) -> set[str]:
    with store.transaction() as db:
        return set(db.scalars(sa.select(withheld.c.column).filter_by(contract=contract)))


def forget(store: Store, contract: str, columns: Collection[str], clean: Cleaning) -> None:
    """The one change that is ever made to a report."""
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
            db.execute(findings.delete().filter_by(report=id_))
            reports.list_problems(db, replace(after.report, id=id_))
        for table, last in stale:
            db.execute(table.delete().filter_by(**own).where(table.c.id <= last))
        db.execute(alerts.update().filter_by(**own), {"body": WITHHELD})
        for row in db.execute(sa.select(versions).filter_by(**own)).all():
            same = versions.update().filter_by(**own, version=row.version)
            db.execute(same, {"text": clean.contract(row.text)})
        for row in db.execute(sa.select(decisions).filter_by(**own)).all():
            if row.amendment:
                cleaned = plain_amendment(clean.amendment(amendment_of(row.amendment)))
                db.execute(decisions.update().filter_by(id=row.id), {"amendment": cleaned})
