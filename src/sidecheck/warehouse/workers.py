"""Do a job for each of many contracts, several at a time, so that none can stop the others."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

from sidecheck import scratch
from sidecheck.errors import SidecheckError, first_line

T = TypeVar("T")
Parents = Mapping[str, Collection[str]]
# each worker holds a connection and runs a query on the server
_DEFAULT = min(4, max(2, os.cpu_count() or 1))
_UNTIL_EXIT = ExitStack()


def attempt(job: Callable[[], T]) -> T | SidecheckError:
    try:
        return job()
    except SidecheckError as error:
        return SidecheckError(str(error))
    except Exception as error:
        if os.environ.get("SIDECHECK_DEBUG"):
            raise
        return SidecheckError(f"{type(error).__name__}: {first_line(error)}")


def _start(threshold: int) -> None:
    """Set up a worker: use the parent's garbage collection threshold, and exit when the parent does."""
    gc.set_threshold(threshold)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # an ignored signal is inherited from the parent
    _UNTIL_EXIT.enter_context(scratch.removed_on_termination())

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def _worker() -> ProcessPoolExecutor:
    """A pool of one process, since a process that dies breaks its whole pool."""
    return ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), _start, gc.get_threshold()[:1]
    )


def _submit(
    worker: ProcessPoolExecutor, job: Callable[[], T]
) -> tuple[Future[T | SidecheckError], ProcessPoolExecutor]:
    """Submit a job, first replacing the worker if it was killed while idle."""
    try:
        return worker.submit(attempt, job), worker
    except BrokenProcessPool:
        worker = _worker()
        return worker.submit(attempt, job), worker


def in_order(parents: Parents) -> list[str]:
    """Parents before their children. A cycle is cut where it closes."""
    ordered: dict[str, None] = {}
    met = set()

    def visit(name: str) -> None:
        if name in parents and name not in met:
            met.add(name)
            for parent in parents[name]:
                visit(parent)
            ordered[name] = None

    for name in parents:
        visit(name)
    return list(ordered)


def _waits_for(name: str, parents: Parents, jobs: Collection[str]) -> list[str]:
    """The nearest ancestors that have a job. One that has none passes on its own parents."""
    found, met, ahead = [], {name}, list(parents.get(name, ()))
    while ahead:
        if (parent := ahead.pop(0)) in jobs:
            found.append(parent)
        elif parent not in met:
            met.add(parent)
            ahead += parents.get(parent, ())
    return found


def _in_processes(
    jobs: Mapping[str, Callable[[], T]], workers: int, parents: Parents
) -> Iterator[tuple[str, T | SidecheckError]]:
    waiting = in_order(parents)
    idle = [_worker() for _ in range(workers)]
    running: dict[Future[T | SidecheckError], tuple[str, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            ahead = {name for name, _ in running.values()}
            for name in list(waiting):
                if not idle:
                    break
                if ahead.isdisjoint(parents[name]):
                    waiting.remove(name)
                    future, worker = _submit(idle.pop(), jobs[name])
                    running[future] = name, worker
                ahead.add(name)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, worker = running.pop(future)
                has_died = isinstance(future.exception(), BrokenProcessPool)
                idle.append(_worker() if has_died else worker)
                death = SidecheckError("Its process was killed, perhaps for want of memory.")
                yield name, death if has_died else future.result()
    finally:
        for worker in (*idle, *(worker for _, worker in running.values())):
            worker.shutdown()
        scratch.sweep()  # remove what a killed worker left


@dataclass(frozen=True)
class Pool:
    workers: int | None = None
    on_progress: Callable[[str, int, int], None] = lambda name, done, total: None

    def each(
        self, jobs: Mapping[str, Callable[[], T]], parents: Parents | None = None
    ) -> Iterator[tuple[str, T | SidecheckError]]:
        """Each job's result or error, as it finishes.

        A job starts once its parents' jobs have finished.
        """
        before = {name: _waits_for(name, parents or {}, jobs) for name in jobs}
        ended: Iterator[tuple[str, T | SidecheckError]]
        if (workers := min(self.workers or _DEFAULT, len(jobs))) > 1:
            ended = _in_processes(jobs, workers, before)
        else:
            ended = ((name, attempt(jobs[name])) for name in in_order(before))
        for done, (name, result) in enumerate(ended, 1):
            self.on_progress(name, done, len(jobs))
            yield name, result
