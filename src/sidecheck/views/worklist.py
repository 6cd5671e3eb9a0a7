"""What a list of incidents shows of each item, and how it is filtered."""

from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from sidecheck.incidents import Incident, timelines
from sidecheck.incidents.incident import State
from sidecheck.incidents.triage import Item, triage
from sidecheck.project import headers
from sidecheck.store import Store, batches, lineage
from sidecheck.store.batches import Span
from sidecheck.views.markup import Shown, state

UNRESOLVED = "unresolved"
STATES = (UNRESOLVED, *get_args(State))
_BY_URGENCY = ("open", "acknowledged", "needs backfill", "snoozed", "resolved", "retired")
_LAST: dict[str, tuple[object, list[Item]]] = {}  # by store: the last triage's inputs and result


def ranked(store: Store) -> list[Item]:
    """All items, the worst first.

    Triage is slow with thousands of incidents, so the result is cached until its inputs change.
    """
    found = timelines.incidents(store)
    if not found:
        return []
    graph = lineage.graph(store)
    names = {*batches.names(store), *(child for _, child in graph.edges)}
    inputs = found, graph.edges, batches.dags(store), {n: headers.of(store, n) for n in names}
    last = _LAST.get(repr(store))
    if last is None or last[0] != inputs:
        last = _LAST[repr(store)] = inputs, triage(store, found)
    return last[1]


def of_group(store: Store, id_: int) -> list[Item]:
    """The items of an incident's group: the unresolved part, and then the part that has ended."""
    return [item for item in ranked(store) if id_ in (own.id for own in item.group.incidents)]


def narrowed(items: Iterable[Item], is_wanted: Callable[[Incident], bool]) -> list[Item]:
    """The items in order, each reduced to its wanted incidents."""
    found = []
    for item in items:
        if own := list(filter(is_wanted, item.incidents)):
            found.append(item if len(own) == len(item.incidents) else item.only(own))
    return found


def lies_in(incident: Incident, span: Span) -> bool:
    return any(span.holds(fault.period) for fault in incident.faults.values())


def is_in_state(incident: Incident, wanted: str | None) -> bool:
    if wanted == UNRESOLVED:
        return not incident.has_ended
    return wanted in (None, incident.state)


def status(incidents: Sequence[Incident]) -> Shown:
    """The status of the most urgent incident. An acknowledged one keeps its failure mark."""
    first = min(incidents, key=lambda incident: _BY_URGENCY.index(incident.state))
    if first.state == "open":
        return state(first.status)
    if first.state == "acknowledged":
        return state(first.status, f"{first.status}, acknowledged")
    return state(first.state)


def owners(store: Store, incidents: Iterable[Incident]) -> str:
    """The incidents' owners: whoever has acknowledged each, or else its contract's owners."""
    names = []
    for incident in incidents:
        names += [incident.owner] if incident.owner else headers.of(store, incident.contract).owner
    return ", ".join(dict.fromkeys(names))


def headline(item: Item) -> str:
    return f"{item.summary}. {item.lead.message}" if item.is_group else item.lead.message
