from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.signals import Limits, Signal, banded, share_signal, trait


def _signals(case: Case[Limits]) -> list[Signal]:
    says = "{} of rows hold one and the same value"
    return [share_signal("commonest", trait(case.column, "commonest"), says, 0.5, sides="up")]


def _why(evidence: Evidence) -> str | None:
    return "" if any(summary.distinct > 1 for summary in evidence.summaries) else None


CHECK = banded(
    "variety",
    "accuracy",
    "The share of the commonest value, which shows a stuck one.",
    _signals,
    _why,
)
