"""Measure an open batch, and judge it by its contract's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sidecheck import checks
from sidecheck.contract.baseline import Fit
from sidecheck.detection import History
from sidecheck.engines import Table, profile
from sidecheck.errors import SidecheckError
from sidecheck.fitting.roles import Profiled, roles_of
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.ledger import Audit
from sidecheck.privacy.redact import Redactor, known_labels
from sidecheck.reports import Finding
from sidecheck.validation import stages
from sidecheck.validation.batch import Batch
from sidecheck.validation.examined import ExaminedBatch
from sidecheck.validation.stages import Stage

if TYPE_CHECKING:
    from sidecheck.validation.audits import WholeTable


def _with_outcomes(
    folder: Path, batch: Batch, table: Table, own: Profile, wanted: Sequence[Measure]
) -> Profile:
    """The profile with the outcomes of the project's validators, which run in their own libraries."""
    if not wanted:
        return own
    from sidecheck.interop.runners import PandasBatch, run

    rows = PandasBatch(batch.source, table.as_delivered, batch.located)
    values, errors = dict(own.values), dict(own.errors)
    for item in dict.fromkeys(wanted):
        try:
            values[item] = run(item.args[0], folder, rows)
        except SidecheckError as error:
            errors[item] = str(error)
    return replace(own, values=values, errors=errors)


def _check_header(fit: Fit, table: Table) -> None:
    """Reject a file that has lost its header.

    Its first row's values would otherwise be stored and sent as the names of new columns.
    """
    setup = fit.setup
    is_private = setup.sensitive or not {"identifier", "text"}.isdisjoint(setup.roles.values())
    if is_private and len(setup.roles) > 1 and table.fields.keys().isdisjoint(setup.roles):
        raise SidecheckError("The batch has none of the contract's columns. Is its header missing?")


def _findable(rows: Measure, finders: Mapping[Measure, Measure | None]) -> Measure | None:
    if rows.name == "within" and (inner := _findable(rows.args[1], finders)):
        return measure.within(rows.args[0], inner)
    return finders.get(rows, rows)


def _key_finders(audit: Audit) -> dict[Measure, Measure | None]:
    """For each single-column key, a condition that finds rows whose key another period has too."""
    finders = {}
    for key, repeats in audit.census.repeats.items():
        among = measure.among(key.columns[0], sorted(repeats.values)) if repeats.values else None
        finders[measure.repeats_in_table(key)] = among
    return finders


def examine(
    batch: Batch, table: Table, stage: Stage, history: History, whole: "WholeTable | None" = None
) -> tuple[ExaminedBatch, list[Finding]]:
    fit, setup = batch.fit, batch.fit.setup
    _check_header(fit, table)
    absent = setup.optional - table.fields.keys()
    rules = [rule for rule in fit.contract.rules if rule.column not in absent]
    rules += whole.rules if whole else ()
    cases = checks.cases(rules, setup, batch.period, history)
    wanted = checks.needs(cases)
    # A new column is summarised too, so that accepting it has something to fit on.
    new = table.fields.keys() - setup.roles.keys() if fit.baseline.columns else set()
    wanted += map(measure.summary, sorted(new | (setup.sensitive & table.fields.keys())))
    theirs = [item for item in wanted if item.name == "outcomes"]
    related = [item for item in wanted if item.name in stages.MEASURES]

    raw = profile(table, (item for item in wanted if item not in (*theirs, *related)))
    raw, orphans = stages.relate(stage, raw, related, (batch, table))
    finders: dict[Measure, Measure | None] = {**orphans}
    roles = {**setup.roles, **roles_of([Profiled(batch.period, raw)], setup.roles)}
    redactor = Redactor(raw, replace(setup, roles=roles), known_labels(setup, rules, history))
    redacted = redactor.redact_profile()
    judged = _with_outcomes(stage.project.folder, batch, table, redacted, theirs)
    if whole:
        judged = whole.added_to(judged)
        finders |= _key_finders(whole.audit) if whole.audit else {}
    findings = [
        replace(found, suspects=_findable(found.suspects, finders)) if found.suspects else found
        for found in checks.judge(cases, judged)
    ]
    return ExaminedBatch(table, redactor, redacted, rules), findings
