from dataclasses import replace

from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Tolerant
from sidecheck.checks.signals import rows_at_fault
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import say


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
    orphans = measure.orphans(case.column, rule.contract, key, rule.source, rule.where)
    return [orphans, measure.part(rule.where, [])] if rule.where and rule.tolerate else [orphans]


def _examine(case: Case[References], profile: Profile) -> Examined:
    target = {"key": case.settings.column or case.column, "contract": case.settings.contract}
    broken, holds = say("references.broken", **target), say("references.holds", **target)
    orphans, *part = _needs(case)
    # the tolerated share is of the rows that `where` keeps
    if part and (kept := profile.get(part[0])):
        profile = replace(profile, rows=kept.rows, columns=kept.columns)
    if orphans not in profile.values | profile.errors:
        says = say("references.no batch", rule=holds, contract=case.settings.contract)
        return [case.finding("not checked", says, waiting=True)]
    return rows_at_fault(case, profile, orphans, broken, holds)


CHECK = Check(
    "references",
    "integrity",
    "A foreign key: every value exists in a column of another contract's batch.",
    "column",
    References,
    _examine,
    _needs,
    shorthand="contract",
    cause="orphans",
    relates=True,
    reads_tables=True,
)
