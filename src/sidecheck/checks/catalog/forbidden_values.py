from pydantic import Field

from sidecheck.checks.check import Case, Check, Tolerant
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding


class ForbiddenValues(Tolerant):
    values: list[str | bool | int | float] = Field(min_length=1)


def _needs(case: Case[ForbiddenValues]) -> list[Measure]:
    values = case.settings.values
    labels = (v if isinstance(v, str) else str(v).lower().removesuffix(".0") for v in values)
    return [measure.among(case.column, labels)]


def _judge(case: Case[ForbiddenValues], profile: Profile) -> list[Finding]:
    rows = _needs(case)[0]
    return [case.counted(profile, rows, "hold a forbidden value", "no value is forbidden")]


CHECK = Check(
    "forbidden_values",
    "validity",
    "No value comes from a list.",
    "column",
    ForbiddenValues,
    _judge,
    _needs,
    shorthand="values",
    many=True,
)
