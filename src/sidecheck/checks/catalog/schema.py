from collections.abc import Iterator

from sidecheck.checks.check import Case, Check, Settings
from sidecheck.errors import closest
from sidecheck.measures import Profile
from sidecheck.reports import Finding


def _problems(case: Case[Settings], profile: Profile) -> Iterator[Finding]:
    setup = case.setup
    new = [name for name in profile.columns if name not in setup.roles]
    for name in setup.roles:
        if name not in profile.columns and name not in setup.optional | setup.excluded:
            close = closest(name, new)
            hint = "" if close is None else f' Was it renamed to "{close}"?'
            yield case.finding("failed", f"the column is missing.{hint}", column=name)
    for name in new:
        yield case.finding("failed", "the column is new.", column=name)
    for name in profile.repeated_names:
        yield case.finding("failed", "several columns have this name.", column=name)
    usual = case.past[-1].profile.columns if case.past else setup.roles
    if [n for n in usual if n in profile.columns] != [n for n in profile.columns if n in usual]:
        yield case.finding("notice", "The columns come in a new order.")


def _judge(case: Case[Settings], profile: Profile) -> list[Finding]:
    return list(_problems(case, profile)) or [case.finding("passed", "The columns are as listed")]


CHECK = Check(
    "schema",
    "consistency",
    "No column is missing, new or there twice. A new order is a notice.",
    "table",
    Settings,
    _judge,
    fit=lambda evidence: [(Settings(), "")],
    learns=True,
    needs_values=False,
)
