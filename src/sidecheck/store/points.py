"""The readings that the view `sidecheck_series` shows, stored as plain rows.

A report has hundreds of readings, and a row for each would double its size. So only volumes,
totals, metrics and null shares get a row.
"""

import sqlalchemy as sa

from sidecheck.checks import CHECKS
from sidecheck.store.documents import SERIES, Catalog, unpack_numbers
from sidecheck.store.tables import documents, points, reports

_SHOWN = frozenset(name for name, own in CHECKS.items() if own.lasting or own.cause == "nulls")


def insert(catalog: Catalog, report: int, packed_readings: bytes) -> None:
    shown = {}
    for id_, (key, unit) in catalog.series.items():
        is_a_groups_size = key.segment is not None and unit == "share"
        if key.check in _SHOWN and unit != "fact" and not is_a_groups_size:
            shown[key] = id_
    numbers = unpack_numbers(packed_readings)
    rows = {}
    ids = set(
        shown.values()
    )  # np.isin would import masked arrays, which takes longer than all this
    is_shown = [id_ in ids for id_ in numbers[SERIES].tolist()]
    for key, _, own in catalog.readings(numbers.compress(is_shown, axis=1)):
        band = {"low": own.low, "high": own.high}
        rows[key] = {"report": report, "series": shown[key], "value": own.value, **band}
    if rows:
        catalog.db.execute(points.insert(), list(rows.values()))


def delete(db: sa.Connection, report: int) -> None:
    db.execute(points.delete().filter_by(report=report))


def fill(db: sa.Connection) -> None:
    """Add the rows for reports that an earlier release recorded."""
    lacking = sa.select(*reports.c["contract", "id"]).join(documents).order_by(reports.c.contract)
    lacking = lacking.where(~sa.exists().where(points.c.report == reports.c.id))
    catalog = None
    for contract, id_ in db.execute(lacking).all():
        if catalog is None or catalog.contract != contract:
            catalog = Catalog(db, contract)
        packed = db.execute(sa.select(documents.c.readings).filter_by(report=id_)).scalar_one()
        insert(catalog, id_, packed)
