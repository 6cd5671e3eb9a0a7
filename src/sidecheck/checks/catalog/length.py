from pydantic import Field, model_validator

from sidecheck.checks.check import Case, Check, Tolerant
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding, words


class Length(Tolerant):
    min: int | None = Field(None, ge=0)
    max: int | None = Field(None, ge=0, description="both ends are allowed")

    @model_validator(mode="after")
    def _bounded(self) -> "Length":
        if self.min is None and self.max is None:
            raise ValueError("a length needs min or max")
        return self


def _needs(case: Case[Length]) -> list[Measure]:
    ends = ((">=", case.settings.min), ("<=", case.settings.max))
    length = f"length(CAST({measure.quoted(case.column)} AS VARCHAR))"
    tests = (f"{length} {sign} {end}" for sign, end in ends if end is not None)
    return [measure.violates(" AND ".join(tests))]


def _judge(case: Case[Length], profile: Profile) -> list[Finding]:
    span = f"{words.between(case.settings.min, case.settings.max)} characters long"
    return [case.counted(profile, _needs(case)[0], f"are not {span}", f"values are {span}")]


CHECK = Check(
    "length",
    "validity",
    "Text has this many characters.",
    "column",
    Length,
    _judge,
    _needs,
    many=True,
)
