"""Find the rule that would turn a notice into a failure."""

from typing import Any

from sidecheck.checks.check import Case, Limits, Pin, Tolerant
from sidecheck.reports import Finding


def _is_a_first(case: Case[Any], notice: Finding) -> bool:
    """Whether the share that the rule's `max` would limit has been 0 until now, as with a first null."""
    limited = next((reading for reading in notice.readings if reading.unit != "fact"), None)
    if limited is None or limited.unit != "share" or limited.segment or not limited.value:
        return False
    past = case.past(limited.name)
    return len(past) > 0 and not past.any()


def pin_for(case: Case[Any], notice: Finding) -> Pin:
    """An exact rule if there is one, or else a strict band.

    Unlike fixed limits, a band follows the calendar.
    """
    name, is_demoted = case.rule.check, case.settings.severity == "notice"
    exact: dict[str, Any] = {"pinned": True} | ({"severity": "fail"} if is_demoted else {})
    if case.check.pin and (own := case.check.pin(case, notice)):
        return own[0], own[1] | exact
    if isinstance(case.settings, Tolerant) or (is_demoted and case.rule.pinned):
        return name, exact
    if isinstance(case.settings, Limits) and _is_a_first(case, notice):
        return name, {"max": 0} | exact
    return name, {"severity": "strict"}
