from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned
from sidecheck.detection import Model, models, thresholds
from sidecheck.measures import Profile
from sidecheck.measures.profile import NUMBERS


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary = profile.summaries.get(case.column)
    if summary is None or "digits" not in summary.traits:
        return
    model = Model("level", "digits", floor=thresholds.DIGITS)
    yield Signal(
        "digits", summary.traits["digits"], summary.size, model, limits=case.settings.limits
    )
    if "highest" in summary.traits:
        # Unlike the number of digits, this ratio does not jump when a counter passes 999.
        yield Signal(
            "highest", summary.traits["highest"], summary.size, models.ratio("highest", "up")
        )


def _why(evidence: Evidence) -> str | None:
    suits = evidence.role in ("identifier", "counter") and evidence.kind in NUMBERS
    return "" if suits else None


CHECK = learned(
    "digits",
    "validity",
    "Identifiers and counters keep their usual number of digits.",
    _examine,
    _why,
    cause="format",
)
