"""A pipeline's lineage in one period."""

from collections.abc import Sequence

import streamlit as st

from sidecheck.dashboard import grids, lineage, widgets
from sidecheck.dashboard.urls import asked, choose, choose_period
from sidecheck.dashboard.widgets import Snoozes, contract_link, show, table
from sidecheck.project import Project, headers
from sidecheck.views import catalog, grid, pipeline
from sidecheck.views.markup import DisplayTable, Shown, amount, folded, note, state, tag
from sidecheck.views.pipeline import StageStatus

_WIDEST = 750  # The most batches that are drawn for one stage. A month has up to 744 hours.


def _stages(found: Sequence[StageStatus], snoozes: Snoozes) -> DisplayTable:
    rows = [
        (
            state(stage.status),
            contract_link(stage.contract, snoozes, **lineage.address(stage)),
            amount(stage.rows_in),
            amount(stage.rows_out),
            ", ".join(stage.parents),
            Shown(folded(stage.worst), ", ".join(map(str, stage.worst)))
            if stage.status != "passed"
            else None,
        )
        for stage in found
    ]
    return DisplayTable(
        ("Status", "Stage", "Rows in", "Rows out", "Reads from", "Bad periods"), rows
    )


def draw(project: Project) -> None:
    store, pipelines = project.store, pipeline.pipelines(project.store)
    if not pipelines:
        return show(
            tag("h1", "No pipeline yet"),
            tag("p", "Lineage is read from an Airflow DAG. Watch its stages, and run it once:"),
            tag("pre", 'watch(task, "orders", source="/data/{{ ds }}.csv", project=PROJECT_DIR)'),
        )
    own = next((name for name, members in pipelines.items() if asked("contract") in members), None)
    with widgets.controls():
        names = {name: name for name in pipelines}
        name = choose("Pipeline", "pipeline", names, own, resets=["period", "contract"])
        members = pipeline.incidents_of(store, pipelines[name])
        known = pipeline.periods_of(store, members)
        period = choose_period(known, pipeline.months_of(known))
    found = pipeline.stages(store, members, period)
    snoozes = catalog.snoozed(store)
    show(tag("h1", f"{name} {period}"))
    if asked("contract") and not own:
        show(note(f"{asked('contract')} is in no pipeline."))
    if any(len(stage.batches) > 1 for stage in found):
        calendars = {s.contract: headers.of(store, s.contract).calendar for s in found}
        cells = grid.grids({stage.contract: stage.batches for stage in found}, _WIDEST)
        show(grids.legend(), *(grids.statuses(one, calendars, snoozes) for one in cells))
    left, right = st.columns([1, 2], gap="medium")
    left.graphviz_chart(lineage.graph(found))
    with right:
        return table(_stages(found, snoozes), "Stages", "stages", f"{name} {period}")
