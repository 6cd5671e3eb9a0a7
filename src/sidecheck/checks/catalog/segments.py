from collections.abc import Iterator, Sequence
from math import exp, log

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import RATIO, Limits, Signal, banded
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Reading

_MOST_COLUMNS = 40
_EMPTIED = 0.85
_BUNCHED = 0.6


def _wanted(column: str, segments: Sequence[str]) -> list[Measure]:
    return [measure.by_segment(segment, column) for segment in segments if segment != column]


def _needs(case: Case[Limits]) -> list[Measure]:
    return _wanted(case.column, case.setup.segments)


def _size(case: Case[Limits], wanted: Measure, part: str, says: str) -> Signal:
    def read(seen: Observation) -> float | None:
        value = (seen.profile.values.get(wanted.key) or {}).get(part)
        return None if value is None else exp(value)

    def sizeable(reading: Reading, profile: Profile) -> bool:
        """Ratios mean nothing while a level drifts across zero."""
        signs = [
            s.traits.get("negative", 0) for s in (*case.summaries, profile.summaries[case.column])
        ]
        return max(signs) - min(signs) < 0.1 or 0 < min(signs) <= max(signs) < 1

    return Signal(
        f"{part} by {wanted.columns[0]}",
        read,
        f"one {wanted.columns[0]}'s values are {{}} times {says}",
        log(3),
        RATIO,
        sides="up",
        prior=log(3),
        caution=1.8,
        confirmed=sizeable,
        suspects=lambda reading: measure.outermost(wanted, part),
    )


def _emptied(case: Case[Limits], wanted: Measure) -> Signal:
    segment = wanted.columns[0]

    def read(seen: Observation) -> float | None:
        value: float | None = (seen.profile.values.get(wanted.key) or {}).get("nulls")
        return value if value is None or value >= _EMPTIED else 0

    def unheard_of(reading: Reading, profile: Profile) -> bool:
        """A station that has lost one of its instruments before may lose any of them."""
        return not any(
            (seen.profile.get(measure.by_segment(segment, name)) or {}).get("nulls", 0) >= _BUNCHED
            for name, role in case.setup.roles.items()
            for seen in (case.history if role == "measure" else ())
            if ("segments", name) not in seen.failed
        )

    return Signal(
        f"emptied {segment}",
        read,
        f"one {segment} has {{}} more nulls than the others",
        1,
        unit="share",
        sides="up",
        strict=True,
        confirmed=unheard_of,
        suspects=lambda reading: measure.outermost(wanted, "nulls"),
    )


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    for wanted in _needs(case):
        yield _size(case, wanted, "above", "the others'")
        yield _size(case, wanted, "below", "below the others'")
        yield _emptied(case, wanted)


def _candidates(evidence: Evidence) -> list[Measure]:
    roles = evidence.setup.roles
    measures = [name for name, role in roles.items() if role == "measure"][:_MOST_COLUMNS]
    varies = any(summary.distinct > 1 for summary in evidence.summaries)
    suits = evidence.column in measures and varies
    return _wanted(evidence.column, evidence.setup.segments) if suits else []


def _why(evidence: Evidence) -> str | None:
    return "" if any(evidence.values(wanted) for wanted in _candidates(evidence)) else None


CHECK = banded(
    "segments",
    "accuracy",
    "No one segment, such as a sensor, stands further from the others than usual, in size or nulls.",
    _signals,
    _why,
    needs=_needs,
    candidates=_candidates,
)
