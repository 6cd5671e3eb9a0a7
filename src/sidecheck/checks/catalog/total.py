from statistics import median

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import amount_model, learned
from sidecheck.detection import thresholds
from sidecheck.measures import Profile


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    column = profile.columns[case.column]
    if case.is_slice or case.period is None or not column.summary or column.summary.mean is None:
        return
    size = profile.rows - column.nulls - column.unreadable - column.infinite
    past = case.past("total")
    # A total that changes sign, or that a few rows make, says nothing that the levels do not.
    is_steady = len(past) >= thresholds.LEAST_FOR_A_METRIC and size >= thresholds.TAIL_ROWS
    keeps_sign = is_steady and (past.min() > 0 or past.max() < 0)
    model = amount_model(past, thresholds.TOTAL) if keeps_sign else None
    total, says = column.summary.mean * size, "the total is {}"
    yield Signal("total", total, size, model, says, limits=case.settings.limits)


def _why(evidence: Evidence) -> str | None:
    varies = (
        any(s.distinct > 1 for s in evidence.summaries)
        and median(s.traits.get("zero", 0) for s in evidence.summaries) < 0.5
    )
    # Values of both signs, as temperatures have, add up to nothing that varies by a factor.
    negative = [s.traits.get("negative", 0) for s in evidence.summaries]
    has_a_sign = varies and min(max(negative), 1 - min(negative)) < thresholds.FEW_NEGATIVES
    return "" if evidence.role == "measure" and has_a_sign else None


CHECK = learned(
    "total",
    "accuracy",
    "The sum of a measure, allowing for the calendar and a trend.",
    _examine,
    _why,
    lasting=True,
    yields_to="volume",
    follows=("delivery", "volume", "copies", "nulls"),
)
