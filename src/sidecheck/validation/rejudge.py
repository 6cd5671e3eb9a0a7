"""Judge the rules between two stages when the later of their reports arrives."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from sidecheck import checks
from sidecheck.checks import CHECKS, Rule
from sidecheck.checks.judgement import QUORUM
from sidecheck.contract.baseline import Fit
from sidecheck.errors import SidecheckError
from sidecheck.incidents.alerts.announcements import announce
from sidecheck.measures import Profile, measure
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.project.history import recall
from sidecheck.reports import Finding, Report
from sidecheck.store import batches, lineage, reports
from sidecheck.store.lineage import Delivery
from sidecheck.store.reports import Judged
from sidecheck.validation import related_tables, stages
from sidecheck.validation.batch import Batch
from sidecheck.validation.stages import Stage

log = logging.getLogger("sidecheck")
_NAMING = [name for name, check in CHECKS.items() if check.relates and not check.learns]


def _measured(
    stage: Stage, fit: Fit, delivery: Delivery, stored: Profile, parent: str
) -> tuple[Profile, list[Rule]]:
    """The profile as it now compares with other stages, and the rules that can be judged on it."""
    rules = [rule for rule in fit.contract.rules if CHECKS[rule.check].relates]
    ratios = [rule for rule in rules if not CHECKS[rule.check].reads_tables]
    on_rows = [rule for rule in rules if rule not in ratios and parent in rule.settings.contracts]
    wanted = [measure.upstream(other) for rule in ratios for other in rule.settings.contracts]
    if on_rows:  # these need the rows again, so only unchanged files can be judged again
        with suppress(SidecheckError):
            batch = Batch(fit, related_tables.unchanged_files(delivery), stage.period)
            with batch.open() as table:
                on_rows = [rule for rule in on_rows if rule.column in (None, *table.fields)]
                needs = checks.needs(checks.cases(on_rows, fit.setup, None, fit.baseline.history))
                found, _ = stages.relate(stage, stored, wanted + needs, (batch, table))
                return found, ratios + on_rows
    return stages.relate(stage, stored, wanted)[0], ratios


def _verdicts(findings: Iterable[Finding]) -> set[object]:
    own = (found for found in findings if found.rule != stages.LINEAGE)
    return {(found.rule, found.status, found.waiting, found.count, found.seen) for found in own}


def _revised(project: Project, name: str, period: Period, parent: str) -> Judged | None:
    """The batch's report, judged again against its parent's newest. None if nothing changes."""
    store = project.store
    last = reports.latest(store, name, period)
    theirs = reports.latest_id(store, parent, period)
    if not last or not last.profile or last.profile.get(measure.compared(parent)) == theirs:
        return None
    [delivery] = lineage.delivered(store, name, last.report.id)
    fit, history = recall(store, project.read(name), last.period)
    parents = lineage.parents(store, name)
    stage = Stage(project, last.period, delivery.origin, parents, is_snapshot=fit.setup.is_snapshot)
    profile, rules = _measured(stage, fit, delivery, last.profile, parent)

    # The findings on the whole batch depend on the others, so they are recomputed too.
    stale = {rule.id for rule in rules} | {QUORUM, stages.LINEAGE}
    kept = [finding for finding in last.report.findings if finding.rule not in stale]
    findings = checks.judge(checks.cases(rules, fit.setup, last.period, history), profile, kept)
    if any(finding.status == "failed" for finding in findings):
        findings += stages.origin_of_fault(stage, name)

    ratios = measure.upstream(parent)
    report = replace(last.report, findings=tuple(findings))
    is_the_same = _verdicts(findings) <= _verdicts(last.report.findings)
    if is_the_same and profile.get(ratios) == last.profile.get(ratios):
        return None
    return Judged(
        report, last.period, profile, delivery.origin, delivery.files, delivery.recorded_at
    )


def _rejudge(project: Project, name: str, period: Period, parent: str) -> Report | None:
    """Record the revised report, if there is one.

    Each stage does this after recording its own report, so at least one of two concurrent stages
    sees both.
    """
    store, report = project.store, None
    try:
        while revised := _revised(project, name, period, parent):
            with store.transaction(write=True) as db:
                if reports.latest_id(store, name, period) == revised.report.id:  # otherwise retry
                    [report] = reports.add_attempts(db, [revised])
        if report:
            announce(project, name)
    except SidecheckError as error:  # an error in one contract must not fail another's batch
        log.warning("Cannot compare %s with %s: %s", name, parent, error)
    return report


def after(stage: Stage, fit: Fit, report: Report) -> Report:
    """After a report is recorded, update its comparisons with its parents and its children."""
    project, name = stage.project, fit.name
    for parent in {*stage.parents, *fit.contract.related} - {name}:
        report = _rejudge(project, name, stage.period, parent) or report
    children = {*lineage.children(project.store, name)}
    children.update(batches.mentioning(project.store, name, _NAMING))
    for child in sorted(children - {name}):
        if project.has(child):
            _rejudge(project, child, stage.period, name)
    return report
