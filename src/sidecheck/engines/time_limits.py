"""Time limits for queries on engines that have none of their own."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Self, TypeVar

from sidecheck.engines.table import Unavailable

T = TypeVar("T")
_AGAIN_SECONDS = 0.2  # retry, since a cancel does nothing between queries or during planning


def exceeded(seconds: float, cause: str = "it took too long") -> Unavailable:
    return Unavailable(
        f"The database stopped a query: {cause.rstrip('.')}. "
        f"The limit is read: {{timeout: {seconds:g}}}, in seconds."
    )


class Watchdog:
    """Calls `cancel` from another thread if a query runs for longer than `seconds`.

    One thread watches many queries, since starting it takes longer than a small one.
    """

    def __init__(self, seconds: float, cancel: Callable[[], object]) -> None:
        self._seconds, self._cancel = seconds, cancel
        self._deadline: float | None = None
        self._has_ended, self._lock = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        self._thread.join()

    def _watch(self) -> None:
        pause = self._seconds
        while not self._has_ended.wait(pause):
            with self._lock:  # so that a cancel never reaches the next query
                pause = self._deadline - time.monotonic() if self._deadline else self._seconds
                if pause <= 0:
                    with suppress(Exception):  # each driver has its own errors
                        self._cancel()
                    pause = _AGAIN_SECONDS

    @contextmanager
    def query(self) -> Iterator[None]:
        deadline = self._deadline = time.monotonic() + self._seconds
        try:
            yield
        except Exception:
            if time.monotonic() >= deadline:
                raise exceeded(self._seconds) from None
            raise
        finally:
            with self._lock:
                self._deadline = None


@contextmanager
def limited(seconds: float, cancel: Callable[[], object]) -> Iterator[None]:
    """Watch a single query."""
    with Watchdog(seconds, cancel) as watchdog, watchdog.query():
        yield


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
