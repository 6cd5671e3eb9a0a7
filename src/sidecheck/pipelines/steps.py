"""The steps after extraction. They hand over on disk, so each can be a task of its own."""

import json
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sidecheck.errors import SidecheckError
from sidecheck.pipelines import columns, extracting, gating, publishing, transforming
from sidecheck.pipelines.depot import Delivery, Depot, emptied, note, settle
from sidecheck.pipelines.gating import Refused
from sidecheck.reports import Report, words
from sidecheck.store import StoreError

log = logging.getLogger(__name__)
REBUILD = "rebuild"  # in place of a period: a run over all of them


def _deliveries(depot: Depot, run: str) -> Mapping[str, Delivery]:
    due = depot.delivered()
    if not depot.parents and run != REBUILD:
        return {run: depot.attempts(run)[-1]} if run in due else {}
    if depot.parents and run == REBUILD:
        due = [period for period in extracting.derivable(depot) if period >= due[0]]
    elif depot.parents:
        due = extracting.due(depot, run)
    for period in due:
        if not depot.attempts(period):  # a derived dataset's inputs are in their own archives
            depot.keep(period, depot.scratch(), {})
    return {period: depot.delivery(period) for period in due}


def _plan(depot: Depot, run: str, name: str) -> dict[str, Any]:
    path = depot.staging(run) / name
    if not path.exists():
        raise SidecheckError(f"{depot.name} has nothing staged for {run}. Run its earlier steps.")
    return dict(json.loads(path.read_text()))


def _matters(depot: Depot, run: str, period: str) -> bool:
    """A period that was not asked for, and has never passed, is left out if it still does not."""
    return period == run or depot.batch(period).exists()


def transform(depot: Depot, run: str) -> None:
    staging, plan = emptied(depot.staging(run)), {}
    for period, delivery in _deliveries(depot, run).items():
        problem, dropped = None, 0
        try:
            batch, dropped = transforming.transform(depot, period, delivery)
            settle(batch, staging / f"{period}.parquet")
        except SidecheckError as error:
            problem = str(error)
            if not isinstance(error, Refused) and _matters(depot, run, period):
                raise
        plan[period] = {"delivery": delivery.folder.name, "problem": problem, "dropped": dropped}
    note(staging / "staged.json", plan)


def _raw(depot: Depot, period: str, staged: Mapping[str, Any]) -> Path:
    return depot.folder / "raw" / period / str(staged["delivery"])


def gate(depot: Depot, run: str) -> None:
    plan, passed = _plan(depot, run, "staged.json"), dict[str, Any]()
    (depot.staging(run) / "passed.json").unlink(missing_ok=True)
    for period, staged in plan.items():
        batch = depot.staging(run) / f"{period}.parquet"
        try:
            if staged["problem"]:
                raise Refused(staged["problem"])
            gating.check(depot, period, batch if batch.exists() else depot.batch(period))
            passed[period] = staged
        except Refused as refused:
            note(_raw(depot, period, staged) / "refused", str(refused))
            if not _matters(depot, run, period) and (passed or period < max(plan)):
                continue
            try:
                if run != REBUILD:
                    gating.record(depot, period, refused)
            except StoreError as error:
                log.warning("The closed gate is not on record. %s", error)
            kept = batch if depot.parents else _raw(depot, period, staged) / "files"
            raise Refused(f"{period}: {refused} Nothing was published. See {kept}") from None
    if passed:
        note(depot.staging(run) / "passed.json", passed)


def publish(depot: Depot, run: str) -> str:
    """Returns what was published, in words."""
    passed = _plan(depot, run, "passed.json")
    publishing.claim(depot)
    for period, staged in passed.items():
        batch = depot.staging(run) / f"{period}.parquet"
        note(depot.folder / "pending" / period)
        if batch.exists():  # unless this step has moved it before
            note(_raw(depot, period, staged) / "published")
            batch.touch()  # datasets made from it compare their age with this
            settle(batch, depot.batch(period))
    publishing.publish(depot, whole=run == REBUILD)
    shutil.rmtree(depot.scratch())
    rows = sum(columns.rows(depot.batch(period)) for period in passed)
    dropped = sum(staged["dropped"] for staged in passed.values())
    periods = f" in {len(passed):,} periods" * (len(passed) > 1)
    without = f", without {words.count(dropped, 'duplicate')}" * bool(dropped)
    left = words.listing(sorted(_plan(depot, run, "staged.json").keys() - passed.keys()) or [""])
    return f"{words.count(rows, 'row')}{periods}{without}." + f" Refused: {left}." * bool(left)


def watch(depot: Depot, run: str) -> Report:
    """Checks each batch that the run published. Returns its own period's report, or the last."""
    found = {period: gating.watch(depot, period) for period in _plan(depot, run, "passed.json")}
    return found.get(run, found[max(found)])
