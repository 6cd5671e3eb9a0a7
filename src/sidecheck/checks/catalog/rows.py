from collections.abc import Iterator
from math import log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import is_news, learned, seen
from sidecheck.detection import Model, cycles, models, thresholds
from sidecheck.detection.sample import middle_of
from sidecheck.measures import Profile, measure
from sidecheck.measures.ledger import Audit
from sidecheck.periods import Period
from sidecheck.reports import Finding, Phrase, say

_OF_A_SLICE = "rows of a slice"


def _earlier(case: Case[Limits]) -> dict[Period, float]:
    history, position = case.history, case.history.index.get(case.series("rows"))
    if position is None:
        return {}
    counts = {}
    for entry, count in zip(history.entries, history.values[:, position].tolist(), strict=True):
        if entry.period and count == count:
            counts[entry.period] = count
    return counts


def _may_be_empty(case: Case[Limits]) -> bool:
    entries, rule = case.history.batches, case.rule.id
    failed = {entry.period for entry in entries if rule in entry.unaccepted}
    accepted = {entry.period for entry in entries if rule in entry.accepted}
    return case.period is not None and cycles.may_be_empty(
        _earlier(case), failed, accepted, case.period, case.setup.calendar
    )


def _is_empty(case: Case[Limits], profile: Profile) -> Phrase:
    audit: Audit | None = profile.get(measure.audit())
    if audit and case.period and audit.column not in case.setup.sensitive:
        last = audit.census.last_time(audit.column, case.period)
        if last and last < case.period.start and not audit.has_later_rows:
            return say("batch.last row", time=last)
    return say("batch.empty")


def _slow_loss(case: Case[Limits], rows: int) -> Iterator[Finding]:
    """A notice if the rows have slowly fallen far below their peak, which the band would adapt to."""
    counts = np.append(case.past("rows"), rows)
    counts, window = counts[counts > 0], cycles.length(case.period.every) if case.period else 0
    if not window or len(counts) < 2 * window:
        return
    ordered = np.sort(sliding_window_view(counts, window))
    levels = (ordered[:, (window - 1) // 2] + ordered[:, window // 2]) / 2  # each window's median
    most = np.maximum.accumulate(levels)
    steps = np.log(counts[window:] / counts[:-window])
    unrest = middle_of(np.abs(np.diff(steps)))  # the noise, without any steady trend
    if is_news(1 - levels / most, max(thresholds.SLOW_LOSS, thresholds.SURPRISE * unrest)):
        yield case.finding("notice", say("rows.slow loss", now=levels[-1], most=most[-1]))


def _is_like_a_slice(case: Case[Limits], profile: Profile) -> bool:
    """Whether the only reference batch had no period, and this batch is as long as one of its slices."""
    slices = [entry.period for entry in case.history.entries if entry.is_slice and entry.period]
    is_undated = any(entry.period is None for entry in case.history.entries)
    if not (slices and is_undated and case.period and case.period.every == slices[0].every):
        return False
    times = (c.summary for c in profile.columns.values() if c.kind == "timestamp" and c.summary)
    spans = [summary.ends[1] - summary.ends[0] for summary in times if summary.quantiles]
    return min(spans, default=0) <= (case.period.end - case.period.start).total_seconds()


def _model(case: Case[Limits]) -> Model:
    """The model for the row count.

    Until there is a history, it may vary as the first batch's slices did.
    """
    slices = case.past(_OF_A_SLICE)
    if len(slices) < 2 or len(case.past("rows")) >= thresholds.FEW_READINGS:
        return models.count("rows")
    return models.count("rows")._replace(floor=log(slices.max() / slices.min()))


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    rows, limits = profile.rows, case.settings.limits
    says = say("rows.rows", count=rows, period=None if case.setup.is_snapshot else case.period)
    volume = Signal("rows", rows, limits=limits, says=says, cause_above="surplus")
    if case.is_slice:
        yield Signal(_OF_A_SLICE, rows)
    elif rows and _is_like_a_slice(case, profile):
        yield volume._replace(name=_OF_A_SLICE, model=models.count("rows"))
        yield Signal("rows", rows)
    elif rows or case.settings.min:
        yield volume._replace(model=_model(case), cause=None if rows else "empty")
        yield from () if limits else _slow_loss(case, rows)
    else:
        yield volume
        if _may_be_empty(case) or case.settings.min is not None:
            yield case.finding("passed", say("rows.closed"), cause="empty")
        else:
            yield case.finding("failed", _is_empty(case, profile), cause="empty")


def _why(evidence: Evidence) -> str:
    return f"{seen(batch.rows for batch in evidence.batches)} rows"


CHECK = learned(
    "rows",
    "completeness",
    "The number of rows is as usual, allowing for the calendar and a trend.",
    _examine,
    _why,
    scope="table",
    needs_values=False,
    lasting=True,
    cause="cut short",
)
