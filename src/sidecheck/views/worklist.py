"""What a list of incidents shows of each item, and what it can be narrowed to."""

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
_LAST: dict[str, tuple[object, list[Item]]] = {}  # by store: what was triaged, and the result


def ranked(store: Store) -> list[Item]:
    """All items, the worst first.

    Thousands of incidents take as long to triage as a page takes to draw, so that is done again
    only when something that it depends on has changed.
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
    """The group that holds an incident: what is unresolved of it, and then what has ended."""
    return [item for item in ranked(store) if id_ in (own.id for own in item.group.incidents)]


def narrowed(items: Iterable[Item], is_wanted: Callable[[Incident], bool]) -> list[Item]:
    """In their order, each with those of its incidents that are wanted."""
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
    """That of the most urgent. To have an owner does not change what is wrong, or its mark."""
    first = min(incidents, key=lambda incident: _BY_URGENCY.index(incident.state))
    if first.state == "open":
        return state(first.status)
    if first.state == "acknowledged":
        return state(first.status, f"{first.status}, acknowledged")
    return state(first.state)


def owners(store: Store, incidents: Iterable[Incident]) -> str:
    """For each, whoever has acknowledged it, or else its contract's owners."""
    names = []
    for incident in incidents:
        names += [incident.owner] if incident.owner else headers.of(store, incident.contract).owner
    return ", ".join(dict.fromkeys(names))


def headline(item: Item) -> str:
    return f"{item.summary}. {item.lead.message}" if item.is_group else item.lead.message
