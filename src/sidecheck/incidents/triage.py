"""The list that someone on call works through: one item for each cause, and the worst first."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from sidecheck.contract import Header
from sidecheck.errors import SidecheckError
from sidecheck.incidents import timelines
from sidecheck.incidents.groups import Group, groups_of
from sidecheck.incidents.harm import Harm, harm_of
from sidecheck.incidents.incident import Incident, span
from sidecheck.project import headers
from sidecheck.reports import words
from sidecheck.store import Store, batches, lineage


@dataclass(frozen=True)
class Item:
    """One entry in the list: a group's unresolved incidents, or those of it that have ended."""

    group: Group
    incidents: Sequence[Incident]  # the one that shows the cause best comes first
    harms: Mapping[int, Harm]  # by each incident's id
    place: str | None  # the lead's connection or pipeline

    @property
    def lead(self) -> Incident:
        return self.incidents[0]

    @property
    def is_group(self) -> bool:
        return len(self.incidents) > 1

    @property
    def harm(self) -> Harm:
        """The score of its worst incident, with the size of its lead."""
        score = max(self.harms[incident.id].score for incident in self.incidents)
        return Harm(score, self.harms[self.lead.id].size)

    @property
    def contracts(self) -> list[str]:
        return list(dict.fromkeys(incident.contract for incident in self.incidents))

    @property
    def periods(self) -> str:
        starts = {own for one in self.incidents for own in one.bad_periods or one.periods}
        return span(tuple(sorted(starts)))

    @property
    def summary(self) -> str:
        """What ties a group together, as the start of a sentence: "9 tables failed alike"."""
        count, statuses = len(self.contracts), {own.status for own in self.incidents}
        tables = words.count(count, "table")
        if count == 1:
            return f"{self.lead.contract} failed in {len(self.incidents)} ways"
        if self.group.tie == "outage":
            return f"{tables} of {self.place} could not be read"
        if self.group.tie == "lineage" and self.lead.id not in self.group.echoes:
            return f"{self.lead.contract} and {words.count(count - 1, 'table')} below it failed"
        return f"{tables} were late" if statuses == {"late"} else f"{tables} failed alike"

    def only(self, incidents: Iterable[Incident]) -> "Item":
        ids = {incident.id for incident in incidents}
        return replace(self, incidents=[own for own in self.incidents if own.id in ids])

    def facts(self, incident: Incident) -> dict[str, Any]:
        """An incident's group, size and seriousness, as extra fields for JSON."""
        harm = self.harms[incident.id]
        group = self.group.id if self.is_group else None
        return {"group": group, "size": harm.size, "serious": self.harm.is_serious}


def _urgency(item: Item) -> tuple[int, float, timedelta]:
    """The sort key: unacknowledged items first, then acknowledged, snoozed and ended ones."""
    tiers = []
    for incident in item.incidents:
        tiers.append(2 if incident.state == "snoozed" else int(incident.owner is not None))
    age = datetime.max - max(max(incident.faults) for incident in item.incidents)
    return (3, 0, age) if item.lead.has_ended else (min(tiers), -item.harm.score, age)


def _place(header: Header, dags: Mapping[str, str]) -> str | None:
    return (header.source and header.source.connection) or dags.get(header.name)


def triage(store: Store, found: Sequence[Incident]) -> list[Item]:
    """Group and rank incidents. `found` must be all in the store, since any may be another's cause."""
    if not found:
        return []
    header_of, graph, dags = (
        cache(partial(headers.of, store)),
        lineage.graph(store),
        batches.dags(store),
    )
    names = {incident.contract for incident in found}
    places = {name: _place(header_of(name), dags) for name in names}

    @cache
    def downstream(name: str) -> int:
        tables = graph.descendants(name)
        return len(tables) + sum(len(header_of(own).exposures) for own in (name, *tables))

    harms, items = {}, []
    for incident in found:
        name = incident.contract
        below = 0 if incident.has_ended else downstream(name)
        harms[incident.id] = harm_of(incident, header_of(name).severity, below)
    for group in groups_of(found, graph, places):
        ordered = sorted(group.incidents, key=lambda i: (i.id in group.echoes, -harms[i.id].score))
        for has_ended in (False, True):
            if own := [incident for incident in ordered if incident.has_ended == has_ended]:
                items.append(Item(group, own, harms, places[own[0].contract]))
    return sorted(items, key=_urgency)


def items(store: Store) -> list[Item]:
    """The items of all incidents, including those that have ended."""
    return triage(store, timelines.incidents(store))


def item_of(store: Store, id_: int) -> Item:
    """The item that holds an incident."""
    timelines.by_id(store, id_)
    return next(item for item in items(store) if id_ in (own.id for own in item.incidents))


def unresolved_in_group(store: Store, id_: int) -> list[Incident]:
    """A group's unresolved incidents.

    Any member's id names the group, so an old alert's command still works.
    """
    group = item_of(store, id_).group
    if found := [incident for incident in group.incidents if not incident.has_ended]:
        return found
    raise SidecheckError(f"Every incident of group {id_} has ended already.")
