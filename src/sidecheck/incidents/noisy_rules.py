"""Make an incident's rule quieter, a notice, or off, and say beforehand what that gives up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sidecheck.checks import CHECKS, Rule
from sidecheck.checks.check import Limits, Tolerant
from sidecheck.checks.verdicts import widened
from sidecheck.contract import Contract, editor, parser
from sidecheck.contract.baseline import Fit
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident, revisions, timelines
from sidecheck.project import Project, selection
from sidecheck.reports import Finding, Reading, words
from sidecheck.reports.signal_names import signal_name
from sidecheck.store import Store, batches, decisions
from sidecheck.store.database import now
from sidecheck.store.decisions import Decision

Level = Literal["quieter", "notice", "off"]
_OUTCOMES: dict[Level, str] = {
    "quieter": "gets a wider band",
    "notice": "only gives notices",
    "off": "is switched off",
}


@dataclass(frozen=True)
class Edit:
    """The change to one contract."""

    before: Fit
    after: Contract
    rule: Rule
    past: Sequence[Incident]  # the incidents in which the rule has failed


@dataclass(frozen=True)
class Proposal:
    incident: Incident
    finding: Finding  # the finding of the rule to quieten
    level: Level
    edits: Sequence[Edit]
    left_out: Sequence[str]  # why a contract that matches stays as it is


def failures(incident: Incident) -> dict[str, Finding]:
    """An incident's failures by the name of each rule that can be quietened, with the lead first."""
    found: dict[str, Finding] = {}
    for finding in incident.findings:
        if finding.status == "failed" and finding.check in CHECKS:
            found.setdefault(str(finding.rule), finding)
    return found


def has_a_band(finding: Finding) -> bool:
    """Whether a finding was judged by learned bands, which are the only readings with a forecast."""
    return bool(finding.seen) and all(reading.usual is not None for reading in finding.seen)


def _quieter_severity(rule: Rule) -> str:
    settings = rule.settings
    has_limits = isinstance(settings, Limits) and settings.limits
    if has_limits or (isinstance(settings, Tolerant) and rule.pinned):
        raise SidecheckError("The rule has fixed limits. Edit them in the contract.")
    if settings.severity == "lenient":
        raise SidecheckError("The rule has the wider band already. Make it a notice instead.")
    return "fail" if settings.severity == "strict" else "lenient"


def _edit(project: Project, name: str, finding: Finding, level: Level) -> Edit:
    # without a batch, the decision could not be undone
    if not batches.of(project.store, name, most=1):
        raise SidecheckError("No batch has been checked yet, so edit the contract.")
    fit = project.current(project.read(name))
    rule = revisions.rule_of(fit.contract, finding)
    revisions.require_storable(fit, rule.check, rule.column)
    if level != "off" and rule.settings.severity == "notice":
        raise SidecheckError("The rule only gives notices already.")
    settings = None
    if level != "off":
        settings = {"severity": "notice" if level == "notice" else _quieter_severity(rule)}
    text = editor.set_rule(fit.contract.text, rule.check, rule.column, settings, rule.terms)
    after = parser.reparse(fit.contract, text)
    if len(after.rules) < len(fit.contract.rules) - 1:
        raise SidecheckError(
            "That would switch off another rule of its line too. Edit the contract."
        )
    past = []
    for incident in timelines.incidents(project.store, name):
        failed = {own for fault in incident.faults.values() for own in fault.rules}
        if incident.status == "failed" and finding.rule in failed:
            past.append(incident)
    return Edit(fit, after, rule, past)


def propose(
    project: Project,
    incident: Incident,
    level: Level,
    rule: str | None = None,
    globs: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> Proposal:
    """Propose quietening a rule in the incident's contract, and in matching ones that have it."""
    known = failures(incident)
    if not known or not project.has(incident.contract):
        raise SidecheckError(f"No rule of a contract has failed in incident {incident.id}.")
    finding = known.get(rule or next(iter(known)))
    if finding is None:
        listed = words.listing(map(words.quoted, known), len(known))
        raise SidecheckError(f"Incident {incident.id} has no such rule. It has {listed}.")
    if level == "quieter" and not has_a_band(finding):
        raise SidecheckError(
            f"{finding.rule} did not fail by a learned band, so a wider one would not help. "
            "Make it a notice, or edit it in the contract."
        )
    if not (globs or tags):
        edit = _edit(project, incident.contract, finding, level)
        return Proposal(incident, finding, level, [edit], [])

    edits, left_out = [], dict[str, list[str]]()
    matching = selection.select(project, globs, tags, project.names())
    for name in dict.fromkeys([incident.contract, *matching]):
        try:
            edits.append(_edit(project, name, finding, level))
        except SidecheckError as error:
            left_out.setdefault(str(error), []).append(name)
    reasons = [f"Left out: {', '.join(names)}. {why}" for why, names in left_out.items()]
    if not edits:
        raise SidecheckError(" ".join(reasons))
    return Proposal(incident, finding, level, edits, reasons)


def _in_the_wider_band(reading: Reading) -> Reading:
    assert reading.usual is not None
    low, high = (
        None if end is None else widened(end, reading.usual, reading.unit)
        for end in (reading.low, reading.high)
    )
    return reading._replace(low=low, high=high)


def _is_spared(proposal: Proposal, finding: Finding) -> bool:
    if finding.rule != proposal.finding.rule:
        return False
    if proposal.level != "quieter":
        return True
    return has_a_band(finding) and not any(_in_the_wider_band(r).is_outside for r in finding.seen)


def _past_alarms(proposal: Proposal) -> Iterator[str]:
    past = [incident for edit in proposal.edits for incident in edit.past]
    spared, others = [], set[str]()
    for incident in past:
        findings = [own for fault in incident.faults.values() for own in fault.findings]
        remaining = [own for own in findings if own.stops and not _is_spared(proposal, own)]
        others.update(str(own.rule) for own in remaining if own.rule != proposal.finding.rule)
        if not remaining:
            spared.append(incident)
    total = words.count(len(past), "incident")
    yield f"This rule has failed in {total}. The change would have spared {len(spared):,}."
    if others:
        yield f"These rules failed along with it, and stay as they are: {', '.join(sorted(others))}."
    for incident in spared:
        if any(fault.outcome == "mended" for fault in incident.faults.values()):
            yield (
                f"You would have missed incident {incident.id} of {incident.contract}, "
                f"which a rerun mended: {incident.message}"
            )


def _no_longer_caught(proposal: Proposal) -> Iterator[str]:
    finding = proposal.finding
    if proposal.level != "quieter":
        fate = "is no longer checked" if proposal.level == "off" else "no longer fails a batch"
        yield f"This {fate}, however wrong it is: {CHECKS[finding.check].about}"
        return
    for reading in finding.seen:
        name = signal_name(finding.check, reading.name)
        bands = (reading, _in_the_wider_band(reading))
        before, after = (words.between(own.low, own.high, own.unit) for own in bands)
        yield (
            f"For {proposal.incident.newest.period}, {name} had to be {before}. "
            f"It could then be {after}."
        )
    yield "A value that only the wider band allows gives a notice."


def effects(proposal: Proposal) -> list[str]:
    """The preview, in sentences."""
    names = ", ".join(edit.before.name for edit in proposal.edits)
    found = [f"The rule {proposal.finding.rule} {_OUTCOMES[proposal.level]} in {names}."]
    found += [*proposal.left_out, *_past_alarms(proposal), *_no_longer_caught(proposal)]
    if pinned := [edit.before.name for edit in proposal.edits if edit.rule.pinned]:
        found.append(f"Someone has pinned this rule in {', '.join(pinned)}.")
    if not proposal.incident.has_ended:
        until = "until you dismiss it, or check its periods again"
        found.append(f"Incident {proposal.incident.id} stays unresolved {until}.")
    return found


def quieten(project: Project, proposal: Proposal, who: str, why: str) -> list[Decision]:
    """Record a decision for each contract. They share one time, by which an undo finds them all."""
    incident, period, recorded = proposal.incident, proposal.incident.newest.period, []
    rules, moment = frozenset([proposal.finding.rule]), now()
    summary = f"The rule {_OUTCOMES[proposal.level]}."
    with project.store.transaction(write=True) as db:
        for edit in proposal.edits:
            name, comment = edit.before.name, f"quietened after incident {incident.id}"
            revision = revisions.as_pin(edit.before, edit.after, edit.rule.column, comment)
            made = Decision(name, str(period), period.start, "quietened", rules, who, why, revision)
            made = replace(made, recorded_at=moment, summary=summary)
            recorded.append(revisions.record(db, project.read(name), made))
            if name == incident.contract:
                timelines.note(db, recorded[-1], [incident])
    for edit in proposal.edits:
        revisions.update_files(project, edit.before.name)
    return recorded


def made_with(store: Store, some: Sequence[Decision]) -> list[Decision]:
    """These decisions, and any that quietened the same rule in other contracts along with them."""
    ids = {made.id for made in some}
    moments = {made.recorded_at for made in some if made.kind == "quietened"}
    found = []
    for made in decisions.in_force(decisions.listed(store)):
        if made.id in ids or (made.kind == "quietened" and made.recorded_at in moments):
            found.append(made)
    return found
