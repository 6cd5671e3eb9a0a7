"""Step 1: fetch a period's raw delivery, unless it is already there."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import Literal

from sidecheck.errors import SidecheckError
from sidecheck.periods import Period
from sidecheck.pipelines import gates, transformation
from sidecheck.pipelines.fetchers import SOURCES, FetchRequest
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.refusals import Refused
from sidecheck.pipelines.shapes import Precedents
from sidecheck.pipelines.storage import RawDelivery, write_json
from sidecheck.reports import words

# The names of marker files in a period's raw folder.
SKIPPED = "skipped"  # a run found nothing new
MISSED = "missed"  # the source was asked for this very period, and has not delivered


@dataclass(frozen=True)
class Extracted:
    state: Literal["ready", "skipped", "waiting"]
    remark: str = ""


def is_partial(job: Job, period: Period, delivery: RawDelivery) -> bool:
    """Whether a delivery was extracted from a table before its period had ended."""
    if not job.dataset.source.time_column:
        return False
    return delivery.taken_at < period.end.replace(tzinfo=UTC)


def _is_still_refused(job: Job, period: str, delivery: RawDelivery) -> bool:
    """Whether a refused delivery would be refused again.

    It is retried before fetching anew, since a rule may have been fixed and the source may hold the
    next period's data by now.
    """
    if not delivery.marked("refused") or delivery.marked("published"):
        return False
    others = [batch for other, batch in job.kept.batches().items() if other != period]
    try:
        with job.kept.scratch() as scratch:
            made = transformation.transform(job, period, delivery, Precedents(job), scratch)
            gates.check(job, period, made.batch, others)
    except Refused:
        return True
    return False


def _is_fresh(job: Job, period: str) -> bool:
    limit, last = job.dataset.source.skip_if_fresher_than, max(job.kept.batches(), default=None)
    if limit is None or last is None or period <= last:
        return False
    return datetime.now(UTC) - job.kept.delivery(last).taken_at < limit


def _refuse_overlap(job: Job, period: Period) -> None:
    for other in map(job.period, job.kept.delivered()):
        if str(other) != str(period) and other.start < period.end and period.start < other.end:
            raise SidecheckError(f"{period} overlaps {other}, so some rows would be loaded twice.")


def _derivable(job: Job) -> list[str]:
    """The periods in which some input has a new batch and every input has data."""
    known = [list(parent.kept.batches()) for parent in job.parents]
    if not all(known):
        return []
    first = max(periods[0] for periods in known)
    return sorted({period for periods in known for period in periods if period >= first})


def all_derived(job: Job) -> list[str]:
    """The periods of a derived dataset, from the first that it was made for."""
    kept = job.kept
    first = min(kept.delivered(), default=None)
    discarded = {period for period in kept.periods() if not kept.attempts(period)}
    return [p for p in _derivable(job) if first and p >= first and p not in discarded]


def _last_changes(parent: Job, periods: list[str]) -> list[int]:
    """For each period, when the input's data as of that period was last written."""
    batches = parent.kept.batches()
    known, times = list(batches), [path.stat().st_mtime_ns for path in batches.values()]
    if parent.dataset.to.mode == "append":
        times = list(accumulate(times, max))
    return [times[bisect_right(known, period) - 1] for period in periods]


def due(job: Job, period: str) -> list[str]:
    """The periods to make of a derived dataset: this one, and others whose inputs have changed."""
    known, made = _derivable(job), job.kept.batches()
    made_by_now = [p for p in made if p <= period]
    known_by_now = [p for p in known if p <= period]
    start = max(made_by_now or known_by_now or [period])
    candidates = {p for p in known if p >= start and (p == period or not job.kept.received(p))}
    # Where only the newest batch is shown, earlier ones are not worth making again.
    keeps_past = job.dataset.to.mode != "replace"
    candidates |= {p for p in all_derived(job) if p >= start or keeps_past}
    periods = sorted(candidates)
    changes = zip(*(_last_changes(parent, periods) for parent in job.parents), strict=True)
    return [
        p
        for p, times in zip(periods, changes, strict=True)
        if p == period or p not in made or max(times) >= made[p].stat().st_mtime_ns
    ]


def _derived(job: Job, period: str) -> Extracted:
    if due(job, period):
        return Extracted("ready")
    for parent in job.parents:
        if not parent.as_of(period):
            return Extracted("skipped", f"{parent.name} has no data yet.")
    return Extracted("skipped", "Nothing new.")


def extract(job: Job, period: Period, again: bool = False, catching_up: bool = False) -> Extracted:
    """Fetch a period's delivery.

    With `again`, the source is asked even if the period has its delivery or is fresh. When a later
    run is `catching_up`, only data that names this period belongs to it.
    """
    source, text, kept = job.dataset.source, str(period), job.kept
    if source.datasets:
        return _derived(job, text)
    last = next(reversed(kept.attempts(text)), None)
    if last and not again and not is_partial(job, period, last):
        if last.marked("pruned"):
            return Extracted("skipped", "It is published, and its delivery has been pruned.")
        if not _is_still_refused(job, text, last):
            return Extracted("ready", "From the kept delivery.")
    if source.time_column:
        _refuse_overlap(job, period)
    if not again and not last and not catching_up and _is_fresh(job, text):
        write_json(kept.raw(text) / SKIPPED)
        return Extracted("skipped", "The last load is fresh enough.")
    closed = catching_up
    if not again and text < max(kept.delivered(), default=""):
        closed = closed or (kept.raw(text) / SKIPPED).exists()
        if not last and not source.by_period and not source.files:
            remark = "The source has only today's data. To take that all the same, fetch again."
            return Extracted("skipped", remark)
    with job.kept.scratch() as draft:
        return _fetch(job, period, last, closed, draft)


def _fetch(
    job: Job, period: Period, last: RawDelivery | None, closed: bool, draft: Path
) -> Extracted:
    source, text, kept = job.dataset.source, str(period), job.kept
    if closed and last and not source.by_period and not source.files:
        return Extracted("ready")
    missed = kept.raw(text) / MISSED
    was_missed = missed.exists()
    if source.by_period and not last and kept.delivered():
        write_json(missed)  # the marker remains if the fetch fails
    request = FetchRequest(job, period, draft / "files", closed)
    request.folder.mkdir()
    taken = SOURCES[source.kind](request)
    remark = " ".join(request.remarks)
    if last and closed and not source.by_period and taken.keys() < last.files.keys():
        return Extracted("ready", remark)  # the kept delivery's undated files would be lost
    is_kept = last is not None and not last.marked("pruned")
    is_same = last and is_kept and taken == last.files and not is_partial(job, period, last)
    if taken and not is_same:
        kept.keep(text, draft, taken)
        missed.unlink(missing_ok=True)
        if last and not last.marked("published"):
            remark = f"It takes the place of the unpublished delivery in {last.content}. {remark}"
        elif last and (gone := sorted(last.files.keys() - taken.keys())):
            remark = f"It takes the place of {words.listing(gone)}. {remark}"
        return Extracted("ready", remark.strip())
    if is_kept:
        return Extracted("ready", remark)
    if source.wait and not closed:
        return Extracted("waiting", remark)
    if not any(map(kept.received, kept.periods())):
        raise SidecheckError(f"Nothing has come for {period}, or before. {remark}".strip())
    if not was_missed:
        missed.unlink(missing_ok=True)
    write_json(kept.raw(text) / SKIPPED)
    return Extracted("skipped", f"Nothing new. {remark}".strip())
