from datetime import date

import pandas as pd
import pytest

from shop import contract, day, failed, orders
from sidecheck.periods import Calendar, parse

PEAK = day(21)


@pytest.fixture
def shop(tmp_path):
    return contract(tmp_path).tune(peaks=[PEAK], closed=[PEAK]).save()


def busy(n=21, rows=1000):
    batch = orders(n, rows)
    return batch.assign(store=batch.store.where(batch.index % 4 > 0, "Kiel"))


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        (lambda batch: batch[:0], ("rows", None)),
        (lambda batch: batch[::50], ("rows", None)),
        (lambda batch: batch[batch.ordered_at.dt.hour < 12], ("timing", "ordered_at")),
        (lambda batch: pd.concat([batch, batch]), ("duplicates", None)),
        (lambda batch: batch.assign(amount=batch.amount * 100), ("range", "amount")),
    ],
)
def test_what_a_peak_does_not_excuse(shop, change, failure):
    assert failure in failed(shop.validate(change(busy()), PEAK, record=False))


def test_a_peak_passes_and_teaches_no_volume(shop):
    def band():
        report = shop.validate(busy(28, 3000), day(28), record=False)
        assert ("rows", None) in failed(report)
        (reading,) = next(found.readings for found in report.failures if found.check == "rows")
        return reading.low, reading.high

    before = band()
    assert shop.validate(busy(21, 3000), PEAK).passed
    assert band() == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize(
    ("period", "every", "is_peak"),
    [
        ("2024-11-29T08:00", "hour", True),
        ("2024-11-28", "day", False),
        ("2024-11-25", "week", True),
        ("2024-11", "month", False),
    ],
)
def test_the_periods_of_a_peak(period, every, is_peak):
    calendar = Calendar(peaks=frozenset([date(2024, 11, 29)]))
    assert calendar.is_peak(parse(period, every)) is is_peak
