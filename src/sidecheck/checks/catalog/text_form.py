from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import DEFECT, learned, trait_share
from sidecheck.detection import models, thresholds
from sidecheck.measures import Profile
from sidecheck.reports import say

_CASE, _SIGNS = (models.share(kind, "both", of_mix=True) for kind in ("case", "signs"))
_TRAITS = {
    "padded": DEFECT,
    "garbled": DEFECT,
    "quoted": DEFECT,
    "lower": _CASE,
    "upper": _CASE,
    "digit": _SIGNS,
    "symbol": _SIGNS,
}


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary, usual = profile.summaries.get(case.column), case.setup.reference.get(case.column)
    if summary is None or "length" not in summary.traits:
        return
    # Known labels in other proportions are not a change of form.
    is_familiar = usual and summary.complete and summary.counts.keys() <= usual.counts.keys()
    limits = case.settings.limits
    for trait, own in _TRAITS.items():
        signal = trait_share(
            case.column, summary, trait, None if is_familiar else own, limits=limits
        )
        # One new name with a hyphen counts once, however many rows hold it.
        yield signal._replace(size=summary.distinct) if trait in ("digit", "symbol") else signal
        limits = None
    model = None if is_familiar else models.ratio("length", noise=thresholds.LENGTH_NOISE)
    yield Signal("length", summary.traits["length"], summary.size, model)
    if is_familiar:
        yield case.finding("passed", say("text_form.holds"))


def _why(evidence: Evidence) -> str | None:
    if evidence.kind != "text" or evidence.role == "clock":
        return None
    lower = any(summary.traits["lower"] for summary in evidence.summaries)
    upper = any(summary.traits["upper"] for summary in evidence.summaries)
    return "" if lower == upper else f"always {'lower' if lower else 'upper'} case"


CHECK = learned(
    "text_form",
    "validity",
    "Text keeps its usual case, length and characters, and is not padded or wrongly decoded.",
    _examine,
    _why,
    cause="format",
)
