from typing import Any

from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Tolerant
from sidecheck.checks.expressions import mentioned, with_renamed
from sidecheck.checks.signals import rows_at_fault
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import say


class RowRule(Tolerant):
    expect: str = Field(
        description="on one row, such as `shipped_at >= ordered_at`; null does not break it"
    )
    exact: bool = Field(False, description="floats get no allowance for rounding")


def _needs(case: Case[RowRule]) -> list[Measure]:
    """The rows that break the rule and, if nulls are left out of the share, those that keep it."""
    expect, exact = case.settings.expect, case.settings.exact
    if case.settings.share_of == "rows":
        return [measure.violates(expect, exact)]
    return [measure.violates(expect, exact), measure.violates(f"NOT ({expect}\n)", exact)]


def _examine(case: Case[RowRule], profile: Profile) -> Examined:
    expect, needs = case.settings.expect, _needs(case)
    nulls = profile.rows - sum(profile.get(rows) or 0 for rows in needs)
    broken, holds = say("sql.broken", expect=expect), say("text", text=expect)
    return rows_at_fault(case, profile, needs[0], broken, holds, nulls)


def _renamed(settings: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return settings | {"expect": with_renamed(settings["expect"], old, new)}


CHECK = Check(
    "sql",
    "consistency",
    "A hand-written SQL condition holds for every row.",
    "table",
    RowRule,
    _examine,
    _needs,
    shorthand="expect",
    many=True,
    terms=lambda settings: settings.expect,
    involves=lambda case: mentioned(case.settings.expect, case.columns),
    renamed=_renamed,
)
