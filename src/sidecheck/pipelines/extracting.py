"""Step 1: see that a period has its raw delivery."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sidecheck import periods
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period
from sidecheck.pipelines import gating, transforming
from sidecheck.pipelines.depot import Delivery, Depot, note
from sidecheck.pipelines.fetching import SOURCES, Request
from sidecheck.reports import words


@dataclass(frozen=True)
class Extracted:
    state: Literal["ready", "skipped", "waiting"]
    remark: str = ""


def _stands(depot: Depot, period: Period, kept: Delivery) -> bool:
    """Not if it was cut from a table before the period had ended, or the gate still refuses it."""
    if depot.dataset.source.time_column and kept.taken_at < period.end.replace(tzinfo=UTC):
        return False
    if kept.marked("refused") and not kept.marked("published"):
        try:  # a rule may have been mended, and the source may hold the next period's data by now
            gating.check(depot, str(period), transforming.transform(depot, str(period), kept)[0])
        except gating.Refused:
            return False
    return True


def _is_fresh(depot: Depot, period: str) -> bool:
    limit, last = depot.dataset.source.skip_if_fresher_than, max(depot.batches(), default=None)
    if limit is None or last is None or period <= last:
        return False
    return datetime.now(UTC) - depot.delivery(last).taken_at < limit


def _refuse_overlap(depot: Depot, period: Period) -> None:
    for other in (periods.parse(text, depot.pipeline.every) for text in depot.delivered()):
        if str(other) != str(period) and other.start < period.end and period.start < other.end:
            raise SidecheckError(f"{period} overlaps {other}, so some rows would be loaded twice.")


def derivable(depot: Depot) -> list[str]:
    """The periods in which an input has a new batch, and none is without data."""
    known = [list(parent.batches()) for parent in depot.parents]
    first = max(periods[0] for periods in known) if all(known) else None
    return sorted({p for periods in known for p in periods if first and p >= first})


def due(depot: Depot, period: str) -> list[str]:
    """The periods to make of a derived dataset: this one, and others whose inputs have changed.

    Those are later ones after a backfill, and earlier ones after a run that was cut off.
    """
    known, made = derivable(depot), depot.batches()
    start = max([p for p in made if p <= period] or [p for p in known if p <= period] or [period])

    def is_stale(other: str) -> bool:
        inputs = (path for parent in depot.parents for path in parent.as_of(other).values())
        return any(path.stat().st_mtime_ns >= made[other].stat().st_mtime_ns for path in inputs)

    return [p for p in known if p >= start and (p == period or p not in made or is_stale(p))]


def extract(depot: Depot, period: Period, again: bool = False) -> Extracted:
    """With `again`, the source is asked even if the period has its delivery or is fresh."""
    source, text = depot.dataset.source, str(period)
    if source.datasets:
        if due(depot, text):
            return Extracted("ready")
        lacking = [parent.name for parent in depot.parents if not parent.as_of(text)]
        return Extracted("skipped", f"{lacking[0]} has no data yet." if lacking else "Nothing new.")
    kept = depot.attempts(text)[-1:]
    if kept and not again and _stands(depot, period, kept[0]):
        return Extracted("ready", "From the kept delivery.")
    if source.time_column:
        _refuse_overlap(depot, period)
    passed = depot.folder / "raw" / text / "skipped"
    closed = not again and passed.exists() and text < max(depot.delivered(), default="")
    if not again and not kept and _is_fresh(depot, text):
        note(passed)
        return Extracted("skipped", "The last load is fresh enough.")
    draft = depot.scratch()
    request = Request(depot, period, draft / "files", closed)
    request.folder.mkdir()
    askable = not closed or source.by_period or source.files
    taken = SOURCES[source.kind](request) if askable else {}
    remark = " ".join(request.remarks)
    if taken and not (kept and taken == kept[0].files and not source.time_column):
        depot.keep(text, draft, taken)
        if kept and (gone := sorted(kept[0].files.keys() - taken.keys())):
            remark = f"It takes the place of {words.listing(gone)}. {remark}".strip()
    elif not kept:
        if source.wait and not closed:
            return Extracted("waiting", remark)
        if not depot.delivered():
            raise SidecheckError(f"Nothing has come for {period}, or before. {remark}".strip())
        note(passed)
        return Extracted("skipped", f"Nothing new. {remark}".strip())
    return Extracted("ready", remark)
