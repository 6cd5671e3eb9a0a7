"""Accept a change or dismiss a batch. The decision is one row in the store, and holds by itself."""

from collections.abc import Collection

from sidecheck.baselines import Fit, amending
from sidecheck.checks import CHECKS
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period
from sidecheck.reports import Finding, words
from sidecheck.store import decisions, reports
from sidecheck.store.decisions import Decision
from sidecheck.store.reports import Judged
from sidecheck.workflows import protect
from sidecheck.workflows.project import Project
from sidecheck.workflows.recall import recall
from sidecheck.workflows.validate import announce, log


def _reported(project: Project, name: str, period: Period | None) -> Judged:
    found = reports.latest(project.store, name, period, passed=period is not None)
    if found is None:
        raise SidecheckError(
            f"{name} has no {f'batch for {period}' if period else 'failed batch'} on record."
        )
    return found


def _has_drifted(finding: Finding) -> bool:
    is_distance = finding.check in CHECKS and CHECKS[finding.check].is_distance
    return is_distance and any(reading.is_outside for reading in finding.readings)


def _changes(judged: Judged, columns: Collection[str | None], check: str | None) -> list[Finding]:
    """What failed, or on a batch that passed, what drifted."""
    report, period = judged.report, judged.period
    if judged.profile is None:
        raise SidecheckError(
            f"The batch for {period} could not be read, so it can only be dismissed."
        )
    changes = report.failures or list(filter(_has_drifted, report.findings))
    changes = [found for found in changes if not columns or found.column in columns]
    if check:
        titles = {found.incident for found in changes if found.check == check}
        changes = [found for found in changes if found.incident in titles]
    if not changes:
        raise SidecheckError(f"Nothing {'there ' if columns else ''}failed or drifted in {period}.")
    if all(found.pinned for found in changes):
        pinned = words.listing(f"{f.check} of {f.column or 'the table'}" for f in changes)
        raise SidecheckError(
            f"Only pinned rules failed in {period}: {pinned}. Edit them in the contract."
        )
    changes = [found for found in changes if not found.pinned]
    for column in () if check else columns:
        own = {found.incident: found.check for found in changes if found.column == column}
        if len(own) > 1:
            raise SidecheckError(
                f"{column or 'The table'} has {len(own)} incidents in {period}. Say which one with "
                f"--check, or check= in Python: {' or '.join(own.values())}."
            )
    return changes


def _update_contract(project: Project, name: str) -> None:
    """Under the store's lock, so that two decisions do not write over each other."""
    with project.store.transaction(write=True):
        files = project.read(name)
        try:
            project.write(Fit(recall(project.store, files)[0].contract, files.baseline))
        except SidecheckError as error:
            log.warning(
                "%s The decision holds all the same, and a refit takes it into the files.", error
            )


def accept(
    project: Project,
    files: Fit,
    period: Period | None,
    who: str,
    why: str,
    columns: Collection[str | None] = (),
    check: str | None = None,
    dry_run: bool = False,
) -> tuple[Fit, Fit]:
    """Make what failed in a period the new normal. Returns the fit before and after."""
    project.require_baseline(files)
    store, judged = project.store, _reported(project, files.name, period)
    period, keys = judged.period, frozenset(found.key for found in _changes(judged, columns, check))
    assert judged.profile is not None
    if not dry_run:
        protect.forget(store, files)
    with store.transaction(write=not dry_run) as db:
        fit, recorded = recall(store, files, period.start)
        history, failed = (
            fit.baseline.history.merged(recorded),
            reports.blamed(judged.report.failures),
        )
        amendment = amending.accept(fit, history, period, judged.profile, keys, failed)
        before = recall(store, files)[0]
        after = amending.as_of(before, [amendment])
        if dry_run:
            return before, after
        about = fit.name, str(period), period.start
        decisions.insert(db, Decision(*about, "accepted", keys, who, why, amendment))
    if project.has(files.name):
        _update_contract(project, files.name)
    announce(project, files.name)
    return before, after


def dismiss(project: Project, name: str, period: Period | None, who: str, why: str) -> Period:
    """Mark a batch as a one-off that is never learned from."""
    judged = _reported(project, name, period)
    findings, period = judged.report.findings, judged.period
    keys = frozenset(found.key for found in findings if found.status == "failed" or found.blocks)
    with project.store.transaction(write=True) as db:
        decisions.insert(db, Decision(name, str(period), period.start, "dismissed", keys, who, why))
    announce(project, name)
    return period
