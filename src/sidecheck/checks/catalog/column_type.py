from dataclasses import replace

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Tolerant
from sidecheck.checks.signals import fact, rows_at_fault
from sidecheck.detection import thresholds
from sidecheck.measures import Kind, Measure, Profile, measure
from sidecheck.measures.profile import family
from sidecheck.reports import say

_EPOCH = "epoch"


class Type(Tolerant):
    kind: Kind = Field(alias="is", description="integer, decimal, text, boolean or timestamp")


def _fit(evidence: Evidence) -> Fitted[Type]:
    if (kind := evidence.kind) is None:
        return
    if family(kind) == "number":
        found = (batch.columns.get(evidence.column) for batch in evidence.batches)
        columns = [column for column in found if column and column.summary]
        whole = not any(summary.traits["fractional"] for summary in evidence.summaries)
        # A null forces whole numbers into floats. Floats without any null may get fractions later.
        excused = any(c.kind == "integer" for c in columns) or all(c.nulls for c in columns)
        is_duration = any(column.unit for column in columns)
        kind = "integer" if whole and excused and not is_duration else "decimal"
    yield Type.model_validate({"is": kind}), ""


def _needs(case: Case[Type]) -> list[Measure]:
    return [measure.trait(case.column, "fractional")] if case.settings.kind == "integer" else []


def _came_otherwise(case: Case[Type], form: str) -> bool:
    """Whether the column has held times before, but never in this form."""
    known = [key.signal for key in case.history.of_rule(case.rule.id) if case.history.knows(key)]
    return form not in known and any(name.startswith((_EPOCH, "stored as")) for name in known)


def _examine(case: Case[Type], profile: Profile) -> Examined:
    expected, column = case.settings.kind, profile.columns[case.column]
    if family(column.kind) != family(expected):
        says = say("type.other", kind=column.kind, expected=expected)
        yield case.finding("failed", says, cause="retyped")
        return
    if expected == "timestamp" and column.unit:
        form = f"{_EPOCH} {column.unit}"
        yield fact(form)
        if _came_otherwise(case, form):
            yield case.finding("failed", say("type.epoch", unit=column.unit))
            return
    if expected == "timestamp" and column.stored:
        yield fact("stored as text", column.stored == "text")
        before = case.past("stored as text")[-thresholds.ENOUGH_BATCHES :]
        if column.stored == "text" and len(before) and not before.any():
            yield case.finding("failed", say("type.text"))
            return
    if column.unreadable or expected != "integer":
        rows, broken = measure.unreadable(case.column), say("type.unreadable", expected=expected)
        profile = replace(profile, values={rows: column.unreadable})
    else:
        rows, broken = _needs(case)[0], say("type.fraction")
    yield from rows_at_fault(case, profile, rows, broken, say("type.holds", expected=expected))


CHECK = Check(
    "type",
    "validity",
    "Values have this type. 1.0 is an integer, and 1.5 is not.",
    "column",
    Type,
    _examine,
    _needs,
    _fit,
    shorthand="is",
    cause="format",
    structural=True,
    kind=lambda settings: settings.kind,
)
