from collections.abc import Iterator, Sequence
from math import exp, log

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import LINEAR, Limits, Scale, Signal, banded
from sidecheck.measures import Measure, measure

_MOST_COLUMNS = 40
_RATIO = Scale(log, lambda y: exp(min(y, 300)))


def _wanted(column: str, segments: Sequence[str]) -> list[Measure]:
    return [measure.by_segment(segment, column) for segment in segments if segment != column]


def _needs(case: Case[Limits]) -> list[Measure]:
    return _wanted(case.column, case.setup.segments)


def _signal(wanted: Measure, part: str, says: str, floor: float) -> Signal:
    nulls = part == "nulls"

    def read(seen: Observation) -> float | None:
        value: float | None = (seen.profile.values.get(wanted.key) or {}).get(part)
        return value if value is None or nulls else exp(value)

    segment = wanted.columns[0]
    return Signal(
        f"{part} by {segment}",
        read,
        says.replace("{by}", segment),
        floor,
        LINEAR if nulls else _RATIO,
        "share" if nulls else "number",
        sides="up",
        prior=floor,
        suspects=lambda reading: measure.outermost(wanted, part),
    )


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    for wanted in _needs(case):
        yield _signal(wanted, "above", "one {by}'s values are {} times the others'", log(3))
        yield _signal(wanted, "below", "one {by}'s values are {} times below the others'", log(3))
        yield _signal(wanted, "nulls", "one {by} has {} more nulls than the others", 0.7)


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
