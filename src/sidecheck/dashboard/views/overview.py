"""What needs attention, then every contract's recent periods."""

from dataclasses import replace
from math import ceil
from pathlib import Path

import streamlit as st
from markupsafe import Markup

from sidecheck.dashboard import drawing
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import asked, choose_span, link, narrow
from sidecheck.reports import words
from sidecheck.store import Store, batches
from sidecheck.views.markup import Table, badge, note, tag
from sidecheck.views.overview import Board, Score, board

_PAGE = 30  # contracts
_WIDEST = 120  # periods, when a first date is given


def _attention(found: Board) -> None:
    if found.open:
        title = f"Needs attention ({len(found.open):,})"
        table(drawing.incident_table(found.open), "attention", title, 6)
    else:
        calm = " No incident is open, no batch is late, and every latest batch was checked."
        show(tag("h2", "Nothing needs attention"), tag("p", badge("passed"), ".", calm))


def _score(name: str, score: Score) -> Markup:
    figure = words.share(score.good / score.batches) if score.batches else "n/a"
    basis = f"{score.good:,} of {score.batches:,}" if score.batches else "nothing checked"
    return tag("div", note(name.capitalize()), tag("b", figure), tag("span", basis, class_="note"))


def _grids(found: Board) -> None:
    names = [name for grid in found.grids for name in grid.rows]
    pages, wanted = ceil(len(names) / _PAGE), asked("page") or ""
    page = min(max(int(wanted[:6]), 1), pages) if wanted.isdecimal() else 1
    visible = names[(page - 1) * _PAGE : page * _PAGE]
    cells = [
        (grid.pipeline, name, str(period), status)
        for grid in found.grids
        for name, statuses in grid.rows.items()
        for period, status in zip(grid.periods, statuses, strict=True)
    ]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        show(tag("h2", "Batches"), drawing.legend())
        drawing.download(Table(("Pipeline", "Contract", "Period", "Status"), cells), "batches")
    drawn = []
    for grid in found.grids:
        title: str = "In no DAG"
        if grid.pipeline:
            title = link(grid.pipeline, view="pipeline", pipeline=grid.pipeline)
        if rows := {name: row for name, row in grid.rows.items() if name in visible}:
            drawn.append(drawing.status_grid(replace(grid, rows=rows), title))
    show(*drawn, drawing.pager(page, pages))


def draw(project: Path, store: Store) -> None:
    entries = batches.entries(store)
    with drawing.controls():
        pipeline = narrow("Pipeline", "pipeline", {entry.pipeline for entry in entries})
        owner = narrow("Owner", "owner", {entry.owner for entry in entries})
        span = choose_span()
    chosen = [e for e in entries if pipeline in (None, e.pipeline) and owner in (None, e.owner)]
    if not chosen:
        return show(tag("p", "No contract matches these filters."))
    found = board(store, chosen, span, _WIDEST if asked("from") else drawing.COLUMNS)
    _attention(found)
    if not found.grids:
        return show(tag("p", "There is no batch between these dates."))
    _grids(found)
    show(
        tag("h2", "Quality"),
        note("The share of these batches in which no rule of a dimension failed."),
        tag("div", *(_score(*pair) for pair in found.scores.items()), class_="scores"),
    )
    return table(drawing.incident_table(found.closed), "closed", "Closed incidents", 6)
