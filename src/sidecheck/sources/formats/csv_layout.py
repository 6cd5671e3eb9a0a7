"""Find the table in a file of separated values."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import multimode

from sidecheck.errors import SidecheckError
from sidecheck.sources import limits
from sidecheck.sources.options import Guide

SEPARATORS = {",": "a comma", ";": "a semicolon", "\t": "a tab", "|": "a bar"}
Record = tuple[int, int, list[str]]  # its first line, its last line and its cells
_HEAD = 100
_VALUE = re.compile(r"\s*([+-]?\d[\d.,:/ TZeE+-]*|n/?a|nan|null|none)\s*", re.IGNORECASE)
_NUMBER = re.compile(r"\s*[+-]?\d[\d.,]*\s*")


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name)).casefold()


def respelled(found: Sequence[str], known: Sequence[str]) -> list[str]:
    """The contract's spelling of each name that differs from it only in case or spacing."""
    present, exact = set(found), set(known)
    absent = {_folded(name): name for name in known if name not in present}
    return [name if name in exact else absent.get(_folded(name), name) for name in found]


@dataclass(frozen=True)
class Layout:
    path: Path  # UTF-8, with plain line ends
    separator: str
    escape: str | None
    padded: bool = False  # a space follows each separator
    header: Sequence[str] = ()
    skip: int = 0  # the number of lines up to and including the header
    doubt: int = 0  # the number of a line above the header that may be part of the table, or 0

    @property
    def is_regular(self) -> bool:
        """Whether DuckDB would read the same rows as `rows`.

        DuckDB skips records while `skip` counts lines, so no skipped line may have an open quote.
        """
        with self.path.open(encoding="utf-8", newline="") as text:
            paired = all(line.count('"') % 2 == 0 for line in islice(text, self.skip))
        return paired and len(self.header) > 1 and not self.padded and not self.escape

    def records(self, marked: bool = False) -> Iterator[tuple[int, int, list[str] | None]]:
        """Each record's first line, last line and cells.

        The cells are None if its quotes do not pair. `marked` doubles each pair of quotes, so that
        a cell written as "" is no longer empty.
        """
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE))
        with self.path.open(encoding="utf-8", newline="") as text:
            lines = islice(text, self.skip, None)
            reader = csv.reader(
                (line.replace('""', '""""') for line in lines) if marked else lines,
                delimiter=self.separator,
                escapechar=self.escape,
                skipinitialspace=self.padded,
                strict=True,
            )
            while True:
                first = self.skip + reader.line_num + 1
                try:
                    cells = next(reader)
                except StopIteration:
                    return
                except csv.Error:
                    cells = None
                yield first, self.skip + reader.line_num, cells

    def rows(self, rejected: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line number.

        Empty lines are skipped, and ragged ones go in `rejected`.
        """
        width, named = len(self.header), _filled_width(self.header)
        for first, last, cells in self.records():
            lines = f"line {first}" if first == last else f"the text from line {first} to {last}"
            if cells is None:
                rejected.append(f"{lines} has a stray quote")
            elif not "".join(cells).strip(" \t") and (width > 1 or cells != [""]):
                continue
            elif len(cells) >= named and _filled_width(cells) <= width:
                yield first, (cells + [""] * (width - len(cells)))[:width]
            else:
                fields = "field" if len(cells) == 1 else "fields"
                rejected.append(f"{lines} has {len(cells)} {fields} of {width}")

    def verbatim_rows(self, rejected: list[str]) -> Iterator[list[str | None]]:
        """The rows, with None in each empty cell that is not written in quotes."""
        marked = self.records(marked=True)
        for line, cells in self.rows(rejected):
            twins = next(twins for first, _, twins in marked if first >= line) or cells
            twins = twins + [""] * len(cells)
            yield [cell if twin else None for cell, twin in zip(cells, twins, strict=False)]


def _filled_width(cells: Sequence[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _is_full(row: Sequence[str], width: int) -> bool:
    return sum(bool(cell.strip()) for cell in row) > width / 2


def _named_row(rows: Sequence[list[str]], known: Sequence[str]) -> int | None:
    """The index of the first row that holds most of the contract's column names."""
    wanted = set(map(_folded, known))
    for index, row in enumerate(rows):
        if len(wanted.intersection(map(_folded, row))) > len(wanted) / 2:
            return index
    return None


def _spanning_row(rows: Sequence[list[str]]) -> int:
    """The index of the first row as wide as the table, or of a narrower header above ragged rows."""
    width = max(multimode(map(len, rows)))
    full = [index for index, row in enumerate(rows) if _is_full(row, width)]
    worded = (index for index in full[:10] if not any(map(_NUMBER.fullmatch, rows[index])))
    first = next((index for index in worded if len(rows[index]) == width), 0)
    return next((i for i in full if i >= first or _filled_width(rows[i]) >= width), 0)


def _heads_values(rows: Sequence[list[str]]) -> bool:
    """Whether the first row is only words, with numbers or times below one of them."""
    header, *body = rows
    below = (cell for row in body for name, cell in zip(header, row, strict=False) if name.strip())
    return not any(map(_VALUE.fullmatch, header)) and any(map(_VALUE.fullmatch, below))


def _header_at(head: Sequence[Record], known: Sequence[str]) -> tuple[int, int]:
    """The header's index, and the line number of a row above it that may be data (0 if none)."""
    rows = [cells for _, _, cells in head]
    named = _named_row(rows, known)
    at = _spanning_row(rows) if named is None else named
    if at == 0:
        return 0, 0
    header, is_sure = rows[at], named is not None or _heads_values(rows[at:])
    stands_apart = head[at][0] > head[at - 1][1] + 1
    # pandas gives its index no name, while a title starts where the table does.
    is_indexed = len(rows[0]) == len(header) and not rows[0][0] and bool(header[0])
    if is_indexed and not is_sure and (not stands_apart or _VALUE.fullmatch(header[0])):
        return 0, 0
    if not is_sure and not stands_apart and len(rows[at - 1]) >= len(header) - 1:
        return at, head[at - 1][0]
    width = len(header)
    spanning = [line for line, _, row in head[:at] if len(row) >= width and _is_full(row, width)]
    if spanning and not (stands_apart and len(spanning) == 1):
        return at, spanning[0]
    return at, 0


def _fit(layout: Layout, guide: Guide) -> tuple[tuple[int, ...], Layout]:
    """A score for how well one separator reads the first lines, and the layout that it gives."""
    records = list(islice(layout.records(), _HEAD))
    head = [
        (first, last, cells) for first, last, cells in records if cells and _filled_width(cells)
    ]
    if not head:
        return (), layout
    at, doubt = (0, 0) if guide.options.header else _header_at(head, guide.names)
    line, _, header = head[at]
    known = len(set(map(_folded, guide.names)).intersection(map(_folded, header)))
    worded = len(header) > 1 and not all(map(_NUMBER.fullmatch, header))
    fitting = sum(_filled_width(row) <= len(header) <= len(row) for _, _, row in head[at:])
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    found = replace(layout, padded=padded, header=header, skip=line - 1, doubt=doubt)
    return (known, worded, fitting, len(header)), found


def detect_layout(path: Path, separator: str | None, guide: Guide) -> Layout:
    """Detect a file's separator and header.

    The sniffers of DuckDB and Python are not used, because a title, a ragged row or one stray tab
    misleads them.
    """
    skip = (guide.options.header or 1) - 1
    tried = [
        Layout(path, mark, guide.options.escape, skip=skip) for mark in separator or SEPARATORS
    ]
    score, layout = max((_fit(layout, guide) for layout in tried), key=lambda fit: fit[0])
    above = islice(replace(layout, skip=skip).records(), _HEAD)
    for first, _, cells in above:
        if cells is None and (first <= layout.skip or not score):
            raise SidecheckError(f"line {first}, in or above the header, has a stray quote.")
    if not score:
        return layout
    limits.check_width(len(layout.header))
    if layout.doubt:
        raise SidecheckError(
            f"line {layout.doubt} may be a title or part of the table. Set the header's line, "
            f"as in read: {{header: {layout.skip + 1}}}."
        )
    if guide.names and not score[0] and any(map(_NUMBER.fullmatch, layout.header)):
        raise SidecheckError("no line holds the contract's column names. Is the header missing?")
    _, last, header = next(layout.records())
    return replace(layout, header=header or layout.header, skip=last)
