from pydantic import Field, model_validator

from sidecheck.checks.check import Case, Check, Examined, Limits, Signal
from sidecheck.measures import Profile, measure
from sidecheck.reports import Reading, say


class Mean(Limits):
    min: float | None = None
    max: float | None = Field(None, description="both ends are allowed")

    @model_validator(mode="after")
    def _bounded(self) -> "Mean":
        if self.limits is None:
            raise ValueError("a mean needs min or max")
        return self


def _examine(case: Case[Mean], profile: Profile) -> Examined:
    mean, rule = profile.get(measure.mean(case.column)), case.settings
    holds = say("mean.holds", ends=rule.limits)
    if mean is None:
        yield case.finding("not checked", say("mean.no numbers"))
    elif mean == profile.summaries[case.column].mean:
        yield Signal("mean", mean, limits=rule.limits)
        yield case.finding("passed", holds)
    # the exact mean is private, so no reading is kept
    elif Reading("mean", mean, rule.min, rule.max).is_outside:
        yield case.finding("failed", say("mean.outside", ends=rule.limits))
    else:
        yield case.finding("passed", holds)


CHECK = Check(
    "mean",
    "accuracy",
    "The mean lies within fixed limits.",
    "column",
    Mean,
    _examine,
    lambda case: [measure.summary(case.column)],
    many=True,
    cause="level",
)
