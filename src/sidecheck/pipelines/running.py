"""Run a pipeline's steps in this process."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from sidecheck import periods
from sidecheck.errors import SidecheckError, first_line, suggest
from sidecheck.periods import Period
from sidecheck.pipelines import gating, model, steps, tables, transforming
from sidecheck.pipelines.depot import Depot, replacing
from sidecheck.pipelines.extracting import extract
from sidecheck.reports import Report

_LOOKS = 5  # seconds between them, while files are waited for


@dataclass(frozen=True)
class Outcome:
    dataset: str
    state: Literal["published", "skipped", "refused", "failed", "held back"]
    remark: str
    report: Report | None = None  # the watch's, where the dataset has a contract


def depots(file: Path, project: Path, only: list[str] | None = None) -> list[Depot]:
    pipeline, home = model.read(file), file.absolute().parent
    for name in only or ():
        if name not in pipeline.datasets:
            advice = suggest(name, pipeline.datasets)
            raise SidecheckError(f'{file} has no dataset "{name}". {advice}')
    names = [name for name in pipeline.order if not only or name in only]
    return [Depot(pipeline, n, home, project.resolve(), tables.from_environment) for n in names]


def _through(depot: Depot, run: str) -> str:
    with depot.locked():
        steps.transform(depot, run)
        steps.gate(depot, run)
        return steps.publish(depot, run)


def _load(depot: Depot, period: Period, again: bool) -> Outcome:
    wait = depot.dataset.source.wait
    deadline = time.monotonic() + (wait.total_seconds() if wait else 0)
    while True:
        with depot.locked():
            found = extract(depot, period, again)
        if found.state != "waiting":
            break
        if (left := deadline - time.monotonic()) <= 0:
            raise SidecheckError(f"No new file came in {wait}. {found.remark}".strip())
        time.sleep(min(_LOOKS, left))
    if found.state == "skipped":
        return Outcome(depot.name, "skipped", found.remark)
    remark, report = f"{_through(depot, str(period))} {found.remark}".strip(), None
    try:
        report = steps.watch(depot, str(period))
    except Exception as error:  # the watch has no say in the run
        remark += f" Not watched: {first_line(error)}"
    if not gating.has_contract(depot):
        return Outcome(depot.name, "published", f"{remark} No contract yet.")
    return Outcome(depot.name, "published", remark, report)


def _each(chosen: list[Depot], work: Callable[[Depot], Outcome]) -> Iterator[Outcome]:
    """A dataset that stops holds back those made from it, and no others."""
    stopped: set[str] = set()
    for depot in chosen:
        above = sorted(stopped.intersection(depot.dataset.source.datasets))
        try:
            outcome = Outcome(depot.name, "held back", f"By {above[0]}.") if above else work(depot)
        except gating.Refused as refused:
            outcome = Outcome(depot.name, "refused", str(refused))
        except Exception as error:
            outcome = Outcome(depot.name, "failed", first_line(error))
        if outcome.state not in ("published", "skipped"):
            stopped.add(depot.name)
        yield outcome


def run(chosen: list[Depot], period: str, again: bool = False) -> Iterator[Outcome]:
    when = periods.parse(period, chosen[0].pipeline.every)
    return _each(chosen, partial(_load, period=when, again=again))


def _rebuild(depot: Depot) -> Outcome:
    if not depot.delivered():
        return Outcome(depot.name, "skipped", f"It has no delivery in {depot.folder}.")
    return Outcome(depot.name, "published", _through(depot, steps.REBUILD))


def rebuild(chosen: list[Depot]) -> Iterator[Outcome]:
    return _each(chosen, _rebuild)


def export(depot: Depot, path: Path, period: str | None, delivery: int | None) -> None:
    known = list(depot.batches())
    if delivery is not None:
        known = known[delivery - 1 : delivery]
    if period is not None:
        known = [p for p in known if p <= str(periods.parse(period, depot.pipeline.every))]
    if not known:
        raise SidecheckError(f"{depot.name} has published no such delivery.")
    with replacing(path) as draft:
        transforming.state(depot, known[-1], draft)
