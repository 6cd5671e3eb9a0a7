"""Numbers across a contract's batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from sidecheck.measures import Column, Profile
from sidecheck.periods import Period
from sidecheck.reports import Reading
from sidecheck.reports.page import outside
from sidecheck.store.batches import Attempt
from sidecheck.store.database import Store
from sidecheck.store.tables import documents, metrics, tracked

Series = dict[Period, Reading]  # oldest first


@dataclass(frozen=True)
class Metric:
    check: str
    column: str | None
    name: str


def metrics_of(store: Store, batches: Sequence[Attempt]) -> list[Metric]:
    query = sa.select(*metrics.c["check", "column", "name"]).distinct()
    with store.transaction() as db:
        rows = db.execute(query.where(metrics.c.report.in_([batch.id for batch in batches])))
        return sorted(
            (Metric(*row) for row in rows), key=lambda m: (m.column or "", m.check, m.name)
        )


def _by_column(
    store: Store, batches: Sequence[Attempt], **match: str | None
) -> dict[str | None, Series]:
    when = {batch.id: batch.period for batch in batches}
    query = sa.select(*metrics.c["report", "column", "name", "value", "low", "high", "unit"])
    with store.transaction() as db:
        rows = db.execute(query.filter_by(**match).where(metrics.c.report.in_(when))).all()
    found = [(column, when[report], Reading(*rest)) for report, column, *rest in rows]
    series: dict[str | None, Series] = defaultdict(dict)
    # Several rules of one check, such as row rules, share a series. The worst stands for them.
    for column, period, reading in sorted(found, key=lambda f: (f[1], outside(f[2]), f[2].value)):
        series[column][period] = reading
    return series


def readings(store: Store, batches: Sequence[Attempt], metric: Metric) -> Series:
    return _by_column(store, batches, **vars(metric))[metric.column]


def drift(store: Store, batches: Sequence[Attempt]) -> dict[str, Series]:
    """By column, the furthest from its baseline first."""
    found = _by_column(store, batches, check="drift")
    ranked = sorted(found, key=lambda name: -sum(map(severity, found[name].values())))
    return {name: found[name] for name in ranked if name is not None}


def severity(drift: Reading) -> float:
    """The distance as a share of its limit, so that different distances can be compared."""
    return drift.value / drift.high if drift.high else float(drift.value > 0)


def profile(store: Store, batch: Attempt) -> Profile | None:
    with store.transaction() as db:
        stored = db.scalar(sa.select(documents.c.profile).filter_by(report=batch.id))
    return Profile.from_dict(stored) if stored else None


def column(store: Store, batches: Sequence[Attempt], name: str) -> dict[Period, Column]:
    when = {batch.id: batch.period for batch in batches}
    query = sa.select(*documents.c["report", "profile"]).where(documents.c.report.in_(when))
    found = {}
    with store.transaction() as db:
        for report, stored in db.execute(query):
            if stored and name in stored["columns"]:
                narrow = {"rows": stored["rows"], "columns": {name: stored["columns"][name]}}
                found[when[report]] = Profile.from_dict(narrow).columns[name]
    return dict(sorted(found.items()))


def tracked_names(store: Store) -> list[str]:
    if not store.exists:
        return []
    with store.transaction() as db:
        return sorted(db.scalars(sa.select(tracked.c.name).distinct()))
