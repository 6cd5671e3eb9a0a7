from sidecheck.checks.check import Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import Signal, banded, seen_range, share_signal
from sidecheck.measures import measure


def _signal(name: str) -> Signal:
    def read(seen: Observation) -> float | None:
        column, rows = seen.profile.columns.get(name), seen.profile.rows
        return column.nulls / rows if column and rows else None

    return share_signal(
        "nulls",
        read,
        "{} of values are null",
        floor=0.3,
        sides="up",
        strict=True,
        prior=0.3,
        suspects=lambda reading: measure.null(name),
    )


def _why(evidence: Evidence) -> str:
    seen = seen_range(evidence.history, _signal(evidence.column))
    return {"0%": "never null", "100%": "always null"}.get(seen, f"{seen} null")


CHECK = banded(
    "null_share",
    "completeness",
    "The share of nulls. A column that was never null must stay so.",
    lambda case: [_signal(case.column)],
    _why,
    needs=lambda case: (),
    needs_values=False,
)
