"""Compare the incidents with what each route has heard, and put the difference in the outbox."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, cached_property
from uuid import uuid4

import sqlalchemy as sa

from sidecheck import periods
from sidecheck.incidents import Incident, timelines
from sidecheck.incidents.alerts import messages
from sidecheck.incidents.alerts.messages import IncidentUpdate, Story
from sidecheck.incidents.alerts.routes import Route
from sidecheck.incidents.groups import follows_from
from sidecheck.incidents.incident import QUIET_BATCHES
from sidecheck.incidents.triage import Item, triage
from sidecheck.project import headers
from sidecheck.store import Store, lineage, outbox
from sidecheck.store.database import now
from sidecheck.store.lineage import Graph
from sidecheck.store.outbox import Message, News, Told

_BURST = 4
_QUIET = timedelta(minutes=30)
_UNHEARD = Told("ended")


def _backfilling(store: Store, contract: str, recent: Sequence[Message]) -> bool:
    """Whether old periods are being replayed and have had their few messages.

    The rest waits till after.
    """
    if sum(contract in message.contracts for message in recent) < _BURST:
        return False
    latest = lineage.delivered(store, contract)
    period = periods.parse(latest[0].period) if latest else None
    return period is not None and period.end + timedelta(days=period.days + 8) < now()


def _state(incident: Incident, told: Told) -> News:
    """The state of an incident that the route should now be told."""
    if incident.has_ended:
        return "ended"
    if incident.state == "snoozed":
        return "ended" if told.news == "ended" else "held"
    # A fault that comes and goes would otherwise send a message with every batch.
    is_unsure = incident.has_relapsed and len(incident.passes) < QUIET_BATCHES
    if told.news == "failing" and is_unsure:
        return "failing"
    return "passing" if incident.passes else "failing"


def change_of(incident: Incident, told: Told) -> IncidentUpdate | None:
    """What a route has yet to hear of an incident."""
    state, times = _state(incident, told), len(incident.announced) - 1
    has_worsened = told.news in ("failing", "passing") and times > told.worsened
    if state == "held" or (state == told.news and not (has_worsened and state != "ended")):
        return None
    is_new = told.news == "ended" or (told.news == "held" and state != "ended")
    return IncidentUpdate(incident, state, is_new, has_worsened and state != "ended")


def _hold(
    db: sa.Connection, route: str, found: Iterable[Incident], heard: Mapping[int, Told]
) -> None:
    for incident in found:
        told = heard.get(incident.id, _UNHEARD)
        if told.news != "held" and _state(incident, told) == "held":
            outbox.tell(db, route, incident.id, told._replace(news="held"))


def _changes(found: Sequence[Incident], heard: Mapping[int, Told]) -> Iterator[IncidentUpdate]:
    failing = defaultdict(list)
    for incident in found:
        if incident.is_failing:
            failing[incident.contract].append(incident.id)
    for incident in found:
        if change := change_of(incident, heard.get(incident.id, _UNHEARD)):
            yield replace(change, failing=failing[incident.contract])


def _without_echoes(
    changes: Sequence[IncidentUpdate],
    items: Sequence[Item],
    graph: Graph,
    heard: Mapping[int, Told],
) -> Iterator[IncidentUpdate]:
    """Drop the news of incidents that follow from an upstream one which the route already knows.

    That still holds once a person has decided on the cause, but not once a rerun has fixed it.
    """
    groups = {incident.id: item.group for item in items for incident in item.incidents}
    known, ancestors = (
        {id_ for id_, told in heard.items() if told.news != "ended"},
        cache(graph.ancestors),
    )
    for change in sorted(changes, key=lambda own: len(ancestors(own.incident.contract))):
        incident, causes = change.incident, []
        for other in groups[incident.id].incidents:
            is_known = other.id in known or (other.id in heard and other.decision is not None)
            if is_known and other.contract in ancestors(incident.contract):
                causes.append(other)
        if incident.id in known or not any(follows_from(incident, cause) for cause in causes):
            known.add(incident.id)
            yield change


def _can_wait(story: Story, asked: Collection[str], heard: Mapping[int, Told]) -> bool:
    """Whether a story can wait.

    With a task for each table, a group is announced again only when it doubles.
    """
    if all(change.incident.contract not in asked for change in story.changes):
        return True
    told = [own for own in story.item.incidents if heard.get(own.id, _UNHEARD).news == "failing"]
    if not all(change.is_new for change in story.changes) or len(story.changes) >= len(told):
        return False
    return story.item.only(told).harm.is_serious or not story.item.harm.is_serious


def _since(change: IncidentUpdate) -> datetime:
    """The time at which a change became news."""
    timeline = change.incident.timeline
    if change.is_new:
        return timeline[0].at
    return max(e.at for e in timeline if e.kind == "worsened" or not change.has_worsened)


def _sorted_out(
    stories: Sequence[Story], entries: Mapping[str, Sequence[Route]], heard: Mapping[int, Told]
) -> tuple[list[Story], list[Story]]:
    """Split the stories into those to send at once, and those for a digest that is due."""
    at_once, digest = [], []
    for story in stories:
        own = [entry for change in story.changes for entry in entries[change.incident.contract]]
        # Whoever was alerted to an incident at once gets its later news at once too.
        is_paged = any(heard.get(c.incident.id, _UNHEARD).page for c in story.changes)
        is_serious = story.first.is_bad and story.item.harm.is_serious
        if is_paged or is_serious or not own or any(entry.takes_all for entry in own):
            at_once.append(story)
        elif times := [entry.last_digest(now()) for entry in own if entry.digest]:
            digest += [story] if min(map(_since, story.changes)) <= max(times) else []
    return at_once, digest


def _queue(
    store: Store,
    db: sa.Connection,
    route: str,
    stories: Sequence[Story],
    heard: Mapping[int, Told],
    is_digest: bool,
) -> None:
    """Queue one message.

    Incidents announced together share a pager alert, which closes with the last.
    """
    new, opens, ended = uuid4().hex, set[str](), set[str]()
    for story in stories:
        # An incident that joins a group joins that group's pager alert.
        pages = [heard.get(own.id, _UNHEARD).page for own in story.item.incidents]
        for change in story.changes:
            page = heard.get(change.incident.id, _UNHEARD).page
            if change.is_bad and not is_digest:
                page = page or next(filter(None, pages), new)
                opens.add(page)
            elif page and change.now == "ended":
                ended.add(page)
                page = None
            told = Told(change.now, page, worsened=len(change.incident.announced) - 1)
            outbox.tell(db, route, change.incident.id, told)
    closes = sorted(page for page in ended if not outbox.is_paged(db, page))
    message = messages.message(store, route, stories, is_digest)
    outbox.add(db, replace(message, opens=sorted(opens), closes=closes))


def _taking(store: Store, entries: Sequence[Route], name: str) -> list[Route]:
    """The route entries that take a contract. If its header is unknown, all of them do."""
    header = headers.known(store, name)
    return [entry for entry in entries if header is None or entry.takes(header)]


def _stories(
    changes: Sequence[IncidentUpdate], items: Sequence[Item], entries: Mapping[str, Sequence[Route]]
) -> list[Story]:
    """The stories for a route, leaving out the tables in a group that it does not take."""
    changed, taken = {change.incident.id for change in changes}, []
    for item in items:
        own = [i for i in item.incidents if entries[i.contract] or i.id in changed]
        taken.append(item.only(own))
    return messages.stories_of(taken, changes)


@dataclass(frozen=True)
class _Round:
    """One pass over the incidents, for all routes. `names` are the contracts asked about, if not all."""

    store: Store
    db: sa.Connection
    names: Sequence[str] | None

    @cached_property
    def found(self) -> list[Incident]:
        return timelines.stored(self.store)

    @cached_property
    def items(self) -> list[Item]:
        return triage(self.store, self.found)

    @cached_property
    def asked_about(self) -> list[Incident]:
        """The named contracts' incidents. A large store's others take far longer to load."""
        if self.names is None or len(self.names) != 1:
            return self.found
        return timelines.stored(self.store, self.names[0])

    def _due(
        self, route: str, changes: Iterable[IncidentUpdate], entries: Mapping[str, Sequence[Route]]
    ) -> Iterator[IncidentUpdate]:
        recent = outbox.queued_since(self.db, now() - _QUIET)
        sent = [message for message in recent if message.route == route]
        for change in changes:
            name = change.incident.contract
            # A route that no longer takes a contract is still told when its known incidents end.
            is_taken = entries[name] or change.now == "ended"
            if is_taken and not _backfilling(self.store, name, sent):
                yield change

    def tell(self, route: str, own: Sequence[Route]) -> None:
        """Queue one route's news. `own` are its entries in alerts.yaml."""
        store, db, names, heard = self.store, self.db, self.names, outbox.heard(self.db, route)
        watched = self.found if any(entry.digest for entry in own) else self.asked_about
        _hold(db, route, watched, heard)
        if not any(_changes(watched, heard)):
            return
        entries = {name: _taking(store, own, name) for name in {i.contract for i in self.found}}
        due = list(self._due(route, _changes(self.found, heard), entries))
        asked = set()
        for name, taking in entries.items():
            if names is None or name in names or any(entry.digest for entry in taking):
                asked.add(name)
        if asked.isdisjoint(change.incident.contract for change in due):
            return
        news = list(_without_echoes(due, self.items, lineage.graph(store), heard))
        stories = _stories(news, self.items, entries)
        if names is not None:
            stories = [story for story in stories if not _can_wait(story, asked, heard)]
        at_once, digest = _sorted_out(stories, entries, heard)
        if at_once:
            _queue(store, db, route, at_once, heard, is_digest=False)
        if digest:
            _queue(store, db, route, digest, heard, is_digest=True)


def enqueue(store: Store, listed: Sequence[Route], names: Sequence[str] | None) -> None:
    """Queue the alerts for these contracts, or for all if None. A digest always covers all."""
    with store.transaction(write=True) as db:  # lock, so that two tasks never queue the same news
        this_round = _Round(store, db, names)
        for route in dict.fromkeys(entry.name for entry in listed):
            this_round.tell(route, [entry for entry in listed if entry.name == route])
