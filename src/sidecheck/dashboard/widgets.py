"""What pages are drawn with. Users' text goes through `markup`, and never into Markdown."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import streamlit as st
from markupsafe import Markup, escape
from streamlit.delta_generator import DeltaGenerator

from sidecheck.dashboard.urls import asked, contract_address, here, link
from sidecheck.incidents.incident import deed, signature
from sidecheck.store import Store
from sidecheck.store.decisions import Decision
from sidecheck.store.readings import Trend
from sidecheck.views import catalog
from sidecheck.views.markup import MARKS, DisplayTable, Shown, amount, badge, file_name, join, tag

T = TypeVar("T")
Snoozes = Mapping[str, Sequence[Decision]]  # by contract
_MOST_ROWS = 2000


def show(*parts: object) -> None:
    st.html(tag("div", *parts, class_="sc"))


def controls() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="bottom")


def heading(*parts: object, name: str, of: str, rows: Callable[[], DisplayTable]) -> None:
    """Draw a heading with a CSV download button. `of` and `name` make up the file's name."""
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        show(*parts)
        st.download_button(
            "Download CSV",
            lambda: rows().csv(),
            f"{file_name(of, name)}.csv",
            "text/csv",
            f"csv-{name}",
            on_click="ignore",
            type="tertiary",
        )


def first(items: Sequence[T], name: str, most: int) -> tuple[Sequence[T], Markup | None]:
    """The first few items and a link to the rest, or all of them if the URL says all=`name`."""
    if asked("all") == name:
        most, rest = _MOST_ROWS, escape(f"The CSV has all {len(items):,}.")
    else:
        rest = link(f"Show all {len(items):,}", **here(all=name))
    return items[:most], tag("p", rest, class_="note stay") if len(items) > most else None


def listing(
    items: Sequence[T],
    as_table: Callable[[Sequence[T]], DisplayTable],
    title: object,
    name: str,
    of: str,
    most: int,
) -> None:
    """Draw a table. Only the items shown are turned into rows, since there may be thousands."""
    if items:
        heading(title and tag("h2", title), name=name, of=of, rows=lambda: as_table(items))
        shown, rest = first(items, name, most)
        show(as_table(shown).html(), rest)


def table(whole: DisplayTable, title: object, name: str, of: str, most: int = 100) -> None:
    listing(whole.rows, lambda rows: DisplayTable(whole.headings, rows), title, name, of, most)


def contract_link(name: str, snoozes: Snoozes, **address: object) -> Shown:
    """A link to a contract, or to `address` if given, with a mark while the contract is snoozed."""
    to, mark = link(name, **address or contract_address(name)), None
    if name in snoozes:
        tip = "; ".join(map(deed, snoozes[name]))
        mark = tag("span", MARKS["snoozed"], class_="mark snoozed aside", title=tip, aria_label=tip)
    return Shown(join([mark, to]), name)


def snooze_notes(store: Store, name: str) -> Markup:
    """A note for each snooze of a contract, for the top of its page."""
    holding = catalog.snoozed(store, name).get(name, ())
    return join(tag("p", badge("snoozed", deed(made)), ". ", signature(made)) for made in holding)


def readings_table(found: Trend) -> DisplayTable:
    rows = []
    for period, reading in found.items():
        numbers = reading.value, reading.low, reading.high
        amounts = [amount(number, reading.unit) for number in numbers]
        rows.append((str(period), *amounts, reading.is_outside))
    return DisplayTable(
        ("Period", "Value", "Lowest expected", "Highest expected", "Anomalous"), rows
    )
