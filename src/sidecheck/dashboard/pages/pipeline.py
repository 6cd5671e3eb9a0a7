"""A pipeline's lineage in one period."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from textwrap import wrap

import streamlit as st

from sidecheck.dashboard import drawing, grids
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import asked, choose, choose_period, linked, url
from sidecheck.reports import words
from sidecheck.views import catalog, grid, pipeline
from sidecheck.views.markup import MARKS, Table, amount, note, state, tag
from sidecheck.views.pipeline import Stage
from sidecheck.workflows.project import Project

_COLOURS = {  # fill and text, which hold in either theme
    "passed": ("#c9ecd3", "#0b3d1a"),
    "failed": ("#cf222e", "#ffffff"),
    "late": ("#8250df", "#ffffff"),
    "not checked": ("#f2b32c", "#1f2328"),
    "no batch": ("#dfe2e6", "#1f2328"),
}
_LINE = 28  # characters of a stage's name
_WIDEST = 750  # periods within the one on show, as a month has hours


def _address(stage: Stage) -> dict[str, object]:
    if not stage.batches:
        return {"view": "contract", "contract": stage.contract}
    view = "incident" if stage.status == "late" else "report"
    return {"view": view, "contract": stage.contract, "period": stage.worst[-1]}


def _share(stage: Stage) -> str:
    return f" in {len(stage.worst)} of {len(stage.batches)}" if len(stage.batches) > 1 else ""


def _quoted(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities in a label."""
    return '"' + r"\n".join(escape(line).replace("\\", r"\\") for line in lines) + '"'


def _direction(found: Sequence[Stage]) -> str:
    """That in which the graph is narrower, so that it can be read on a phone."""
    ranks: dict[str, int] = {}
    for stage in found:
        ranks[stage.contract] = 1 + max((ranks.get(name, 0) for name in stage.parents), default=0)
    return "TB" if max(Counter(ranks.values()).values()) <= max(ranks.values()) else "LR"


def graph(found: Sequence[Stage]) -> str:
    ids = {stage.contract: index for index, stage in enumerate(found)}
    lines = [
        f'digraph {{ rankdir={_direction(found)} bgcolor="transparent" tooltip=" " ranksep=0.25',
        'node [shape=box style="filled,rounded" penwidth=0 fontname=Helvetica fontsize=10 margin=0.1]',
        'edge [color="#8b949e" arrowsize=0.7]',
    ]
    for stage in found:
        fill, text = _COLOURS[stage.status]
        status = (
            f"{MARKS[stage.status]} {stage.status}{' first' * stage.broke_first}{_share(stage)}"
        )
        flow = ((stage.rows_in, "in"), (stage.rows_out, "out"))
        rows = ", ".join(f"{words.number(n)} {way}" for n, way in flow if n is not None)
        label = _quoted(*wrap(stage.contract, _LINE), status, f"rows: {rows}" if rows else "")
        lines.append(
            f'{ids[stage.contract]} [label={label} fillcolor="{fill}" fontcolor="{text}" '
            f"href={_quoted(url(**_address(stage)))} tooltip={_quoted(stage.status)}]"
        )
        lines += [f"{ids[parent]} -> {ids[stage.contract]}" for parent in stage.parents]
    return "\n".join([*lines, "}"])


def _stages(found: Sequence[Stage]) -> Table:
    rows = [
        (
            state(stage.status),
            linked(stage.contract, **_address(stage)),
            amount(stage.rows_in),
            amount(stage.rows_out),
            ", ".join(stage.parents),
            words.listing(map(str, stage.worst)) if stage.status != "passed" else None,
        )
        for stage in found
    ]
    return Table(("Status", "Stage", "Rows in", "Rows out", "Reads from", "Bad periods"), rows)


def draw(project: Project) -> None:
    store, pipelines = project.store, pipeline.pipelines(project.store)
    if not pipelines:
        return show(
            tag("h1", "No pipeline yet"),
            tag("p", "Lineage is read from an Airflow DAG. Watch its stages, and run it once:"),
            tag("pre", 'watch(task, "orders", source="/data/{{ ds }}.csv", project=PROJECT_DIR)'),
        )
    own = next((name for name, members in pipelines.items() if asked("contract") in members), None)
    with drawing.controls():
        names = {name: name for name in pipelines}
        name = choose("Pipeline", "pipeline", names, own, resets=["period", "contract"])
        late = pipeline.overdue(store, pipelines[name])
        period = choose_period(pipeline.periods_of(store, late))
    with store.transaction():
        found = pipeline.stages(store, late, period)
    show(tag("h1", f"{name} {period}"))
    if asked("contract") and not own:
        show(note(f"{asked('contract')} is in no pipeline."))
    if any(len(stage.batches) > 1 for stage in found):
        calendars = {s.contract: catalog.header(store, s.contract).calendar for s in found}
        cells = grid.grids({stage.contract: stage.batches for stage in found}, _WIDEST)
        show(grids.legend(), *(grids.statuses(one, calendars) for one in cells))
    left, right = st.columns([1, 2], gap="medium")
    left.graphviz_chart(graph(found))
    with right:
        return table(_stages(found), "Stages", "stages", f"{name} {period}")
