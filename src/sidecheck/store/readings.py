"""Readings and profiles across a contract's batches, for charts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import numpy as np
import sqlalchemy as sa

from sidecheck.detection import Series
from sidecheck.measures import Profile
from sidecheck.periods import Period
from sidecheck.reports import Reading
from sidecheck.store.batches import Attempt
from sidecheck.store.database import Store
from sidecheck.store.documents import SERIES, Catalog, profile_of, unpack_numbers
from sidecheck.store.tables import documents, series

Trend = dict[Period, Reading]  # oldest first


def _stored(db: sa.Connection, batches: Sequence[Attempt], column: str) -> dict[Period, bytes]:
    when = {batch.id: batch.period for batch in batches}
    rows = db.execute(sa.select(*documents.c["report", column]).where(documents.c.report.in_(when)))
    return dict(sorted((when[id_], packed) for id_, packed in rows if packed))


def series_of(store: Store, batches: Sequence[Attempt]) -> list[Series]:
    """The series of these batches that can be charted."""
    if not batches:
        return []
    with store.transaction() as db:
        catalog, stored = Catalog(db, batches[0].contract), _stored(db, batches, "readings")
    ids = np.unique(np.concatenate([unpack_numbers(packed)[SERIES] for packed in stored.values()]))
    found = (catalog.series[int(id_)] for id_ in ids)
    return [key for key, unit in found if unit != "fact"]


def rules_with_series(store: Store, checks: Collection[str]) -> list[tuple[str, str]]:
    """Each contract and column for which one of these checks has had a reading."""
    query = sa.select(*series.c["contract", "column"]).where(series.c.check.in_(checks))
    with store.transaction() as db:
        return sorted((name, column) for name, column in db.execute(query.distinct()))


def trends(
    store: Store, batches: Sequence[Attempt], wanted: Callable[[Series], bool]
) -> dict[Series, Trend]:
    found: dict[Series, Trend] = defaultdict(dict)
    if not batches:
        return found
    with store.transaction() as db:
        catalog, stored = Catalog(db, batches[0].contract), _stored(db, batches, "readings")
    ids = [id_ for id_, (key, _) in catalog.series.items() if wanted(key)]
    for period, packed in stored.items():
        numbers = unpack_numbers(packed)
        for key, _, reading in catalog.readings(numbers[:, np.isin(numbers[SERIES], ids)]):
            found[key][period] = reading
    return found


def profiles(
    store: Store, batches: Sequence[Attempt], only: str | None = None
) -> dict[Period, Profile]:
    with store.transaction() as db:
        found = {
            period: profile_of(packed, only)
            for period, packed in _stored(db, batches, "profile").items()
        }
    return {period: profile for period, profile in found.items() if profile}
