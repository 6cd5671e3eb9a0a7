from collections.abc import Iterator

from sidecheck.checks.bands import wanders
from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import Limits, Signal, banded, share_signal, trait_share
from sidecheck.measures import measure


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    name = case.column

    def infinite(seen: Observation) -> float | None:
        column = seen.profile.columns.get(name)
        numeric = column and column.kind in ("integer", "decimal") and seen.profile.rows
        return column.infinite / seen.profile.rows if column and numeric else None

    says = "{} of values are placeholders"
    yield trait_share(name, "placeholder", says, 0.15, sides="up", strict=True)
    yield trait_share(name, "zero", "{} of values are 0", 0.25, sides="up", prior=0.25)
    known = [summary for summary in case.summaries[-28:] if summary.quantiles]
    if known and all(0 < s.traits["negative"] < 1 for s in known) and not wanders(known):
        yield trait_share(name, "negative", "{} of values are negative", 0.4, prior=0.4)
    yield share_signal(
        "infinite",
        infinite,
        "{} of values are infinite",
        0.1,
        sides="up",
        strict=True,
        suspects=lambda reading: measure.outside(name, -1e150, 1e150),
    )


def _why(evidence: Evidence) -> str | None:
    calendar = evidence.role == "clock"  # Monday is 0 once a week
    return "" if evidence.kind in ("integer", "decimal", "text") and not calendar else None


CHECK = banded(
    "special_share",
    "completeness",
    'The shares of placeholders (-999, 99999, "N/A", ""), zeros, negatives and infinities.',
    _signals,
    _why,
)
