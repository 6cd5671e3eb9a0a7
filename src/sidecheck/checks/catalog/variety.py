from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned
from sidecheck.detection import models, thresholds
from sidecheck.measures import Profile

_TWENTIETHS = [step / 20 for step in range(1, 20)]


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary = profile.summaries.get(case.column)
    if summary is None or (summary.size < thresholds.STUCK_ROWS and not case.settings.limits):
        return
    share, model = summary.traits["commonest"], models.share("commonest")
    yield Signal("commonest", share, summary.size, model, limits=case.settings.limits, unit="share")
    if (
        summary.quantiles
        and summary.distinct > 1
        and case.setup.roles.get(case.column) == "measure"
    ):
        # Values that were clipped pile up on their limit.
        inner = list(map(summary.quantile, _TWENTIETHS))
        for name, end in zip(("at the least", "at the most"), summary.ends, strict=True):
            share = inner.count(end) / len(inner)
            yield Signal(
                name, share, min(summary.size, len(inner)), models.share("pile"), unit="share"
            )


def _why(evidence: Evidence) -> str | None:
    return "" if any(summary.distinct > 1 for summary in evidence.summaries) else None


CHECK = learned(
    "variety",
    "accuracy",
    "No single value fills much more of the column than usual, as a stuck one would.",
    _examine,
    _why,
    cause="stuck",
)
