"""A pipeline's stages as a Graphviz graph."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from textwrap import wrap

from sidecheck.dashboard.urls import url
from sidecheck.reports import words
from sidecheck.views.markup import MARKS
from sidecheck.views.pipeline import StageStatus

_COLOURS = {  # fill and text colours that work in both themes
    "passed": ("#c9ecd3", "#0b3d1a"),
    "failed": ("#cf222e", "#ffffff"),
    "late": ("#8250df", "#ffffff"),
    "not checked": ("#f2b32c", "#1f2328"),
    "dismissed": ("#dfe2e6", "#1f2328"),
    "accepted": ("#dfe2e6", "#1f2328"),
    "no batch": ("#dfe2e6", "#1f2328"),
}
_LINE = 28  # characters of a stage's name


def address(stage: StageStatus) -> dict[str, object]:
    if not stage.batches:
        return {"view": "contract", "contract": stage.contract}
    view = "incident" if stage.status == "late" else "report"
    return {"view": view, "contract": stage.contract, "period": stage.worst[-1]}


def _quoted(*lines: str) -> str:
    """A Graphviz label, with backslashes and HTML entities escaped."""
    return '"' + r"\n".join(escape(line).replace("\\", r"\\") for line in lines) + '"'


def _direction(found: Sequence[StageStatus]) -> str:
    """The layout direction that makes the graph narrower, so that it can be read on a phone."""
    ranks: dict[str, int] = {}
    for stage in found:
        ranks[stage.contract] = 1 + max((ranks.get(name, 0) for name in stage.parents), default=0)
    return "TB" if max(Counter(ranks.values()).values()) <= max(ranks.values()) else "LR"


def graph(found: Sequence[StageStatus]) -> str:
    ids = {stage.contract: index for index, stage in enumerate(found)}
    lines = [
        f'digraph {{ rankdir={_direction(found)} bgcolor="transparent" tooltip=" " ranksep=0.25',
        'node [shape=box style="filled,rounded" penwidth=0 fontname=Helvetica fontsize=10 margin=0.1]',
        'edge [color="#8b949e" arrowsize=0.7]',
    ]
    for stage in found:
        fill, text = _COLOURS[stage.status]
        flow = ((stage.rows_in, "in"), (stage.rows_out, "out"))
        rows = ", ".join(f"{words.number(n)} {way}" for n, way in flow if n is not None)
        label = _quoted(
            *wrap(stage.contract, _LINE),
            f"{MARKS[stage.status]} {stage.summary}",
            f"rows: {rows}" if rows else "",
        )
        lines.append(
            f'{ids[stage.contract]} [label={label} fillcolor="{fill}" fontcolor="{text}" '
            f"href={_quoted(url(**address(stage)))} tooltip={_quoted(stage.status)}]"
        )
        lines += [f"{ids[parent]} -> {ids[stage.contract]}" for parent in stage.parents]
    return "\n".join([*lines, "}"])
