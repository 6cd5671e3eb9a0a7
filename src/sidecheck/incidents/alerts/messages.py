"""Write an alert's text, safe for chat and mail: the worst failures first, and then recoveries."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sidecheck.incidents import Incident, origins
from sidecheck.incidents.incident import span, standing
from sidecheck.incidents.triage import Item
from sidecheck.links import dashboard
from sidecheck.project.downstream import downstream
from sidecheck.reports import Finding, wording, words
from sidecheck.store import Store, batches, lineage
from sidecheck.store.outbox import Message, News, Tone

# Every service has its own markup and its own escapes, so these become look-alikes instead.
_LOOK_ALIKES = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>@*`[]~|&#\\"}
_FINDINGS, _ITEMS, _TABLES = 2, 10, 12  # how many are spelled out
_MOST_FIELDS = 200  # the most incidents in a JSON payload
_VERBS = {"failed": "failed in", "not checked": "was not checked in", "late": "is late for"}


@dataclass(frozen=True)
class IncidentUpdate:
    incident: Incident
    now: News
    is_new: bool  # new to the route, or back after a snooze
    has_worsened: bool = False
    failing: Sequence[int] = ()  # all of its contract's incidents that still fail

    @property
    def is_bad(self) -> bool:
        return self.is_new or self.has_worsened or self.now == "failing"


@dataclass(frozen=True)
class Story:
    """The news about one triage item, which is either all bad or all good."""

    item: Item
    changes: Sequence[IncidentUpdate]  # in the item's order

    @property
    def first(self) -> IncidentUpdate:
        return self.changes[0]


def inert(text: str) -> str:
    """Escape text, so that data cannot mention, link, format or start a line."""
    text = re.sub(r"[^\S ]|[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)
    text = re.sub(r"(?<![^\W_])_|_(?![^\W_])", "\uff3f", text.translate(_LOOK_ALIKES))
    return re.sub(r"(?i)(?<=:)//|(?<=www)\.", lambda m: "\u200b" + m[0], text)[:600]


def _of_one(change: IncidentUpdate) -> str:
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


def _headline(story: Story) -> str:
    first, item = story.first, story.item
    names = {change.incident.contract for change in story.changes}
    if first.is_bad and len(item.contracts) > 1 and item.group.tie != "lineage":
        return f"{item.summary} in {item.periods}"
    if first.is_bad or len(names) == 1:
        return _of_one(first)
    tables = words.count(len(names), "table")
    if first.now == "passing":
        return f"{tables} have recovered, with periods to backfill"
    return f"{tables}: {item.periods} is {first.incident.state}"


def _reach(store: Store, item: Item) -> Iterator[str]:
    incident, graph = item.lead, lineage.graph(store)
    if incident.status == "failed" and incident.standing:
        first = origins.blast(store, incident.contract, incident.standing[0].period).first
        if first != [incident.contract]:
            yield f"The first stage that broke is {words.listing(first)}."
    sources = [own.contract for own in item.incidents if own.id not in item.group.echoes]
    below = downstream(store.project, *sources or [incident.contract], edges=graph.edges)
    if below.tables:
        yield f"Downstream: {words.listing(below.tables)}."
    if below.exposures:
        yield f"Exposures: {words.listing(map(str, below.exposures))}."


def _ways_out(item: Item) -> Iterator[str]:
    """The commands that resolve an item.

    They use IDs, because escaping a message for chat may alter a name and so break the command.
    """
    which = f"--group {item.group.id}" if item.is_group else f"--incident {item.lead.id}"
    if item.lead.status == "late":
        yield f"If it will not come: sidecheck dismiss {which} --why skipped"
        return
    yield f"Mend it and run it again, or: sidecheck dismiss {which} --why one-off"
    findings = [finding for incident in item.incidents for finding in incident.findings]
    if all(found.status == "failed" and not found.pinned for found in findings):
        yield f"If it is meant: sidecheck accept {which} --why expected"


def _broken(store: Store, story: Story, is_alone: bool) -> Iterator[str]:
    item, incident = story.item, story.first.incident
    of = f" of {incident.contract}" if item.is_group else ""
    yield f"Incident {incident.id}{of} ({item.harms[incident.id].size}): {incident.title}"
    yield from wording.additions(incident.findings, is_public=True)[: _FINDINGS if is_alone else 1]
    rules = [found for own in story.changes for found in own.incident.findings]
    if pinned := [str(found.rule) for found in rules if found.pinned and found.status == "failed"]:
        named = list(dict.fromkeys(pinned))
        yield f"{'Pinned rules' if named[1:] else 'Pinned rule'}: {words.listing(named)}."
    yield standing(incident)
    if item.is_group:
        count, tables = len(item.incidents), words.listing(item.contracts, _TABLES)
        yield f"Group {item.group.id} has {count:,} incidents, in {tables}."
    yield from _reach(store, item)


def _over(story: Story) -> Iterator[str]:
    incident = story.first.incident
    yield f"Incident {incident.id}: {incident.title}"
    if len(story.changes) > 1:
        names = dict.fromkeys(change.incident.contract for change in story.changes)
        yield f"That goes for {len(story.changes):,} incidents, in {words.listing(names, _TABLES)}."
    yield standing(incident)


def _lines(store: Store, stories: Sequence[Story]) -> Iterator[str]:
    """The message's lines. The first story's headline is left out, since it is the title."""
    for number, story in enumerate(stories[:_ITEMS]):
        if number:
            is_first_over = stories[number - 1].first.is_bad and not story.first.is_bad
            yield from ["", "Recovered or resolved:"] if is_first_over else [""]
            yield f"{_headline(story)}."
        if not story.first.is_bad:
            yield from filter(None, _over(story))
            continue
        yield from filter(None, _broken(store, story, len(stories) == 1))
        if not number:
            yield from _ways_out(story.item)
    if len(stories) > _ITEMS:
        yield from ["", f"{len(stories) - _ITEMS} more are listed by: sidecheck incidents --all"]
    failing = {id_ for story in stories for change in story.changes for id_ in change.failing}
    if failing and not stories[0].first.is_bad:
        yield f"Still failing: incident {words.listing(map(str, sorted(failing)))}."


def _link(stories: Sequence[Story]) -> str:
    incident, item = stories[0].first.incident, stories[0].item
    if len(stories) == 1 and item.is_group:
        return dashboard(view="incident", group=str(item.group.id))
    if any(story.item.contracts != [incident.contract] for story in stories):
        return dashboard()
    if incident.contract.startswith(batches.TRACKED):
        return dashboard(view="metrics", metric=incident.contract.removeprefix(batches.TRACKED))
    view = "incident" if incident.status == "late" else "report"
    period = str(incident.newest.period)
    return dashboard(view=view, contract=incident.contract, period=period)


def _of_finding(finding: Finding) -> dict[str, Any]:
    """A finding's fields for JSON, without examples and identifiers, which stay in the store."""
    reading = next(iter(finding.seen), None)
    return {
        "check": finding.check,
        "column": finding.column,
        "status": finding.status,
        "cause": finding.cause,
        "pinned": finding.pinned,
        "message": finding.shareable,
        "count": finding.count,
        "factor": finding.factor,
        "value": reading and reading.value,
        "low": reading and reading.low,
        "high": reading and reading.high,
    }


def _fields(stories: Sequence[Story]) -> Iterator[dict[str, Any]]:
    for story in stories:
        for change in story.changes:
            incident = change.incident
            own = {k: v for k, v in incident.to_dict().items() if k not in ("timeline", "message")}
            findings = list(map(_of_finding, incident.findings))
            yield (
                own | story.item.facts(incident) | {"message": incident.title, "findings": findings}
            )


def stories_of(found: Sequence[Item], changes: Sequence[IncidentUpdate]) -> list[Story]:
    """Group the changes into stories, in the items' order but with all bad news first."""
    by_id, stories = {change.incident.id: change for change in changes}, []

    def kind(change: IncidentUpdate) -> tuple[bool, bool]:
        return not change.is_bad, change.now == "ended"

    for item in found:
        own = [by_id[incident.id] for incident in item.incidents if incident.id in by_id]
        for _, alike in groupby(sorted(own, key=kind), kind):
            stories.append(Story(item, list(alike)))
    return sorted(stories, key=lambda story: kind(story.first))


def message(store: Store, route: str, stories: Sequence[Story], is_digest: bool) -> Message:
    """One message for all of these stories."""
    first, broken = stories[0].first, [story for story in stories if story.first.is_bad]
    title = _headline(stories[0])
    named = {own.incident.contract: None for story in broken or stories for own in story.changes}
    if others := [name for name in named if name not in stories[0].item.contracts]:
        title += (
            f", and there is {'trouble in' if broken else 'news of'} {words.listing(others, 3)}"
        )
    tone: Tone = "failure" if broken else "success" if first.now == "ended" else "warning"
    if is_digest:
        title, tone = f"Daily digest: {title}", "info"
    body = "\n".join(map(inert, _lines(store, stories)))
    names = sorted({name for story in stories for name in story.item.contracts})
    fields = list(_fields(stories))[:_MOST_FIELDS]
    return Message(route, tone, inert(title), body, _link(stories), names, incidents=fields)
