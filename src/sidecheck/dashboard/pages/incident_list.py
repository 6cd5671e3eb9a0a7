"""The list of all incidents and the page of a group, each with one decision for several incidents."""

from collections.abc import Collection, Sequence

from sidecheck.dashboard import decision_form, incident_table, widgets
from sidecheck.dashboard.urls import DECIDING, asked, choose_span, here, link, narrow, typed
from sidecheck.dashboard.widgets import show
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident
from sidecheck.incidents.triage import Item
from sidecheck.project import Project
from sidecheck.reports import words
from sidecheck.store import batches
from sidecheck.views import catalog, worklist
from sidecheck.views.markup import facts, join, note, tag

_ROWS = 50
_MOST_AT_ONCE = 500  # the limit for "Select all", since the IDs go into the URL
_TIES = {
    "lineage": "The later ones follow from the first, which lies upstream of them.",
    "outage": "Their connection could not be read, within the same hour.",
    "alike": "They began together, and fail in the same way or in the same tables.",
    "alone": "",
}


def _selection(project: Project, items: Sequence[Item]) -> set[int]:
    """Draw the selection's controls, and return its IDs.

    Only listed incidents count, so that none is decided unseen.
    """
    listed = [incident for item in items for incident in item.incidents]
    ticked = (asked("selected") or "").split(",")
    chosen = [incident for incident in listed if str(incident.id) in ticked]
    plain = here(**dict.fromkeys([*DECIDING, "selected"]))
    parts: list[object] = ["Tick incidents to decide on them together."]
    if chosen:
        parts = [f"{words.count(len(chosen), 'incident')} selected", link("Clear", **plain)]
    if len(chosen) < len(listed) <= _MOST_AT_ONCE:
        ids = ",".join(str(incident.id) for incident in listed)
        parts.append(link(f"Select all {len(listed):,}", **plain | {"selected": ids}))
    if listed:
        show(tag("div", note(join(parts, " · ")), class_="stay"))
    decision_form.draw_for_several(project, chosen)
    return {incident.id for incident in chosen}


def draw(project: Project, among: Collection[int] | None = None) -> None:
    """Draw the list, limited to the IDs in `among` if that is given."""
    store = project.store
    with widgets.controls():
        search = typed("Search", "search", incident_table.SEARCH_HINT)
        names = [*catalog.names(project), *batches.names(store, tracked=True)]
        name = narrow("Contract", "contract", names, width=260)
        state = narrow("State", "state", worklist.STATES)
        span = choose_span()
    found = catalog.searched(store, catalog.entries(project), search) if search else set()

    def is_wanted(incident: Incident) -> bool:
        if name not in (None, incident.contract) or not (among is None or incident.id in among):
            return False
        is_found = (
            incident.contract in found or search.casefold() in (incident.owner or "").casefold()
        )
        return (
            is_found and worklist.is_in_state(incident, state) and worklist.lies_in(incident, span)
        )

    everything = worklist.ranked(store)
    items = worklist.narrowed(everything, is_wanted)
    selected = _selection(project, items)
    if not items:
        show(tag("p", "No incident matches." if everything else "There has been no incident."))
    title = f"Incidents of {asked('period')}" if asked("period") else "Incidents"
    snoozes, of = catalog.snoozed(store), name or "sidecheck"
    incident_table.draw(store, items, snoozes, title, "incidents", of, _ROWS, selected)


def draw_group(project: Project, id_: str) -> None:
    """Draw a group's page.

    Any of its incidents' IDs names the group, so an alert's link keeps working.
    """
    store = project.store
    items = worklist.of_group(store, int(id_[:12])) if id_.isdecimal() else []
    if not items:
        raise SidecheckError(f'There is no group "{id_}".')
    first = items[0]  # its unresolved incidents, unless all have ended
    about = {
        "Status": worklist.status(first.incidents).display,
        "Group": first.group.id,
        "Periods": first.periods,
        "Size": first.harm.size,
        "Owner": worklist.owners(store, first.incidents),
    }
    show(tag("h1", worklist.headline(first)), note(_TIES[first.group.tie]), facts(about))
    decision_form.draw_for_several(project, first.group.incidents)
    rows = [item.only([incident]) for item in items for incident in item.incidents]
    title, of = f"Its incidents ({len(rows):,})", f"group {first.group.id}"
    incident_table.draw(store, rows, catalog.snoozed(store), title, "incidents", of, _ROWS)
