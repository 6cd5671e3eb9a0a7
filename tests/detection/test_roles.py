"""What a column is for decides what may happen to it."""

import numpy as np
import pandas as pd
import pytest

from shop import blamed, day, failed
from sidecheck import DataContract

DAYS = 21


def fitted(make, project):
    batches = {day(n): make(n) for n in range(DAYS)}
    return DataContract.fit("t", batches).save(project)


def judged(contract, batch):
    return contract.validate(batch, day(DAYS), record=False)


def meters(n):
    """Each meter's reading grows by about 1% a day."""
    sizes = np.random.default_rng(0).lognormal(8, 1.2, 90)
    growth = 1 + 0.01 * (n + np.random.default_rng(n).uniform(0, 0.5, 90))
    return pd.DataFrame({"meter": [f"M{m:03}" for m in range(90)], "kwh": (sizes * growth).round()})


def test_a_running_total_is_held_to_each_entitys_last_value(tmp_path):
    contract, batch = fitted(meters, tmp_path), meters(DAYS)
    assert judged(contract, batch).passed
    assert judged(contract, batch.sample(frac=1, random_state=0)).passed
    shifted = batch.assign(kwh=np.roll(batch.kwh, 1))
    assert failed(judged(contract, shifted)) == {("entities", "kwh")}


def test_a_panels_baseline_holds_no_entitys_name(tmp_path):
    contract = fitted(meters, tmp_path)
    series = [key for key in contract.baseline.history.series if key.check == "entities"]
    assert series
    assert not [key for key in series if "M0" in repr(key)]


@pytest.mark.parametrize("form", ["%G-W%V", "%d %b %Y", "load %j"])
def test_labels_that_follow_the_calendar_are_never_new(tmp_path, form):
    def sales(n):
        amounts = np.random.default_rng(n).lognormal(3, 0.4, 200).round(2)
        return pd.DataFrame({"stamp": pd.Timestamp(day(n)).strftime(form), "amount": amounts})

    assert judged(fitted(sales, tmp_path), sales(DAYS)).passed


def test_a_column_that_is_mostly_zero_has_an_upper_bound(tmp_path):
    def stays(n):
        rng = np.random.default_rng(n)
        return pd.DataFrame({"cots": rng.poisson(0.05, 300), "price": rng.normal(90, 9, 300)})

    contract, batch = fitted(stays, tmp_path), stays(DAYS)
    batch.loc[0, "cots"] = 6
    assert judged(contract, batch).passed
    batch.loc[0, "cots"] = 4000
    assert blamed(judged(contract, batch)) == {"cots"}


def test_a_backtest_holds_a_running_total_against_the_batch_before_it():
    def meters(n):
        daily = np.random.default_rng(0).lognormal(3, 0.7, 40)
        days = 50 + n + np.random.default_rng(n).normal(0, 0.2, 40)
        return pd.DataFrame(
            {"meter": [f"M{i:03}" for i in range(40)], "kwh": (daily * days).round(1)}
        )

    contract = DataContract.fit("t", {day(n): meters(n) for n in range(21)})
    assert "entities" in {rule.check for rule in contract.contract.rules}
    assert contract.backtest.fired == {}


def test_a_day_without_rain_is_not_taken_for_rounding(tmp_path):
    def rain(n, wet):
        random = np.random.default_rng(n)
        return pd.DataFrame(
            {"mm": random.uniform(0.1, 9, 200).round(1) * (random.random(200) < wet)}
        )

    contract = DataContract.fit("t", {day(n): rain(n, 0.9) for n in range(10)}).save(tmp_path)
    dry, rounded = (contract.validate(own, day(10)) for own in (rain(10, 0), rain(10, 0.9).round()))
    assert "precision" not in {found.check for found in dry.failures}
    assert "precision" in {found.check for found in rounded.failures}


def test_a_grid_may_not_lose_an_hour_and_a_second_placeholder_is_no_chance(tmp_path):
    def readings(n):
        hours, random = pd.date_range(day(n), periods=24, freq="h"), np.random.default_rng(n)
        notes = [f"note {number}" for number in random.integers(0, 10**6, 2400)]
        return pd.DataFrame({"at": hours.repeat(100), "note": notes})

    contract = DataContract.fit("t", {day(n): readings(n) for n in range(10)}).save(tmp_path)
    batch = readings(10)
    without_an_hour = batch.assign(at=batch["at"].replace(batch["at"][1300], batch["at"][1200]))
    with_placeholders = batch.assign(note=batch.note.mask(batch.index < 2, "N/A"))
    for damaged, check in ((without_an_hour, "timing"), (with_placeholders, "special_share")):
        report = contract.validate(damaged, day(10), record=False)
        assert check in {found.check for found in report.failures}
