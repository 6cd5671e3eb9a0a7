"""A fit learns what keeps coming back."""

import pandas as pd

from shop import day, failed, orders
from sidecheck import DataContract


def batch(n, with_copies):
    frame = orders(n, 40)[["order_no", "store", "amount"]]
    return pd.concat([frame, frame.head(4)]) if with_copies else frame


def verdict(days_with_copies):
    past = {day(n): batch(n, n in days_with_copies) for n in range(50)}
    return DataContract.fit("t", past).validate(batch(50, True), day(50), record=False)


def test_a_fault_that_recurs_is_learned_and_a_rare_one_is_not():
    assert ("duplicates", None) not in failed(verdict(range(20, 50, 3)))
    assert ("duplicates", None) in failed(verdict([20, 21, 22, 35, 45]))
