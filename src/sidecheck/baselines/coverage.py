"""What a fitted contract would catch, and where it is nearly blind."""

from collections.abc import Sequence
from math import sqrt

from sidecheck import checks
from sidecheck.baselines.baseline import Fit
from sidecheck.baselines.roles import Profiled
from sidecheck.checks import CHECKS
from sidecheck.periods import Period, parse
from sidecheck.reports import Finding, words

_ANY_PERIOD = parse("2000-01-01")  # for a reference batch that came without one


def _loss_of_rows(findings: Sequence[Finding]) -> str:
    for finding in findings:
        reading = finding.readings[0] if finding.readings else None
        if reading and CHECKS[finding.check].subject == "volume" and reading.low and reading.high:
            loss = 1 - sqrt(reading.low / reading.high)  # the band is even in logarithms
            return f"A batch like the last would fail on losing {words.share(loss)} of its rows."
    return "Only an empty batch would fail on its number of rows."


def _blind_spots(fit: Fit, column: str, findings: Sequence[Finding]) -> list[str]:
    role = fit.setup.roles[column]
    if role == "empty":
        return ["it has had no values, so nothing is known of them"]
    own = [finding for finding in findings if finding.column == column]
    spots = [spot for found in own if (spot := CHECKS[found.check].blind_spot(found))]
    if role == "measure" and not any(CHECKS[found.check].tells_values("median") for found in own):
        spots.append("nearly all its values are the same, so its level is not followed")
    return spots


def coverage(fit: Fit, batches: Sequence[Profiled]) -> list[str]:
    """A few sentences, from the bands that the last good batch would meet if it came again."""
    history = fit.baseline.history
    failed = {entry.period for entry in history.batches if entry.failed}
    filled = [batch for batch in batches if batch.profile.rows and not batch.is_slice]
    last = next((batch for batch in reversed(filled) if batch.period not in failed), filled[-1])
    period: Period = last.period or _ANY_PERIOD
    before = history.take(row for row, e in enumerate(history.entries) if e.start < period.start)
    known = before if len(before.batches) > 1 else history
    judged = checks.judge(checks.cases(fit.contract.rules, fit.setup, period, known), last.profile)
    findings = [finding for finding in judged if finding.check in CHECKS]
    lines = [_loss_of_rows(findings)]
    for column, traits in fit.contract.columns.items():
        if traits and (spots := _blind_spots(fit, column, findings)):
            lines.append(f"{column} is barely watched: {'; '.join(spots)}.")
    return lines
