"""Findings read as they are meant."""

import shop
from shop import day, orders


def test_a_time_before_its_period_is_said_to_be_so(tmp_path):
    report = shop.contract(tmp_path).validate(orders(21), day(28), record=False)
    (shipped,) = (f for f in report.failures if f.rule[:2] == ("timing", "shipped_at"))
    assert "100% of times lie before the period" in shipped.message
