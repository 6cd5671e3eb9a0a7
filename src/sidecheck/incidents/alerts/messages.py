"""An alert's text, safe for chat and mail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sidecheck.incidents import Incident, origins
from sidecheck.incidents.incident import span, standing
from sidecheck.links import dashboard
from sidecheck.project.downstream import downstream
from sidecheck.reports import wording, words
from sidecheck.store import Store, batches, lineage
from sidecheck.store.outbox import Message, News, Tone

# Every service has its own markup and its own escapes, so these become look-alikes instead.
_LOOK_ALIKES = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>@*`[]~|&#\\"}
_FINDINGS = 2
_INCIDENTS = 10
_VERBS = {"failed": "failed in", "not checked": "was not checked in", "late": "is late for"}


@dataclass(frozen=True)
class IncidentUpdate:
    incident: Incident
    now: News
    is_new: bool  # to the route, or again after a snooze
    has_worsened: bool = False
    failing: Sequence[int] = ()  # all of its contract's incidents that still fail

    @property
    def is_bad(self) -> bool:
        return self.is_new or self.has_worsened or self.now == "failing"


def inert(text: str) -> str:
    """Data cannot mention, link, format or start a line."""
    text = re.sub(r"[^\S ]|[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)
    text = re.sub(r"(?<![^\W_])_|_(?![^\W_])", "\uff3f", text.translate(_LOOK_ALIKES))
    return re.sub(r"(?i)(?<=:)//|(?<=www)\.", lambda m: "\u200b" + m[0], text)[:600]


def _headline(change: IncidentUpdate) -> str:
    incident, name = change.incident, change.incident.contract
    if change.is_new:
        return f"{name} {_VERBS[incident.status]} {span(incident.bad_periods)}"
    if change.has_worsened:
        last_told, latest = (own[0].cause for own in incident.announced[-2:])
        how = "and it is much worse" if last_told == latest else "now in another way"
        return f"{name} {_VERBS[incident.status]} {incident.newest.period}, {how}"
    if change.now == "failing":
        return f"{name} {_VERBS[incident.status]} {incident.newest.period}, again"
    if change.now == "passing":
        verb = "has partly recovered" if change.failing else "has recovered"
        if incident.status == "late":
            verb = "is coming"
        return f"{name} {verb}, with {words.count(len(incident.standing), 'period')} to backfill"
    return f"{name}: {span(incident.periods)} is {incident.state}"


def _reach(store: Store, incident: Incident) -> list[str]:
    name = incident.contract
    blast = origins.Blast([name], lineage.graph(store).descendants(name))
    if incident.status == "failed":
        blast = origins.blast(store, name, incident.standing[0].period)
    lines = []
    if blast.first != [name]:
        lines.append(f"The first stage that broke is {words.listing(blast.first)}.")
    if blast.downstream:
        lines.append(f"Downstream: {words.listing(blast.downstream)}.")
    return lines


def _exposures(store: Store, changes: Sequence[IncidentUpdate]) -> str:
    names = [change.incident.contract for change in changes if change.is_bad]
    reached = downstream(store.project, *names, edges=lineage.graph(store).edges).exposures
    return f"Exposures: {words.listing(map(str, reached))}." if reached else ""


def _ending(change: IncidentUpdate) -> tuple[str, str]:
    return _headline(change), standing(change.incident)


def _way_out(incident: Incident, is_alone: bool) -> str:
    name, which = incident.contract, f"--incident {incident.id if is_alone else 'ID'} --why REASON"
    if incident.status == "late":
        return f"If it will not come: sidecheck dismiss {name} {which}, or retire {name}"
    verbs = "dismiss (or accept)" if incident.status == "failed" else "dismiss"
    return f"Mend it and run it again, or: sidecheck {verbs} {name} {which}"


def _link(changes: Sequence[IncidentUpdate]) -> str:
    incident = changes[0].incident
    if any(change.incident.contract != incident.contract for change in changes):
        return dashboard()
    if incident.contract.startswith(batches.TRACKED):
        return dashboard(view="metrics", metric=incident.contract.removeprefix(batches.TRACKED))
    view = "incident" if incident.status == "late" else "report"
    period = str(incident.newest.period)
    return dashboard(view=view, contract=incident.contract, period=period)


def message(store: Store, route: str, changes: Sequence[IncidentUpdate]) -> Message:
    """One for all of them, the worst news first."""
    changes = sorted(changes, key=lambda change: (not change.is_bad, change.now == "ended"))
    first, lines = changes[0], []
    title = headline = _headline(first)
    shown = changes[:_INCIDENTS]
    for change, following in zip(shown, [*shown[1:], None], strict=True):
        incident = change.incident
        if _headline(change) != headline:
            headline = _headline(change)
            lines.append(f"{headline}.")
        lines.append(f"Incident {incident.id}: {incident.title}")
        if change.is_bad:
            lines += wording.additions(incident.findings, is_public=True)[
                : _FINDINGS if len(changes) == 1 else 1
            ]
        if not following or _ending(following) != _ending(change):  # else it is said once for both
            lines.append(standing(incident))
    if len(changes) > _INCIDENTS:
        lines.append(f"{len(changes) - _INCIDENTS} more are listed by: sidecheck incidents --all")
    if first.is_bad:
        lines += _reach(store, first.incident)
        lines.append(_exposures(store, changes))
        lines.append(_way_out(first.incident, len(changes) == 1))
    elif failing := sorted({id_ for change in changes for id_ in change.failing}):
        lines.append(f"Still failing: incident {words.listing(map(str, failing))}.")
    names = list(dict.fromkeys(change.incident.contract for change in changes))
    if len(names) > 1:
        title += f", and there is news of {words.listing(names[1:], 3)}"
    body = "\n".join(inert(line) for line in lines if line)
    tone: Tone = "success" if first.now == "ended" else "warning"
    return Message(
        route, "failure" if first.is_bad else tone, inert(title), body, _link(changes), names
    )
