from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import learned
from sidecheck.detection import Model, thresholds
from sidecheck.measures import Profile
from sidecheck.measures.profile import NUMBERS


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary = profile.summaries.get(case.column)
    if summary is None or "digits" not in summary.traits:
        return
    average, most = summary.traits["digits"], summary.traits["most_digits"]
    is_counter = case.setup.roles.get(case.column) == "counter"
    model = Model("level", "digits", floor=thresholds.DIGITS if is_counter else None)
    yield Signal("digits", average, summary.size, model, limits=case.settings.limits)
    yield Signal("most digits", most, summary.size, model._replace(sides="up"))


def _why(evidence: Evidence) -> str | None:
    suits = evidence.role in ("identifier", "counter") and evidence.kind in NUMBERS
    return "" if suits else None


CHECK = learned(
    "digits",
    "validity",
    "The length of numbers whose values are not kept.",
    _examine,
    _why,
    cause="format",
)
