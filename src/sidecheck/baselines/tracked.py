"""Judge a series that a user records directly, value by value."""

from collections.abc import Iterator, Mapping

from sidecheck import checks
from sidecheck.baselines.backtest import adopt_lasting
from sidecheck.checks import Setup, as_batch
from sidecheck.detection import Entry, History, thresholds
from sidecheck.measures import Profile
from sidecheck.periods import Period, cadence
from sidecheck.reports import Report


def judge_values(
    contract: str, name: str, values: Mapping[Period, float], history: History
) -> Iterator[tuple[Report, Period, Profile]]:
    """Oldest first, each by those before it. A change that lasts becomes the new level."""
    known = [entry.period for entry in history.entries if entry.period]
    every = cadence([*known, *values])
    for period, value in sorted(values.items()):
        before = history.take(
            row for row, e in enumerate(history.entries) if e.start < period.start
        )
        before = adopt_lasting(before, thresholds.LASTING_METRIC)
        rule, profile = as_batch(name, value)
        cases = checks.cases([rule], Setup(), Period(period.start, every or period.every), before)
        findings = checks.judge(cases, profile)[:1]
        report = Report(contract, str(period), "tracked", None, tuple(findings))
        entry = Entry(period, frozenset(found.key for found in report.failures))
        history = history.merged(checks.history_of(findings, entry))
        yield report, period, profile
