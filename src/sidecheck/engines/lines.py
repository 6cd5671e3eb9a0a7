"""Load files of text, and remember the line that each row came from."""

import csv
import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines.table import Loaded, Raw, literal
from sidecheck.errors import SidecheckError, first_line
from sidecheck.sources import Files, Guide, delimited, limits, text
from sidecheck.sources.delimited import Layout
from sidecheck.sources.files import File

_ROW = 2**40 - 1
_MOST_REJECTED = 100
# DuckDB reads JSON's fractions as floats. One that has more digits than a float becomes a string.
_QUOTE_LONG_NUMBERS = r"""
    UPDATE lines SET j = array_to_string([
        CASE WHEN regexp_full_match(t, '-?\d+\.\d+') AND trim(replace(t, '.', ''), '-0') <>
            trim(replace(split_part(TRY_CAST(t AS DOUBLE)::VARCHAR, 'e', 1), '.', ''), '-0')
        THEN '"' || t || '"' ELSE t END
        FOR t IN regexp_extract_all(j, '"(?:[^"\\]|\\.)*"|[\d.eE+-]+|[^"\d.eE+-]+')
    ], '') WHERE regexp_matches(j, '[\d.]{17}')
"""


def path_literal(path: Path) -> str:
    return literal(glob.escape(str(path)))


@contextmanager
def _naming(files: Files, file: File) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        name = f"in {file.name}, " if len(files.members) > 1 else ""
        cause = re.sub(r' in file ".*?"', "", first_line(error))  # DuckDB names our copy
        raise SidecheckError(name + cause) from None


def _where(files: Files, index: int, line: int) -> dict[str, Any]:
    return ({"file": files.members[index].name} if len(files.members) > 1 else {}) | {"line": line}


def _listed(files: Files, rejected: Sequence[Sequence[str]]) -> list[str]:
    names = [f" in {file.name}" if len(files.members) > 1 else "" for file in files.members]
    found = [line + name for name, lines in zip(names, rejected, strict=True) for line in lines]
    if len(found) <= _MOST_REJECTED:
        return found
    return [*found[:3], f"{len(found) - 3:,} more"]


def _merged(forms: Sequence[dict[str, str]]) -> dict[str, str]:
    keys = dict.fromkeys(key for form in forms for key in form)
    return {key: " and ".join(sorted({f[key] for f in forms if key in f})) for key in keys}


def _reader(path: Path, width: int, dialect: str) -> str:
    columns = ", ".join(f"f{index}: 'VARCHAR'" for index in range(width))
    longest = min(4 * limits.LINE, path.stat().st_size + 1000)
    return (
        f"read_csv({path_literal(path)}, auto_detect = false, header = false, "
        f"columns = {{{columns}}}, max_line_size = {longest}, buffer_size = {longest + 1000}, "
        f"hive_partitioning = false, {dialect})"
    )


def _line(cells: Sequence[str | None]) -> str:
    quoted = ("" if cell is None else '"' + cell.replace('"', '""') + '"' for cell in cells)
    return ",".join(quoted) + "\n"


def _insert(
    db: Connection, layout: Layout, index: int, targets: Sequence[str], verbatim: bool
) -> list[str]:
    """DuckDB reads a regular file. One that it refuses is gone through line by line."""
    width, rejected = len(layout.header), list[str]()
    insert = f"INSERT INTO cells (file, {', '.join(targets)}) SELECT {index}, * FROM "
    quotes = "quote = '\"', escape = '\"', "
    quotes += "allow_quoted_nulls = false" if verbatim else "new_line = '\\n'"
    if layout.is_regular:
        dialect = f"delim = {literal(layout.separator)}, skip = {layout.skip}, {quotes}"
        cells = ", ".join(f"f{n}" for n in range(width))
        filled = f"CASE WHEN f0 >= '!' THEN true ELSE trim(concat({cells}), ' \t') <> '' END"
        try:
            db.execute(f"{insert} {_reader(layout.path, width, dialect)} WHERE {filled}")
            return rejected
        except duckdb.InvalidInputException:
            pass
    tidy = layout.path.with_suffix(".tidy")
    with tidy.open("w", encoding="utf-8", newline="") as copy:
        if verbatim:
            copy.writelines(map(_line, layout.verbatim_rows(rejected)))
        else:
            writer = csv.writer(copy, lineterminator="\n", quoting=csv.QUOTE_ALL)
            writer.writerows(cells for _, cells in layout.rows(rejected))
    db.execute(insert + _reader(tidy, width, f"delim = ',', {quotes}"))
    tidy.unlink()
    return rejected


def _load_layouts(
    db: Connection, files: Files, layouts: list[Layout], forms: list[dict[str, str]], guide: Guide
) -> Loaded:
    aliases: dict[tuple[str, int], str] = {}  # by name, and by which of its namesakes it is
    targets = []
    for layout, form in zip(layouts, forms, strict=True):
        names = delimited.respelled([cell.strip() for cell in layout.header], guide.names)
        keys = [(name, names[: at + 1].count(name)) for at, name in enumerate(names)]
        targets.append([aliases.setdefault(key, f"r{len(aliases)}") for key in keys])
        if names:
            same = names == list(layout.header)
            form["the header"] = "as in the contract" if same else "in another case or spacing"
            form["the header's line"] = str(layout.skip)
    limits.check_width(len(aliases))
    declared = "".join(f", {alias} VARCHAR" for alias in aliases.values())
    db.execute(f"CREATE TEMP TABLE cells (file BIGINT{declared})")
    rejected, verbatim = [], guide.verbatim and files.format == "CSV"
    for index, (file, layout) in enumerate(zip(files.members, layouts, strict=True)):
        with _naming(files, file):
            ragged = _insert(db, layout, index, targets[index], verbatim) if layout.header else []
            rejected.append(ragged)
    db.execute("CREATE TEMP VIEW raw AS SELECT *, (file << 40) + rowid AS pos FROM cells")
    columns = [
        Raw(name or f"unnamed {nth}", alias, None)
        for (name, nth), alias in aliases.items()
        if name or db.execute(f"SELECT 1 FROM cells WHERE trim({alias}) <> '' LIMIT 1").fetchall()
    ]

    def place(positions: Sequence[int]) -> list[dict[str, Any]]:
        places = []
        for index in sorted({pos >> 40 for pos in positions}):
            ((first,),) = db.execute(f"SELECT min(pos) FROM raw WHERE file = {index}").fetchall()
            wanted = {pos - first for pos in positions if pos >> 40 == index}
            rows = enumerate(islice(layouts[index].rows([]), max(wanted) + 1))
            found = [line for nth, (line, _) in rows if nth in wanted]
            if files.format == "Excel":  # a row is one line, whatever its cells hold
                starts = [start for start, _, _ in replace(layouts[index], skip=0).records()]
                found = [starts.index(line) + 1 for line in found]
            places += [_where(files, index, line) for line in found]
        return places

    return Loaded("raw", columns, _merged(forms), _listed(files, rejected), place)


def load_csv(db: Connection, files: Files, guide: Guide, scratch: Path) -> Loaded:
    layouts, forms = [], []
    for index, file in enumerate(files.members):
        with _naming(files, file):
            path = scratch / f"{index}.csv"
            form = text.transcode(
                file, path, guide.options.encoding, "" if guide.verbatim else None
            )
            layout = delimited.lay_out(path, guide.options.separator, guide)
        if len(layout.header) > 1:
            name = delimited.SEPARATORS.get(layout.separator, repr(layout.separator))
            form["the separator"] = name + " and a space" * layout.padded
        layouts.append(layout)
        forms.append(form)
    return _load_layouts(db, files, layouts, forms, guide)


def load_sheets(
    db: Connection, files: Files, paths: Sequence[Path], guide: Guide, scratch: Path
) -> Loaded:
    from sidecheck.sources import sheets

    layouts, forms = [], []
    for index, (file, workbook) in enumerate(zip(files.members, paths, strict=True)):
        with _naming(files, file):
            path = scratch / f"{index}.csv"
            forms.append(sheets.export(workbook, path, guide.options.sheet, guide.verbatim))
            layouts.append(delimited.lay_out(path, ",", guide))
    return _load_layouts(db, files, layouts, forms, guide)


def load_json(db: Connection, files: Files, guide: Guide, scratch: Path) -> Loaded:
    """One object a line, or one array of objects. A key that only ever holds strings is text."""
    db.execute("CREATE TEMP TABLE lines (pos BIGINT, j VARCHAR)")
    forms = []
    for index, file in enumerate(files.members):
        with _naming(files, file):
            path = scratch / f"{index}.json"
            forms.append(text.transcode(file, path, guide.options.encoding))
            with path.open(encoding="utf-8") as start:
                is_array = start.read(1000).lstrip().startswith("[")
            reader = _reader(path, 1, "delim = '\x01', quote = '', escape = '', new_line = '\\n'")
            if is_array:
                size = f"maximum_object_size = {limits.LINE}, hive_partitioning = false"
                reader = f"read_json_objects({path_literal(path)}, format = 'array', {size})"
            numbered = f"SELECT ({index}::BIGINT << 40) + row_number() OVER (), * FROM {reader}"
            db.execute(f"INSERT INTO lines {numbered}")
    is_object = "coalesce(json_valid(j) AND starts_with(ltrim(j, ' \t'), '{'), false)"
    bad = db.execute(f"DELETE FROM lines WHERE NOT {is_object} RETURNING pos, trim(j) <> ''")
    rejected = [list[str]() for _ in files.members]
    for pos, filled in sorted(bad.fetchall()):
        rejected[pos >> 40] += [f"line {pos & _ROW} is not a JSON object"] if filled else []
    if guide.verbatim:
        db.execute(_QUOTE_LONG_NUMBERS)
    keys = db.execute(
        "SELECT key, bool_and(type IN ('VARCHAR', 'NULL')) AND bool_or(type = 'VARCHAR') "
        "FROM lines, json_each(j) GROUP BY key ORDER BY min((pos, id))"
    ).fetchall()
    limits.check_width(len(keys))
    pointers = [literal("/" + key.replace("~", "~0").replace("/", "~1")) for key, _ in keys]
    values = f"json_extract_string(j, [{', '.join(pointers)}])" if keys else "NULL"
    db.execute(f"CREATE TEMP TABLE raw AS SELECT pos, {values} AS v FROM lines; DROP TABLE lines")
    times = {name for name, kind in guide.types.items() if kind == "timestamp"}
    columns = [
        Raw(key, f"v[{index + 1}]", "text" if strings and key not in times else None)
        for index, (key, strings) in enumerate(keys)
    ]
    if columns:  # writers of JSON leave out what is null
        held = {key for key, _ in keys}.union(*(file.partition for file in files.members))
        absent = sorted(set(guide.may_be_empty) - held)
        columns += [Raw(name, "CAST(NULL AS VARCHAR)", None) for name in absent]

    def place(positions: Sequence[int]) -> list[dict[str, Any]]:
        return [_where(files, pos >> 40, pos & _ROW) for pos in positions]

    return Loaded("raw", columns, _merged(forms), _listed(files, rejected), place)
