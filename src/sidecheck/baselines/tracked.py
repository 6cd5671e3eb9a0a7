"""Judge a series that a user records directly, value by value."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from itertools import cycle, islice
from statistics import median

from sidecheck import checks
from sidecheck.baselines.backtest import adopt_lasting
from sidecheck.checks import Setup, as_batch
from sidecheck.detection import Entry, History, thresholds
from sidecheck.measures import Profile
from sidecheck.periods import Period, cadence
from sidecheck.reports import Report

Verdict = tuple[Report, Period, Profile]


def _with(history: History, verdict: Verdict) -> History:
    report, period, _ = verdict
    entry = Entry(period, frozenset(found.key for found in report.failures))
    return history.merged(checks.history_of(report.findings, entry))


def _outlier(history: History) -> tuple[Period, float] | None:
    """Of the values that have not failed, one that lies far from all the others."""
    pairs = zip(history.entries, history.values[:, 0].tolist(), strict=True)
    sound = {entry.period: value for entry, value in pairs if entry.period and not entry.failed}
    if len(sound) <= thresholds.LEAST_FOR_A_METRIC or any(e.accepted for e in history.entries):
        return None
    middle = median(sound.values())
    period = max(sound, key=lambda when: abs(sound[when] - middle))
    value = sound.pop(period)
    spread = max(sound.values()) - min(sound.values())
    is_far = abs(value - middle) > thresholds.FAR_OUT * spread
    is_weekly = any(e.failed and e.start == period.start - timedelta(7) for e in history.entries)
    return (period, value) if is_far and not is_weekly else None


def _undated(history: History, without: Period) -> History:
    """The other values, for a band that knows no trend and no weekdays.

    They are repeated, so that the band is not widened for their being few.
    """
    rows = [row for row, entry in enumerate(history.entries) if entry.start != without.start]
    others = history.take(islice(cycle(rows), max(len(rows), thresholds.YOUNG_METRIC)))
    return others.with_entries([replace(entry, period=None) for entry in others.entries])


def judge_values(
    contract: str, name: str, values: Mapping[Period, float], history: History
) -> list[Verdict]:
    """Oldest first, each by those before it. A change that lasts becomes the new level.

    The first values meet a wide band or none. So an outlier among them is judged again by the
    others, as a fit's first batches are, and does not widen the band for good.
    """
    known = [entry.period for entry in history.entries if entry.period]
    every, verdicts = cadence([*known, *values]), {}
    had_failed = {entry.start for entry in history.entries if entry.failed}

    def judged(period: Period, value: float, past: History) -> Verdict:
        rule, profile = as_batch(name, value)
        cases = checks.cases([rule], Setup(), Period(period.start, every or period.every), past)
        findings = checks.judge(cases, profile)[:1]
        return Report(contract, str(period), "tracked", None, tuple(findings)), period, profile

    for period, value in sorted(values.items()):
        before = history.take(
            row for row, e in enumerate(history.entries) if e.start < period.start
        )
        verdict = judged(period, value, adopt_lasting(before, thresholds.LASTING_METRIC))
        if period.start in had_failed and verdict[0].unchecked:  # only a pass mends it
            verdict = judged(period, value, _undated(history, period))
        verdicts[period.start], history = verdict, _with(history, verdict)

        first = history.take(range(min(len(history), thresholds.YOUNG_METRIC)))
        if len(before) < thresholds.YOUNG_METRIC and (outlier := _outlier(first)):
            again = judged(*outlier, _undated(first, outlier[0]))
            if again[0].failures:
                verdicts[outlier[0].start], history = again, _with(history, again)
    return [verdicts[start] for start in sorted(verdicts)]
