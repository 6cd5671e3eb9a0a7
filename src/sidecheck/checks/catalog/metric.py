from typing import Any

from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Limits, Rule, Signal
from sidecheck.checks.expressions import with_renamed
from sidecheck.checks.signals import amount_model, label_list, renaming
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, measure


class Metric(Limits):
    sql: str = Field(description="an aggregate, such as `sum(quantity * price)`")
    by: str | None = Field(None, description="a column, for one series in each of its groups")


def _needs(case: Case[Metric]) -> list[Measure]:
    return [measure.aggregate(case.settings.sql, case.settings.by)]


def _value(case: Case[Metric], label: str, value: float, rows: int) -> Signal:
    by, limits = case.settings.by, case.settings.limits
    segment = (by, label) if by else None
    past, model = case.past("value", segment), None
    if len(past) >= thresholds.LEAST_FOR_A_METRIC and (not by or rows >= thresholds.SEGMENT_ROWS):
        model = amount_model(past, thresholds.METRIC)
    says = f"it is {{}} for {by} {label_list([label])}" if by else "it is {}"
    suspects = measure.among(by, [label]) if by else None
    return Signal("value", value, rows, model, says, lambda _: suspects, limits, segment)


def _examine(case: Case[Metric], profile: Profile) -> Examined:
    (wanted,), by = _needs(case), case.settings.by
    if wanted in profile.errors:
        yield case.finding("not checked", f"{case.settings.sql}: {profile.errors[wanted]}")
    if case.is_slice or wanted not in profile.values:
        return
    groups: dict[str, tuple[float | None, int]] = profile.get(wanted)
    known = [key.segment[1] for key in case.history.of_rule(case.rule.key) if key.segment]
    largest = sorted(groups, key=lambda label: -groups[label][1])
    followed = list(dict.fromkeys([*known, *largest]))[: thresholds.METRIC_GROUPS]
    for label in followed if by else ():
        value, rows = groups.get(label, (None, 0))
        model = models.share("down", margin=thresholds.GONE, of_mix=True)
        says = f"{{}} of rows give it a value for {by} {label_list([label])}"
        share = (value is not None) * rows / profile.rows
        yield Signal(
            "rows", share, profile.rows, model, says, segment=(str(by), label), unit="share"
        )
    for label, (value, rows) in groups.items():
        if value is not None and (label in followed or _breaks_limits(case, value)):
            yield _value(case, label, value, rows)
        elif not by:
            yield case.finding("not checked", f"{case.settings.sql} has no value.")
    if len(groups) > len(followed) and not case.settings.limits:
        text = f"it has {len(groups):,} groups, of which {len(followed)} are followed."
        yield case.finding("notice", text)
    yield case.finding("passed", f"{case.settings.sql} is as expected")


def _breaks_limits(case: Case[Metric], value: float) -> bool:
    low, high = case.settings.min, case.settings.max
    return (low is not None and value < low) or (high is not None and value > high)


def _renamed(settings: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return renaming("by")(settings, old, new) | {"sql": with_renamed(settings["sql"], old, new)}


def as_batch(name: str, value: float) -> tuple[Rule, Profile]:
    """A number that a user has worked out, as a rule and a batch that has it."""
    values = {measure.aggregate(name, None): {"": (value, 1)}}
    return Rule(CHECK.name, name, Metric(sql=name)), Profile(1, {}, values)


CHECK = Check(
    "metric",
    "accuracy",
    "A number of your own, for the batch or for each group, in a learned band or fixed limits.",
    "metric",
    Metric,
    _examine,
    _needs,
    shorthand="sql",
    lasting=True,
    follows=("delivery", "volume", "copies"),
    renamed=_renamed,
)
