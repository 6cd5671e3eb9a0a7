from pydantic import Field

from sidecheck.checks.check import Case, Check, Tolerant
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding


class References(Tolerant):
    contract: str = Field(description="its latest delivery up to this period holds the keys")
    column: str | None = Field(None, description="by default, the column of the same name")
    source: str | None = Field(
        None, pattern=r"^[^@]*$", description="a path to read the keys from, if not its last files"
    )


def _needs(case: Case[References]) -> list[Measure]:
    rule = case.settings
    return [measure.orphans(case.column, rule.contract, rule.column or case.column, rule.source)]


def _judge(case: Case[References], profile: Profile) -> list[Finding]:
    target = f"{case.settings.column or case.column} of {case.settings.contract}"
    fault, rule = f"hold a value that is no {target}", f"every value is a {target}"
    return [case.counted(profile, _needs(case)[0], fault, rule)]


CHECK = Check(
    "references",
    "integrity",
    "A foreign key: every value exists in a column of another contract's batch.",
    "column",
    References,
    _judge,
    _needs,
    shorthand="contract",
)
