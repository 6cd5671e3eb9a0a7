from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Tolerant
from sidecheck.checks.signals import listed_values, rows_at_fault
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import say


class ForbiddenValues(Tolerant):
    values: list[str | bool | int | float] = Field(min_length=1)


def _needs(case: Case[ForbiddenValues]) -> list[Measure]:
    return [measure.among(case.column, listed_values(case.settings.values))]


def _examine(case: Case[ForbiddenValues], profile: Profile) -> Examined:
    broken, holds = say("forbidden_values.broken"), say("forbidden_values.holds")
    return rows_at_fault(case, profile, _needs(case)[0], broken, holds)


CHECK = Check(
    "forbidden_values",
    "validity",
    "No value is one of those listed.",
    "column",
    ForbiddenValues,
    _examine,
    _needs,
    shorthand="values",
    many=True,
    forbids=True,
)
