from dataclasses import dataclass, replace

from pydantic import Field

from sidecheck.checks.check import Case, Check, Settings
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding, Reading, Status, words


class Validator(Settings):
    file: str = Field(
        pattern=r"^[^/\\]", description="in validators/, with :name for one object of a module"
    )


@dataclass(frozen=True)
class Outcome:
    """What another library made of one of its rules. Only `terms` and `observed` can hold values."""

    rule: str
    status: Status
    columns: tuple[str, ...] = ()
    terms: str = ""
    why: str = ""
    observed: float | None = None
    limits: tuple[float | None, float | None] = (None, 0)  # of `observed`, or else of the share
    count: int | None = None
    rows: Measure | None = None


def _needs(case: Case[Validator]) -> list[Measure]:
    return [measure.outcomes(case.settings.file)]


def _finding(case: Case[Validator], outcome: Outcome, rows: int) -> Finding:
    setup, file, count = case.setup, case.settings.file, outcome.count
    # In a contract with a sensitive column, any other may have been swapped with it.
    roles = (setup.roles.get(name) for name in outcome.columns)
    public = not setup.sensitive and all(role in ("measure", "category", "clock") for role in roles)
    if not public:
        outcome = replace(outcome, terms="", observed=None)
    column = outcome.columns[0] if len(outcome.columns) == 1 else None
    others = f" of {words.listing(outcome.columns)}" if len(outcome.columns) > 1 else ""
    title = f'"{outcome.rule}"' if " " in outcome.rule.partition(" #")[0] else outcome.rule
    name = f"{title}{others} in {file}"
    rule = f"{title}{outcome.terms and f'({outcome.terms})'}{others} in {file}"
    if outcome.status == "not checked":
        return case.finding("not checked", f"{rule}: {outcome.why}.", column=column)
    readings: tuple[Reading, ...]
    if outcome.observed is not None:
        readings = (Reading(name, outcome.observed, *outcome.limits),)
        text = f"{rule} fails, with {words.number(outcome.observed)}."
    elif count is not None and rows:
        readings = (Reading(name, count / rows, *outcome.limits, "share"),)
        verb = "breaks" if count == 1 else "break"
        text = f"{words.count(count, 'row')} ({words.share(count / rows)}) {verb} {rule}."
    else:
        readings = (Reading(name, float(outcome.status != "passed"), None, 0, "share"),)
        text = f"{rule} fails{outcome.why and f': {outcome.why}'}."
    if outcome.status == "passed":
        return case.finding("passed", rule, column=column, readings=readings, count=count)
    return case.finding(
        outcome.status,
        text,
        column=column,
        readings=readings,
        count=count,
        suspects=outcome.rows,
        involves=outcome.columns,
    )


def _examine(case: Case[Validator], profile: Profile) -> list[Finding]:
    (wanted,) = _needs(case)
    if not (outcomes := profile.get(wanted)):
        reason = profile.errors.get(wanted, "it holds no rule.")
        return [case.finding("not checked", f"{case.settings.file} did not run: {reason}")]
    return [_finding(case, outcome, profile.rows) for outcome in outcomes]


CHECK = Check(
    "validator",
    "validity",
    "A Great Expectations suite, a pandera schema or a Python function, kept in validators/.",
    "table",
    Validator,
    _examine,
    _needs,
    shorthand="file",
    many=True,
    needs_values=False,
    runs_files=True,
)
