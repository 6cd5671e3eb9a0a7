"""A user's own series. Each value is judged and recorded as a batch with one metric would be."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import cycle, islice
from math import isfinite
from statistics import median
from typing import SupportsFloat

from sidecheck import checks, periods
from sidecheck.checks import Setup, as_batch
from sidecheck.detection import Entry, History, thresholds
from sidecheck.errors import SidecheckError
from sidecheck.incidents.alerts.announcements import announce
from sidecheck.measures import Profile
from sidecheck.periods import Period, cadence
from sidecheck.project import Project
from sidecheck.project.history import recall
from sidecheck.reports import Report
from sidecheck.store import reports
from sidecheck.store.batches import TRACKED
from sidecheck.store.reports import Judged

JudgedValue = tuple[Report, Period, Profile]


def _with(history: History, verdict: JudgedValue) -> History:
    report, period, _ = verdict
    entry = Entry(period, frozenset(found.rule for found in report.failures))
    return history.merged(checks.history_of(report.findings, entry))


def _outlier(history: History) -> tuple[Period, float] | None:
    """The value that lies far from all the others, among those that have not failed, if there is one."""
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
    """The other values without their dates, for a band that has no trend and no weekdays.

    They are repeated, so that the band is not widened for a small sample.
    """
    rows = [row for row, entry in enumerate(history.entries) if entry.start != without.start]
    others = history.take(islice(cycle(rows), max(len(rows), thresholds.YOUNG_METRIC)))
    return others.with_entries([replace(entry, period=None) for entry in others.entries])


def judge_values(
    contract: str, name: str, values: Mapping[Period, float], history: History
) -> list[JudgedValue]:
    """Judge values oldest first, each against those before it.

    The first values have a wide band or none. So an outlier among them is judged again against the
    others, as in a fit, to keep it from widening the band permanently.
    """
    known = [entry.period for entry in history.entries if entry.period]
    every, verdicts = cadence([*known, *values]), {}
    had_failed = {entry.start for entry in history.entries if entry.failed}

    def judged(period: Period, value: float, past: History) -> JudgedValue:
        rule, profile = as_batch(name, value)
        cases = checks.cases([rule], Setup(), Period(period.start, every or period.every), past)
        findings = checks.judge(cases, profile)[:1]
        return Report(contract, str(period), "tracked", None, tuple(findings)), period, profile

    for period, value in sorted(values.items()):
        before = history.before(period)
        verdict = judged(period, value, before)
        # a failed value stays failed until it passes
        if period.start in had_failed and verdict[0].unchecked:
            verdict = judged(period, value, _undated(history, period))
        verdicts[period.start], history = verdict, _with(history, verdict)

        first = history.take(range(min(len(history), thresholds.YOUNG_METRIC)))
        if len(before) < thresholds.YOUNG_METRIC and (outlier := _outlier(first)):
            again = judged(*outlier, _undated(first, outlier[0]))
            if again[0].failures:
                verdicts[outlier[0].start], history = again, _with(history, again)
    return [verdicts[start] for start in sorted(verdicts)]


@dataclass(frozen=True)
class Point:
    period: periods.Period
    value: float
    low: float | None = None
    high: float | None = None
    anomalous: bool = False


def track_metric(
    name: str, values: Mapping[str | date, float], project: str | os.PathLike[str] = "."
) -> list[Point]:
    """Record values by period, in place of any earlier ones, and return them with their bands."""
    numbers = {}
    for period, value in values.items():
        if not isinstance(value, SupportsFloat) or not isfinite(value):
            raise SidecheckError(f"{name}, {period}: {value!r} is not a finite number.")
        numbers[periods.parse(period)] = float(value)
    if not numbers:
        return []
    home, contract = Project(project), TRACKED + name
    _, history = recall(home.store, home.read(contract))
    judged = [Judged(*parts) for parts in judge_values(contract, name, numbers, history)]
    reports.record(home.store, "", *judged)
    announce(home, contract)
    given = [one for one in judged if one.period in numbers]
    readings = [(one.period, one.report.findings[0].readings[0]) for one in given]
    return [Point(period, r.value, r.low, r.high, r.is_outside) for period, r in readings]
