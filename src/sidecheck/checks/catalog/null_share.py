from dataclasses import replace
from statistics import median

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import Limits, Signal, banded, seen_range, share_signal
from sidecheck.measures import measure

_PROOF_ROWS = 3000
_SMALL_BATCH = 100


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
        of_rows=True,
        suspects=lambda reading: measure.null(name),
    )


def _proven(case: Case[Limits]) -> bool:
    """Where other columns are null now and then, a few small batches do not show that one never is."""
    profiles = [seen.profile for seen in case.past if not seen.is_slice]
    sizes = [profile.rows for profile in profiles]
    if not sizes or sum(sizes) >= _PROOF_ROWS or median(sizes) >= _SMALL_BATCH:
        return True
    role = case.setup.roles.get(case.column)
    unique = all(summary.distinct == summary.size for summary in case.summaries)
    sporadic = any(
        len({bool(p.columns[name].nulls) for p in profiles if name in p.columns}) == 2
        for name in profiles[-1].columns
    )
    return not sporadic or role in ("clock", "counter") or (role == "identifier" and unique)


def _why(evidence: Evidence) -> str:
    seen = seen_range(evidence.history, _signal(evidence.column))
    return {"0%": "never null", "100%": "always null"}.get(seen, f"{seen} null")


CHECK = banded(
    "null_share",
    "completeness",
    "The share of nulls. A column that was never null must stay so.",
    lambda case: [replace(_signal(case.column), strict=_proven(case))],
    _why,
    needs=lambda case: (),
    needs_values=False,
)
