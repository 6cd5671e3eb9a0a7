"""Profile a batch, judge it, explain what failed, and put that on record.

What only a failure or a log needs is imported late, since imports dominate a small check.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from sidecheck import periods
from sidecheck.contract import editor, parser
from sidecheck.contract.baseline import Fit
from sidecheck.detection import History
from sidecheck.engines import Reloaded
from sidecheck.errors import SidecheckError, mask
from sidecheck.fitting.ledger import log_of
from sidecheck.garbage import collected_rarely
from sidecheck.incidents.alerts.announcements import announce
from sidecheck.measures import Profile
from sidecheck.periods import Period
from sidecheck.privacy import purge
from sidecheck.project import Project
from sidecheck.project.history import as_decided, assemble, recall
from sidecheck.reports import Cause, Finding, Report, say
from sidecheck.sources import describe
from sidecheck.store import StoreError, decisions, lineage, reports
from sidecheck.store.lineage import Origin
from sidecheck.store.reports import Judged
from sidecheck.validation import rejudge, stages
from sidecheck.validation.batch import Batch, source_of
from sidecheck.validation.examination import examine
from sidecheck.validation.stages import Stage

if TYPE_CHECKING:
    from sidecheck.validation.audits import Auditor, WholeTable


class UnreadableBatch(SidecheckError):
    """The batch is missing or cannot be read. `report` says so, and is recorded except in a dry run."""

    report: Report


def _examine(
    batch: Batch, stage: Stage, history: History, whole: "WholeTable | None"
) -> tuple[list[Finding], Profile]:
    """The findings, and the profile as it may be stored."""
    with batch.open() as table:
        examined, findings = examine(batch, table, stage, history, whole)
        if any(finding.status == "failed" for finding in findings):
            from sidecheck.validation.diagnosis import diagnose

            findings = diagnose(examined, findings)
    return whole.tied(findings) if whole else findings, examined.redacted


def _record(project: Project, text: str, judged: Judged) -> Report:
    (report,) = reports.record(project.store, text, judged)
    announce(project, report.contract)
    return report


def record(project: Project, fit: Fit, judged: Judged) -> Report:
    project.clean_store(fit)
    files = purge.without_partitions(judged.files, fit.setup.sensitive)
    return _record(project, purge.storable_text(fit), replace(judged, files=files))


def unchecked(
    project: Project,
    fit: Fit,
    period: Period,
    reason: str,
    origin: Origin,
    cause: Cause = "no data",
) -> Judged:
    finding = Finding("source", None, "not checked", mask(reason), "completeness", pinned=True)
    findings = (replace(finding, cause=cause, blocks=True),)
    report = Report(fit.name, str(period), project.version(fit), None, findings)
    return Judged(report, period, None, origin)


def record_broken(project: Project, name: str, period: str, reason: str, origin: Origin) -> None:
    """Record a batch as not checked, because its contract is unreadable or deleted.

    The report keeps the contract's last version, and with it the owner and the severity.
    """
    store = project.store
    last = reports.latest(store, name)
    if not project.has(name) and (last is None or name in decisions.retired(store)):
        return
    when = periods.parse(period, last.period.every if last else None)
    blank = Fit(parser.parse(editor.blank(name)))
    judged = unchecked(project, blank, when, reason, origin, "no contract")
    if last:
        judged = replace(judged, report=replace(judged.report, version=last.report.version))
    _record(project, blank.contract.text, judged)


def _judged(
    batch: Batch, version: str, history: History, stage: Stage, whole: "WholeTable | None"
) -> Judged:
    fit = batch.fit
    try:
        findings, redacted = _examine(batch, stage, history, whole)
    except Reloaded:  # the table was reloaded during the check, so try once more
        findings, redacted = _examine(batch, stage, history, whole)
    if fit.lacks_baseline:
        reason = str(say("batch.no baseline", name=fit.name))
        lack = Finding("baseline", None, "not checked", reason, "completeness", cause="no contract")
        findings.insert(0, replace(lack, blocks=True))
    report = Report(
        fit.name, str(stage.period), version, redacted.rows, tuple(findings), redacted.sampled
    )
    return Judged(report, stage.period, redacted, stage.origin)


def _version(project: Project, files: Fit, fit: Fit) -> str:
    """A hash of the contract's files, and of any decisions that they do not include yet."""
    ids = [revision.id for revision in fit.baseline.revisions]
    if fit.contract.text == files.contract.text and len(ids) == len(files.baseline.revisions):
        return project.version(files)
    return project.version(files, fit.contract.text, *ids)


def _concluded(fit: Fit, judged: Judged, stage: Stage, dry_run: bool) -> Report:
    """Add the lineage notice, record the report, and update the reports of related stages."""
    report = judged.report
    try:
        if report.failures:
            notices = stages.origin_of_fault(stage, fit.name)
            report = replace(report, findings=(*report.findings, *notices))
        if dry_run:
            return report
        report = record(stage.project, fit, replace(judged, report=report))
        return rejudge.after(stage, fit, report)
    except StoreError as error:
        error.report = report
        raise


@collected_rarely()
def validate(
    project: Project,
    files: Fit,
    batch: object,
    period: Period,
    origin: Origin,
    dry_run: bool = False,
    confirm: Callable[[], None] = lambda: None,
    is_news: Callable[[Report], bool] = lambda report: True,
    auditor: "Auditor | None" = None,
    covers_table: bool | None = None,
) -> Report:
    """Judge a batch, and record the report if `is_news` says so.

    If the store cannot be used, the baseline alone judges, and the `StoreError` carries the report.
    `confirm` runs after the batch is read, and raises if it was the wrong batch. Several periods of
    one log can share an `auditor`.
    """
    if declared := files.contract.header.parents:
        origin = replace(origin, parents=list(dict.fromkeys([*declared, *(origin.parents or ())])))
    trouble, problem, parents = None, None, origin.parents
    try:
        if not dry_run:
            project.clean_store(files)
        fit, history = recall(project.store, files, period)
        if parents is None:
            parents = lineage.parents(project.store, fit.name)
    except StoreError as error:
        fit, history = as_decided(files, [], period.start), assemble(files, History(), [], period)
        parents, trouble = [], error
    stage = Stage(project, period, origin, list(parents), trouble is None, fit.setup.is_snapshot)
    whole = None
    try:
        batch = source_of(fit, batch, period, project.folder)
        delivered = [] if dry_run else describe(batch)
        if auditor is None and (log := log_of(fit, batch, project.folder)):
            from sidecheck.validation.audits import Auditor

            auditor = Auditor(project, fit, log, has_store=trouble is None)
        whole = auditor.look(period, covers_table) if auditor else None
        version = _version(project, files, fit)
        judged = _judged(Batch(fit, batch, period), version, history, stage, whole)
        judged = replace(judged, files=delivered)
        confirm()
    except SidecheckError as error:
        problem = UnreadableBatch(str(error))
        judged = unchecked(project, files, period, str(error), origin)
    if trouble:
        trouble.report = judged.report
        raise trouble
    report = _concluded(fit, judged, stage, dry_run or not is_news(judged.report))
    if auditor and whole and report.id is not None and not (problem or whole.error):
        auditor.post(period, whole.audit, report)
    if problem:
        problem.report = report
        raise problem
    return report
