from dataclasses import replace

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.signals import Limits, Signal, banded, trait
from sidecheck.measures import Profile
from sidecheck.reports import Reading


def _signals(case: Case[Limits]) -> list[Signal]:
    def beyond_counting(reading: Reading, profile: Profile) -> bool:
        """A counter gains its digits one at a time."""
        last = [
            s
            for seen in case.past
            if not seen.is_slice and (s := seen.profile.summaries.get(case.column))
        ]
        counts = case.setup.roles[case.column] == "counter" or all(
            s.size == s.distinct for s in last
        )
        traits = last[-1].traits if last else {}
        return (
            not counts
            or not traits.get("digits", 0) <= reading.value <= traits.get("most_digits", 0) + 1
        )

    average = Signal(
        "digits", trait(case.column, "digits"), "values have {} digits on average", 0.9
    )
    most = Signal(
        "most digits", trait(case.column, "most_digits"), "the longest value has {} digits", 1.2
    )
    return [
        replace(average, confirmed=beyond_counting),
        replace(most, sides="up", prior=1.2, confirmed=beyond_counting),
    ]


def _why(evidence: Evidence) -> str | None:
    hidden = (
        evidence.role in ("identifier", "counter") or evidence.column in evidence.setup.sensitive
    )
    return "" if hidden and evidence.kind in ("integer", "decimal") else None


CHECK = banded(
    "digits", "validity", "The length of numbers whose values are not kept.", _signals, _why
)
