"""Profile a batch, judge it, and explain what failed."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sidecheck import checks
from sidecheck.baselines import Baseline, conceal
from sidecheck.checks import Observation
from sidecheck.contracts import Contract
from sidecheck.engines import open_batch, profile
from sidecheck.measures import Profile, measure
from sidecheck.reports import Finding
from sidecheck.validators import delegating
from sidecheck.validators.explaining import Scene, explain
from sidecheck.validators.grouping import group
from sidecheck.validators.relating import NAMES, Pipeline, relate


def _explained(scene: Scene, findings: Sequence[Finding]) -> list[Finding]:
    """Where a validator failed many rows, a sample of them stands in for all."""
    sizes = {
        index: len(f.suspects.args)
        for index, f in enumerate(findings)
        if f.suspects and f.suspects.name == "at" and len(f.suspects.args) < (f.count or 0)
    }
    found = explain(
        scene, [replace(f, count=sizes.get(i, f.count)) for i, f in enumerate(findings)]
    )
    for index, size in sizes.items():
        one, note = found[index], f" (Located from a sample of {size:,} of them.)"
        if one.message != findings[index].message:
            redacted = one.redacted and one.redacted + note
            found[index] = replace(one, message=one.message + note, redacted=redacted)
    found = group(scene, found)
    return [replace(f, count=findings[i].count) if i in sizes else f for i, f in enumerate(found)]


def examine(
    contract: Contract,
    baseline: Baseline,
    batch: object,
    pipeline: Pipeline,
    history: Sequence[Observation],
) -> tuple[list[Finding], Profile]:
    """The findings, and the profile as it may be stored."""
    period = pipeline.period
    setup = replace(contract.setup, reference=baseline.reference)
    with open_batch(
        batch,
        contract.types,
        contract.header.read,
        period=period,
        names=list(contract.columns),
        may_be_empty=setup.may_be_empty,
    ) as table:
        absent = setup.optional - table.fields.keys()
        rules = [rule for rule in contract.rules if rule.column not in absent]
        cases = checks.cases(rules, setup, period, history)
        # A new column is summarised too, so that accepting it has something to fit on.
        new = [measure.summary(name) for name in table.fields if name not in setup.roles]
        wanted = [*checks.needs(cases), *(new if baseline.observations else ())]
        found = profile(table, (m for m in wanted if m.name not in (*NAMES, delegating.NAME)))
        found, finders = relate(pipeline, table, found, (m for m in wanted if m.name in NAMES))
        concealed = conceal(found, setup)
        # Checks see no value that must not be kept, so none can reach their messages.
        errors = {
            key: "it failed on the data"
            if any(json.dumps(n)[1:-1].lower() in key.lower() for n in setup.sensitive)
            else error
            for key, error in found.errors.items()  # an engine's error may quote a value
        }
        judged = replace(concealed, errors=errors)
        theirs = [item for item in wanted if item.name == delegating.NAME]
        judged = delegating.delegate(pipeline.folder, batch, table, judged, theirs)
        findings = checks.judge(cases, judged)
        findings = [
            replace(f, suspects=finders[f.suspects]) if f.suspects in finders else f
            for f in findings
        ]
        scene = Scene(table, found, setup, rules)
        listed = {m.key for m in wanted if m.name in ("among", "outside", "beyond")}
        kept = {key: value for key, value in concealed.values.items() if key not in listed}
        return _explained(scene, findings), replace(concealed, values=kept)
