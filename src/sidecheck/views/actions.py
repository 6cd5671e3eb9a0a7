"""The decisions that the dashboard offers. Each has a preview, and runs only if that is unchanged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from threading import Lock

from sidecheck.contract.baseline import Fit
from sidecheck.contract.diff import compare
from sidecheck.errors import SidecheckError
from sidecheck.incidents import (
    Incident,
    acceptance,
    by_id,
    incidents,
    noisy_rules,
    revisions,
    timelines,
)
from sidecheck.incidents import decisions as decide
from sidecheck.incidents.alerts.announcements import together
from sidecheck.incidents.choice import DecisionRequest
from sidecheck.incidents.incident import deed, is_covered, roots, signature, snoozes
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.project.history import as_decided
from sidecheck.reports import Finding, words
from sidecheck.store import Store, batches, decisions
from sidecheck.store.database import now
from sidecheck.store.decisions import Decision
from sidecheck.views import changes

CHANGED = "Nothing was done: the preview has changed. Read it, and confirm again."
_COMMIT = "Commit contracts/ afterwards."
_FOR_SEVERAL = ("acknowledge", "accept", "dismiss", "snooze", "unsnooze", "undo")
_ONE_AT_A_TIME = Lock()


@dataclass(frozen=True)
class Submission:
    action: str
    contract: str = ""
    incident: int | None = None
    period: Period | None = None  # one of the incident's periods, or the notice's period
    column: str | None = None
    until: datetime = datetime.min
    notice: Finding | None = None
    decision: int | None = None  # the decision to undo, by default the last
    several: tuple[int, ...] = ()  # the incidents of a group or a selection, instead of `incident`
    # For quietening: which of the incident's rules, how far, and in which other contracts.
    rule: str | None = None
    level: noisy_rules.Level = "quieter"
    globs: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Consequences:
    effects: list[str]
    perform: Callable[[str, str], object] = field(compare=False)  # takes who and why
    change: list[changes.DiffLine] = field(default_factory=list)


@dataclass(frozen=True)
class Seen:
    """A preview as someone saw it."""

    request: Submission
    preview: Consequences
    decisions: int  # how many decisions had been made by then
    signed: set[str] = field(default_factory=set, compare=False)  # who has confirmed it


class Overtaken(SidecheckError):
    """Someone else has decided since the preview."""


def _chosen(store: Store, request: Submission) -> list[Incident]:
    if request.incident is not None:
        return [by_id(store, request.incident)]
    known = {incident.id: incident for incident in timelines.stored(store)}
    return [known[id_] for id_ in request.several]


def decided(store: Store, request: Submission) -> list[Decision]:
    """The decisions on the request's incidents, or else on its contract, oldest first."""
    if request.incident is None and not request.several:
        return decisions.listed(store, request.contract)
    by_their_id: dict[int, Decision] = {}
    for incident in _chosen(store, request):
        by_their_id |= {e.decision.id or 0: e.decision for e in incident.timeline if e.decision}
    return [by_their_id[id_] for id_ in sorted(by_their_id)]


def _possible(incident: Incident) -> dict[str, bool]:
    is_open = not incident.has_ended
    return {
        "acknowledge": is_open,
        "accept": is_open and incident.status == "failed",
        "dismiss": is_open,
        "snooze": is_open,
        "unsnooze": incident.snoozed_until is not None,
        "quieten": bool(noisy_rules.failures(incident)),
        "retire": is_open,
        "undo": bool(incident.decisions),
    }


def offered_for_several(found: Sequence[Incident]) -> list[str]:
    """The actions that apply to at least one of these incidents."""
    possible = [_possible(incident) for incident in found]
    return [action for action in _FOR_SEVERAL if any(own[action] for own in possible)]


def offered(project: Project, name: str, incident: Incident | None) -> list[str]:
    """The actions that apply to an incident, or else to a whole contract."""
    store = project.store
    with store.transaction() as db:
        made = decisions.read(db, name)
        is_retired = decisions.retirement(db, made) is not None
    holding = decisions.in_force(made)
    is_snoozed = bool(snoozes(made, now()))
    if incident is None:
        possible = {"snooze": not is_retired, "unsnooze": is_snoozed, "refit": project.has(name)}
        possible |= {"retire": not is_retired, "restore": is_retired, "undo": bool(holding)}
    else:
        possible = _possible(incident)
        possible["quieten"] &= not name.startswith(batches.TRACKED) and project.has(name)
    return [action for action in possible if possible[action]]


def _columns_at_fault(incident: Incident) -> set[str]:
    findings = roots(incident.findings)
    columns = {name for finding in findings for name in finding.columns}
    return set() if findings[0].cause == "schema" and len(columns) > 1 else columns


def snoozable(project: Project, request: Submission) -> list[str]:
    """The columns that can be snoozed on their own. For incidents, a column must be at fault in each."""
    if request.incident is not None or request.several:
        return sorted(set.intersection(*map(_columns_at_fault, _chosen(project.store, request))))
    if not project.has(request.contract):
        return []
    rules = project.read(request.contract).contract.rules
    return sorted({rule.column for rule in rules if rule.column})


def _call(request: Submission, who: str = "", why: str = "") -> DecisionRequest:
    columns = [request.column] if request.column else []
    return DecisionRequest(who, why, request.period, request.incident, columns)


def _incident(project: Project, request: Submission) -> tuple[Incident, list[str]]:
    """The request's incident, and the failed periods that the request is about."""
    assert request.incident is not None
    incident = by_id(project.store, request.incident)
    return incident, [str(fault.period) for fault in _call(request).faults(incident)]


def _all_of(parts: Sequence[str]) -> str:
    """A list in words that is never shortened."""
    return words.listing(parts, len(parts))


def _acknowledge(project: Project, request: Submission) -> Consequences:
    incident, _ = _incident(project, request)
    effects = ["The incident gets an owner. It stays unresolved, and nothing is learned."]
    if incident.owner:
        effects.append(f"{incident.owner} has it now.")
    return Consequences(
        effects, lambda who, why: decide.acknowledge(project, incident.id, who, why)
    )


def _accept(project: Project, request: Submission) -> Consequences:
    files = project.read(request.contract)
    seen = acceptance.accept(project, files, _call(request), dry_run=True)
    change = changes.between_fits(seen.before, seen.after)
    effects = [
        f"What failed in {_all_of(seen.periods)} becomes the new normal.",
        *seen.remarks,
    ]
    effects.append(_COMMIT if change else "The contract's text stays as it is.")

    def perform(who: str, why: str) -> None:
        # When several are accepted, an earlier one may have changed the files or resolved this one.
        if not _incident(project, request)[0].has_ended:
            acceptance.accept(project, project.read(files.name), _call(request, who, why))

    return Consequences(effects, perform, change)


def _dismiss(project: Project, request: Submission) -> Consequences:
    incident, periods = _incident(project, request)
    effects = [f"What went wrong in {_all_of(periods)} is a one-off, and never learned from."]
    if incident.status == "late":
        effects = [f"Nothing is expected any more for {_all_of(periods)}. Later batches are."]
    if left := [str(own.period) for own in incident.standing if str(own.period) not in periods]:
        effects.append(f"The incident stays unresolved for {_all_of(left)}.")
    name = incident.contract
    return Consequences(
        effects, lambda who, why: decide.dismiss(project, name, _call(request, who, why))
    )


def _snooze(project: Project, request: Submission) -> Consequences:
    name, column, until = request.contract, request.column, request.until
    subject = f"faults in {column}" if column else "any incident of the contract"
    effects = [
        f"No alerts are sent for {subject} until the time given.",
        "Batches are judged as ever. What is still unresolved then is announced.",
    ]
    return Consequences(
        effects, lambda who, why: decide.snooze(project, name, until, column, who, why)
    )


def _retire(project: Project, request: Submission) -> Consequences:
    name = request.contract
    ending = [str(one.id) for one in incidents(project.store, name) if not one.has_ended]
    effects = [f"No more batches of {name} are expected. One that comes brings it back."]
    if ending:
        effects.append(f"That ends {words.count(len(ending), 'incident')}: {_all_of(ending)}.")
    return Consequences(effects, lambda who, why: decide.retire(project, name, who, why))


def snoozed(project: Project, request: Submission) -> list[Decision]:
    """The snoozes that cover the request's incident, or else any part of its contract."""
    holding = snoozes(decisions.listed(project.store, request.contract), now())
    if request.incident is None:
        return holding
    incident = by_id(project.store, request.incident)
    return [made for made in holding if is_covered(incident, made)]


def _unsnooze(project: Project, request: Submission) -> Consequences:
    name, holding = request.contract, snoozed(project, request)
    made = decide.snooze_meant(name, holding, request.column)
    effects = [f"This ends: {deed(made)}. {signature(made)}"]
    effects += [f"This still holds: {deed(other)}." for other in holding if other != made]
    return Consequences(
        effects, lambda who, why: decide.end_snooze(project, name, made.column, who, why)
    )


def _taking_back(project: Project, made: Decision) -> Consequences:
    name, decided = made.contract, decisions.listed(project.store, made.contract)
    if made.id not in (own.id for own in decisions.in_force(decided)):
        raise SidecheckError("There is no such decision to take back.")
    effects, change = [f"This is taken back: {signature(made)}"], []
    if made.revision and project.has(name):
        files = project.read(name)
        undoing = replace(made, kind="undone", revision=None, undoes=made.id)
        change = changes.between_fits(
            as_decided(files, decided), as_decided(files, [*decided, undoing])
        )
    if made.kind == "accepted" and not name.startswith(batches.TRACKED):
        effects.append(f"Validate the batches after {made.period} again to see their verdicts.")
    return Consequences(effects, lambda who, why: decide.undo(project, made, who, why), change)


def _undo(project: Project, request: Submission) -> Consequences:
    store, name = project.store, request.contract
    if request.decision is not None:
        return _taking_back(project, decide.numbered(store, request.decision))
    if request.action == "restore":
        return _taking_back(project, decide.last_decision(store, name, "retired"))
    if request.several:
        last = decide.last_of_several(_chosen(store, request))
    else:
        last = [decide.last_decision(store, request.incident or name)]
    # an undo on a contract's page leaves other contracts alone
    if not request.contract or request.incident:
        last = noisy_rules.made_with(store, last)
    return _as_one(project, [(made.contract, _taking_back(project, made)) for made in last])


def _quieten(project: Project, request: Submission) -> Consequences:
    incident, _ = _incident(project, request)
    which = request.rule, request.globs, request.tags
    proposal, change = noisy_rules.propose(project, incident, request.level, *which), []
    for edit in proposal.edits:
        lines = changes.between_fits(edit.before, Fit(edit.after, edit.before.baseline))
        change += changes.in_file(edit.before.name, lines)
    return Consequences(
        [*noisy_rules.effects(proposal), _COMMIT],
        lambda who, why: noisy_rules.quieten(project, proposal, who, why),
        change,
    )


def _refit(project: Project, request: Submission) -> Consequences:
    before = project.read(request.contract)
    proposal = revisions.propose_refit(project, before)
    effects = [
        "The rules are fitted again on the stored profiles, and the baseline is renewed.",
        proposal.summary,
        "Pinned rules and comments stay. Commit contracts/ and baselines/ afterwards.",
    ]
    change = changes.between_fits(before, proposal.fit)
    return Consequences(
        effects, lambda who, why: revisions.refit(project, before, proposal, who, why), change
    )


def _pin(project: Project, request: Submission) -> Consequences:
    assert request.period is not None
    assert request.notice is not None
    proposal = revisions.propose_pin(project, request.contract, request.period, request.notice)
    change = changes.between_fits(proposal.before, Fit(proposal.after, proposal.before.baseline))
    if not compare(proposal.before.contract, proposal.after):
        raise SidecheckError("The contract has that rule already.")
    effect = "The rule keeps its learned band, and what would be a notice fails from now on."
    if proposal.is_exact:
        effect = "A batch that breaks this rule fails from now on. Refits leave the rule alone."
    return Consequences(
        [effect, _COMMIT], lambda who, why: revisions.pin(project, proposal, who, why), change
    )


_PREVIEWS = {
    "acknowledge": _acknowledge,
    "accept": _accept,
    "dismiss": _dismiss,
    "snooze": _snooze,
    "retire": _retire,
    "refit": _refit,
    "pin": _pin,
    "quieten": _quieten,
    "unsnooze": _unsnooze,
    "restore": _undo,
    "undo": _undo,
}


def _as_one(project: Project, parts: Sequence[tuple[str, Consequences]]) -> Consequences:
    """Combine several contracts' decisions into one, with one preview and one alert."""
    if not parts:
        raise SidecheckError("That is not possible any more.")
    if len(parts) == 1:
        return parts[0][1]
    contracts: dict[str, list[str]] = {}  # by effect
    change = []
    for name, part in parts:
        change += changes.in_file(name, part.change)
        for effect in part.effects:
            contracts.setdefault(effect, []).append(name)
    effects = []
    for effect, names in contracts.items():
        is_of_all = len(names) == len(parts)
        effects.append(effect if is_of_all else f"{', '.join(dict.fromkeys(names))}: {effect}")

    def perform(who: str, why: str) -> None:
        with together(project):
            for _, part in parts:
                part.perform(who, why)

    return Consequences(effects, perform, change)


def _for_several(project: Project, request: Submission) -> Consequences:
    """The consequences for several incidents, each treated as if it had been chosen alone."""
    parts, covered, left_out = list[tuple[str, Consequences]](), [], []
    for incident in _chosen(project.store, request):
        name = incident.contract
        if not _possible(incident)[request.action]:
            if not incident.has_ended:
                left_out.append(f"Incident {incident.id} of {name} is left out.")
            continue
        own = replace(request, contract=name, incident=incident.id, several=())
        try:
            part = _PREVIEWS[request.action](project, own)
        except SidecheckError as error:
            left_out.append(f"Incident {incident.id} of {name} is left out. {error}")
            continue
        covered.append(f"{incident.id} ({name})")
        # A snooze applies to a contract, so one is enough for all of that contract's incidents.
        if request.action not in ("snooze", "unsnooze") or (name, part) not in parts:
            parts.append((name, part))
    if left_out and not parts:
        raise SidecheckError(" ".join(left_out))
    whole = _as_one(project, parts)
    scope = f"This decides on {words.count(len(covered), 'incident')}: {', '.join(covered)}."
    return replace(whole, effects=[scope, *left_out, *whole.effects])


def look(project: Project, request: Submission) -> Seen:
    known = len(decided(project.store, request))
    if request.several and request.action != "undo":
        return Seen(request, _for_several(project, request), known)
    return Seen(request, _PREVIEWS[request.action](project, request), known)


def confirm(project: Project, seen: Seen, who: str, why: str) -> None:
    with _ONE_AT_A_TIME:
        if who in seen.signed:  # a double click
            return
        if rivals := decided(project.store, seen.request)[seen.decisions :]:
            raise Overtaken(f"Nothing was done: someone decided first. {signature(rivals[0])}")
        timelines.update(project.store, seen.request.contract or None)
        fresh = look(project, seen.request).preview
        if fresh != seen.preview:
            raise SidecheckError(CHANGED)
        fresh.perform(who, why)
        seen.signed.add(who)
