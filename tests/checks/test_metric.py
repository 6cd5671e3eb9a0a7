"""A contract's `metrics`, from its YAML to the verdict."""

import numpy as np
import pandas as pd
import pytest

from batches import as_batch, spark  # noqa: F401
from shop import day
from sidecheck import DataContract
from sidecheck.measures.marks import mark

METRICS = """
metrics:
  revenue: {sql: sum(quantity * price), by: country}
  refunds: {sql: avg((status = 'returned')::int), max: 0.1}
"""
COUNTRIES = np.array(["AT", "BE", "DE", "DK", "FR", None])
PAST = 14


def sales(n, rows=600):
    random = np.random.default_rng(n)
    return pd.DataFrame(
        {
            "country": random.choice(COUNTRIES, rows),
            "quantity": random.integers(1, 5, rows),
            "price": random.gamma(9, 3, rows).round(2),
            "status": random.choice(["paid", "returned"], rows, p=[0.96, 0.04]),
        }
    )


def written(folder, metrics=METRICS):
    (folder / "contracts").mkdir()
    (folder / "contracts/sales.yaml").write_text(f"name: sales\nevery: day\n{metrics}")
    return DataContract.load(folder, "sales")


def fitted(folder, make=sales, metrics=METRICS):
    written(folder, metrics)
    past = {day(n): make(n) for n in range(PAST)}
    return DataContract.fit("sales", past, project=folder).save()


def findings(contract, batch, n=PAST, record=False):
    report = contract.validate(batch, day(n), record=record)
    return {found.column: found for found in report.findings if found.check == "metric"}


def free_in(batch, country):
    return batch.assign(price=batch.price.where(batch.country.fillna("") != country, 0))


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("metrics"))


def test_a_fitted_metric_judges_each_group(contract, as_batch):  # noqa: F811
    found = findings(contract, as_batch(free_in(sales(PAST), "DK")))
    assert (found["revenue"].status, found["refunds"].status) == ("failed", "passed")
    assert 'it is 0 for country "DK"' in found["revenue"].message


@pytest.mark.parametrize(
    ("change", "metric", "status", "words"),
    [
        (lambda batch: batch, "revenue", "passed", "as expected"),
        (lambda batch: batch[batch.country != "BE"], "revenue", "failed", 'country "BE"'),
        (lambda batch: free_in(batch, ""), "revenue", "failed", 'country "(null)"'),
        (lambda b: b[(b.country != "BE") | (b.index < 20)], "revenue", "failed", 'country "BE"'),
        (lambda batch: batch.assign(status="returned"), "refunds", "failed", "0.1 is allowed"),
        (lambda batch: batch.drop(columns="price"), "revenue", "not checked", 'no column "price"'),
    ],
)
def test_verdicts(contract, change, metric, status, words):
    found = findings(contract, change(sales(PAST)))[metric]
    assert found.status == status
    assert words in found.message


@pytest.mark.parametrize("is_fitted", [True, False])
def test_a_metric_that_is_added_later_learns_from_the_batches_that_follow(tmp_path, is_fitted):
    if is_fitted:
        fitted(tmp_path, metrics="")
        path = tmp_path / "contracts/sales.yaml"
        path.write_text(path.read_text() + METRICS)
    contract = DataContract.load(tmp_path, "sales") if is_fitted else written(tmp_path)
    seen = [findings(contract, sales(n), n, record=True) for n in range(PAST, 2 * PAST)]
    assert seen[0]["revenue"].waiting
    assert (seen[0]["refunds"].status, seen[-1]["revenue"].status) == ("passed", "passed")
    batch = sales(2 * PAST)
    for wrong in (free_in(batch, "DK"), batch[batch.country != "DK"]):
        found = findings(contract, wrong, 2 * PAST)["revenue"]
        assert found.status == "failed"
        assert 'country "DK"' in found.message


def test_a_table_with_one_row_for_each_group(tmp_path):
    def totals(n):
        return sales(n).groupby("country", as_index=False).price.sum()

    contract = fitted(tmp_path, totals, "metrics: {revenue: {sql: sum(price), by: country}}")
    assert findings(contract, totals(PAST))["revenue"].status == "passed"
    for wrong in (free_in(totals(PAST), "DK"), totals(PAST).query("country != 'DK'")):
        assert findings(contract, wrong)["revenue"].status == "failed"


def test_only_the_largest_groups_get_a_band_and_all_keep_to_limits(tmp_path):
    def shops(n):
        return sales(n, 1400).assign(shop=[*(np.arange(1399) % 70), 99])

    metrics = """metrics:
      revenue: {sql: sum(price), by: shop}
      cheapest: {sql: min(price), by: shop, min: 0}"""
    contract, batch = fitted(tmp_path, shops, metrics), shops(PAST)
    batch.loc[batch.shop == 99, "price"] = -1
    found = findings(contract, batch)
    assert "the 50 of 71 groups that have a band" in found["revenue"].message
    assert found["cheapest"].status == "failed"


def test_withheld_groups_that_share_a_mark_are_both_held_to_limits(tmp_path):
    buyers = [f"buyer{n}@example.com" for n in range(1400)]
    marks = pd.Series(map(mark, buyers))

    def orders(n):
        return sales(n, 1400).assign(buyer=buyers)

    contract = fitted(tmp_path, orders, "metrics: {least: {sql: min(price), by: buyer, min: 0}}")
    for row in marks.index[marks == marks[marks.duplicated()].iloc[0]]:
        batch = orders(PAST)
        batch.loc[row, "price"] = -1
        assert findings(contract, batch)["least"].status == "failed"


def test_a_small_group_has_a_wide_band(tmp_path):
    def with_malta(n):
        batch = sales(n)
        batch.loc[: 3 + n % 4, "country"] = "MT"
        return batch

    contract, batch = fitted(tmp_path, with_malta), with_malta(PAST)
    for factor, fails in ((2, False), (100, True)):
        dearer = batch.assign(price=batch.price.mask(batch.country == "MT", batch.price * factor))
        report = contract.validate(dearer, day(PAST), record=False)
        assert any(found.check == "metric" for found in report.failures) == fails
