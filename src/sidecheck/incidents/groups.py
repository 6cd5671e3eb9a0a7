"""Gather the incidents of several tables that have one cause. All of this is pure.

An incident joins another only on evidence: it follows from one upstream, their connection is down,
or they fail in the same way at the same time.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import pairwise
from typing import Literal

from sidecheck.incidents.harm import MOVED
from sidecheck.incidents.incident import Incident, roots
from sidecheck.incidents.origins import overlap
from sidecheck.periods import Period
from sidecheck.store.lineage import Graph

Tie = Literal["alone", "lineage", "outage", "alike"]
Pair = tuple[Incident, Incident]

_ONE_OUTAGE = timedelta(hours=1)  # read errors this close together count as one outage
_SHARED_TABLES = 2  # two groups that begin together are one event if they share this many tables


@dataclass(frozen=True)
class Group:
    incidents: Sequence[Incident]  # oldest first
    echoes: frozenset[int]  # the ids of incidents that only follow from one upstream

    @property
    def id(self) -> int:
        return self.incidents[0].id

    @property
    def tie(self) -> Tie:
        own = [incident for incident in self.incidents if incident.id not in self.echoes]
        if len(own) > 1:
            return "outage" if all(map(_is_unread, own)) else "alike"
        return "lineage" if self.echoes else "alone"


def _first(incident: Incident) -> Period:
    return incident.faults[incident.opened].period


def _is_unread(incident: Incident) -> bool:
    return incident.timeline[0].findings[0].cause == "no data"


def follows_from(incident: Incident, cause: Incident) -> bool:
    """Whether an incident began with `cause`, and is bad only in periods where that is still unfixed."""
    if incident.status == "not checked" and cause.status == "failed":
        return False  # bad rows upstream do not explain a check that could not run
    if not overlap(_first(incident), _first(cause)):
        return False
    theirs = [fault.period for fault in cause.faults.values() if fault.outcome != "mended"]
    if incident.has_ended:
        theirs = [fault.period for fault in cause.faults.values()]
    own = incident.standing or incident.faults.values()
    return all(any(overlap(fault.period, period) for period in theirs) for fault in own)


def _down_the_lineage(found: Sequence[Incident], graph: Graph) -> Iterator[Pair]:
    """Each incident with the one upstream that it follows from."""
    by_contract, ancestors = defaultdict(list), cache(graph.ancestors)
    for incident in found:
        by_contract[incident.contract].append(incident)
    for incident in found:
        for above in ancestors(incident.contract):
            if incident.contract in ancestors(above):
                continue  # in a cycle, neither is upstream
            for cause in by_contract[above]:
                if follows_from(incident, cause):
                    yield incident, cause


def _symptoms(incident: Incident, place: str | None) -> Iterator[Hashable]:
    """The symptoms by which an incident can match another.

    Tables count as related only if they share a column's name, or their connection or pipeline.
    """
    for finding in roots(incident.timeline[0].findings):
        is_above = finding.seen[0].is_above if finding.seen else None
        if finding.column:
            yield finding.column.casefold(), finding.cause, is_above
        elif place and finding.cause in ("late", "empty"):
            yield place, "stopped"
        elif place and finding.cause != "no data":
            yield place, finding.cause, finding.terms


def _began_together(first: Incident, second: Incident) -> bool:
    """Whether one began in the other's first period, or in the next while the other was still bad."""
    earlier, later = sorted((first, second), key=lambda incident: incident.opened)
    opening = list(earlier.faults.values())[:2]
    if len(opening) > 1 and opening[1].period.start > opening[0].period.end:
        opening.pop()
    return any(overlap(fault.period, _first(later)) for fault in opening)


def _alike(found: Sequence[Incident], places: Mapping[str, str | None]) -> Iterator[Pair]:
    by_symptom = defaultdict(list)
    for incident in sorted(found, key=lambda incident: incident.opened):
        for symptom in set(_symptoms(incident, places.get(incident.contract))):
            by_symptom[symptom].append(incident)
    for incidents in by_symptom.values():
        # Compare only with the incidents that began first, so that matches cannot chain across weeks.
        firsts: list[Incident] = []
        for incident in incidents:
            match = next((own for own in firsts if _began_together(own, incident)), None)
            if match is None:
                firsts = []
            elif match.contract != incident.contract:
                yield incident, match
            if not firsts or overlap(_first(firsts[0]), _first(incident)):
                firsts.append(incident)


def _outages(found: Sequence[Incident], places: Mapping[str, str | None]) -> Iterator[Pair]:
    """Pair read errors by when they happened.

    Their periods will not do, since an hourly and a monthly table miss different ones.
    """
    by_place = defaultdict(list)
    for incident in sorted(filter(_is_unread, found), key=lambda own: own.timeline[0].at):
        if place := places.get(incident.contract):
            by_place[place].append(incident)
    for incidents in by_place.values():
        for earlier, later in pairwise(incidents):
            if later.timeline[0].at - earlier.timeline[0].at <= _ONE_OUTAGE:
                yield later, earlier


def _joined(found: Sequence[Incident], pairs: Sequence[Pair]) -> list[list[Incident]]:
    """The incidents that the pairs connect, directly or through others."""
    homes = {incident.id: [incident] for incident in found}
    for first, second in pairs:
        smaller, larger = sorted((homes[first.id], homes[second.id]), key=len)
        if smaller is not larger:
            larger += smaller
            homes.update((incident.id, larger) for incident in smaller)
    return list({id(home): home for home in homes.values()}.values())


def _is_a_side_effect(members: Sequence[Incident]) -> bool:
    return all(own.timeline[0].findings[0].cause in (*MOVED, "outliers") for own in members)


def _one_event(gathered: Sequence[Sequence[Incident]], echoes: frozenset[int]) -> Iterator[Pair]:
    """Pair up groups that are one event, as when a storm causes both nulls and delays.

    A group joins a wider one that began with it if they share enough tables, or if it is only a
    number that has moved in one of them.
    """
    own = [[one for one in members if one.id not in echoes] for members in gathered]
    tables = [{incident.contract for incident in members} for members in own]
    widest = sorted(range(len(own)), key=lambda place: -len(tables[place]))
    events: dict[str, list[int]] = defaultdict(list)  # the groups that lead an event, by table
    for place in widest:
        for event in dict.fromkeys(e for name in sorted(tables[place]) for e in events[name]):
            shared = len(tables[place] & tables[event])
            is_evidence = shared >= _SHARED_TABLES or _is_a_side_effect(own[place])
            if is_evidence and any(_began_together(own[place][0], one) for one in own[event]):
                yield own[place][0], own[event][0]
                break
        else:
            for name in tables[place] if len(tables[place]) >= _SHARED_TABLES else ():
                events[name].append(place)


def groups_of(
    found: Sequence[Incident], graph: Graph, places: Mapping[str, str | None]
) -> list[Group]:
    """Put each incident in exactly one group.

    `places` has each table's connection or pipeline, if any.
    """
    below = list(_down_the_lineage(found, graph))
    echoes = frozenset(incident.id for incident, _ in below)
    # An incident with an upstream cause must not link that cause to another.
    others = [incident for incident in found if incident.id not in echoes]
    pairs = [*below, *_alike(others, places), *_outages(others, places)]
    pairs += _one_event(_joined(found, pairs), echoes)

    groups = []
    for members in _joined(found, pairs):
        members.sort(key=lambda incident: incident.id)
        groups.append(Group(members, echoes.intersection(own.id for own in members)))
    return groups
