"""Read separated values and sheets, and remember the line that each row came from."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.sources import Files, Guide, limits
from sidecheck.sources.formats import excel, text_files
from sidecheck.sources.formats.csv_layout import SEPARATORS, Layout, detect_layout, respelled
from sidecheck.sources.formats.encoding import transcode
from sidecheck.sources.formats.literals import literal
from sidecheck.sources.formats.raw_table import ROW_BITS, RawColumn, RawTable

Form = dict[str, str]
# the SQL alias for each (column name, nth column of that name)
Aliases = dict[tuple[str, int], str]


def _line(cells: Sequence[str | None]) -> str:
    quoted = ("" if cell is None else '"' + cell.replace('"', '""') + '"' for cell in cells)
    return ",".join(quoted) + "\n"


def _insert(
    db: Connection, layout: Layout, index: int, targets: Sequence[str], verbatim: bool
) -> list[str]:
    """Load one file, and return its rejected lines.

    DuckDB reads a regular file directly. If it refuses, the file is first rewritten line by line.
    """
    width, rejected = len(layout.header), list[str]()
    insert = f"INSERT INTO cells (file, {', '.join(targets)}) SELECT {index}, * FROM "
    quotes = "quote = '\"', escape = '\"', "
    quotes += "allow_quoted_nulls = false" if verbatim else "new_line = '\\n'"
    if layout.is_regular:
        dialect = f"delim = {literal(layout.separator)}, skip = {layout.skip}, {quotes}"
        cells = ", ".join(f"f{n}" for n in range(width))
        filled = f"CASE WHEN f0 >= '!' THEN true ELSE trim(concat({cells}), ' \t') <> '' END"
        rows = text_files.scan(layout.path, width, dialect, parallel=True)
        with suppress(duckdb.InvalidInputException, duckdb.NotImplementedException):
            db.execute(f"{insert} {rows} WHERE {filled}")
            return rejected
    tidy = layout.path.with_suffix(".tidy")
    with tidy.open("w", encoding="utf-8", newline="") as copy:
        if verbatim:
            copy.writelines(map(_line, layout.verbatim_rows(rejected)))
        else:
            writer = csv.writer(copy, lineterminator="\n", quoting=csv.QUOTE_ALL)
            writer.writerows(cells for _, cells in layout.rows(rejected))
    db.execute(insert + text_files.scan(tidy, width, f"delim = ',', {quotes}"))
    tidy.unlink()
    return rejected


def _copy_text(path: Path, copy: Path, guide: Guide) -> tuple[Layout, Form]:
    form = transcode(path, copy, guide)
    layout = detect_layout(copy, guide.options.separator, guide)
    if len(layout.header) > 1:
        form["the separator"] = SEPARATORS.get(layout.separator, repr(layout.separator))
        if layout.padded:
            form["the separator"] += " and a space"
    return layout, form


def _copy_sheet(path: Path, copy: Path, guide: Guide) -> tuple[Layout, Form]:
    form = excel.export(path, copy, guide)
    return detect_layout(copy, ",", guide), form


def _aliases_of(names: Sequence[str], aliases: Aliases) -> list[str]:
    """The SQL alias of each of a file's columns. New columns are added to the batch's `aliases`."""
    seen, found = Counter[str](), []
    for name in names:
        seen[name] += 1
        found.append(aliases.setdefault((name, seen[name]), f"r{len(aliases)}"))
    limits.check_width(len(aliases))
    return found


def _place(
    db: Connection, files: Files, layouts: Sequence[Layout], positions: Sequence[int]
) -> list[dict[str, Any]]:
    places = []
    for index in sorted({pos >> ROW_BITS for pos in positions}):
        ((first,),) = db.execute(f"SELECT min(pos) FROM raw WHERE file = {index}").fetchall()
        wanted = {pos - first for pos in positions if pos >> ROW_BITS == index}
        rows = enumerate(islice(layouts[index].rows([]), max(wanted) + 1))
        lines = [line for nth, (line, _) in rows if nth in wanted]
        # a sheet's row counts as one line, even if its cells hold line breaks
        if files.format == "Excel":
            starts = [start for start, _, _ in replace(layouts[index], skip=0).records()]
            lines = [starts.index(line) + 1 for line in lines]
        places += [text_files.line_of(files, index, line) for line in lines]
    return places


def load(
    db: Connection, files: Files, paths: Sequence[Path], guide: Guide, scratch: Path
) -> RawTable:
    copy = _copy_sheet if files.format == "Excel" else _copy_text
    aliases: Aliases = {}
    layouts, forms, targets = [], [], []
    for index, file in enumerate(files.members):
        with files.naming(file):
            layout, form = copy(paths[index], scratch / f"{index}.csv", guide)
        names = respelled([cell.strip() for cell in layout.header], guide.names)
        if names:
            same = names == list(layout.header)
            form["the header"] = "as in the contract" if same else "in another case or spacing"
            form["the header's line"] = str(layout.skip)
        layouts.append(layout)
        forms.append(form)
        targets.append(_aliases_of(names, aliases))
    declared = "".join(f", {alias} VARCHAR" for alias in aliases.values())
    db.execute(f"CREATE TEMP TABLE cells (file BIGINT{declared})")
    rejected, verbatim = [], guide.verbatim and files.format == "CSV"
    for index, (file, layout) in enumerate(zip(files.members, layouts, strict=True)):
        with files.naming(file):
            ragged = _insert(db, layout, index, targets[index], verbatim) if layout.header else []
            rejected.append(ragged)
    db.execute(f"CREATE TEMP VIEW raw AS SELECT *, (file << {ROW_BITS}) + rowid AS pos FROM cells")
    columns = [
        RawColumn(name or f"unnamed {nth}", alias, None)
        for (name, nth), alias in aliases.items()
        if name or db.execute(f"SELECT 1 FROM cells WHERE trim({alias}) <> '' LIMIT 1").fetchall()
    ]
    form, place = text_files.merge_forms(forms), partial(_place, db, files, layouts)
    return RawTable("raw", columns, form, text_files.list_rejected(files, rejected), place)
