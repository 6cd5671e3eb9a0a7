from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from sidecheck.checks.check import Case, Check, Settings
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding, Reading, Status, say, words


class Validator(Settings):
    file: str = Field(
        pattern=r"^[^/\\]", description="in validators/, with :name for one object of a module"
    )


@dataclass(frozen=True)
class RuleResult:
    """Another library's result for one rule.

    Only `terms` and `observed` can hold values from the data.
    """

    rule: str
    status: Status
    columns: tuple[str, ...] = ()
    terms: str = ""
    why: str = ""
    observed: float | None = None
    # limits on `observed`, or else on the failing share
    limits: tuple[float | None, float | None] = (None, 0)
    count: int | None = None
    rows: Measure | None = None


def _needs(case: Case[Validator]) -> list[Measure]:
    return [measure.outcomes(case.settings.file)]


def _finding(case: Case[Validator], outcome: RuleResult, rows: int) -> Finding:
    setup, file, count = case.setup, case.settings.file, outcome.count
    # If any column is sensitive, no value is shown: a mix-up could put its data in another column.
    roles = (setup.roles.get(name) for name in outcome.columns)
    public = not setup.sensitive and all(role in ("measure", "category", "clock") for role in roles)
    if not public:
        outcome = replace(outcome, terms="", observed=None)
    column = outcome.columns[0] if len(outcome.columns) == 1 else None
    others = f" of {words.listing(outcome.columns)}" if len(outcome.columns) > 1 else ""
    title = f'"{outcome.rule}"' if " " in outcome.rule.partition(" #")[0] else outcome.rule
    name = f"{title}{others} in {file}"
    rule = f"{title}{outcome.terms and f'({outcome.terms})'}{others} in {file}"
    own: dict[str, Any] = {"column": column, "terms": name, "involves": outcome.columns}
    if outcome.status == "not checked":
        says = say("validator.skipped", rule=rule, why=outcome.why)
        return case.finding("not checked", says, **own)
    if outcome.observed is not None:
        reading = Reading(name, outcome.observed, *outcome.limits)
        says = say("validator.observed", rule=rule, observed=outcome.observed)
    elif count is not None and rows:
        reading = Reading(name, count / rows, *outcome.limits, "share")
        says = say("validator.rows", rule=rule, count=count, share=count / rows)
    else:
        reading = Reading(name, float(outcome.status != "passed"), None, 0, "share")
        key = "validator.fails for" if outcome.why else "validator.fails"
        says = say(key, rule=rule, why=outcome.why)
    own |= {"readings": (reading,), "count": count}
    if outcome.status == "passed":
        return case.finding("passed", say("text", text=rule), **own)
    return case.finding(outcome.status, says, seen=(reading,), suspects=outcome.rows, **own)


def _examine(case: Case[Validator], profile: Profile) -> list[Finding]:
    (wanted,), file = _needs(case), case.settings.file
    if wanted in profile.errors:
        says = say("validator.error", file=file, error=profile.errors[wanted])
        return [case.finding("not checked", says)]
    if not (outcomes := profile.get(wanted)):
        return [case.finding("not checked", say("validator.no rule", file=file))]
    return [_finding(case, outcome, profile.rows) for outcome in outcomes]


CHECK = Check(
    "validator",
    "validity",
    "A Great Expectations suite, a pandera schema or a Python function in validators/ passes.",
    "table",
    Validator,
    _examine,
    _needs,
    shorthand="file",
    many=True,
    terms=lambda settings: settings.file,
    needs_values=False,
    runs_files=True,
)
