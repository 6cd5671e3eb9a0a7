"""Apply rules to a profile. Pure: the history is chosen elsewhere and handed in."""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from typing import Any

from sidecheck.checks import catalog
from sidecheck.checks.check import Case, Check, Rule, Setup, Tolerant
from sidecheck.checks.history import Observation, digest
from sidecheck.errors import first_line
from sidecheck.measures import Measure, Profile
from sidecheck.periods import Period
from sidecheck.reports import Finding

_MODULES = (f"{catalog.__name__}.{found.name}" for found in pkgutil.iter_modules(catalog.__path__))
CHECKS: dict[str, Check[Any]] = {
    check.name: check for check in (importlib.import_module(name).CHECK for name in _MODULES)
}


def cases(
    rules: Sequence[Rule], setup: Setup, period: Period, history: Sequence[Observation]
) -> list[Case[Any]]:
    shared: tuple[Any, ...] = setup, period, history, len(rules), digest(history)
    return [Case(rule, rule.settings, CHECKS[rule.check].dimension, *shared) for rule in rules]


def needs(cases: Iterable[Case[Any]]) -> list[Measure]:
    return [measure for case in cases for measure in CHECKS[case.rule.check].needs(case)]


def judge(cases: Sequence[Case[Any]], profile: Profile) -> list[Finding]:
    """Types go first, since a column of another type gives its other rules nothing to judge."""
    retyped: set[str | None] = set()
    findings: dict[int, list[Finding]] = {}
    for index, case in sorted(enumerate(cases), key=lambda pair: pair[1].rule.check != "type"):
        if _holds_without_values(case, profile):
            findings[index] = [case.finding("passed", "the column is empty, as it may be")]
            continue
        if obstacle := _obstacle(case, profile, retyped):
            findings[index] = [case.finding("not checked", obstacle)]
            continue
        try:
            findings[index] = list(CHECKS[case.rule.check].judge(case, profile))
        except Exception as error:  # one broken check must not stop the others
            reason = f"{case.rule.check} could not run: {first_line(error)}"
            findings[index] = [case.finding("not checked", reason)]
        retyped |= {found.column for found in findings[index] if found.cause == "retyped"}
    return [finding for index in range(len(cases)) for finding in findings[index]]


def _holds_without_values(case: Case[Any], profile: Profile) -> bool:
    column = profile.columns.get(case.rule.column or "")
    if column is None or case.column not in case.setup.may_be_empty:
        return False
    return isinstance(case.settings, Tolerant) and column.nulls == profile.rows > 0


def _obstacle(case: Case[Any], profile: Profile, retyped: set[str | None]) -> str | None:
    check, name = CHECKS[case.rule.check], case.rule.column
    if name is not None and name not in profile.columns:
        return "the column is missing."
    if not profile.rows and (check.needs_values or name is not None):
        return "the batch is empty."
    if name is not None and check.needs_values:
        if profile.columns[name].nulls == profile.rows:
            return "the column has no values."
        if name in retyped:
            return "the column has another type."
    return None
