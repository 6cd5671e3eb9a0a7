from dataclasses import replace
from math import exp, log

from sidecheck.checks.check import Case, Evidence
from sidecheck.checks.signals import Limits, Scale, Signal, banded, trait, trait_share
from sidecheck.measures import Profile
from sidecheck.reports import Reading

_LENGTH = Scale(lambda x: log(x + 0.5), lambda y: exp(y) - 0.5)


def _signals(case: Case[Limits]) -> list[Signal]:
    name, coded = case.column, case.setup.roles.get(case.column) == "identifier"
    length = "values have {} characters on average"

    def unfamiliar(reading: Reading, profile: Profile) -> bool:
        """Known labels in other proportions are no change of form."""
        batch, known = profile.summaries[name], set().union(*(s.counts for s in case.summaries))
        familiar = sum(n for label, n in batch.counts.items() if label in known) / batch.size
        return familiar < (1 if reading.high == 0 else 0.95)

    signals = [
        trait_share(name, "padded", "{} of values start or end with a space", 0.08, strict=True),
        trait_share(name, "lower", "{} of values hold lower case", 0.25, strict=True),
        trait_share(name, "upper", "{} of values hold upper case", 0.25, strict=True),
        trait_share(name, "garbled", "{} of values look wrongly decoded", 0.1, strict=True),
        trait_share(name, "digit", "{} of values hold a digit", 0.3),
        trait_share(name, "symbol", "{} of values hold punctuation", 0.25, strict=coded),
        Signal("length", trait(name, "length"), length, 0.25, _LENGTH, noise=0.2),
    ]
    return [replace(signal, confirmed=unfamiliar) for signal in signals]


def _why(evidence: Evidence) -> str | None:
    if evidence.kind != "text" or evidence.role == "clock":
        return None
    lower, upper = (any(s.traits[case] for s in evidence.summaries) for case in ("lower", "upper"))
    return "" if lower == upper else f"always {'lower' if lower else 'upper'} case"


CHECK = banded(
    "text_form",
    "validity",
    "Padding, case, broken encoding, digits, punctuation and length. What never came must not.",
    _signals,
    _why,
)
