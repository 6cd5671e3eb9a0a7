"""A backtest judges only the batches that its screen picks, and must still find the same faults."""

import pandas as pd
import pytest

from shop import day, orders
from sidecheck import DataContract, checks
from sidecheck.fitting.first_pass import FirstPass

DAYS = 45


def relabelled(batch):
    return batch.assign(store=batch.store.mask(batch.index % 10 == 0, "Atlantis"))


FAULTS = {
    "unit": lambda batch: batch.assign(amount=batch.amount * 100),
    "nulls": lambda batch: batch.assign(amount=batch.amount.mask(batch.index % 5 == 0)),
    "cut short": lambda batch: batch.head(len(batch) // 3),
    "copies": lambda batch: batch.iloc[[*range(len(batch)), *range(20)]],
    "new label": relabelled,
}


def set_aside(fault, days):
    batches = {day(n): orders(n) for n in range(DAYS)}
    batches |= {day(n): FAULTS[fault](orders(n)) for n in days}
    return DataContract.fit("orders", batches).files.baseline.backtest.set_aside


@pytest.mark.parametrize(
    ("fault", "days"), [("unit", (3,)), ("copies", (0,)), *((own, (30, 31, 40)) for own in FAULTS)]
)
def test_it_sets_aside_what_a_verdict_on_every_batch_would(fault, days, monkeypatch):
    screened = set_aside(fault, days)
    monkeypatch.setattr(FirstPass, "doubtful", lambda self, known, *_: set(range(len(known))))
    assert screened == set_aside(fault, days)
    assert day(days[0]) in screened


def test_few_good_batches_are_judged(monkeypatch):
    judged, failures = [], checks.failures
    monkeypatch.setattr(checks, "failures", lambda *own: judged.append(1) or failures(*own))
    assert set_aside("unit", ()) == []
    assert len(judged) < DAYS / 4


@pytest.mark.parametrize("doubled", [20, 27])
def test_a_double_load_among_the_last_batches_does_not_cost_the_key(doubled):
    batches = {day(n): orders(n) for n in range(28)}
    batches[day(doubled)] = pd.concat([orders(doubled)] * 2)
    rules = DataContract.fit("orders", batches).files.contract.rules
    assert ("unique", "order_no") in {(rule.check, rule.column) for rule in rules}
