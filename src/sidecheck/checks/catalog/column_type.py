from dataclasses import replace

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Fitted, Tolerant, family
from sidecheck.checks.history import since_accepted
from sidecheck.measures import Kind, Measure, Profile, measure
from sidecheck.reports import Finding


class Type(Tolerant):
    kind: Kind = Field(alias="is", description="integer, decimal, text, boolean or timestamp")


def _fit(evidence: Evidence) -> Fitted[Type]:
    if (kind := evidence.kind) is None:
        return
    if family(kind) == "number":
        found = (batch.columns.get(evidence.column) for batch in evidence.batches)
        columns = [column for column in found if column and column.summary]
        whole = not any(summary.traits["fractional"] for summary in evidence.summaries)
        # A null forces whole numbers into floats. Floats without that excuse may get fractions.
        excused = any(c.kind == "integer" for c in columns) or all(c.nulls for c in columns)
        kind = "integer" if whole and excused else "decimal"
    yield Type.model_validate({"is": kind}), ""


def _needs(case: Case[Type]) -> list[Measure]:
    return [measure.trait(case.column, "fractional")] if case.settings.kind == "integer" else []


def _judge(case: Case[Type], profile: Profile) -> list[Finding]:
    expected, column = case.settings.kind, profile.columns[case.column]
    if family(column.kind) != family(expected):
        text = f"the type is {column.kind}, where {expected} is expected."
        return [case.finding("failed", text, cause="retyped")]
    past = (
        seen.profile.columns.get(case.column)
        for seen in since_accepted(case.past[-10:], case.rule.key)
    )
    stored = {earlier.stored for earlier in past if earlier and earlier.stored}
    if column.stored == "text" and stored == {"timestamp"}:
        return [case.finding("failed", "times arrive as text, where they were timestamps.")]
    if column.unreadable or expected != "integer":
        rows, fault = measure.unreadable(case.column), f"cannot be read as {expected}"
        profile = replace(profile, values={rows.key: column.unreadable})
    else:
        rows, fault = _needs(case)[0], "hold a fraction in a column of integers"
    return [case.counted(profile, rows, fault, f"the type is {expected}")]


CHECK = Check(
    "type",
    "validity",
    "Values have this type. 1.0 is an integer, and 1.5 is not.",
    "column",
    Type,
    _judge,
    _needs,
    _fit,
    shorthand="is",
)
