from collections.abc import Iterator
from math import log1p
from statistics import fmean
from typing import Any

from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Limits, Rule, Signal
from sidecheck.checks.expressions import mentioned, with_renamed
from sidecheck.checks.signals import amount_model, renaming
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.measure import NULL_GROUP
from sidecheck.reports import say

Groups = dict[str, tuple[float | None, int]]  # each label's value and rows


class Metric(Limits):
    sql: str = Field(description="an aggregate, such as `sum(quantity * price)`")
    by: str | None = Field(None, description="a column, for one series in each of its groups")


def _aggregate(case: Case[Metric]) -> Measure:
    return measure.aggregate(case.settings.sql, case.settings.by)


def _needs(case: Case[Metric]) -> list[Measure]:
    if case.settings.by:  # the summary decides whether the groups' labels may be shown
        return [_aggregate(case), measure.summary(case.settings.by)]
    return [_aggregate(case)]


def _usual_rows(case: Case[Metric], segment: tuple[str, str]) -> list[float]:
    """A group's rows in the recent batches that gave it a value."""
    position = case.history.index.get(case.series("value", segment))
    if position is None:
        return []
    sizes = case.history.sizes[:, position]
    return list(sizes[sizes > 0][-thresholds.RECENT :])


def _is_regular(case: Case[Metric], segment: tuple[str, str]) -> bool:
    """Whether every batch has the same number of rows in this group, as a table of totals does."""
    shares = case.past("rows", segment)[-thresholds.RECENT :]
    is_always_there = len(shares) >= thresholds.ENOUGH_BATCHES and bool(shares.all())
    return is_always_there and len(set(_usual_rows(case, segment))) == 1


def _has_enough_rows(case: Case[Metric], segment: tuple[str, str]) -> bool:
    is_large = fmean(_usual_rows(case, segment)) >= thresholds.SEGMENT_ROWS
    return is_large or _is_regular(case, segment)


def _value(case: Case[Metric], segment: tuple[str, str] | None, value: float, rows: int) -> Signal:
    key = case.series("value", segment)
    model = amount_model(case, key, "metric", thresholds.METRIC)
    # a small group is as noisy as a single value
    if model and segment and not _has_enough_rows(case, segment):
        model = amount_model(case, key, "metric", thresholds.SMALL_GROUP)
    if model and segment:  # few rows widen a band, so use the usual count if rows were lost
        rows = max(rows, int(min(_usual_rows(case, segment))))
    says, suspects = say("metric.value"), None
    if segment:
        by, label = segment
        says = say("metric.value of a group", by=by, label=label)
        suspects = measure.null(by) if label == NULL_GROUP else measure.among(by, [label])
    return Signal(
        "value", value, rows, model, lambda _: suspects, case.settings.limits, segment, says=says
    )


def _followed(case: Case[Metric], by: str, shares: dict[str, float]) -> list[str]:
    """The groups to follow: the usually largest. One that has long been gone makes room for another."""
    usual = dict(shares)
    # Batches in which the rule failed do not count, or a vanished group would be forgotten.
    rule, history = case.rule.id, case.history
    taught = [row for row in history.with_rows if rule not in history.entries[row].unaccepted]
    within = len(history) - min(taught[-thresholds.RECENT :], default=0)
    for key in case.history.of_rule(case.rule.id):
        if key.signal == "rows" and key.segment and key.segment[0] == by:
            recent = case.history.past(key)[-thresholds.RECENT :]
            if recent.any() and case.history.knows(key, within):
                usual[key.segment[1]] = float(recent.mean())
    return sorted(usual, key=lambda label: (-usual[label], label))[: thresholds.METRIC_GROUPS]


def _of_groups(case: Case[Metric], by: str, groups: Groups, size: int) -> list[Signal]:
    """The signals of a grouped metric.

    Limits apply to every group, but only followed ones get a band.
    """
    values = {label: value for label, (value, _) in groups.items() if value is not None}
    shares = {label: groups[label][1] / size for label in values}
    followed, signals = _followed(case, by, shares), []
    model = models.share("label", "down", of_mix=True)._replace(floor=thresholds.ONLY_IF_GONE)
    for label in followed:
        share = Signal("rows", shares.get(label, 0), size, model, segment=(by, label), unit="share")
        says = say("metric.rows" if share.value else "metric.absent", by=by, label=label)
        signals.append(share._replace(says=says, cause="mix", involves=(by,)))
    broken = [label for label, value in values.items() if _breaks_limits(case, value)]
    for label in dict.fromkeys([*followed, *broken[: thresholds.METRIC_GROUPS]]):
        if label in values:
            signals.append(_value(case, (by, label), values[label], groups[label][1]))
    return signals


def _blurred(
    case: Case[Metric], signals: list[Signal], told: dict[str, tuple[float, float]]
) -> Iterator[Signal]:
    """The signals with rounded values, for a private column.

    Limits are tested on exact ones elsewhere.
    """
    for signal in signals:
        label = signal.segment[1] if signal.segment else ""
        if signal.name != "value":
            yield signal
        elif label in told:
            (value, precision), model = told[label], None
            if signal.model and not signal.limits:  # a step to the next bin must not fail
                floor = thresholds.METRIC + log1p(2 * precision)
                model = amount_model(case, case.series("value", signal.segment), "metric", floor)
            remark = say("metric.blurred") if precision else None
            yield signal._replace(value=value, model=model, limits=None, remark=remark)


def _examine(case: Case[Metric], profile: Profile) -> Examined:
    wanted, sql, by = _aggregate(case), case.settings.sql, case.settings.by
    if wanted in profile.errors:
        yield case.finding("not checked", say("rule.error", rule=sql, error=profile.errors[wanted]))
    if case.is_slice or wanted not in profile.values:
        return
    groups: Groups = profile.get(wanted)
    signals = _of_groups(case, by, groups, profile.rows) if by else []
    value, rows = groups.get("", (None, 0))
    if not by and value is not None:
        signals.append(_value(case, None, value, rows))
    told = profile.get(measure.blurred(wanted))
    yield from signals if told is None else _blurred(case, signals, told)
    if told is not None and any(s.limits and _breaks_limits(case, s.value) for s in signals):
        yield case.finding("failed", say("metric.outside", sql=sql, ends=case.settings.limits))
        return
    for signal in signals:
        is_gone = signal.name == "rows" and not signal.value
        if is_gone and signal.segment and _is_regular(case, signal.segment):
            says = say("metric.gone", by=by, label=signal.segment[1])
            yield case.finding("failed", says, cause="mix", involves=(by,))
            return
    values = [signal for signal in signals if signal.name == "value"]
    banded = [signal for signal in values if signal.model]
    if not values:
        yield case.finding("not checked", say("metric.no value", sql=sql))
    elif not any(signal.model or signal.limits for signal in values):
        yield case.finding("not checked", say("metric.no band", sql=sql), waiting=True)
    elif len(banded) < len(groups) and not case.settings.limits:
        followed = {"followed": len(banded), "groups": len(groups)}
        yield case.finding("passed", say("metric.holds in some", sql=sql, **followed))
    else:
        yield case.finding("passed", say("metric.holds", sql=sql))


def _breaks_limits(case: Case[Metric], value: float) -> bool:
    low, high = case.settings.min, case.settings.max
    return (low is not None and value < low) or (high is not None and value > high)


def _renamed(settings: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return renaming("by")(settings, old, new) | {"sql": with_renamed(settings["sql"], old, new)}


def as_batch(name: str, value: float) -> tuple[Rule, Profile]:
    """A rule and a one-row profile for a number that a user has tracked."""
    values = {measure.aggregate(name, None): {"": (value, 1)}}
    return Rule(CHECK.name, name, Metric(sql=name)), Profile(1, {}, values)


CHECK = Check(
    "metric",
    "accuracy",
    "A number that you define, for the batch or each group, lies in its band or your limits.",
    "metric",
    Metric,
    _examine,
    _needs,
    shorthand="sql",
    blames_rows=False,
    lasting=True,
    cause="total",
    involves=lambda case: mentioned(case.settings.sql, case.columns),
    renamed=_renamed,
)
