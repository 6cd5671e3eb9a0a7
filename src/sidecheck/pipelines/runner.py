"""Run a pipeline's steps in this process."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from sidecheck.errors import SidecheckError, first_line, suggest
from sidecheck.periods import Period
from sidecheck.pipelines import backlog, config, gates, steps, transformation
from sidecheck.pipelines.extraction import extract
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.refusals import Refused
from sidecheck.pipelines.storage import replacing
from sidecheck.reports import Report

_POLL_SECONDS = 5  # between looks for awaited files


@dataclass(frozen=True)
class DatasetOutcome:
    dataset: str
    state: Literal["published", "skipped", "refused", "failed", "held back", "passed over"]
    remark: str
    report: Report | None = None  # from the watch step, if the dataset has a contract


def jobs(file: Path, project: Path, only: list[str] | None = None) -> list[Job]:
    pipeline, home = config.read(file), file.absolute().parent
    for name in only or ():
        if name not in pipeline.datasets:
            advice = suggest(name, pipeline.datasets)
            raise SidecheckError(f'{file} has no dataset "{name}". {advice}')
    names = [name for name in pipeline.order if not only or name in only]
    return [Job(pipeline, name, home, project.resolve()) for name in names]


def _load(job: Job, period: Period, again: bool) -> DatasetOutcome:
    wait = job.dataset.source.wait
    deadline = time.monotonic() + (wait.total_seconds() if wait else 0)
    while True:
        with job.kept.locked():
            found = extract(job, period, again)
        if found.state != "waiting":
            break
        if (left := deadline - time.monotonic()) <= 0:
            raise SidecheckError(f"No new file came in {wait}. {found.remark}".strip())
        time.sleep(min(_POLL_SECONDS, left))
    if found.state == "skipped":
        return DatasetOutcome(job.name, "skipped", found.remark)
    with job.kept.locked():
        remark = f"{steps.load(job, str(period))} {found.remark}".strip()
    report = None
    try:
        report = steps.watch(job, str(period))
    except Exception as error:  # monitoring never fails a run
        remark += f" Not watched: {first_line(error)}"
    if not gates.has_contract(job):
        return DatasetOutcome(job.name, "published", f"{remark} No contract yet.")
    return DatasetOutcome(job.name, "published", remark, report)


def _run(job: Job, period: Period, again: bool) -> Iterator[DatasetOutcome]:
    with job.kept.locked():
        caught_up = backlog.catch_up(job, str(period))
    for remark in caught_up:
        yield DatasetOutcome(job.name, "published", remark)
    yield _load(job, period, again)
    with job.kept.locked():
        debts = backlog.outstanding(job, str(period))
    for owed in debts:
        if not owed.fails_run:
            yield DatasetOutcome(job.name, "passed over", owed.message)
        elif owed.refused:
            yield DatasetOutcome(job.name, "refused", owed.message)
        else:
            yield DatasetOutcome(job.name, "failed", owed.message)


def _rebuild(job: Job) -> Iterator[DatasetOutcome]:
    if not job.kept.delivered():
        yield DatasetOutcome(job.name, "skipped", f"It has no delivery in {job.kept.folder}.")
        return
    with job.kept.locked():
        remark = steps.load(job, steps.REBUILD)
    yield DatasetOutcome(job.name, "published", remark)


def _each(
    chosen: list[Job], work: Callable[[Job], Iterator[DatasetOutcome]]
) -> Iterator[DatasetOutcome]:
    """Run `work` on each dataset. One that fails holds back only those made from it."""
    stopped: set[str] = set()
    for job in chosen:
        if above := sorted(stopped.intersection(job.dataset.source.datasets)):
            stopped.add(job.name)
            yield DatasetOutcome(job.name, "held back", f"By {above[0]}.")
            continue
        try:
            yield from work(job)
        except Refused as refused:
            stopped.add(job.name)
            yield DatasetOutcome(job.name, "refused", str(refused))
        except Exception as error:
            stopped.add(job.name)
            yield DatasetOutcome(job.name, "failed", first_line(error))


def run(chosen: list[Job], period: str, again: bool = False) -> Iterator[DatasetOutcome]:
    return _each(chosen, partial(_run, period=chosen[0].period(period), again=again))


def rebuild(chosen: list[Job]) -> Iterator[DatasetOutcome]:
    return _each(chosen, _rebuild)


def discard(job: Job, period: str) -> None:
    with job.kept.locked():
        backlog.discard(job, str(job.period(period)))


def export(job: Job, path: Path, period: str | None, delivery: int | None) -> None:
    known = list(job.kept.batches())
    if delivery is not None:
        known = known[delivery - 1 : delivery]
    if period is not None:
        last = str(job.period(period))
        known = [p for p in known if p <= last or p.startswith(last)]  # a month includes its days
    if not known:
        raise SidecheckError(f"{job.name} has published no such delivery.")
    with replacing(path) as draft:
        transformation.state(job, known[-1], draft)
