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
    model = amount_model(case, case.series("total"), "total")
    # A total that changes sign, or that has only a few rows, adds nothing to the `level` check.
    if size < thresholds.TAIL_ROWS or (model and model.family != "ratio"):
        model = None
    total = column.summary.mean * size
    yield Signal("total", total, size, model, limits=case.settings.limits)


def _why(evidence: Evidence) -> str | None:
    varies = (
        any(s.distinct > 1 for s in evidence.summaries)
        and median(s.traits.get("zero", 0) for s in evidence.summaries) < 0.5
    )
    # A sum of values of both signs, such as temperatures, is not worth following.
    negative = [s.traits.get("negative", 0) for s in evidence.summaries]
    has_a_sign = varies and min(max(negative), 1 - min(negative)) < thresholds.FEW_NEGATIVES
    return "" if evidence.role == "measure" and has_a_sign else None


CHECK = learned(
    "total",
    "accuracy",
    "The column's sum is as usual, allowing for the calendar and a trend.",
    _examine,
    _why,
    lasting=True,
    cause="total",
    follows_volume=True,
)
