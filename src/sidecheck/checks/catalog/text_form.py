from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned, trait_share
from sidecheck.detection import models, thresholds
from sidecheck.measures import Profile

_TRAITS = {
    "padded": ("{} of values start or end with a space", thresholds.DEFECT),
    "garbled": ("{} of values look wrongly decoded", thresholds.DEFECT),
    "lower": ("{} of values hold lower case", thresholds.ORDINARY),
    "upper": ("{} of values hold upper case", thresholds.ORDINARY),
    "digit": ("{} of values hold a digit", thresholds.ORDINARY),
    "symbol": ("{} of values hold punctuation", thresholds.ORDINARY),
}


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary, usual = profile.summaries.get(case.column), case.setup.reference.get(case.column)
    if summary is None or "length" not in summary.traits:
        return
    # Known labels in other proportions are no change of form.
    is_familiar = usual and summary.complete and summary.counts.keys() <= usual.counts.keys()
    limits = case.settings.limits
    for trait, (says, rarity) in _TRAITS.items():
        model = (
            None
            if is_familiar
            else models.share(rarity=rarity, of_mix=rarity is thresholds.ORDINARY)
        )
        yield trait_share(case.column, summary, trait, model, says, limits=limits)
        limits = None
    model = None if is_familiar else models.ratio(noise=thresholds.LENGTH_NOISE)
    says = "values have {} characters on average"
    yield Signal("length", summary.traits["length"], summary.size, model, says)
    if is_familiar:
        yield case.finding("passed", "every value is a known label")


def _why(evidence: Evidence) -> str | None:
    if evidence.kind != "text" or evidence.role == "clock":
        return None
    lower, upper = (any(s.traits[case] for s in evidence.summaries) for case in ("lower", "upper"))
    return "" if lower == upper else f"always {'lower' if lower else 'upper'} case"


CHECK = learned(
    "text_form",
    "validity",
    "The share of padded values, and case, broken encoding, digits, punctuation and length.",
    _examine,
    _why,
)
