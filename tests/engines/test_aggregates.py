"""A user's aggregates on every engine, against values worked out with pandas."""

import numpy as np
import pandas as pd
import pytest

from batches import on_every_engine, spark  # noqa: F401
from sidecheck.engines import open_batch, profile
from sidecheck.measures import measure as m

random = np.random.default_rng(0)
F = pd.DataFrame(
    {
        "country": random.choice(np.array(["DK", "O'Hara", None]), 90),
        "quantity": random.integers(1, 30_000, 90).astype("int32"),
        "unit price": random.normal(20, 3, 90).round(2),
        "status": random.choice(["paid", "returned", "secret"], 90),
        "gift": random.random(90) < 0.3,
        "at": pd.date_range("2024-03-01", periods=90, freq="min"),
        "refund": None,
    }
)
AGGREGATES = {
    'sum(quantity * "unit price")': lambda f: (f.quantity * f["unit price"]).sum(),
    "sum(quantity * quantity * quantity)": lambda f: (f.quantity.astype(float) ** 3).sum(),
    "avg((status = 'returned')::int)": lambda f: (f.status == "returned").mean(),
    "sum(status = 'paid') + avg(gift)": lambda f: (f.status == "paid").sum() + f.gift.mean(),
    "count(DISTINCT Status)": lambda f: f.status.nunique(),
    "median(quantity)": lambda f: f.quantity.median(),
    "median(quantity) FILTER (gift)": lambda f: f.quantity[f.gift].median(),
    "quantile_cont(quantity, 0.9)": lambda f: f.quantity.quantile(0.9),
    "quantile_disc(quantity, 1)": lambda f: f.quantity.max(),
    "percentile_cont(0.2) WITHIN GROUP (ORDER BY quantity)": lambda f: f.quantity.quantile(0.2),
    "stddev(quantity)": lambda f: f.quantity.std(),
    'corr(quantity, "unit price")': lambda f: f.quantity.corr(f["unit price"]),
    "count(*) FILTER (WHERE gift) / count(*)": lambda f: f.gift.mean(),
    "count(*) FILTER (quantity > 9000)": lambda f: (f.quantity > 9000).sum(),
    "coalesce(sum(refund), median(refund), 0)": lambda f: 0,
    "count_if(gift)": lambda f: f.gift.sum(),
    "bool_or(gift)": lambda f: int(f.gift.any()),
    "round(avg(quantity), 1)": lambda f: round(f.quantity.mean(), 1),
    'max("at") - min("at")': lambda f: (f["at"].max() - f["at"].min()).total_seconds(),
    "sum(quantity) / count(*) FILTER (quantity < 0)": lambda f: None,
}
REFUSED = {
    "(SELECT count(*) FROM batch)": "no query",
    "sum(quantity) OVER ()": "no query",
    "max(COLUMNS('.*'))": "no query",
    "count(*) FROM batch; SELECT 1": "not a SQL aggregate",
    "quantity": "no aggregate",
    "sum(quantiti)": 'Did you mean "quantity"',
    "made_up(quantity)": "made_up",
    "max(status)": "it gives no number",
    "sum(status::int)": "one of the batch's values",
}


def measured(batch, measures):
    with open_batch(batch) as table:
        return profile(table, measures)


def test_aggregates_of_the_batch_and_of_its_groups(as_batch):
    groups = {None: {"": F}, "country": dict(iter(F.groupby(F.country.fillna("(null)"))))}
    found = measured(as_batch(F), [m.aggregate(sql, by) for sql in AGGREGATES for by in groups])
    assert found.errors == {}
    for sql, expected in AGGREGATES.items():
        for by, parts in groups.items():
            right = {name: (pytest.approx(expected(f)), len(f)) for name, f in parts.items()}
            assert found.get(m.aggregate(sql, by)) == right, sql


def test_a_metric_may_use_the_present_time(as_batch):
    days = (pd.Timestamp.now("UTC").tz_localize(None) - F["at"].max()) / pd.Timedelta(days=1)
    spellings = [
        'epoch(now() - max("at")) / 86400',
        """date_diff('hour', max("at"), current_timestamp) / 24""",
        """date_diff('day', max("at"), current_date)""",
    ]
    if as_batch.engine == "spark":  # it refuses epoch() of an interval, with an error that says so
        del spellings[0]
    found = measured(as_batch(F), [m.aggregate(sql, None) for sql in spellings])
    assert found.errors == {}
    ages = [groups[""][0] for groups in found.values.values()]
    assert ages == [pytest.approx(days, abs=1)] * len(spellings)


def test_the_mean_of_distinct_values(as_batch):
    if as_batch.engine == "snowflake":
        pytest.skip("the emulator puts a cast of its own around DISTINCT")
    mean = m.aggregate("avg(DISTINCT quantity)", None)
    expected = pytest.approx(F.quantity.drop_duplicates().mean())
    assert measured(as_batch(F), [mean]).get(mean) == {"": (expected, len(F))}


def test_what_is_no_aggregate_of_the_batch_is_refused(as_batch):
    sound = m.aggregate("count(*)", None)
    found = measured(as_batch(F), [sound, *(m.aggregate(sql, None) for sql in REFUSED)])
    assert found.values == {sound: {"": (len(F), len(F))}}
    for sql, reason in REFUSED.items():
        assert reason in found.errors[m.aggregate(sql, None)], sql


def test_groups_have_a_limit():
    numbers = np.arange(m.MAX_GROUPS + 1)
    frame = pd.DataFrame({"many": numbers, "most": numbers % m.MAX_GROUPS})
    many, most = (m.aggregate("count(*)", by) for by in frame)
    found = measured(frame, [many, most])
    assert len(found.get(most)) == m.MAX_GROUPS
    assert "many has more than 10,000 groups" in found.errors[many]
