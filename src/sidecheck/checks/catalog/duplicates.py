from sidecheck.checks.check import Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import banded, seen_range, share_signal
from sidecheck.measures import measure

_ROWS = measure.duplicates()


def _read(seen: Observation) -> float | None:
    count = seen.profile.get(_ROWS)
    return None if count is None or not seen.profile.rows else count / seen.profile.rows


_SIGNAL = share_signal(
    "duplicates",
    _read,
    "{} of rows are exact copies of another",
    floor=0.1,
    sides="up",
    strict=True,
    suspects=lambda reading: _ROWS,
)


def _why(evidence: Evidence) -> str:
    return f"{seen_range(evidence.history, _SIGNAL)} duplicates"


CHECK = banded(
    "duplicates",
    "integrity",
    "The share of rows that copy another in every column.",
    lambda case: [_SIGNAL],
    _why,
    scope="table",
    needs=lambda case: [_ROWS],
    candidates=lambda evidence: [_ROWS],
)
