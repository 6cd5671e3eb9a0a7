"""Builds HTML and CSV safely. A plain string is always escaped, and only `Markup` is not."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files

from markupsafe import Markup, escape

from sidecheck.reports import Reading, words

STYLE = Markup(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
BAND_KEY = "The band is what was expected, and ✕ is outside it."
MARKS = {
    "failed": "✕",
    "late": "◷",
    "not checked": "?",
    "notice": "i",
    "passed": "✓",
    "no batch": "·",
    "dismissed": "\N{EN DASH}",
    "accepted": "≈",
    "snoozed": "z",
    "needs backfill": "!",
    "resolved": "✓",
    "retired": "/",
}
# A run of right-to-left letters, or everything after a direction override character.
_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u200f]"
_RIGHT_TO_LEFT = re.compile(f"{_LETTER}(?:[ _]*{_LETTER})*|[\u202a-\u202e\u2066-\u2068].*")
_MOST_DIGITS = 12
_SHORT = 28  # characters
_PHONE = 44  # characters in a line
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\x22]*[=+@-])")


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An HTML element. Write `class_` for class, and `aria_label` for aria-label."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>{join(children)}</{name}>")


def _text(part: object) -> str:
    """Escape a text. Right-to-left words are isolated, or they would reorder the numbers beside them."""
    if hasattr(part, "__html__"):
        return str(escape(part))
    return _RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(part)))


def join(parts: Iterable[object], between: str = "") -> Markup:
    return Markup(str(escape(between)).join(_text(p) for p in parts if p not in (None, "")))


def note(*children: object) -> Markup:
    return tag("p", *children, class_="note")


def alert(*children: object) -> Markup:
    return tag("p", *children, class_="card", role="alert")


@cache
def badge(status: str, label: str = "") -> Markup:
    mark = tag("span", MARKS[status], class_=f"mark {status.replace(' ', '-')}", aria_hidden="true")
    return tag("span", mark, label or status, class_="badge")


def folded(parts: Sequence[object], most: int = 6) -> Markup:
    """A list that shows its first items, and the rest on a click."""
    if len(parts) <= most:
        return join(parts, ", ")
    rest = tag("summary", f"and {len(parts) - most + 1:,} more"), join(parts[most - 1 :], ", ")
    return join([join(parts[: most - 1], ", "), tag("details", *rest)], " ")


def outward(label: str, url: str | None) -> Markup | None:
    """A link to a stored URL, or None unless it is http or https."""
    if url and url.lower().startswith(("http://", "https://")):
        return tag("a", label, href=url, target="_blank", rel="noopener noreferrer")
    return None


def facts(pairs: Mapping[str, object]) -> Markup:
    known = (tag("div", tag("dt", k), tag("dd", v)) for k, v in pairs.items() if v)
    return tag("dl", *known, class_="facts")


@dataclass(frozen=True)
class Shown:
    """A table cell with one form for display and another for CSV."""

    display: object
    value: object


def amount(value: float | None, unit: str = "number") -> Shown:
    return Shown(None if value is None else words.amount(value, unit), value)


def digits(numbers: Iterable[float | None], unit: str) -> int:
    """How many digits it takes to tell the numbers from each other, and from 1."""
    different = {1.0, *(number for number in numbers if number is not None)}
    for enough in range(4 if unit == "number" else 2, _MOST_DIGITS):
        if len({words.amount(number, unit, enough) for number in different}) == len(different):
            break
    return enough


def spelled(reading: Reading) -> tuple[str, str]:
    """A reading's value and its band, as text."""
    value, low, high, unit = reading.value, reading.low, reading.high, reading.unit
    enough = digits((value, low, high), unit)
    return words.amount(value, unit, enough), words.between(low, high, unit, enough)


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def file_name(*parts: object) -> str:
    text = "-".join(str(part) for part in parts if part).replace(":", "")
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[-150:]


def state(status: str, label: str = "") -> Shown:
    return Shown(badge(status, label), label or status)


@dataclass(frozen=True)
class DisplayTable:
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]

    def html(self) -> Markup:
        kinds = [[_kind(cell) for cell in row] for row in self.rows]
        figures = {index for row in kinds for index, kind in enumerate(row) if kind == "figure"}
        head = (
            tag("th", name, class_="figure" if index in figures else "short")
            for index, name in enumerate(self.headings)
        )
        body = []
        for row, own in zip(self.rows, kinds, strict=True):
            cells = []
            for index, (cell, label) in enumerate(zip(row, self.headings, strict=True)):
                kind = "figure" if index in figures else own[index]
                shown = cell.display if isinstance(cell, Shown) else cell
                cells.append(tag("td", shown, class_=kind, data_label=label))
            body.append(tag("tr", *cells))
        is_wide = any(sum(map(_width, row)) > _PHONE for row in self.rows)
        look = "list wordy" if is_wide or any(None in row for row in kinds) else "list"
        table = tag("table", tag("thead", tag("tr", *head)), tag("tbody", *body), class_=look)
        return tag("div", table, class_="scroll")

    def csv(self) -> bytes:
        """The table as CSV, with a byte-order mark so that Excel reads it as UTF-8."""
        stream = io.StringIO()
        csv.writer(stream).writerows(map(_inert, row) for row in (self.headings, *self.rows))
        return stream.getvalue().encode("utf-8-sig", errors="replace")


def _kind(cell: object) -> str | None:
    """A cell's CSS class, which keeps a number, a date or a short name from being wrapped."""
    value = cell.value if isinstance(cell, Shown) else cell
    if isinstance(cell, Shown) and isinstance(value, int | float):
        return "figure"
    return "short" if len(str(value)) <= _SHORT else None


def _width(cell: object) -> int:
    """A cell's width in characters, including padding."""
    if isinstance(cell, Shown):
        cell = cell.display if _kind(cell) == "figure" else cell.value
    return len(str(cell or "")) + 2


def _inert(cell: object) -> object:
    """A cell that a spreadsheet will not run as a formula, even if it splits cells at ; or a tab."""
    value = cell.value if isinstance(cell, Shown) else cell
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value
