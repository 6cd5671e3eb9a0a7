"""A pipeline's lineage in one period."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import streamlit as st

from sidecheck import periods
from sidecheck.dashboard import drawing
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import asked, choose, linked, url
from sidecheck.reports import words
from sidecheck.store import Store
from sidecheck.views import pipeline as stages
from sidecheck.views.markup import MARKS, Table, amount, note, state, tag
from sidecheck.views.pipeline import Stage

_COLOURS = {  # fill and text, which hold in either theme
    "passed": ("#c9ecd3", "#0b3d1a"),
    "failed": ("#cf222e", "#ffffff"),
    "late": ("#8250df", "#ffffff"),
    "not checked": ("#f2b32c", "#1f2328"),
    "no batch": ("#dfe2e6", "#1f2328"),
}


def _address(stage: Stage) -> dict[str, object]:
    if stage.batch is None:
        return {"view": "contract", "contract": stage.contract}
    return {"view": "report", "contract": stage.contract, "period": stage.batch.period}


def _quoted(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities in a label."""
    return '"' + r"\n".join(escape(line).replace("\\", r"\\") for line in lines) + '"'


def graph(found: Sequence[Stage]) -> str:
    ids = {stage.contract: index for index, stage in enumerate(found)}
    lines = [
        'digraph { rankdir=LR bgcolor="transparent" tooltip=" " nodesep=0.3 ranksep=0.5',
        'node [shape=box style="filled,rounded" penwidth=0 fontname=Helvetica fontsize=11 margin=0.18]',
        'edge [color="#8b949e" arrowsize=0.8]',
    ]
    for stage in found:
        fill, text = _COLOURS[stage.status]
        status = f"{MARKS[stage.status]} {stage.status}{' first' * stage.broke_first}"
        flow = ((stage.rows_in, "in"), (stage.rows_out, "out"))
        rows = ", ".join(f"{words.number(n)} {way}" for n, way in flow if n is not None)
        label = _quoted(stage.contract, status, f"rows: {rows}" if rows else "")
        lines.append(
            f'{ids[stage.contract]} [label={label} fillcolor="{fill}" fontcolor="{text}" '
            f"href={_quoted(url(**_address(stage)))} tooltip={_quoted(stage.status)}]"
        )
        lines += [f"{ids[parent]} -> {ids[stage.contract]}" for parent in stage.parents]
    return "\n".join([*lines, "}"])


def draw(project: Path, store: Store) -> None:
    pipelines = stages.pipelines(store)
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
        known = {str(p): p for p in reversed(stages.periods_of(store, pipelines[name]))}
        if (wanted := asked("period")) and wanted not in known:
            known[wanted] = periods.parse(wanted)
        period = choose("Period", "period", known)
    found = stages.stages(store, pipelines[name], period)
    show(tag("h1", f"{name} {period}"))
    if asked("contract") and not own:
        show(note(f"{asked('contract')} is in no pipeline."))
    st.graphviz_chart(graph(found))
    rows = [
        (
            state(stage.status),
            linked(stage.contract, **_address(stage)),
            ", ".join(stage.parents),
            amount(stage.rows_in),
            amount(stage.rows_out),
        )
        for stage in found
    ]
    return table(
        Table(("Status", "Stage", "Reads from", "Rows in", "Rows out"), rows), "stages", "Stages"
    )
