"""Make a change the new normal. An acceptance covers what its preview shows, and no more."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from sidecheck import checks
from sidecheck.checks import CHECKS, VOLUME
from sidecheck.contract import draft, editor, versions
from sidecheck.contract.baseline import Fit, Revision
from sidecheck.contract.draft import Draft, Line
from sidecheck.detection import Entry, History
from sidecheck.errors import SidecheckError, closest
from sidecheck.fitting import rules as drafts
from sidecheck.fitting.roles import Profiled, role_of
from sidecheck.incidents import Incident, causes, revisions, timelines
from sidecheck.incidents.alerts.announcements import announce
from sidecheck.incidents.choice import DecisionRequest, choose
from sidecheck.incidents.incident import Fault
from sidecheck.measures import Profile
from sidecheck.measures.profile import family
from sidecheck.periods import Period
from sidecheck.privacy import purge
from sidecheck.project import Project
from sidecheck.project.history import as_decided, recall
from sidecheck.reports import Finding, Reading, RuleId, words
from sidecheck.reports.signal_names import signal_name
from sidecheck.store import Store, batches, decisions, reports
from sidecheck.store.decisions import Decision
from sidecheck.store.reports import Judged

_WIDER = 2  # a band that passed is previewed too, if it widens by this factor


@dataclass(frozen=True)
class Preview:
    before: Fit
    after: Fit
    periods: list[str]  # the periods that the acceptance resolves
    remarks: list[str]  # each band that moves, and whatever still fails


def _gone(fit: Fit, batch: Profile) -> list[str]:
    return [name for name in fit.setup.roles if name not in (*batch.columns, *fit.setup.excluded)]


def _renames(fit: Fit, batch: Profile) -> dict[str, str]:
    """Guess which columns were renamed.

    A missing column is paired with a new one of its type that has a similar name or the same
    position.
    """
    usual, renames = fit.baseline.reference.columns, dict[str, str]()
    gone = [name for name in _gone(fit, batch) if name not in fit.setup.optional]
    come = [name for name in batch.columns if name not in fit.setup.roles]
    for old in gone:
        free = [name for name in come if name not in renames.values()]
        fallback = []
        if old in usual:
            free = [n for n in free if family(batch.columns[n].kind) == family(usual[old].kind)]
            fallback = [n for n in free if [*batch.columns].index(n) == [*usual].index(old)]
        if len(gone) == len(come) == 1:
            fallback = free
        if new := closest(old, free) or next(iter(fallback), None):
            renames[old] = new
    for old in set(gone) - renames.keys():
        is_pinned = any(rule.pinned and rule.column == old for rule in fit.contract.rules)
        if is_pinned and (others := [name for name in come if name not in renames.values()]):
            raise SidecheckError(
                f'"{old}" has pinned rules, and may now be {words.listing(others)}. '
                "Rename it in the contract, or remove its rules, and accept again."
            )
    return renames


def _with(fit: Fit, revision: Revision) -> Fit:
    return versions.as_of(fit, [revision])


def _come_and_gone(fit: Fit, batch: Profiled, named: Collection[str]) -> Draft:
    gone = _gone(fit, batch.profile)
    lines = dict(drafts.without_columns(fit, [name for name in gone if name in named]))
    for name in batch.profile.columns:
        if name in named and name not in fit.setup.roles:
            setup = replace(fit.setup, roles={**fit.setup.roles, name: role_of([batch], name)})
            lines |= drafts.draft_section([batch.profile], setup, name)
            # it may be the missing sensitive column, renamed
            if not fit.setup.sensitive.isdisjoint(gone):
                lines["columns", name, "sensitive"] = Line(True)
    return lines


def _refitted(fit: Fit, batch: Profiled, column: str | None, names: Collection[str]) -> Draft:
    """The accepted rules, fitted on the reference and the batch.

    After a new type, on the batch alone.
    """
    if column is not None and any(CHECKS[name].structural for name in names):
        setup = replace(fit.setup, roles={**fit.setup.roles, column: role_of([batch], column)})
        return drafts.changes(fit, column, drafts.draft_section([batch.profile], setup, column))
    fresh = drafts.draft_section([fit.baseline.reference, batch.profile], fit.setup, column)
    lines = drafts.changes(fit, column, fresh)
    return {path: line for path, line in lines.items() if path[-1] in names}


def _lines(fit: Fit, batch: Profiled, changes: Sequence[Finding]) -> Draft:
    named = {found.column for found in changes if found.cause == "schema" and found.column}
    lines = dict(_come_and_gone(fit, batch, named))
    by_column: dict[str | None, list[str]] = {}
    for found in changes:
        if found.cause != "schema" and CHECKS[found.check].scope != "metric":
            by_column.setdefault(found.column, []).append(found.check)
    for column, names in by_column.items():
        lines |= _refitted(fit, batch, column, names)
    found_lines = {}
    for path, line in lines.items():
        before = editor.at(fit.contract.values, path)
        why = f"{draft.ACCEPTED}{batch.period}" if draft.is_a_rule(path) else line.why
        if line.value != before:
            found_lines[path] = Line(line.value, why, over=before)
    return found_lines


def _silent_rules(
    fit: Fit, changes: Sequence[Finding], still_failing: Collection[str | None]
) -> set[RuleId]:
    """The rules that must be accepted too.

    They kept quiet only because the volume or another column failed.
    """
    has_new_volume = RuleId(VOLUME.name, None) in (found.rule for found in changes)
    moved = {found.column for found in changes if found.cause in ("unit", "level")}
    silent = set()
    for case in checks.cases(fit.contract.rules, fit.setup, None, History()):
        is_a_total = has_new_volume and case.check.follows_volume
        is_related = case.check.cause == "relation" and moved & set(case.check.involves(case))
        if (is_a_total or is_related) and case.rule.column not in still_failing:
            silent.add(case.rule.id)
    return silent


def revision_for(
    fit: Fit,
    history: History,
    judged: Judged,
    changes: Sequence[Finding],
    periods: Sequence[Period],
) -> tuple[Revision, set[RuleId]]:
    """The revision that accepts these findings, and the further rules that it moves.

    It is fitted on the `judged` batch, and holds from the first of the `periods` on.
    """
    profile, period = judged.profile, judged.period
    assert profile is not None
    profile = purge.for_git(profile, fit)
    accepted = {found.rule for found in changes}
    still_failing = {found.column for found in judged.report.failures if found.rule not in accepted}
    named = {found.column for found in changes if found.cause == "schema"}
    renames = {old: new for old, new in _renames(fit, profile).items() if {old, new} & named}
    revision = Revision(revisions.new_id(), "accepted", periods[0].start, renames=renames)
    revision = replace(revision, fit_id=fit.baseline.fit_id)

    lines = _lines(_with(fit, revision), Profiled(period, profile), changes)
    changed = {found.column for found in changes} - still_failing - set(renames.values())
    reference = {name: column for name, column in profile.columns.items() if name in changed}
    revision = replace(revision, lines=lines, reference=Profile(0, reference))

    # New or changed rules did not judge the batch, so take their readings of it now.
    after, silent = _with(fit, revision), _silent_rules(fit, changes, still_failing)
    columns = {*renames.values(), *map(draft.column_of, lines)} - {None}
    unchanged = {rule.id for rule in fit.contract.rules} - silent
    rules = [r for r in after.contract.rules if r.column in columns or r.id not in unchanged]
    cases = checks.cases(rules, after.setup, period, history.before(period).renamed(renames))
    readings = checks.read(cases, profile, Entry(period))
    # Keep the readings of the log's past. A rerun would find no change, and forget how far it had moved.
    of_table = (found for found in changes if found.of_table)
    readings = readings.filled(checks.history_of(of_table, Entry(period)))

    # In the other periods too, rows that broke a rule's old limits must not be learned as usual defects.
    rewritten = {}
    for series, reading in readings.readings(0).items():
        if (*draft.section_of(series.column), series.check) in lines and not series.terms:
            rewritten[series] = reading
    others = [History.of(Entry(other), rewritten) for other in periods if other != period]
    return replace(revision, readings=readings.merged(*others)), silent


def _has_drifted(finding: Finding) -> bool:
    is_distance = finding.check in CHECKS and CHECKS[finding.check].is_distance
    return is_distance and any(reading.is_outside for reading in finding.readings)


def _names(findings: Sequence[Finding]) -> str:
    return words.listing(dict.fromkeys(str(found.rule) for found in findings))


def _covered(faults: Sequence[Fault], call: DecisionRequest) -> list[Finding]:
    """The open findings of these faults that a person's request covers."""
    findings: list[Finding] = []
    for fault in faults:
        findings += filter(call.covers, fault.open_findings)
    return findings


def _changes(judged: Judged, faults: Sequence[Fault], call: DecisionRequest) -> list[Finding]:
    """The findings to accept: the failures, or on a batch that passed, its drift."""
    report, period = judged.report, judged.period
    meant = _covered([fault for fault in faults if fault.period == period], call)
    changes = []
    for failure in report.failures:
        if any(causes.fails_alike(old, failure) for old in meant):
            changes.append(failure)
    if not report.failures:
        changes = list(filter(_has_drifted, report.findings))
    changes = list(filter(call.covers, changes))
    if not changes:
        raise SidecheckError(f"Nothing is left to accept in {period}: no failure and no drift.")
    if all(found.pinned for found in changes):
        raise SidecheckError(
            f"Only pinned rules failed in {period}: {_names(changes)}. Edit them in the contract."
        )
    return [found for found in changes if not found.pinned]


def is_like(fault: Fault, accepted: Sequence[Finding], call: DecisionRequest) -> bool:
    """Whether another period has the fault that was accepted, and not much more of it."""
    own = [f for f in _covered([fault], call) if f.status == "failed" and not f.pinned]
    is_the_same = bool(own) and any(causes.fails_alike(found, own[0]) for found in accepted)
    return is_the_same and not causes.is_worse(accepted, own)


def _settled_rules(faults: Sequence[Fault], call: DecisionRequest) -> set[RuleId]:
    """The rules that an acceptance resolves.

    That includes any that could not run, but no pinned failure.
    """
    findings = _covered(faults, call)
    return {found.rule for found in findings if not (found.pinned and found.status == "failed")}


def _rejudged(store: Store, files: Fit, judged: Judged, made: Decision) -> list[Finding]:
    """Judge a stored profile again by the accepted rules, and by the other rules of their columns."""
    fit, history = recall(store, files, judged.period, [made])
    columns = {rule.column for rule in made.rules} - {None}
    rules = [rule for rule in fit.contract.rules if rule.id in made.rules or rule.column in columns]
    if files.name.startswith(batches.TRACKED):
        rules = [checks.as_batch(files.name.removeprefix(batches.TRACKED), 0)[0]]
    rules = [rule for rule in rules if not rule.pinned and not CHECKS[rule.check].structural]
    cases = checks.cases(rules, fit.setup, judged.period, history)
    return checks.judge(cases, judged.profile) if cases and judged.profile else []


def _passes_now(store: Store, files: Fit, period: Period, made: Decision) -> bool:
    judged = reports.latest(store, files.name, period)
    findings = _rejudged(store, files, judged, made) if judged else []
    return not any(found.status == "failed" and found.rule in made.rules for found in findings)


def _width(reading: Reading) -> float:
    if reading.low is None or reading.high is None:
        return 0
    return reading.high - reading.low


def _becomes(old: Reading, now: Reading | None) -> str:
    value = words.amount(old.value, old.unit)
    if (
        now is None
    ):  # a stored profile lacks some measures, so their bands cannot be worked out here
        return f"becomes around {value}"
    if (now.low, now.high) == (None, None):
        return f"is {value}, and has no band until later batches give it one"
    return f"becomes {words.between(now.low, now.high, now.unit)}"


def _bands(before: Sequence[Finding], after: Sequence[Finding], made: Decision) -> Iterator[str]:
    new = {(f.rule, r.name, r.segment): r for f in after for r in f.readings}
    for found in before:
        if found.check not in CHECKS or CHECKS[found.check].structural:
            continue
        for old in found.readings:
            now = new.get((found.rule, old.name, old.segment))
            has_moved = old.is_outside and found.rule in made.rules
            has_widened = now is not None and _width(now) > _WIDER * _width(old) > 0
            # An unchanged band means that its rule was changed instead, which the diff shows.
            is_the_same = now is not None and (now.low, now.high) == (old.low, old.high)
            if is_the_same or not (has_moved or has_widened):
                continue
            name = signal_name(found.check, old.name) + (
                f" for {' '.join(old.segment)}" if old.segment else ""
            )
            subject = ", ".join(dict.fromkeys(filter(None, [found.column, found.check, name])))
            yield f"{subject}: was {words.between(old.low, old.high, old.unit)}, {_becomes(old, now)}"


def _left(settled: Sequence[Fault], asked: Sequence[Fault], call: DecisionRequest) -> Iterator[str]:
    findings = _covered(settled, call)
    if empty := [str(f.period) for f in settled if f.open_findings[0].cause == "empty"]:
        yield f"Periods like {words.listing(empty)} may be empty from now on."
    if any(found.of_table for found in findings):
        yield "The table's earlier periods, as they stand now, become what later checks compare it with."
    if pinned := [found for found in findings if found.pinned and found.status == "failed"]:
        yield f"These are pinned, and go on failing: {_names(pinned)}"
    if others := [str(fault.period) for fault in asked if fault not in settled]:
        periods = words.listing(dict.fromkeys(others))
        yield f"Not accepted, since it failed in another way or much more: {periods}"


@dataclass(frozen=True)
class _Proposal:
    decision: Decision
    settled: list[tuple[Incident, list[Fault]]]
    preview: Preview


def _batch(store: Store, name: str, faults: Sequence[Fault], call: DecisionRequest) -> Judged:
    """The batch on which the new normal is fitted: the last that the request covers."""
    period = max(fault.period for fault in faults) if faults else call.period
    judged = reports.latest(store, name, period)
    if judged is None and not faults:
        raise SidecheckError(f"{name} has no batch for {period} on record.")
    if judged is None or judged.profile is None:
        raise SidecheckError(f"No batch for {period} could be read, so it can only be dismissed.")
    return judged


def _propose(store: Store, files: Fit, call: DecisionRequest) -> _Proposal:
    chosen = choose(files.name, timelines.stored(store, files.name), call)
    asked = [fault for incident in chosen for fault in call.faults(incident)]
    judged = _batch(store, files.name, asked, call)
    period, changes = judged.period, _changes(judged, asked, call)

    covered = [fault for fault in asked if fault.period == period or is_like(fault, changes, call)]
    periods = sorted({period, *(fault.period for fault in covered)})
    rules, revision = {found.rule for found in changes} | _settled_rules(covered, call), None
    if not files.name.startswith(batches.TRACKED):
        revision, silent = revision_for(*recall(store, files, period), judged, changes, periods)
        rules |= silent
    about = files.name, str(period), period.start
    made = Decision(*about, "accepted", frozenset(rules), call.who, call.why, revision)
    made = replace(made, others=tuple(earlier.start for earlier in periods[:-1]))

    settled = []
    for incident in chosen:
        later = [f for f in incident.standing if f.period > period and is_like(f, changes, call)]
        passing = [fault for fault in later if _passes_now(store, files, fault.period, made)]
        settled.append((incident, [f for f in incident.standing if f in covered or f in passing]))
    faults = [fault for _, own in settled for fault in own]
    remarks = list(_bands(judged.report.findings, _rejudged(store, files, judged, made), made))
    remarks += _left(faults, asked, call)
    decided = decisions.listed(store, files.name)
    before, after = as_decided(files, decided), as_decided(files, [*decided, made])
    settled_periods = {period} | {fault.period for fault in faults}
    names = [str(own) for own in sorted(settled_periods)]
    return _Proposal(made, settled, Preview(before, after, names, remarks))


def accept(project: Project, files: Fit, call: DecisionRequest, dry_run: bool = False) -> Preview:
    project.require_baseline(files)
    store = project.store
    if not store.exists:
        raise SidecheckError(f"{files.name} has no failed batch on record.")
    timelines.update(store, files.name)
    if not dry_run:
        project.clean_store(files)
    with store.transaction(write=not dry_run) as db:
        proposal = _propose(store, files, call)
        if dry_run:
            return proposal.preview
        made = revisions.record(db, files, proposal.decision)
        for incident, faults in proposal.settled:
            timelines.settle(db, incident, made, faults)
    revisions.update_files(project, files.name)
    announce(project, files.name)
    return proposal.preview
