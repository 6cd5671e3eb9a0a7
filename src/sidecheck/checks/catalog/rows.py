from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from math import log
from statistics import fmean, pstdev

from sidecheck.checks.check import Case, Check, Evidence, Fitted
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import LOG, Limits, Signal, judge_signals, seen_range
from sidecheck.measures import Profile
from sidecheck.reports import Finding

ROWS = Signal(
    "rows",
    lambda seen: seen.profile.rows,
    "The batch has {} rows",
    floor=log(1.07),
    scale=LOG,
    prior=log(2),
    sliceable=False,
)
_FEW = 3


def _span_in_days(profile: Profile) -> float:
    times = (c.summary for c in profile.columns.values() if c.kind == "timestamp" and c.summary)
    return min(((s.ends[1] - s.ends[0]) / 86400 for s in times if s.quantiles), default=0)


def _from_slices(case: Case[Limits], profile: Profile, slices: list[Observation]) -> Signal:
    """Each slice stands for the batch that its pace would fill."""
    batches = [seen for seen in case.past if not seen.is_slice]
    sliced_days = sum(seen.period.days for seen in slices if seen.period)
    sliced_days *= batches[0].profile.rows / sum(seen.profile.rows for seen in slices)
    dated = batches[-1].period is not None
    shorter = _span_in_days(profile) <= case.period.days < sliced_days / 1.5
    factor = len(slices) * batches[-1].profile.rows / sum(seen.profile.rows for seen in slices)
    factor *= case.period.days / sliced_days if shorter and not dated else 1

    def read(seen: Observation) -> float | None:
        if seen.is_slice:
            return seen.profile.rows * factor
        return seen.profile.rows if seen.profile is profile else None

    return replace(ROWS, read=read, sliceable=True, contextual=True, floor=log(1.5), caution=1.8)


def _signal(case: Case[Limits], profile: Profile) -> Signal:
    batches = [seen for seen in case.past if not seen.is_slice]
    slices = [seen for seen in case.past if seen.is_slice]
    if slices and 0 < len(batches) < _FEW:
        return _from_slices(case, profile, slices)

    def for_this_length(seen: Observation) -> float:
        return seen.profile.rows * case.period.days / (seen.period or case.period).days

    def unevenness(counts: Iterable[float]) -> float:
        return pstdev(map(LOG.forward, counts))

    # A month of events grows with the month's length. A monthly snapshot does not.
    monthly = case.period.every == "month" and len(batches) >= _FEW
    if monthly and unevenness(map(for_this_length, batches)) < unevenness(
        seen.profile.rows for seen in batches
    ):
        return replace(ROWS, read=for_this_length, floor=log(1.2))
    # A count that people drive has its holidays. One that never moves should not move much.
    steps = [abs(b - a) for a, b in pairwise(LOG.forward(seen.profile.rows) for seen in batches)]
    floor = min(max(4 * fmean(steps), log(1.2)), log(1.35)) if any(steps) else ROWS.floor
    usual = batches[-1].profile.rows if batches else 1
    return replace(ROWS, floor=max(floor, log(1 + 3 / max(usual, 1))))


def _judge(case: Case[Limits], profile: Profile) -> list[Finding]:
    finding = judge_signals(case, profile, [_signal(case, profile)])
    if profile.rows or case.settings.min is not None:
        return [finding]
    if any(not seen.profile.rows for seen in case.past):
        return [case.finding("passed", "The batch is empty, as some have been")]
    return [case.finding("failed", "The batch is empty.", readings=finding.readings)]


def _fit(evidence: Evidence) -> Fitted[Limits]:
    yield Limits(), f"{seen_range(evidence.history, ROWS)} rows"


CHECK = Check(
    "rows",
    "completeness",
    "The number of rows, allowing for weekday, hour, trend and month length.",
    "table",
    Limits,
    _judge,
    fit=_fit,
    learns=True,
    needs_values=False,
)
