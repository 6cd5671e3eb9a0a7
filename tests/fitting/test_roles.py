"""What a column is taken for."""

import numpy as np
import pandas as pd
import pytest

from shop import day, orders
from sidecheck import DataContract

COUNTRIES = [f"{a}{b}land" for a in "ABCDEFGH" for b in "aeiou"]
COLUMNS = {
    "price": (lambda rng, n: rng.lognormal(3, 1, 300).round(2), "measure"),
    "quantity": (lambda rng, n: rng.integers(1, 9, 300), "measure"),
    "is_member": (lambda rng, n: rng.integers(0, 2, 300), "measure"),
    "postal_code": (lambda rng, n: rng.integers(10_000, 99_999, 300), "identifier"),
    "destination": (lambda rng, n: rng.choice([10115, 20095, 53111, 80331], 300), "identifier"),
    "row": (lambda rng, n: np.arange(300) + 300 * n, "counter"),
    "weekday": (lambda rng, n: pd.Timestamp(day(n)).day_name(), "clock"),
    "origin": (lambda rng, n: rng.choice(COUNTRIES, 300), "category"),
    "country_name": (lambda rng, n: rng.choice(["United States", "New Zealand"], 300), "category"),
    "first_name": (lambda rng, n: rng.choice(["Ana", "Ben"], 300), "identifier"),
    "remark": (lambda rng, n: [f"rang about {k} twice" for k in rng.random(300)], "text"),
    "unused": (lambda rng, n: None, "empty"),
}


def test_each_column_gets_its_role(tmp_path):
    def batch(n):
        rng = np.random.default_rng(n)
        return pd.DataFrame({name: make(rng, n) for name, (make, _) in COLUMNS.items()})

    contract = DataContract.fit("t", {day(n): batch(n) for n in range(5)}, project=tmp_path)
    assert contract.contract.setup.roles == {name: role for name, (_, role) in COLUMNS.items()}


@pytest.mark.parametrize(("loss", "status"), [(-0.03, "passed"), (0.03, "failed")])
def test_a_fit_says_what_it_would_catch(tmp_path, capsys, loss, status):
    history = {day(n): orders(n).assign(unused=None) for n in range(16)}
    last = history[day(15)]
    contract = DataContract.fit("t", history, project=tmp_path)
    printed = capsys.readouterr().err
    assert "unused is barely watched: it has had no values" in printed
    assert "amount is barely" not in printed
    said = int(printed.partition("would fail if ")[2].partition("%")[0]) / 100
    fewer = last.sample(round(len(last) * (1 - said - 3 * loss)), random_state=0).sort_index()
    report = contract.validate(fewer, day(15), record=False)
    assert (
        "failed" if ("rows", None) in [f.rule[:2] for f in report.failures] else "passed"
    ) == status


def test_a_total_is_followed_only_where_values_share_a_sign(tmp_path):
    def batch(n):
        noise = np.random.default_rng(n).normal(size=300)
        return pd.DataFrame({"sales": 50 + noise, "debits": -50 - noise, "dew_point": 1 + noise})

    contract = DataContract.fit("t", {day(n): batch(n) for n in range(5)}, project=tmp_path)
    assert {rule.column for rule in contract.contract.rules if rule.check == "total"} == {
        "sales",
        "debits",
    }
