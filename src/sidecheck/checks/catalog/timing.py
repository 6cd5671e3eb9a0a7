from collections.abc import Callable, Iterator
from datetime import datetime

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.history import Observation, since_accepted
from sidecheck.checks.signals import Limits, Signal, banded, series_of
from sidecheck.measures import measure
from sidecheck.reports.words import EPOCH


def _seconds(moment: datetime) -> float:
    return (moment - EPOCH).total_seconds()


def _hours(
    column: str, offset: Callable[[float, float], float]
) -> Callable[[Observation], float | None]:
    """`offset` gets the hours from the period's start to the first time, and its end to the last."""

    def read(seen: Observation) -> float | None:
        summary, period = seen.profile.summaries.get(column), seen.period
        if not (summary and summary.quantiles and period):
            return None
        first, last = summary.ends
        return offset((first - _seconds(period.start)) / 3600, (last - _seconds(period.end)) / 3600)

    return read


def _outside(first: float, last: float) -> float:
    return max(-first, last + 1 / 3600, 0) if first < 0 or last >= 0 else 0


def _signals(case: Case[Limits]) -> Iterator[Signal]:
    name, length = case.column, case.period.days * 24
    start, end = _seconds(case.period.start), _seconds(case.period.end)
    floor = 0.25 * length
    signals = [
        Signal(
            "outside",
            _hours(name, _outside),
            "times reach {} outside the period",
            floor,
            unit="hours",
            sides="up",
            strict=True,
            sliceable=False,
            suspects=lambda reading: measure.outside(name, start, end - 1e-6),
        ),
        *(
            Signal(title, _hours(name, offset), says, floor, unit="hours", sliceable=False)
            for title, offset, says in (
                ("last", lambda _, last: -last, "the last time is {} before the period's end"),
                ("first", lambda first, _: first, "the first time is {} after the period's start"),
            )
        ),
    ]
    past = since_accepted(case.past, case.rule.key)
    for signal in signals:
        values = [value for _, value in series_of(past, signal)] or [0]
        # Birthdays and due dates do not move with the period.
        steady = len(values) > 3 and max(values) - min(values) <= length
        if steady or max(map(abs, values)) <= length:
            yield signal


def _why(evidence: Evidence) -> str | None:
    if evidence.kind != "timestamp" or not any(s.quantiles for s in evidence.summaries):
        return None
    read = _hours(evidence.column, _outside)
    inside = {read(seen) for seen in evidence.history if not seen.is_slice} == {0}
    return "always inside its period" if inside else ""


CHECK = banded(
    "timing",
    "timeliness",
    "Times sit in the period as they usually do, which shows a partial day or a shifted clock.",
    _signals,
    _why,
)
