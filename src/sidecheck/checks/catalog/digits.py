from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.signals import Limits, Signal, banded, trait


def _signals(case: Case[Limits]) -> list[Signal]:
    floor = 1.2 if case.setup.roles[case.column] == "counter" else 0.9  # 999 is followed by 1000
    return [
        Signal("digits", trait(case.column, "digits"), "values have {} digits on average", floor),
        Signal(
            "most digits",
            trait(case.column, "most_digits"),
            "the longest value has {} digits",
            1.2,
            sides="up",
            prior=1.2,
        ),
    ]


def _why(evidence: Evidence) -> str | None:
    hidden = (
        evidence.role in ("identifier", "counter") or evidence.column in evidence.setup.sensitive
    )
    return "" if hidden and evidence.kind in ("integer", "decimal") else None


CHECK = banded(
    "digits", "validity", "The length of numbers whose values are not kept.", _signals, _why
)
