"""What changed between two versions of a contract, and whether that could break its consumers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import gt, lt
from typing import Any, get_args

from sidecheck.checks import CHECKS, METRIC, Check, Rule
from sidecheck.checks.check import Limits, Tolerant, Unique
from sidecheck.contract.editor import at, brief, spelled
from sidecheck.contract.model import Contract, Severity
from sidecheck.detection.thresholds import Sensitivity
from sidecheck.periods import delay
from sidecheck.reports import RuleId

_BY_STRICTNESS = ("notice", "lenient", "fail", "strict")


@dataclass(frozen=True)
class Change:
    text: str
    breaking: bool


def _is_beyond(old: Any, new: Any, sign: Callable[[Any, Any], bool]) -> bool:
    """Whether a bound has moved outwards. A change between a number and a time counts too."""
    if old is None or new is None:
        return old is not None
    return isinstance(old, str) != isinstance(new, str) or sign(new, old)


def _looser(check: Check[Any], name: str, old: Any, new: Any) -> bool:
    """Whether a rule's setting now allows data that it rejected before. If unsure, it says yes."""
    if old == new or name == "pinned":
        return False
    match name:
        case "tolerate" if old is None:  # the tolerance was learned
            return bool(new)
        case "min" | "above":
            return _is_beyond(old, new, lt)
        case "max" | "below" | "tolerate":
            return _is_beyond(old, new, gt)
        case "values" if check.forbids:
            return not set(old) <= set(new)
        case "values":
            return not set(new) <= set(old)
        case "within" if not issubclass(check.settings, Unique):
            return delay(new) > delay(old)
        case "within":
            return bool(new == "period" or old == "table")
        case "severity":
            return _BY_STRICTNESS.index(new) < _BY_STRICTNESS.index(old)
        case "where":
            return new is not None
        case "kind":
            return (old, new) != ("decimal", "integer")
    return True


def _has_lost_its_band(was: Rule, now: Rule) -> bool:
    """Whether fixed limits have replaced a learned band. Only `max: 0` is sure to be as strict."""
    before, after = was.settings, now.settings
    if not isinstance(before, Limits) or not isinstance(after, Limits):
        return False
    had_a_band = (CHECKS[was.check].learns or CHECKS[was.check] is METRIC) and not before.limits
    return had_a_band and after.limits is not None and after.max != 0


def _is_loosened(was: Rule, now: Rule) -> bool:
    if was.settings.severity == "notice":
        return False
    if was.pinned and not now.pinned and isinstance(now.settings, Tolerant):
        return True  # a fitted rule learns to tolerate a few violations
    check = CHECKS[was.check]
    settings = (_looser(check, k, value, getattr(now.settings, k)) for k, value in was.settings)
    return any(settings) or _has_lost_its_band(was, now)


def _is_a_looser_setting(name: str, old: Any, new: Any) -> bool:
    """Whether a setting of the contract's header, or of a column, has become less strict."""
    match name:
        case "sensitivity":
            return get_args(Sensitivity).index(new) < get_args(Sensitivity).index(old)
        case "severity" if old in get_args(Severity):  # fewer alert routes match a lower severity
            return get_args(Severity).index(new) < get_args(Severity).index(old)
        case "closed" | "peaks":
            return not set(new) <= set(old)
        case "segments" | "parents":
            return not set(old) <= set(new)
        case "due":  # if unset, the due time is learned
            return old is not None and (new is None or new > old)
        case "revisit":
            return bool(new < old)
        case "where" | "holidays":
            return new is not None
        case "name" | "every" | "source":
            return old is not None
        case "timezone":
            return True
        case "optional" | "may_be_empty":
            return bool(new)
        case "role":  # the role decides whether totals and segments are monitored
            return bool(old in ("measure", "category"))
    return False


def with_implied(contract: Contract) -> dict[RuleId, Rule]:
    """A contract's rules, plus those that every log has implicitly unless they are switched off."""
    rules = {rule.id: rule for rule in contract.rules}
    column = (contract.header.source and contract.header.source.time_column) or ""
    for check in CHECKS.values():
        if check.implied and at(contract.values, ("table", check.name)) is None:
            rules.setdefault(RuleId(check.name, None), check.implied([], column))
    return rules


def _by_id(old: Contract, new: Contract) -> tuple[dict[RuleId, Rule], dict[RuleId, Rule]]:
    """Both contracts' rules by id.

    A rule whose `where` was edited is listed under its earlier id, if the match is unambiguous.
    """
    before, after = with_implied(old), with_implied(new)
    for id_ in before.keys() - after.keys():
        gone = [other for other in before.keys() - after.keys() if other[:2] == id_[:2]]
        come = [other for other in after.keys() - before.keys() if other[:2] == id_[:2]]
        if len(gone) == len(come) == 1 and before[id_].where != after[come[0]].where:
            after[id_] = after.pop(come[0])
    return before, after


def _settings(rule: Rule) -> str:
    return spelled(brief(rule.check, rule.settings))


def _rule_changes(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = _by_id(old, new)
    for identity in before | after:
        check, column, _ = identity
        if (
            CHECKS[check].scope == "column"
            and column is not None
            and not (old.columns.get(column) and new.columns.get(column))
        ):
            continue
        name = check if column is None else f"{column}: {check}"
        was, now = before.get(identity), after.get(identity)
        if was is None:
            yield Change(f"{name} is new: {_settings(after[identity])}", False)
        elif now is None:
            is_advisory = CHECKS[check].is_distance and not was.pinned
            promised = was.settings.severity != "notice" and not is_advisory
            yield Change(f"{name} is gone", promised)
        elif was.settings != now.settings:
            text = f"{name} was {_settings(was)}, is {_settings(now)}"
            yield Change(text, _is_loosened(was, now))


def compare(old: Contract, new: Contract) -> list[Change]:
    """The changes between two contracts. A breaking change withdraws a guarantee to consumers."""
    changes = []
    for name in old.columns | new.columns:
        was, now = old.columns.get(name), new.columns.get(name)
        if was and not now:
            changes.append(Change(f"{name}: the column is gone or excluded", True))
        elif now and not was:
            changes.append(Change(f"{name}: the column is new", False))
        elif was and now and was != now:
            changed = {key: value for key, value in now if value != getattr(was, key)}
            text = ", ".join(f"{key} is {spelled(value)}" for key, value in changed.items())
            looser = any(_is_a_looser_setting(k, getattr(was, k), v) for k, v in changed.items())
            changes.append(Change(f"{name}: {text}", looser))
    for name, value in new.header:
        if name not in ("format", "fitted", "dbt") and value != (
            earlier := getattr(old.header, name)
        ):
            breaking = _is_a_looser_setting(name, earlier, value)
            before, after = (spelled((own.inherited | own.values).get(name)) for own in (old, new))
            changes.append(Change(f"{name} was {before}, is {after}", breaking))
    return [*changes, *_rule_changes(old, new)]
