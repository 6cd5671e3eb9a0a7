"""Take a column's values out of everything that is already on record."""

from collections.abc import Callable, Collection
from dataclasses import replace

import sqlalchemy as sa

from sidecheck.measures import Profile
from sidecheck.reports import Finding, Report
from sidecheck.store.database import Store
from sidecheck.store.tables import alerts, documents, findings, metrics, reports, versions

_WITHHELD = "The details are withheld, since a column is sensitive."


def _without(finding: Finding, columns: Collection[str], mixed: Collection[str | None]) -> Finding:
    examples = tuple({k: v for k, v in row.items() if k not in columns} for row in finding.examples)
    finding = replace(finding, examples=examples)
    if finding.incident in mixed:
        finding = replace(finding, incident=_WITHHELD)
    if _names(finding, columns):
        message = f"{finding.column or finding.check}: {_WITHHELD}"
        return replace(
            finding, message=message, redacted=None, readings=(), segment=None, span=None
        )
    return finding


def _names(finding: Finding, columns: Collection[str]) -> bool:
    return finding.column in columns or (finding.segment or ("",))[0] in columns


def forget(
    store: Store,
    contract: str,
    columns: Collection[str],
    conceal: Callable[[Profile], Profile],
    redact: Callable[[str], str],
) -> None:
    """The one change that is ever made to a report. `redact` cleans an old contract's text."""
    if not store.exists:
        return
    own = sa.select(reports.c.id).filter_by(contract=contract)
    with store.transaction(write=True) as db:
        if db.dialect.name == "sqlite":
            db.exec_driver_sql("PRAGMA secure_delete = ON")
        for id_ in db.scalars(own).all():
            row = db.execute(sa.select(documents).filter_by(report=id_)).one()
            report = Report.from_dict(row.document)
            mixed = {f.incident for f in report.failures if _names(f, columns)} - {None}
            report = replace(
                report, findings=tuple(_without(f, columns, mixed) for f in report.findings)
            )
            document = {
                key: value for key, value in report.to_dict().items() if key in row.document
            }
            profile = row.profile and conceal(Profile.from_dict(row.profile)).to_dict()
            db.execute(
                documents.update().filter_by(report=id_), {"document": document, "profile": profile}
            )
            titled = findings.update().filter_by(report=id_).where(findings.c.incident.in_(mixed))
            db.execute(titled, {"incident": _WITHHELD, "message": _WITHHELD})
        db.execute(metrics.delete().where(metrics.c.report.in_(own), metrics.c.column.in_(columns)))
        db.execute(alerts.update().filter_by(contract=contract), {"body": _WITHHELD})
        for old in db.execute(sa.select(versions).filter_by(contract=contract)).all():
            same = versions.update().filter_by(contract=contract, version=old.version)
            db.execute(same, {"text": redact(old.text)})
