"""What views are drawn with. Users' text goes through `markup`, and never into Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil

import streamlit as st
from markupsafe import Markup, escape
from streamlit.delta_generator import DeltaGenerator

from sidecheck.dashboard.urls import asked, here, incident_address, link, linked, url
from sidecheck.incidents import Incident, incident
from sidecheck.periods import Period
from sidecheck.store.readings import Trend
from sidecheck.views.markup import MARKS, Table, amount, badge, join, note, state, tag
from sidecheck.views.overview import Grid

COLUMNS = 36  # periods in a grid that fit a laptop's screen
_NAME_WIDTH = 210
_MOST_ROWS = 2000


def show(*parts: object) -> None:
    st.html(tag("div", *parts, class_="sc"))


def controls() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="bottom")


def download(rows: Table, name: str) -> None:
    st.download_button(
        "Download CSV",
        rows.csv,
        f"{name}.csv",
        "text/csv",
        f"csv-{name}",
        on_click="ignore",
        type="tertiary",
    )


def table(rows: Table, name: str, heading: str | None = None, most: int = _MOST_ROWS) -> None:
    """`name` is the file's, and what the URL says to show every row."""
    if not rows.rows:
        return
    most = _MOST_ROWS if asked("all") == name else most
    with st.container(horizontal=True, vertical_alignment="bottom"):
        show(heading and tag("h2", heading))
        download(rows, name)
    rest = link(f"Show all {len(rows.rows):,}", **here(all=name))
    if most == _MOST_ROWS:
        rest = escape(f"The CSV has all {len(rows.rows):,} rows.")
    show(rows.html(most), tag("p", rest, class_="note stay") if len(rows.rows) > most else None)


def incident_table(incidents: Iterable[Incident]) -> Table:
    rows = [
        (
            state(found.status if found.state == "open" else found.state),
            linked(found.contract, view="contract", contract=found.contract),
            incident.span(found.periods),
            linked(found.title, **incident_address(found)),
        )
        for found in incidents
    ]
    return Table(("Status", "Contract", "Periods", "What happened"), rows)


def readings_table(found: Trend) -> Table:
    rows = [
        (str(period), *(amount(n, r.unit) for n in (r.value, r.low, r.high)), r.is_outside)
        for period, r in found.items()
    ]
    return Table(("Period", "Value", "Lowest expected", "Highest expected", "Anomalous"), rows)


def cell(glyph: str, kind: str, tip: str, href: str | None, style: str | None = None) -> Markup:
    look = {"class_": f"mark {kind}", "style": style}
    return tag(
        "td", tag("a" if href else "span", glyph, href=href, title=tip, aria_label=tip, **look)
    )


def matrix(
    title: object, periods: Sequence[Period], rows: Iterable[tuple[Markup, Iterable[Markup]]]
) -> Markup:
    """Named rows of cells, under as many period labels as fit."""
    needed = 7 * len(str(periods[-1])) + 14
    width = needed if len(periods) * needed < 950 else 26
    step = ceil(needed / width)
    labels = (
        tag(
            "th",
            periods[i] if i + step <= len(periods) else "",
            colspan=min(step, len(periods) - i),
        )
        for i in range(0, len(periods), step)
    )
    widths = Markup('<col style="width:{}px"><col span="{}" style="width:{}px">')
    body = (tag("tr", tag("th", name, title=name.striptags()), *cells) for name, cells in rows)
    parts = (
        tag("colgroup", widths.format(_NAME_WIDTH, len(periods), width)),
        tag("thead", tag("tr", tag("th", title), *labels)),
        tag("tbody", *body),
    )
    return tag("div", tag("table", *parts, class_="grid"), class_="scroll")


def status_grid(grid: Grid, title: object = None) -> Markup:
    labels = list(map(str, grid.periods))

    def one(name: str, period: str, status: str) -> Markup:
        view = {"late": "incident", "no batch": None}.get(status, "report")
        href = view and url(view=view, contract=name, period=period)
        return cell(MARKS[status], status.replace(" ", "-"), f"{name} {period}: {status}", href)

    rows = (
        (
            link(name, view="contract", contract=name),
            [one(name, *pair) for pair in zip(labels, statuses, strict=True)],
        )
        for name, statuses in grid.rows.items()
    )
    return matrix(title, grid.periods, rows)


def legend() -> Markup:
    statuses = ("passed", "failed", "late", "not checked", "no batch")
    return tag("div", *map(badge, statuses), class_="legend")


def diff(text: str) -> Markup:
    kinds: Mapping[str, str] = {"+": "added", "-": "removed"}
    lines = [line for line in text.splitlines()[2:] if not line.startswith("@@")]
    return tag("pre", *(tag("div", line, class_=kinds.get(line[:1])) for line in lines))


def pager(number: int, pages: int) -> Markup | None:
    steps = (
        link("← Previous", **here(page=number - 1)) if number > 1 else None,
        f"Page {number} of {pages}",
        link("Next →", **here(page=number + 1)) if number < pages else None,
    )
    return tag("div", note(join(steps, " · ")), class_="stay") if pages > 1 else None
