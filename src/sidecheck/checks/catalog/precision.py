from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.signals import Limits, Signal, banded, trait, trait_share


def _signals(case: Case[Limits]) -> list[Signal]:
    says = "values have {} decimal places on average (below 0 for trailing zeros)"
    return [
        trait_share(case.column, "fractional", "{} of values have a fraction", 0.7),
        Signal("decimals", trait(case.column, "decimals"), says, 0.8, noise=0.7),
    ]


def _why(evidence: Evidence) -> str | None:
    varied = any(summary.distinct > 5 for summary in evidence.summaries)
    numeric = evidence.kind in ("integer", "decimal")
    return "" if numeric and varied and evidence.role != "clock" else None


CHECK = banded(
    "precision",
    "accuracy",
    "How finely numbers are written, which shows rounding and changes of unit.",
    _signals,
    _why,
)
