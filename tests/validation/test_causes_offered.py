"""A change of unit is offered only where there is evidence of one."""

import numpy as np
import pandas as pd
import pytest

from shop import day
from sidecheck import DataContract


def factors(report):
    assert report.failures
    return {found.factor for found in report.failures} - {None}


@pytest.mark.parametrize(
    ("column", "odd", "factor"),
    [
        ("price", np.linspace(51, 60, 20), None),
        ("price", np.full(20, 500), None),
        ("price", np.linspace(400, 600, 20), 100),
        ("price", np.linspace(280, 320, 20), None),
        ("wait_minutes", np.linspace(280, 320, 20), 60),
    ],
    ids=["a tail", "one value", "cents", "a price by sixty", "seconds"],
)
def test_values_beyond_a_pinned_limit(tmp_path, column, odd, factor):
    usual = np.r_[np.linspace(1, 9, 880), np.linspace(10, 50, 100)]
    contract = DataContract("t", pd.DataFrame({column: usual})).pin("range", column, max=50)
    report = contract.save(tmp_path).validate(pd.DataFrame({column: np.r_[usual, odd]}), day(0))
    assert factors(report) == {factor} - {None}


@pytest.mark.parametrize("middle_that_day", [2, 5])
def test_a_factor_of_100_is_found_on_a_cheap_or_a_dear_day(tmp_path, middle_that_day):
    def prices(n, middle):
        return pd.DataFrame(
            {"price": np.random.default_rng(n).lognormal(np.log(middle), 0.8, 900).round(2)}
        )

    contract = DataContract.fit("t", {day(n): prices(n, 3) for n in range(10)}).save(tmp_path)
    assert factors(contract.validate(prices(10, middle_that_day) * 100, day(10))) == {100}
