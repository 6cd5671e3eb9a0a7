"""One watchdog for many queries."""

from threading import Event

import pytest

from sidecheck.engines.table import Unavailable
from sidecheck.engines.time_limits import Watchdog


def test_each_query_has_its_own_limit_and_nothing_is_cancelled_between_them():
    cancelled = Event()

    def slow_query():
        cancelled.wait(60)
        raise InterruptedError

    with Watchdog(0.01, cancelled.set) as watchdog:
        for _ in range(2):
            assert not cancelled.wait(0.05)
            with pytest.raises(Unavailable, match="took too long"), watchdog.query():
                slow_query()
            assert cancelled.is_set()
            cancelled.clear()


def test_an_error_within_the_limit_is_the_querys_own():
    with Watchdog(600, lambda: None) as watchdog, pytest.raises(KeyError), watchdog.query():
        raise KeyError
