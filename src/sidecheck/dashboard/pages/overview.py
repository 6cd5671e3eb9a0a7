"""What needs attention, then every contract's recent periods."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import ceil

from markupsafe import Markup

from sidecheck.dashboard import grids, incident_table, widgets
from sidecheck.dashboard.urls import (
    NARROW,
    asked,
    choose,
    choose_span,
    here,
    link,
    linked,
    narrow,
    typed,
)
from sidecheck.dashboard.widgets import Snoozes, contract_link, show, table
from sidecheck.incidents.incident import signature
from sidecheck.project import Project
from sidecheck.reports import words
from sidecheck.store import batches
from sidecheck.store.database import now
from sidecheck.views import catalog, worklist
from sidecheck.views.catalog import GROUPINGS, NONE, ContractSummary
from sidecheck.views.grid import COLUMNS
from sidecheck.views.markup import DisplayTable, Shown, alert, badge, join, moment, note, tag
from sidecheck.views.overview import ContractGroup, Overview, Score, overview, scores

_PAGE = 30  # contracts on a page
_LEAST_OF_A_GROUP = 5
_WIDEST = 120  # periods, when a first date is given


def _first_steps(project: Project) -> None:
    fitted = project.names()
    fit = "" if fitted else "sidecheck fit orders data/orders-*.csv\n"
    validate = f"sidecheck validate {fitted[0] if fitted else 'orders'} FILE --period 2024-02-08"
    show(
        tag("h1", "No reports yet"),
        tag("p", f"Run this in {project.folder}, then reload the page:"),
        tag("pre", fit + validate),
        tag("p", "In Airflow, add one line for each stage:"),
        tag("pre", 'watch(task, "orders", source="/data/{{ ds }}.csv", project=PROJECT_DIR)'),
        note(f"The store is {project.store!r}. For another, use --project or SIDECHECK_STORE."),
    )


def _score(name: str, score: Score) -> Markup:
    figure = words.share(score.good / score.batches) if score.batches else "n/a"
    basis = f"{score.good:,} of {score.batches:,}" if score.batches else "nothing checked"
    return tag("div", note(name.capitalize()), tag("b", figure), tag("span", basis, class_="note"))


def _cells(found: Overview, grouping: str) -> DisplayTable:
    rows = []
    for group in found.groups:
        for grid in group.grids:
            for name, statuses in grid.rows.items():
                for period, status in zip(grid.periods, statuses, strict=True):
                    rows.append((group.name, name, str(period), status))
    return DisplayTable((grouping.capitalize(), "Contract", "Period", "Status"), rows)


def _group(
    group: ContractGroup,
    grouping: str,
    shown: Sequence[ContractSummary],
    is_cut: bool,
    snoozes: Snoozes,
) -> Iterator[Markup]:
    title: object = f"No {grouping}" if group.name == NONE else group.name
    if grouping == "pipeline" and group.name != NONE:
        title = link(title, view="pipeline", pipeline=group.name)
    about = [words.count(len(group.contracts), "contract")]
    if group.troubled:
        about.append(f"{group.troubled:,} with an incident")
    if is_cut:
        about.append(link("Show all", **here(**{grouping: group.name}, page=None)))
    yield tag("h3", title, " ", tag("span", join(about, " · "), class_="note"))
    calendars = {entry.name: entry.header.calendar for entry in shown}
    for grid in group.grids:
        if rows := {name: row for name, row in grid.rows.items() if name in calendars}:
            yield grids.statuses(replace(grid, rows=rows), calendars, snoozes)


def _pager(count: int) -> tuple[slice, Markup | None]:
    pages, wanted = ceil(count / _PAGE), asked("page") or ""
    page = min(max(int(wanted[:6]), 1), pages) if wanted.isdecimal() else 1
    steps = (
        link("← Previous", **here(page=page - 1)) if page > 1 else None,
        f"Page {page} of {pages}",
        link("Next →", **here(page=page + 1)) if page < pages else None,
    )
    links = tag("div", note(join(steps, " · ")), class_="stay") if pages > 1 else None
    return slice((page - 1) * _PAGE, page * _PAGE), links


def _batches(
    found: Overview, grouping: str, chosen: Sequence[ContractSummary], snoozes: Snoozes, of: str
) -> None:
    """Draw the grids. If the groups do not fit on a page, each shows only its worst contracts."""
    most = None
    if len(found.groups) > 1 and sum(len(group.contracts) for group in found.groups) > _PAGE:
        most = max(_LEAST_OF_A_GROUP, _PAGE // len(found.groups))
    names = [name for group in found.groups for name in group.contracts[:most]]
    page, pager = _pager(len(names))
    parts = list[Markup]()
    for group in found.groups:
        visible = set(group.contracts).intersection(names[page])
        if shown := [entry for entry in chosen if entry.name in visible]:
            parts += _group(
                group, grouping, shown, group.contracts[:most] != group.contracts, snoozes
            )
    title = tag("h2", "Batches"), grids.legend()
    widgets.heading(*title, name="batches", of=of, rows=lambda: _cells(found, grouping))
    show(*parts, pager)


def _unreadable(project: Project, names: Collection[str]) -> bool:
    """List the contracts that cannot be read, and return whether there are any."""
    found = catalog.unreadable(project, names)
    rows = [(linked(name, view="contract", contract=name), found[name]) for name in found]
    title = f"Contracts that cannot be read ({len(rows):,})"
    table(DisplayTable(("Contract", "What is wrong"), rows), title, "unreadable", "sidecheck", 6)
    if rows:
        show(alert("No batch of theirs can be checked until their files are mended."))
    return bool(rows)


def _snoozed(snoozes: Snoozes, of: str) -> None:
    rows = []
    for name, holding in snoozes.items():
        for made in holding:
            assert made.until is not None
            ending = link("End…", view="contract", contract=name, decide="unsnooze", of=made.column)
            end = None if name.startswith(batches.TRACKED) else Shown(ending, None)
            to, until = contract_link(name, snoozes), moment(made.until)
            rows.append((to, made.column or "(all)", until, made.who, made.why, end))
    headings = "Contract", "Column", "Until", "Who", "Note", "End"
    table(DisplayTable(headings, rows), f"Snoozed ({len(rows):,})", "snoozed", of, 6)


def _idle(chosen: Sequence[ContractSummary], of: str) -> None:
    """List the contracts that are retired or have never been checked."""
    unchecked, retired = [], []
    for entry in chosen:
        name = linked(entry.name, view="contract", contract=entry.name)
        if entry.retirement:
            retired.append((name, signature(entry.retirement)))
        elif not entry.is_checked:
            unchecked.append((name, ", ".join(entry.header.owner), entry.header.every))
    title = f"Fitted, and never checked ({len(unchecked):,})"
    table(DisplayTable(("Contract", "Owner", "Every"), unchecked), title, "never-checked", of, 6)
    table(
        DisplayTable(("Contract", "Decision"), retired),
        f"Retired ({len(retired):,})",
        "retired",
        of,
        6,
    )


def draw(project: Project) -> None:
    store, entries = project.store, catalog.entries(project)
    tracked = batches.names(store, tracked=True)
    if not tracked and not any(entry.is_checked for entry in entries):
        _first_steps(project)
        _unreadable(project, project.names())
        return _idle(entries, "sidecheck")
    values = {key: set[str]() for key in GROUPINGS}
    for entry in entries:
        for key in GROUPINGS:
            values[key] |= entry.found_under(key)
    usual = min(GROUPINGS, key=lambda key: sum(entry.groups[key] == NONE for entry in entries))
    with widgets.controls():
        search = typed("Search", "search", incident_table.SEARCH_HINT)
        grouping = choose("Group by", "group", {k: k for k in GROUPINGS}, usual, width=NARROW)
        wanted = {key: narrow(key.capitalize(), key, values[key]) for key in GROUPINGS}
        span = choose_span()
    filters = {key: value for key, value in wanted.items() if value}
    names = catalog.searched(store, entries, search)
    chosen = [entry for entry in entries if entry.name in names and entry.is_in(filters)]
    if filters:  # a filter excludes all tracked metrics
        names = {entry.name for entry in chosen}
    if not names:
        return show(tag("p", "No contract matches these filters."))
    own = worklist.narrowed(worklist.ranked(store), lambda incident: incident.contract in names)
    found = overview(store, chosen, own, grouping, span, _WIDEST if asked("from") else COLUMNS)
    of = " ".join(["sidecheck", *filters.values(), search, str(now().date())])
    snoozes = {name: held for name, held in catalog.snoozed(store).items() if name in names}
    has_unreadable = _unreadable(project, names)
    title = f"Needs attention ({len(found.open):,})"
    incident_table.draw(store, found.open, snoozes, title, "attention", of, 6)
    if not found.open and not has_unreadable:
        calm = ". No incident is unresolved, and no batch is late."
        show(tag("h2", "Nothing needs attention"), tag("p", badge("passed"), calm))
    _snoozed(snoozes, of)
    if found.groups:
        _batches(found, grouping, chosen, snoozes, of)
        # computed late, so that the browser can draw the grids meanwhile
        quality = scores(store, found)
        show(
            tag("h2", "Quality"),
            note("The share of the grids' batches in which no rule of a dimension failed."),
            tag("div", *(_score(*pair) for pair in quality.items()), class_="scores"),
        )
    elif span != batches.ALWAYS:
        show(tag("p", "There is no batch between these dates."))
    _idle(chosen, of)
    return incident_table.draw(store, found.closed, snoozes, "Closed incidents", "closed", of, 6)
