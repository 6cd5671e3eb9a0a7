from collections import Counter

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Fitted, Tolerant
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding, words

_MOST = 20


class AllowedValues(Tolerant):
    values: list[str | bool | int | float] = Field(description="null is always allowed")


def _fit(evidence: Evidence) -> Fitted[AllowedValues]:
    summaries = evidence.summaries
    if evidence.role != "category" or not all(summary.complete for summary in summaries):
        return
    totals = sum((Counter(summary.counts) for summary in summaries), Counter[str]())
    settled = summaries[: (len(summaries) + 1) // 2] + [
        seen.profile.summaries[evidence.column]
        for seen in evidence.history
        if ("allowed_values", evidence.column) in seen.accepted
    ]
    early = {label for summary in settled for label in summary.counts}
    if evidence.kind == "text" and len(totals) <= _MOST and early == set(totals):
        # Where some labels are rare, others are likely that have not come up yet.
        rare = min(totals.values()) < max(5, 0.005 * totals.total())
        settings = AllowedValues(values=[*sorted(totals)], tolerate=0.02 if rare else 0)
        yield settings, f"no other in {words.count(len(evidence.batches), 'batch', 'batches')}"


def _labels(case: Case[AllowedValues]) -> list[str]:
    return [
        value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        for value in case.settings.values
    ]


def _needs(case: Case[AllowedValues]) -> list[Measure]:
    return [measure.among(case.column, _labels(case), inside=False)]


def _judge(case: Case[AllowedValues], profile: Profile) -> list[Finding]:
    summary, allowed = profile.summaries.get(case.column), _labels(case)
    new = [
        words.quoted(label) for label in (summary.counts if summary else ()) if label not in allowed
    ]
    fault = f"hold the new {words.listing(new)}" if 0 < len(new) <= 5 else "hold an unlisted value"
    rule = f"values are among {words.listing(map(words.quoted, allowed))}"
    return [case.counted(profile, _needs(case)[0], fault, rule)]


CHECK = Check(
    "allowed_values",
    "validity",
    "Values come from a list.",
    "column",
    AllowedValues,
    _judge,
    _needs,
    _fit,
    shorthand="values",
)
