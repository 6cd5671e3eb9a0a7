"""Record a decision that changes a contract, and bring the files in line with the record."""

import logging
import re
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import uuid4

import sqlalchemy as sa

from sidecheck import checks
from sidecheck.checks.pins import pin_for
from sidecheck.contract import Contract, baseline_file, draft, editor, parser, versions
from sidecheck.contract.baseline import Fit, Revision
from sidecheck.contract.diff import with_implied
from sidecheck.contract.draft import Line
from sidecheck.contract.model import checksum
from sidecheck.detection import History
from sidecheck.detection.history import memory
from sidecheck.errors import SidecheckError
from sidecheck.fitting import refit as refitting
from sidecheck.fitting.backtest import STILL_OPEN, Faults
from sidecheck.incidents import timelines
from sidecheck.periods import Period
from sidecheck.privacy import purge
from sidecheck.project import Project, headers
from sidecheck.project.files import write
from sidecheck.project.history import as_decided, assemble, recall
from sidecheck.reports import Finding, RuleId
from sidecheck.store import batches, decisions, reports
from sidecheck.store.decisions import Decision, FileTexts

log = logging.getLogger("sidecheck")


def new_id() -> str:
    return checksum(uuid4())


def record(db: sa.Connection, files: Fit, made: Decision, baseline: str | None = None) -> Decision:
    """Store a decision, with the files' current texts so that an undo can restore them."""
    made = decisions.insert(db, made)
    if made.revision:
        decisions.keep_files(db, made, FileTexts(purge.storable_file(files), baseline))
    return made


def _content(contract: Contract) -> object:
    """A contract's values and comments, without its whitespace."""
    return contract.values, sorted(re.findall(r"#.*\S", contract.text))


def _as_it_was(files: Fit, decided: list[Decision], kept: dict[int, FileTexts]) -> FileTexts | None:
    """Saved texts that match the decisions now in force, or None if a person has edited the file since.

    Rebasing would give the same contract, but not always the same spaces and blank lines.
    """
    made, undone = decisions.revisions(decided)
    known = {revision.id for revision in versions.known_revisions(files.baseline, made)}
    not_shown = known - files.contract.checksums
    for earlier in kept.values():
        contract = parser.parse(earlier.contract)
        if contract.checksums & known == known - undone:
            replayed = versions.as_of(Fit(contract, files.baseline), made, not_shown)
            if _content(replayed.contract) == _content(files.contract):
                return earlier
    return None


def _write_baseline(project: Project, files: Fit, decided: list[Decision]) -> None:
    """Rewrite the baseline without any revisions that it includes and that have since been undone."""
    _, undone = decisions.revisions(decided)
    taken_in = {revision.id for revision in files.baseline.revisions}
    if taken_in.isdisjoint(undone):
        return
    its_own = [d for d in decided if not d.revision or d.revision.id in taken_in]
    ids = {decision.id for decision in its_own}
    its_own = [decision for decision in its_own if decision.undoes in (None, *ids)]
    history = assemble(files, History(), its_own, None)
    baseline = replace(as_decided(files, its_own).baseline, history=history)
    write(project.baseline_path(files.name), baseline_file.dumps(baseline))


def _update_files(project: Project, name: str, undone: Decision | None) -> None:
    with project.store.transaction(write=True) as db:  # so that two decisions take turns
        files, decided = project.read(name), decisions.read(db, name)
        kept = decisions.kept_files(db, name) if undone else {}
        earlier = _as_it_was(files, decided, kept)
        text = earlier.contract if earlier else as_decided(files, decided).contract.text
        write(project.contract_path(name), text)
        if (
            undone
            and earlier
            and earlier.baseline is not None
            and earlier is kept.get(undone.id or 0)
        ):
            if not earlier.baseline:
                project.baseline_path(name).unlink(missing_ok=True)
                return
            write(project.baseline_path(name), earlier.baseline)
            files = project.read(name)
        _write_baseline(project, files, decided)


def update_files(project: Project, name: str, undone: Decision | None = None) -> None:
    if not name.startswith(batches.TRACKED) and project.has(name):
        try:
            _update_files(project, name, undone)
        except SidecheckError as error:
            log.warning(
                "%s The decision holds all the same, and a refit takes it into the files.", error
            )


@dataclass(frozen=True)
class Pin:
    """A proposed edit that would make a notice fail."""

    before: Fit
    after: Contract
    period: Period
    notice: Finding
    is_exact: bool  # if not, the rule keeps its learned band and becomes strict


def rule_of(contract: Contract, finding: Finding) -> checks.Rule:
    """The rule behind a finding.

    Their ids can differ, since a table rule may report on columns or tests.
    """
    known = with_implied(contract)
    if finding.rule in known:
        return known[finding.rule]
    for rule in known.values():
        is_of_the_table = rule.check == finding.check and rule.column is None
        if is_of_the_table and finding.terms.endswith(rule.terms):
            return rule
    raise SidecheckError(f"The contract has no rule {finding.rule}.")


def require_storable(fit: Fit, check: str, column: str | None) -> None:
    """Refuse an edit that would put a sensitive column's values in the store, which keeps its lines."""
    if column in fit.setup.sensitive and checks.CHECKS[check].shorthand == "values":
        raise SidecheckError(
            f"{column} is sensitive, so the store must not keep a list of its values. "
            f"Edit its {check} in the contract."
        )


def propose_pin(project: Project, name: str, period: Period, notice: Finding) -> Pin:
    fit, history = recall(project.store, project.read(name))
    rule = rule_of(fit.contract, notice)
    (case,) = checks.cases([rule], fit.setup, period, history.before(period))
    check, settings = pin_for(case, notice)
    require_storable(fit, check, rule.column)
    terms = rule.terms if check == rule.check else None
    text = editor.set_rule(fit.contract.text, check, rule.column, settings, terms)
    traits = fit.contract.columns.get(rule.column or "")
    # a column's severity overrides its rules'
    if rule.column and traits and traits.severity == "notice":
        text = editor.set_traits(text, rule.column, {"severity": "fail"})
    return Pin(
        fit,
        parser.reparse(fit.contract, text),
        period,
        notice,
        settings.get("severity") != "strict",
    )


def as_pin(before: Fit, after: Contract, column: str | None, comment: str) -> Revision:
    """The revision for an edit of a contract's rules.

    It holds for every period, as an edit by hand does.
    """
    lines = {}
    for section in (("table",), ("metrics",), draft.section_of(column)):
        old = editor.at(before.contract.values, section) or {}
        for name, value in (editor.at(after.values, section) or {}).items():
            if value == old.get(name):
                continue
            # Where it replaces an earlier pin, undoing both must give back what was there first.
            earlier = before.baseline.draft.get((*section, name), draft.ABSENT)
            is_over_a_pin = earlier.is_pin and earlier.value == old.get(name)
            over = earlier.over if is_over_a_pin else old.get(name)
            lines[*section, name] = Line(value, comment, is_pin=True, over=over)
    return Revision(new_id(), "pinned", datetime.min, lines, fit_id=before.baseline.fit_id)


def pin(project: Project, proposal: Pin, who: str, why: str) -> None:
    name, period, column = proposal.before.name, proposal.period, proposal.notice.column
    revision = as_pin(proposal.before, proposal.after, column, f"from the notice of {period}")
    rules = frozenset([proposal.notice.rule])
    made = Decision(name, str(period), period.start, "pinned", rules, who, why, revision)
    with project.store.transaction(write=True) as db:
        record(db, project.read(name), made)
    update_files(project, name)


def _of_other_rows(project: Project, fit: Fit) -> set[datetime]:
    """The starts of periods that were checked under another `where`, or with another length."""
    store, header, others = project.store, fit.contract.header, set()
    if not store.exists:
        return set()
    for version in batches.versions_of(store, fit.name):
        then = headers.parsed(fit.name, version.text)
        if then and (then.where != header.where or then.every not in (None, header.every)):
            others.add(version.version)
    attempts = batches.of(store, fit.name, most=memory(header.every))
    return {attempt.period.start for attempt in attempts if attempt.version in others}


def known_faults(project: Project, fit: Fit) -> Faults:
    """The failures of fitted rules that are neither fixed nor accepted, which a fit must not learn."""
    incidents = timelines.incidents(project.store, fit.name) if fit.baseline.exists else []
    others = _of_other_rows(project, fit) if incidents else set()
    fitted = {
        r.id for r in fit.contract.rules if not (r.pinned or checks.CHECKS[r.check].structural)
    }
    found: dict[Period | None, frozenset[RuleId]] = {}
    for incident in incidents:
        for fault in incident.faults.values() if incident.state != "retired" else ():
            rules = fitted & (fault.rules if fault.outcome == "dismissed" else fault.standing)
            if rules and fault.period.start not in others:
                found[fault.period] = found.get(fault.period, frozenset()) | rules
        if incident.is_failing and (rules := fitted & incident.newest.standing):
            found[STILL_OPEN] = found.get(STILL_OPEN, frozenset()) | rules
    return found


def propose_refit(project: Project, files: Fit) -> refitting.Refit:
    """Fit again on the stored profiles, with the decisions on record taken into the files."""
    project.require_baseline(files)
    old, history = recall(project.store, files)
    usable = {entry.start for entry in history.batches} - _of_other_rows(project, old)
    names: dict[str, str] = {}
    for revision in old.baseline.revisions:
        names = {was: revision.renames.get(now, now) for was, now in names.items()}
        names |= revision.renames
    stored = []
    for batch in reports.profiles(project.store, old.name, memory(old.contract.header.every)):
        if batch.period and batch.period.start in usable:
            stored.append(batch._replace(profile=purge.as_allowed_now(batch.profile, old, names)))
    if not stored and not old.baseline.exists:
        raise SidecheckError("There are no stored profiles to refit from. Fit on data first.")
    return refitting.refit(old, history, stored, new_id())


def refit(project: Project, files: Fit, proposal: refitting.Refit, who: str, why: str) -> Fit:
    """Save a refit, and put it on record if it has learned anything. Returns the new files."""
    if proposal.revision is None:
        return project.save(proposal.fit)
    path, last = project.baseline_path(files.name), proposal.fit.last_period
    assert last is not None
    # A baseline that still holds a sensitive column's values must not be kept.
    baseline = path.read_text("utf-8-sig") if path.exists() else ""
    is_harmless = not purge.exposed(files)
    project.clean_store(files)
    # A refit takes effect only through its files, so the store needs none of its lines.
    revision = Revision(proposal.revision.id, "refitted", proposal.revision.start)
    made = Decision(files.name, str(last), last.start, "refitted", frozenset(), who, why, revision)
    with project.store.transaction(write=True) as db:
        record(
            db, files, replace(made, summary=proposal.summary), baseline if is_harmless else None
        )
        return project.save(proposal.fit)
