from collections.abc import Iterator
from dataclasses import replace

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import Limits, Signal, banded, share_signal, trait
from sidecheck.measures import Profile
from sidecheck.reports import Reading


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    def stuck(seen: Observation) -> float | None:
        summary = seen.profile.summaries.get(case.column)
        return float(summary.distinct == 1) if summary and summary.size >= 10 else None

    def above_the_floor(reading: Reading, profile: Profile) -> bool:
        """Values gather at a sensor's lower limit by nature, and elsewhere by filling or capping."""
        summary = profile.summaries[case.column]
        return bool(summary.quantiles) and float(next(iter(summary.counts))) > summary.quantile(0.1)

    says = "{} of rows hold one and the same value"
    yield share_signal(
        "commonest", trait(case.column, "commonest"), says, 0.6, sides="up", prior=0.6
    )
    measured = case.setup.roles.get(case.column) == "measure" and case.summaries
    if measured and all(s.quantiles and s.traits["commonest"] < 0.12 for s in case.summaries):
        piled = share_signal("pile", trait(case.column, "commonest"), says, 0.3, sides="up")
        yield replace(piled, confirmed=above_the_floor)
    if case.summaries and all(summary.distinct >= 3 for summary in case.summaries):
        yield Signal("stuck", stuck, says, 1, unit="share", sides="up", strict=True)


def _why(evidence: Evidence) -> str | None:
    return "" if any(summary.distinct > 1 for summary in evidence.summaries) else None


CHECK = banded(
    "variety",
    "accuracy",
    "The share of the commonest value, which shows a stuck one.",
    _signals,
    _why,
)
