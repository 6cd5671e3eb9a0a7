from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned, trait_share
from sidecheck.detection import models, thresholds
from sidecheck.measures import Profile
from sidecheck.measures.profile import NUMBERS
from sidecheck.reports import say, words

_FEW_VALUES = 5
_FRACTIONS = models.share("fractions", "down")._replace(floor=thresholds.FRACTIONS)
_DECIMALS = models.level("decimals", "down", noise=1)._replace(floor=thresholds.DIGITS)


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    """Only a loss of precision counts, since a new source may bring more decimals."""
    summary = profile.summaries.get(case.column)
    if summary is None or "fractional" not in summary.traits:
        return
    # All zeros, as on a day without rain, are no sign of rounding.
    model = None if summary.traits.get("zero") == 1 else _FRACTIONS
    says = None if summary.traits["fractional"] else say("precision.whole")
    limits = case.settings.limits
    yield trait_share(case.column, summary, "fractional", model, limits=limits, says=says)
    if "decimals" in summary.traits:
        yield Signal(
            "decimals", summary.traits["decimals"], summary.size, _DECIMALS, spell=words.precision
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
