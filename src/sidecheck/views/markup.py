"""HTML and CSV in which a plain string is always text. Only `Markup` is markup."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from markupsafe import Markup, escape

from sidecheck.reports import words

STYLE = Markup(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
MARKS = {
    "failed": "✕",
    "late": "◷",
    "not checked": "?",
    "notice": "i",
    "passed": "✓",
    "no batch": "·",
    "open": "✕",
    "acknowledged": "✕",
    "snoozed": "z",
    "needs backfill": "!",
    "resolved": "✓",
    "retired": "/",
}
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[=+@-])")


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """`class_` stands for class, and `aria_label` for aria-label."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{join(children)}</{name}>")


def join(parts: Iterable[object], between: str = "") -> Markup:
    return Markup(str(escape(between)).join(escape(p) for p in parts if p not in (None, "")))


def note(*children: object) -> Markup:
    return tag("p", *children, class_="note")


@cache
def badge(status: str) -> Markup:
    mark = tag("span", MARKS[status], class_=f"mark {status.replace(' ', '-')}", aria_hidden="true")
    return tag("span", mark, status, class_="badge")


def outward(label: str, url: str | None) -> Markup | None:
    """A link to a stored address, unless it would do something other than open a page."""
    if url and url.lower().startswith(("http://", "https://")):
        return tag("a", label, href=url, target="_blank", rel="noopener noreferrer")
    return None


def facts(pairs: Mapping[str, object]) -> Markup:
    known = (tag("div", tag("dt", k), tag("dd", v)) for k, v in pairs.items() if v)
    return tag("dl", *known, class_="facts")


@dataclass(frozen=True)
class Shown:
    """A cell that has one form for the eye, and another for a spreadsheet."""

    display: object
    value: object


def amount(value: float | None, unit: str = "number") -> Shown:
    return Shown(None if value is None else words.amount(value, unit), value)


def state(status: str) -> Shown:
    return Shown(badge(status), status)


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]

    def html(self, most: int | None = None) -> Markup:
        figures = {
            index
            for row in self.rows[:most]
            for index, cell in enumerate(row)
            if isinstance(cell, Shown) and isinstance(cell.value, int | float)
        }

        def line(kind: str, row: Sequence[object]) -> Markup:
            shown = (cell.display if isinstance(cell, Shown) else cell for cell in row)
            cells = (
                tag(kind, cell, class_="figure" if i in figures else _fit(cell))
                for i, cell in enumerate(shown)
            )
            return tag("tr", *cells)

        body = tag("tbody", *(line("td", row) for row in self.rows[:most]))
        table = tag("table", tag("thead", line("th", self.headings)), body, class_="list")
        return tag("div", table, class_="scroll")

    def csv(self) -> bytes:
        """With a byte-order mark, without which Excel misreads UTF-8."""
        stream = io.StringIO()
        csv.writer(stream).writerows(map(_inert, row) for row in (self.headings, *self.rows))
        return stream.getvalue().encode("utf-8-sig", errors="replace")


def _fit(cell: object) -> str | None:
    """A date or a short name must not be broken to make room for a sentence."""
    text = re.sub("<[^>]*>", "", escape(cell))
    return "short" if len(text) <= 28 else None


def _inert(cell: object) -> object:
    """An apostrophe stops a formula, also where a spreadsheet splits cells at ; or a tab."""
    value = cell.value if isinstance(cell, Shown) else cell
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
