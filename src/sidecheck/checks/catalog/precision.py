from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned, trait_share
from sidecheck.detection import Model, models, thresholds
from sidecheck.measures import Profile
from sidecheck.measures.profile import NUMBERS
from sidecheck.reports import say, words

_FEW_VALUES = 5


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    """Only a loss of precision counts, since a new source may bring more decimals."""
    summary = profile.summaries.get(case.column)
    if summary is None or "fractional" not in summary.traits:
        return
    model: Model | None = models.share("fractions", "down")._replace(floor=thresholds.FRACTIONS)
    if summary.traits.get("zero") == 1:  # as on a day without rain, and no sign of rounding
        model = None
    says = None if summary.traits["fractional"] else say("precision.whole")
    limits = case.settings.limits
    yield trait_share(case.column, summary, "fractional", model, limits=limits, says=says)
    if "decimals" in summary.traits:
        model = models.level("decimals", "down", noise=1)._replace(floor=thresholds.DIGITS)
        yield Signal(
            "decimals", summary.traits["decimals"], summary.size, model, spell=words.precision
        )


def _why(evidence: Evidence) -> str | None:
    varied = any(summary.distinct > _FEW_VALUES for summary in evidence.summaries)
    return "" if evidence.kind in NUMBERS and varied and evidence.role != "clock" else None


CHECK = learned(
    "precision",
    "accuracy",
    "Numbers keep their usual decimal places. Rounding and a change of unit both show here.",
    _examine,
    _why,
    cause="rounding",
)
