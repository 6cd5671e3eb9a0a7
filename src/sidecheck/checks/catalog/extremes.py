from statistics import median

from sidecheck.checks.bands import FLOOR
from sidecheck.checks.check import Case, Check, Evidence, Fitted, Settings
from sidecheck.measures import Profile, measure
from sidecheck.reports import Finding, Reading, words

_SPANS = 10


def _judge(case: Case[Settings], profile: Profile) -> list[Finding]:
    batch = profile.summaries.get(case.column)
    known = [summary for summary in case.summaries if summary.quantiles]
    ends = [end for summary in known for end in summary.ends]
    if not (batch and batch.quantiles and ends and max(ends) > min(ends)):
        return [
            case.finding("not checked", "extremes has nothing to compare with yet.", waiting=True)
        ]
    room = _SPANS * (max(ends) - min(ends)) * FLOOR[case.setup.sensitivity]
    bulk = median(s.quantile(0.75) - s.quantile(0.25) for s in known[-28:])
    room *= _SPANS if max(ends) - min(ends) > 30 * bulk else 1  # a heavy tail sets records by far
    low, high = min(ends) - room, max(ends) + room
    least, most = batch.ends
    readings = (Reading("least", least, low, None), Reading("greatest", most, None, high))
    if low <= least and most <= high:
        return [case.finding("passed", "no value is far beyond all others", readings=readings)]
    text = (
        f"values reach {words.number(most if most > high else least)}, "
        f"where {words.between(min(ends), max(ends))} is all that has been seen."
    )
    rows = measure.outside(case.column, low, high)
    return [case.finding("failed", text, readings=readings, suspects=rows)]


def _fit(evidence: Evidence) -> Fitted[Settings]:
    known = [summary for summary in evidence.summaries if summary.quantiles]
    spread = sum(summary.quantile(0.25) < summary.quantile(0.75) for summary in known)
    if evidence.role == "measure" and spread > len(known) / 2 and sum(s.size for s in known) >= 100:
        yield Settings(), ""


CHECK = Check(
    "extremes",
    "accuracy",
    "No single value lies ten times further out than the whole span seen, or 100 in heavy tails.",
    "column",
    Settings,
    _judge,
    lambda case: [measure.summary(case.column)],
    _fit,
    learns=True,
)
