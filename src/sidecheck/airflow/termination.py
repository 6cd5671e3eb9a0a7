"""End one of Sidecheck's own tasks in good order when Airflow stops it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Exit on SIGTERM after Airflow's handler has run, so that copies of rows are cleaned up.

    Airflow 3 only calls `on_kill`, lets the task go on, and kills it some seconds later.
    """
    airflows = signal.getsignal(signal.SIGTERM)
    if not callable(airflows) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def unwind(number: int, frame: FrameType | None) -> None:
        airflows(number, frame)
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, airflows)
