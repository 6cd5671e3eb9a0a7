from pydantic import Field, model_validator

from sidecheck.checks.check import Case, Check
from sidecheck.checks.signals import Limits
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding, Reading, words


class Upstream(Limits):
    contract: str = Field(description="the ratio to this contract's batch is 1, or min to max")
    total: str | None = Field(None, description="compare this column's sum, not the rows")
    keys: str | None = Field(None, description="compare this column's number of distinct values")

    @model_validator(mode="after")
    def _one_subject(self) -> "Upstream":
        if self.total and self.keys:
            raise ValueError("give total or keys, and write a second rule for the other")
        return self


def _needs(case: Case[Upstream]) -> list[Measure]:
    own = [measure.summary(name) for name in (case.settings.total, case.settings.keys) if name]
    return [measure.upstream(case.settings.contract), *own]


def _judge(case: Case[Upstream], profile: Profile) -> list[Finding]:
    rule, wanted = case.settings, _needs(case)[0]
    part = f"total {rule.total}" if rule.total else f"keys {rule.keys}" if rule.keys else "rows"
    name = f"{part} over {rule.contract}"
    if (ratio := (profile.get(wanted) or {}).get(part)) is None:
        reason = profile.errors.get(wanted.key, "it is not known exactly for both batches.")
        return [
            case.finding("not checked", f"{name}: {reason}", waiting=wanted.key in profile.errors)
        ]
    low, high = (1, 1) if rule.min is None and rule.max is None else (rule.min, rule.max)
    within = (low is None or ratio >= low - 1e-9) and (high is None or ratio <= high + 1e-9)
    allowed = words.between(low, high)
    text = f"The ratio of {name} is {words.number(ratio, 9)}, where {allowed} is allowed."
    readings = (Reading(name, ratio, low, high),)
    return [case.finding("passed" if within else "failed", text, readings=readings)]


CHECK = Check(
    "upstream",
    "consistency",
    "The rows, a total or the number of keys keep a fixed ratio to another contract's batch.",
    "table",
    Upstream,
    _judge,
    _needs,
    shorthand="contract",
    many=True,
)
