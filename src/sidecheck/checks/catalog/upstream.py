from pydantic import Field, model_validator

from sidecheck.checks.check import Case, Check, Limits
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
        if self.where:
            raise ValueError("it compares whole batches, and takes no where")
        return self


def _needs(case: Case[Upstream]) -> list[Measure]:
    own = [measure.summary(name) for name in (case.settings.total, case.settings.keys) if name]
    return [measure.upstream(case.settings.contract), *own]


def _examine(case: Case[Upstream], profile: Profile) -> list[Finding]:
    rule, wanted = case.settings, _needs(case)[0]
    part = f"total {rule.total}" if rule.total else f"keys {rule.keys}" if rule.keys else "rows"
    name = f"{part} over {rule.contract}"
    if wanted not in profile.values | profile.errors:
        text = f"{name}: {rule.contract} has no checked batch for this period and run yet."
        return [case.finding("not checked", text, waiting=True)]
    ratio = (profile.get(wanted) or {}).get(part)
    if ratio is None:
        reason = profile.errors.get(wanted, "it is not known exactly for both batches.")
        return [case.finding("not checked", f"{name}: {reason}")]
    low, high = (1, 1) if rule.min is None and rule.max is None else (rule.min, rule.max)
    within = (low is None or ratio >= low - 1e-9) and (high is None or ratio <= high + 1e-9)
    allowed = words.between(low, high)
    text = f"The ratio of {name} is {words.number(ratio, 9)}, where {allowed} is allowed."
    readings = (Reading(name, ratio, low, high),)
    if within:
        return [case.finding("passed", f"The ratio of {name} is {allowed}", readings=readings)]
    return [case.finding("failed", text, readings=readings)]


CHECK = Check(
    "upstream",
    "consistency",
    "The rows, a total or the number of keys keep a fixed ratio to another contract's batch.",
    "table",
    Upstream,
    _examine,
    _needs,
    shorthand="contract",
    many=True,
    relates=True,
)
