"""Time limits for queries on engines that have none of their own."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

from sidecheck.engines.table import Unavailable

T = TypeVar("T")
_AGAIN_SECONDS = 0.2  # retry, since a cancel does nothing between queries or during planning


def exceeded(seconds: float, cause: str = "it took too long") -> Unavailable:
    return Unavailable(
        f"The database stopped a query: {cause.rstrip('.')}. "
        f"The limit is read: {{timeout: {seconds:g}}}, in seconds."
    )


@contextmanager
def limited(seconds: float, cancel: Callable[[], object]) -> Iterator[None]:
    """Call `cancel` from another thread if the block runs for longer than `seconds`."""
    has_ended, has_expired = threading.Event(), threading.Event()

    def watch() -> None:
        pause = seconds
        while not has_ended.wait(pause):
            has_expired.set()
            with suppress(Exception):  # each driver has its own errors
                cancel()
            pause = _AGAIN_SECONDS

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except Exception:
        if has_expired.is_set():
            raise exceeded(seconds) from None
        raise
    finally:
        has_ended.set()
        watcher.join()


class Deadline:
    """A time limit for a library whose calls cannot be cancelled.

    A call that is too slow is abandoned.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def call(self, work: Callable[[], T]) -> T:
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except BaseException as error:  # a panic in Rust is not an Exception
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()  # a pool's thread would delay the exit
        if not wait([result], self._end - time.monotonic()).done:
            raise exceeded(self._seconds)
        return result.result()

    def each(self, items: Iterator[T]) -> Iterator[T]:
        while (item := self.call(lambda: next(items, None))) is not None:
            yield item
