from pydantic import Field

from sidecheck.checks.check import Case, Check, Tolerant
from sidecheck.measures import Profile, measure
from sidecheck.reports import Finding


class RowRule(Tolerant):
    expect: str = Field(description="a SQL condition on one row; null does not break it")


def _judge(case: Case[RowRule], profile: Profile) -> list[Finding]:
    expect = case.settings.expect
    return [case.counted(profile, measure.violates(expect), f"break {expect}", expect)]


CHECK = Check(
    "sql",
    "consistency",
    "A hand-written condition holds for every row, such as `shipped_at >= ordered_at`.",
    "table",
    RowRule,
    _judge,
    lambda case: [measure.violates(case.settings.expect)],
    shorthand="expect",
    many=True,
)
