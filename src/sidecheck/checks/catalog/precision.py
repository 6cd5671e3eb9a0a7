from statistics import median

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.signals import Limits, Signal, banded, trait, trait_share
from sidecheck.measures import Profile, Summary
from sidecheck.reports import Reading


def _signals(case: Case[Limits]) -> list[Signal]:
    """A new source may bring more decimals with it. That is damage only if the numbers shrank."""

    def size(summary: Summary) -> float:
        return max(abs(summary.quantile(0.1)), abs(summary.quantile(0.9)))

    def confirmed(reading: Reading, profile: Profile) -> bool:
        sizes = [size(summary) for summary in case.summaries if summary.quantiles]
        batch = profile.summaries[case.column]
        fewer = reading.low is not None and reading.value < reading.low
        return fewer or not (sizes and batch.quantiles) or size(batch) < median(sizes) / 5

    says = "values have {} decimal places on average (below 0 for trailing zeros)"
    read = trait(case.column, "decimals")
    return [
        trait_share(case.column, "fractional", "{} of values have a fraction", 0.75, sides="down"),
        Signal("decimals", read, says, 1.5, prior=1.5, confirmed=confirmed),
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
