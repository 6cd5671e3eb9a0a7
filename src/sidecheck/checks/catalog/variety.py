from collections.abc import Iterator

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import Limits, Signal, banded, share_signal, trait


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    def stuck(seen: Observation) -> float | None:
        summary = seen.profile.summaries.get(case.column)
        return float(summary.distinct == 1) if summary and summary.size >= 10 else None

    says = "{} of rows hold one and the same value"
    yield share_signal(
        "commonest", trait(case.column, "commonest"), says, 0.6, sides="up", prior=0.6
    )
    if case.summaries and min(summary.distinct for summary in case.summaries) >= 3:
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
