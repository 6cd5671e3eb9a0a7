from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned
from sidecheck.detection import models, thresholds
from sidecheck.measures import Profile


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary = profile.summaries.get(case.column)
    if summary is None:
        return
    says, share = "{} of rows hold one and the same value", summary.traits["commonest"]
    model = models.share("up", floor=thresholds.STUCK_FLOOR)
    yield Signal(
        "commonest", share, summary.size, model, says, limits=case.settings.limits, unit="share"
    )
    if summary.size >= thresholds.SEGMENT_ROWS:
        stuck = models.share("up", thresholds.MOST_ROWS)
        yield Signal("stuck", summary.distinct == 1, summary.size, stuck, says, unit="share")


def _why(evidence: Evidence) -> str | None:
    return "" if any(summary.distinct > 1 for summary in evidence.summaries) else None


CHECK = learned(
    "variety",
    "accuracy",
    "The share of the commonest value, which shows a stuck one.",
    _examine,
    _why,
    follows=("volume",),
)
