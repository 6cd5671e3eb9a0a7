"""The steps after extraction. They hand over on disk, so each can be a task of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sidecheck.errors import SidecheckError
from sidecheck.pipelines import (
    extraction,
    gates,
    parquet_files,
    publication,
    shapes,
    transformation,
)
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.refusals import NoData, Refused
from sidecheck.pipelines.shapes import Precedents, Shape
from sidecheck.pipelines.storage import RawDelivery, emptied, move_into_place, read_json, write_json
from sidecheck.reports import Report, words

REBUILD = "rebuild"  # in place of a period: a run over all of them


@dataclass(frozen=True)
class Staged:
    """What a run has made of one period's delivery."""

    delivery: str  # the delivery's number within its period
    problem: str | None = None
    no_data: bool = False
    dropped: int = 0
    differing: int = 0
    untyped: Sequence[str] = ()
    shape: dict[str, Any] | None = None


def _save(job: Job, run: str, name: str, plan: Mapping[str, Staged]) -> None:
    write_json(job.kept.staging(run) / name, {p: asdict(staged) for p, staged in plan.items()})


def _plan(job: Job, run: str, name: str) -> dict[str, Staged]:
    plan = read_json(job.kept.staging(run) / name)
    if plan is None:
        raise SidecheckError(f"{job.name} has nothing staged for {run}. Run its earlier steps.")
    return {period: Staged(**staged) for period, staged in plan.items()}


def _delivery(job: Job, period: str, staged: Staged) -> RawDelivery:
    return RawDelivery(job.kept.raw(period) / staged.delivery)


def _batch(job: Job, run: str, period: str) -> Path:
    """The path of a period's batch: in staging, or in the archive once it is published."""
    batch = job.kept.staging(run) / f"{period}.parquet"
    return batch if batch.exists() else job.kept.batch(period)


def _deliveries(job: Job, run: str) -> dict[str, RawDelivery]:
    kept = job.kept
    if job.parents:
        due = extraction.all_derived(job) if run == REBUILD else extraction.due(job, run)
        for period in due:
            if not kept.attempts(period):  # a derived dataset's inputs are in their own archives
                with kept.scratch() as draft:
                    kept.keep(period, draft, {})
    elif run == REBUILD:
        due = [period for period in kept.delivered() if not kept.delivery(period).marked("pruned")]
    else:
        attempts = kept.attempts(run)
        return {run: attempts[-1]} if attempts else {}
    return {period: kept.delivery(period) for period in due}


def _matters(job: Job, run: str, period: str) -> bool:
    """Whether a period's failure stops the run: it was asked for, or has been published before."""
    return period == run or job.kept.batch(period).exists()


def transform(job: Job, run: str) -> None:
    staging, plan = emptied(job.kept.staging(run)), {}
    precedents = None if job.parents else Precedents(job)
    for period, delivery in _deliveries(job, run).items():
        number = delivery.folder.name
        try:
            with job.kept.scratch() as scratch:
                if precedents is None:
                    made = transformation.derive(job, period, scratch)
                else:
                    made = transformation.transform(job, period, delivery, precedents, scratch)
                move_into_place(made.batch, staging / f"{period}.parquet")
        except Refused as refused:
            plan[period] = Staged(number, str(refused), isinstance(refused, NoData))
            continue
        except SidecheckError:
            if _matters(job, run, period):
                raise
            # The problem is recorded and sent in alerts, so leave out the error, which may quote data.
            plan[period] = Staged(number, "It cannot be transformed. Run its period to see why.")
            continue
        plan[period] = Staged(
            number,
            dropped=made.dropped,
            differing=made.differing,
            untyped=made.untyped,
            shape=asdict(made.shape) if made.shape else None,
        )
        if precedents and made.shape:
            precedents.add(period, made.shape)
    _save(job, run, "staged.json", plan)


def _declared_as_text(job: Job) -> list[str]:
    dataset = job.dataset
    names = [name for name, kind in dataset.source.types.items() if kind == "text"]
    return [dataset.rename.get(name, name) for name in names]


def gate(job: Job, run: str) -> None:
    plan, passed = _plan(job, run, "staged.json"), dict[str, Staged]()
    (job.kept.staging(run) / "passed.json").unlink(missing_ok=True)
    # This run's batches may all have new types, so compare only with the others.
    others = [batch for period, batch in job.kept.batches().items() if period not in plan]
    retyped = _declared_as_text(job) if run == REBUILD else []
    for period, staged in plan.items():
        try:
            if staged.problem:
                raise Refused(staged.problem)
            gates.check(job, period, _batch(job, run, period), others, retyped)
        except Refused as refused:
            delivery = _delivery(job, period, staged)
            is_news = read_json(delivery.folder / "refused") != str(refused)
            if run != REBUILD and is_news:
                gates.record(job, period, refused)
            write_json(delivery.folder / "refused", str(refused))
            if not _matters(job, run, period) and (passed or period < max(plan)):
                continue
            place = job.kept.staging(run) if job.parents else delivery.content
            refusal = NoData if staged.no_data else Refused
            raise refusal(f"{period}: {refused} Nothing was published. See {place}") from None
        passed[period] = staged
    if passed:
        _save(job, run, "passed.json", passed)


def publish(job: Job, run: str) -> str:
    """Publish the batches that passed, and return a summary.

    The target is written before the archive, so that a batch which the target rejects cannot block
    later loads.
    """
    passed = _plan(job, run, "passed.json")
    batches = {period: _batch(job, run, period) for period in passed}
    deliveries = {period: _delivery(job, period, staged) for period, staged in passed.items()}
    publication.publish(job, batches, deliveries, whole=run == REBUILD)
    for period, staged in passed.items():
        if staged.shape:
            shapes.save(deliveries[period], Shape(**staged.shape))
        if batches[period] != job.kept.batch(period):
            batches[period].touch()  # derived datasets compare their age with this time
            move_into_place(batches[period], job.kept.batch(period))
        deliveries[period].mark("published")
        (deliveries[period].folder / "refused").unlink(missing_ok=True)
    publication.finish(job)
    return _summary(job, run, passed)


def _summary(job: Job, run: str, passed: Mapping[str, Staged]) -> str:
    text = words.count(sum(parquet_files.rows(job.kept.batch(period)) for period in passed), "row")
    if len(passed) > 1:
        text += f" in {len(passed):,} periods"
    if dropped := sum(staged.dropped for staged in passed.values()):
        text += f", without {words.count(dropped, 'duplicate')}"
    if differing := sum(staged.differing for staged in passed.values()):
        text += f" ({differing:,} with other values than the row that was kept)"
    if refused := sorted(_plan(job, run, "staged.json").keys() - passed.keys()):
        text += f". Refused: {words.listing(refused)}"
    if run == REBUILD and (pruned := sorted(job.kept.batches().keys() - passed.keys())):
        text += f". Pruned, and left as published: {words.listing(pruned)}"
    if untyped := sorted({name for staged in passed.values() for name in staged.untyped}):
        text += f'. Kept as text, unless "types" says otherwise: {words.listing(untyped)}'
    return f"{text}."


def load(job: Job, run: str) -> str:
    """Transform, gate and publish in one go, and return a summary."""
    transform(job, run)
    gate(job, run)
    return publish(job, run)


def watch(job: Job, run: str) -> Report:
    """Checks each batch that the run published. Returns its own period's report, or the last."""
    found = {period: gates.watch(job, period) for period in _plan(job, run, "passed.json")}
    return found.get(run, found[max(found)])
