"""Users' own series, such as a model's accuracy."""

from collections.abc import Mapping

import sqlalchemy as sa

from sidecheck.periods import Period
from sidecheck.store.database import Store
from sidecheck.store.tables import tracked


def record(store: Store, name: str, values: Mapping[Period, float]) -> None:
    by_start = {
        period.start: {"name": name, "start": period.start, "every": period.every, "value": value}
        for period, value in values.items()
    }
    if rows := list(by_start.values()):
        earlier = tracked.delete().filter_by(name=name, start=sa.bindparam("when"))
        with store.transaction(write=True) as db:
            db.execute(earlier, [{"when": start} for start in by_start])
            db.execute(tracked.insert(), rows)


def series(store: Store, name: str) -> dict[Period, float]:
    with store.transaction() as db:
        rows = db.execute(sa.select(tracked).filter_by(name=name).order_by(tracked.c.start))
        return {Period(row.start, row.every): row.value for row in rows}
