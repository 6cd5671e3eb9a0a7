from pydantic import Field

from sidecheck.checks.check import Case, Check, Tolerant
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding


class RowRule(Tolerant):
    expect: str = Field(description="a SQL condition on one row; null does not break it")
    exact: bool = Field(False, description="floats get no allowance for rounding")


def _needs(case: Case[RowRule]) -> list[Measure]:
    """The rows that break the rule, then those that keep it. For the others it is null."""
    expect, exact = case.settings.expect, case.settings.exact
    if case.settings.share_of == "rows":
        return [measure.violates(expect, exact)]
    return [measure.violates(expect, exact), measure.violates(f"NOT ({expect}\n)", exact)]


def _judge(case: Case[RowRule], profile: Profile) -> list[Finding]:
    expect, needs = case.settings.expect, _needs(case)
    nulls = profile.rows - sum(profile.get(rows) or 0 for rows in needs)
    return [case.counted(profile, needs[0], f"break {expect}", expect, nulls)]


CHECK = Check(
    "sql",
    "consistency",
    "A hand-written condition holds for every row, such as `shipped_at >= ordered_at`.",
    "table",
    RowRule,
    _judge,
    _needs,
    shorthand="expect",
    many=True,
)
