"""Rows of cells under a time axis, as HTML."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from markupsafe import Markup, escape

from sidecheck.dashboard.urls import url
from sidecheck.dashboard.widgets import Snoozes, contract_link
from sidecheck.periods import Calendar, Period
from sidecheck.views.grid import Grid, closure
from sidecheck.views.markup import MARKS, badge, join, tag

_STATUSES = ("passed", "failed", "late", "not checked", "dismissed", "accepted", "no batch")
_VIEWS = {"late": "incident", "no batch": None}  # any other status leads to its report


class Cell(NamedTuple):
    glyph: str
    kind: str
    tip: str
    href: str | None = None
    style: str | None = None


class Row(NamedTuple):
    name: Markup
    calendar: Calendar
    cells: Iterable[Cell]


def _cell(cell: Cell, closed: str) -> str:
    """One cell's HTML. It is built by hand, since `tag` is too slow for a thousand cells."""
    tip = escape(f"{cell.tip} ({closed})" if closed else cell.tip)
    name, more = ("a", f' href="{escape(cell.href)}"') if cell.href else ("span", "")
    more += f' style="{escape(cell.style)}"' if cell.style else ""
    look = f"mark {cell.kind} closed" if closed else f"mark {cell.kind}"
    attributes = f'class="{look}" title="{tip}" aria-label="{tip}"{more}'
    return f"<td><{name} {attributes}>{cell.glyph}</{name}></td>"


def matrix(periods: Sequence[Period], rows: Iterable[Row]) -> Markup:
    """A grid under as many period labels as fit. It opens scrolled to the newest period."""
    needed = 7 * len(str(periods[-1])) + 14
    width = needed if len(periods) * needed < 950 else 26
    step = ceil(needed / width)
    spare = len(periods) % step
    labels = [tag("th"), tag("th", colspan=spare) if spare else Markup()]
    labels += (tag("th", period, colspan=step) for period in periods[spare + step - 1 :: step])
    closed: dict[Calendar, list[str]] = {}
    body = []
    for name, calendar, cells in rows:
        if calendar not in closed:
            closed[calendar] = [closure(calendar, period) for period in periods]
        line = Markup("".join(map(_cell, cells, closed[calendar])))
        body.append(tag("tr", tag("th", name, title=name.striptags()), line))
    widths = Markup('<col class="names"><col span="{}" style="width:{}px">')
    parts = (
        tag("colgroup", widths.format(len(periods), width)),
        tag("thead", tag("tr", *labels)),
        tag("tbody", *body),
    )
    return tag("div", tag("table", *parts, class_="grid"), class_="scroll newest")


def statuses(grid: Grid, calendars: Mapping[str, Calendar], snoozes: Snoozes) -> Markup:
    labels, rows = list(map(str, grid.periods)), []
    for name, own in grid.rows.items():
        starts = {view: url(view=view, contract=name) for view in ("incident", "report")}
        cells = []
        for period, status in zip(labels, own, strict=True):
            view = _VIEWS.get(status, "report")
            href = view and f"{starts[view]}&period={period}"
            cells.append(
                Cell(MARKS[status], status.replace(" ", "-"), f"{name} {period}: {status}", href)
            )
        rows.append(Row(join([contract_link(name, snoozes).display]), calendars[name], cells))
    return matrix(grid.periods, rows)


def legend() -> Markup:
    stripes = tag("span", "·", class_="mark no-batch closed", aria_hidden="true")
    closed = tag("span", stripes, "holiday or closed", class_="badge")
    return tag("div", *map(badge, _STATUSES), closed, class_="legend")
