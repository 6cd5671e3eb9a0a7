"""Retry, report or give up the deliveries of earlier periods that are still unpublished."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

from sidecheck.errors import SidecheckError, first_line
from sidecheck.pipelines import extraction, publication, steps
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.refusals import NoData, Refused
from sidecheck.pipelines.storage import read_json, write_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Owed:
    message: str
    refused: bool  # the gate refused it, as opposed to an error
    fails_run: bool


def _is_owed(job: Job, period: str) -> bool:
    attempts = job.kept.attempts(period)
    if not attempts:
        return (job.kept.raw(period) / extraction.MISSED).exists()
    return not attempts[-1].marked("published")


def _has_more_rows(job: Job, period: str) -> bool:
    """Whether a period was extracted from a table before it had ended, and has ended since."""
    attempts = job.kept.attempts(period)
    if not attempts or not extraction.is_partial(job, job.period(period), attempts[-1]):
        return False
    return job.period(period).end.replace(tzinfo=UTC) <= datetime.now(UTC)


def _open_periods(job: Job, period: str) -> list[str]:
    earlier = [other for other in job.kept.periods() if other < period]
    return [other for other in earlier if _is_owed(job, other) or _has_more_rows(job, other)]


def catch_up(job: Job, period: str) -> list[str]:
    """Publish the earlier periods that can be published by now, and list them. This never raises."""
    if job.parents:  # each run of a derived dataset already makes every period that is due
        return []
    done = []
    for earlier in _open_periods(job, period):
        problem = job.kept.raw(earlier) / "problem.json"
        try:
            found = extraction.extract(job, job.period(earlier), catching_up=True)
            if found.state != "ready":
                raise NoData("Nothing has come.")
            done.append(f"{earlier}, which was owed: {steps.load(job, earlier)}")
        except Exception as error:  # the current period must still be loaded
            facts = {"refused": isinstance(error, Refused), "no_data": isinstance(error, NoData)}
            write_json(problem, facts | {"text": first_line(error).removeprefix(f"{earlier}: ")})
            continue
        problem.unlink(missing_ok=True)
        try:
            steps.watch(job, earlier)
        except Exception as error:  # monitoring never fails a run
            log.warning("%s %s is not watched: %s", job.name, earlier, first_line(error))
    return done


def outstanding(job: Job, period: str) -> list[Owed]:
    """The earlier periods still unpublished after a run.

    One fails the run if the target lacks its rows.
    """
    publication.repair(job)
    mode, newest = job.dataset.to.mode, max(job.kept.batches(), default="")
    debts = []
    for earlier in _open_periods(job, period):
        problem = read_json(job.kept.raw(earlier) / "problem.json", {})
        attempts = job.kept.attempts(earlier)
        refusal = attempts and read_json(attempts[-1].folder / "refused")
        reason = problem.get("text") or refusal or "Its run did not finish."
        holds_rows = bool(attempts) and not problem.get("no_data")
        overtaken = earlier < newest and (mode != "append" or not holds_rows)
        if overtaken and mode == "replace" and _is_owed(job, earlier):
            discard(job, earlier)
            message = f"{earlier} was never published, and a later delivery has replaced it."
        else:
            message = (
                f"{earlier} is still owed. {reason.rstrip('.')}. Mend the cause, take a correction "
                'with --fetch-again, or give it up with "sidecheck pipeline discard".'
            )
        debts.append(Owed(message, problem.get("refused", bool(refusal)), not overtaken))
    return debts


def discard(job: Job, period: str) -> None:
    """Give up what is owed for a period. Its files stay in the raw folder."""
    if not _is_owed(job, period):
        raise SidecheckError(f"{job.name} owes no delivery for {period}.")
    for delivery in job.kept.attempts(period):
        if not delivery.marked("published"):
            delivery.mark("discarded")
    write_json(job.kept.raw(period) / extraction.SKIPPED)
    (job.kept.raw(period) / extraction.MISSED).unlink(missing_ok=True)
