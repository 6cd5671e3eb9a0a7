"""Incidents as a table, in which a group is one row."""

from collections.abc import Collection, Sequence

from sidecheck.dashboard.urls import incident_address, linked
from sidecheck.dashboard.widgets import Snoozes, contract_link, listing
from sidecheck.incidents.triage import Item
from sidecheck.reports import words
from sidecheck.store import Store
from sidecheck.views import worklist
from sidecheck.views.markup import DisplayTable, Shown, tag

SEARCH_HINT = "Table, column, owner"
_HEADINGS = ("ID", "Status", "Contract", "Periods", "Size", "Owner", "What happened")


def _id(item: Item, selected: Collection[int] | None) -> Shown:
    label = f"group {item.group.id}" if item.is_group else str(item.lead.id)
    if selected is None:
        return Shown(label, label)
    ids = [incident.id for incident in item.incidents]
    ticked = "" if all(id_ in selected for id_ in ids) else None
    box = tag("input", type="checkbox", value=",".join(map(str, ids)), checked=ticked)
    return Shown(tag("label", box, label), label)


def _row(
    store: Store, item: Item, snoozes: Snoozes, selected: Collection[int] | None
) -> tuple[object, ...]:
    address, contract = incident_address(item.lead), contract_link(item.lead.contract, snoozes)
    if item.is_group:
        address = {"view": "incident", "group": item.group.id}
    if len(item.contracts) > 1:
        contract = linked(words.count(len(item.contracts), "table"), **address)
    return (
        _id(item, selected),
        worklist.status(item.incidents),
        contract,
        item.periods,
        item.harm.size,
        worklist.owners(store, item.incidents),
        linked(worklist.headline(item), **address),
    )


def draw(
    store: Store,
    items: Sequence[Item],
    snoozes: Snoozes,
    title: str | None,
    name: str,
    of: str,
    most: int,
    selected: Collection[int] | None = None,
) -> None:
    """Draw the table. If `selected` is given, each row has a checkbox."""

    def as_table(shown: Sequence[Item]) -> DisplayTable:
        return DisplayTable(_HEADINGS, [_row(store, item, snoozes, selected) for item in shown])

    listing(items, as_table, title, name, of, most)
