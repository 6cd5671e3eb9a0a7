"""A column beside its baseline or another batch."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shop
from shop import day, orders
from sidecheck import DataContract
from sidecheck.measures import Summary
from sidecheck.measures.measure import QUANTILES
from sidecheck.measures.profile import pool
from sidecheck.store import batches
from sidecheck.views import comparison, histogram


def summary(values):
    values = np.array(values, dtype=float)
    labels, counts = np.unique(values, return_counts=True)
    top = dict(list(zip(map(repr, labels.tolist()), counts.tolist(), strict=True))[:25])
    quantiles = np.quantile(values, QUANTILES, method="inverted_cdf").tolist()
    traits = {"zero": (values == 0).mean(), "negative": (values < 0).mean()}
    return Summary(len(values), len(labels), traits, min(values), max(values), 0, quantiles, top)


def shares(first, second):
    return {label: pair for label, *pair in histogram.bins(summary(first), summary(second))}


NUMBERS = st.lists(st.floats(-1e18, 1e18), min_size=1, max_size=60)


@given(NUMBERS, NUMBERS)
def test_bins_are_few_distinct_and_hold_everything(first, second):
    bins = histogram.bins(summary(first), summary(second))
    assert len({found.label for found in bins}) == len(bins) <= 26
    assert sum(found.first for found in bins) == pytest.approx(1)
    assert sum(found.second for found in bins) == pytest.approx(1)


def test_bins_match_the_values():
    found = shares(np.linspace(0, 100, 5001), np.linspace(50, 100, 5001))
    assert found["20 to 30"] == pytest.approx([0.1, 0], abs=1e-3)
    assert found["60 to 70"] == pytest.approx([0.1, 0.2], abs=1e-3)


@pytest.mark.parametrize("least", [0.5, 4000, -50])
@pytest.mark.parametrize("zeros", [30, 600, 980])
def test_zeros_have_a_bar_of_their_own_and_are_not_negative(least, zeros):
    values = np.array([0] * zeros + [*np.linspace(least, least + 101, 1000 - zeros)])
    found = shares(values, values)
    labels = list(found)
    assert found["0"][0] == pytest.approx(zeros / 1000)
    below = sum(found[label][0] for label in labels[: labels.index("0")])
    assert below == pytest.approx((values < 0).mean())


@pytest.mark.parametrize("least", [0, 1])
def test_a_count_with_a_long_tail_has_the_same_bars_until_it_changes(least):
    counts = np.random.default_rng(0).zipf(2.2, (13, 2000)) - 1 + least
    baseline = pool([summary(batch) for batch in counts[1:]])
    same, moved = (histogram.bins(baseline, summary(counts[0] + step)) for step in (0, 1))
    assert [found.label for found in same[:3]] == [str(least + n) for n in range(3)]
    assert max(abs(found.first - found.second) for found in same) < 0.025
    assert (moved[0].first, moved[0].second) == (pytest.approx(0.67, abs=0.05), 0)


def test_a_category_is_new_only_against_a_complete_list():
    before, after = (
        Summary(4, 2, {}, counts={"a": 3, "b": 1}),
        Summary(2, 2, {}, counts={"a": 1, "c": 1}),
    )
    assert histogram.changed_values(before, after) == [("new", "c", 0.5), ("lost", "b", 0.25)]
    assert histogram.changed_values(Summary(9, 5, {}, counts={"a": 5}), after) == []


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    """On day 22 amounts turn to cents, a shelf is renumbered, and the clock is two hours behind."""
    contract = shop.contract(tmp_path_factory.mktemp("project"))
    contract.validate(orders(21), day(21))
    batch = orders(22).replace({"shelf": {4: 7}})
    batch["amount"] *= 100
    batch["ordered_at"] -= pd.Timedelta(hours=2)
    contract.validate(batch, day(22))
    contract.accept(day(22), columns=["amount"], why="Cents", who="ann")
    return contract


def compared(contract, column):
    seen = batches.of(contract.store, "orders")
    found = comparison.compare(contract.project, seen[-1], column, seen, seen[-1].period.start)
    rows = comparison.figures([found.others["baseline"], found.batch])
    return found, {name: [getattr(cell, "value", cell) for cell in cells] for name, *cells in rows}


def test_a_batch_is_set_beside_the_baseline_that_judged_it(contract):
    found, figures = compared(contract, "amount")
    assert found.others["baseline"].name == f"baseline to {day(20)}"
    assert figures["Median"][1] / figures["Median"][0] == pytest.approx(100, rel=0.2)
    accepted = f"The baseline is the batch {day(22)}, which ann accepted."
    assert (list(found.others), found.others["current"].about) == (
        ["baseline", "current"],
        accepted,
    )


def test_a_refit_leaves_earlier_batches_their_baseline_and_birth_dates_are_ages(tmp_path):
    def people(n, height):
        rng = np.random.default_rng(n)
        born = pd.Timestamp("2004-01-01") - pd.to_timedelta(rng.integers(0, 21900, 200), "D")
        return pd.DataFrame({"height": rng.normal(height, 5, 200).round(1), "born": born})

    past = {day(n): people(n, 170) for n in range(8)}
    contract = DataContract.fit("orders", past).demote(column="height").save(tmp_path)
    for n in range(8, 17):
        contract.validate(people(n, 180), day(n))
    contract.refit()
    found, figures = compared(contract, "height")
    assert figures["Median"] == pytest.approx([170, 180], abs=1.5)
    assert found.others["baseline"].name == "baseline before a refit"
    assert found.others["fitted"].values.quantile(0.5) == pytest.approx(180, abs=1.5)

    found, figures = compared(contract, "born")
    assert found.unit == "Years before the period's start"
    assert (figures["Lowest"][1], figures["Highest"][1]) == pytest.approx((20, 80), abs=3)


def test_both_sides_have_their_nulls(contract):
    fitted = pd.concat(map(orders, range(21))).rating.isna().mean()
    expected = [fitted, orders(22).rating.isna().mean()]
    assert compared(contract, "rating")[1]["Nulls"] == pytest.approx(expected, abs=0.002)


def test_an_identifier_is_compared_by_its_form(contract):
    found, figures = compared(contract, "order_no")
    assert found.batch.values is None
    assert figures["Characters, on average"] == [12, 12]


def test_an_integer_category_has_new_and_lost_values(contract):
    found, _ = compared(contract, "shelf")
    changed = histogram.changed_values(found.others["baseline"].values, found.batch.values)
    assert [change[:2] for change in changed] == [("new", "7"), ("lost", "4")]


def test_times_are_compared_by_their_place_in_the_period(contract):
    found, figures = compared(contract, "ordered_at")
    assert found.unit == "Hours after the period's start"
    assert figures["Lowest"] == pytest.approx([6, 4], abs=0.3)
    assert figures["Highest"] == pytest.approx([22, 20], abs=0.3)
