"""An outline as text for a terminal or a log, or as HTML for a notebook."""

import re
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_STYLES = {
    "red": "color:#d1242f;font-weight:600",
    "green": "color:#1a7f37;font-weight:600",
    "yellow": "color:#9a6700;font-weight:600",
    "dim": "opacity:.7",
}


class OutlineItem(NamedTuple):
    depth: int
    colour: str
    text: str


def printable(text: str) -> str:
    """Spell out control characters, so that data cannot drive a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def as_text(lines: Iterable[OutlineItem]) -> str:
    return "\n".join("  " * line.depth + printable(line.text) for line in lines)


def as_html(lines: Iterable[OutlineItem]) -> str:
    return "".join(
        f'<div style="margin:.2em 0 .2em {depth}em;{_STYLES.get(colour, "")}">'
        f"{escape(printable(text))}</div>"
        for depth, colour, text in lines
    )
