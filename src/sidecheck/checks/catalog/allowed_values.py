from collections import Counter

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Tolerant
from sidecheck.checks.signals import listed_values, rows_at_fault
from sidecheck.detection import models
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.marks import is_mark
from sidecheck.reports import say, words

_MOST = 20
_MOST_NAMED = 5


class AllowedValues(Tolerant):
    values: list[str | bool | int | float] = Field(description="null is always allowed")


def _fit(evidence: Evidence) -> Fitted[AllowedValues]:
    summaries = evidence.summaries
    if evidence.role != "category" or evidence.kind != "text":
        return
    totals = Counter[str]()
    for summary in summaries:
        totals.update(summary.counts)
    is_known = all(summary.complete for summary in summaries) and not any(map(is_mark, totals))
    # If several labels have come only once, as in a typed field, more new ones will come.
    is_closed = sum(count == 1 for count in totals.values()) <= 1
    if is_known and is_closed and len(totals) <= _MOST:
        yield (
            AllowedValues(values=[*sorted(totals)]),
            f"no other in {words.count(totals.total(), 'value')}",
        )


def _needs(case: Case[AllowedValues]) -> list[Measure]:
    return [measure.among(case.column, listed_values(case.settings.values), inside=False)]


def _examine(case: Case[AllowedValues], profile: Profile) -> Examined:
    summary, allowed = profile.summaries.get(case.column), listed_values(case.settings.values)
    found = summary.counts if summary and summary.complete and not summary.quantiles else {}
    new = [label for label in found if label not in allowed]
    broken, holds = say("allowed_values.unlisted"), say("allowed_values.holds", labels=allowed)
    if 0 < len(new) <= _MOST_NAMED and not any(map(is_mark, new)):
        broken = say("allowed_values.new", labels=new)
    if case.column in case.setup.sensitive:
        holds = say("allowed_values.holds unnamed")
    # A label that the fit has not seen is not a defect in itself.
    return rows_at_fault(
        case, profile, _needs(case)[0], broken, holds, model=models.share("new label")
    )


CHECK = Check(
    "allowed_values",
    "validity",
    "Every value is one of those listed.",
    "column",
    AllowedValues,
    _examine,
    _needs,
    _fit,
    shorthand="values",
    cause="new labels",
)
