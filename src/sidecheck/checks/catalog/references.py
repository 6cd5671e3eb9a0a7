from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Tolerant
from sidecheck.checks.signals import rows_at_fault
from sidecheck.measures import Measure, Profile, measure


class References(Tolerant):
    contract: str = Field(
        description="its table, or its latest files up to this period, hold the keys"
    )
    column: str | None = Field(None, description="by default, the column of the same name")
    source: str | None = Field(
        None, pattern=r"^[^@]*$", description="a path to read the keys from, if not its last files"
    )


def _needs(case: Case[References]) -> list[Measure]:
    rule = case.settings
    key = rule.column or case.column
    return [measure.orphans(case.column, rule.contract, key, rule.source, rule.where)]


def _examine(case: Case[References], profile: Profile) -> Examined:
    target = f"{case.settings.column or case.column} of {case.settings.contract}"
    fault, rule = f"hold a value that is no {target}", f"every value is a {target}"
    (orphans,) = _needs(case)
    if orphans not in profile.values | profile.errors:
        text = f"{rule}: {case.settings.contract} has no checked batch yet."
        return [case.finding("not checked", text, waiting=True)]
    return rows_at_fault(case, profile, orphans, fault, rule)


CHECK = Check(
    "references",
    "integrity",
    "A foreign key: every value exists in a column of another contract's batch.",
    "column",
    References,
    _examine,
    _needs,
    shorthand="contract",
    relates=True,
)
