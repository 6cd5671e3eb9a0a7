from pydantic import Field, model_validator

from sidecheck.checks.check import Case, Check
from sidecheck.checks.signals import Limits, Signal, judge_signals
from sidecheck.measures import Profile, measure
from sidecheck.reports import Finding


class Mean(Limits):
    min: float | None = None
    max: float | None = Field(None, description="both ends are allowed")

    @model_validator(mode="after")
    def _bounded(self) -> "Mean":
        if self.min is None and self.max is None:
            raise ValueError("a mean needs min or max")
        return self


def _judge(case: Case[Mean], profile: Profile) -> list[Finding]:
    summary = profile.summaries.get(case.column)
    if summary is None or (mean := summary.mean) is None:
        return [case.finding("not checked", "only a measure that is not sensitive has a mean.")]
    return [judge_signals(case, profile, [Signal("mean", lambda seen: mean, "the mean is {}", 0)])]


CHECK = Check(
    "mean",
    "accuracy",
    "The mean lies within fixed limits.",
    "column",
    Mean,
    _judge,
    lambda case: [measure.summary(case.column)],
    many=True,
)
