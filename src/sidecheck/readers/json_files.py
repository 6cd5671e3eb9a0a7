"""Read JSON: one object a line, or one array of objects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.errors import SidecheckError
from sidecheck.readers import json_objects, text_files
from sidecheck.readers.encoding import transcode
from sidecheck.readers.literals import path_literal
from sidecheck.readers.raw_table import ROW_BITS, RawColumn, RawTable, null_column
from sidecheck.sources import Files, Guide, limits

_WHOLE_LINES = "delim = '\x01', quote = '', escape = '', new_line = '\\n'"
_START = 1_000_000  # characters, among which an array must open
# DuckDB reads JSON's fractions as floats. One that has more digits than a float becomes a string.
_QUOTE_LONG_NUMBERS = r"""
    UPDATE lines SET j = array_to_string([
        CASE WHEN regexp_full_match(t, '-?\d+\.\d+') AND trim(replace(t, '.', ''), '-0') <>
            trim(replace(split_part(TRY_CAST(t AS DOUBLE)::VARCHAR, 'e', 1), '.', ''), '-0')
        THEN '"' || t || '"' ELSE t END
        FOR t IN regexp_extract_all(j, '"(?:[^"\\]|\\.)*"|[\d.eE+-]+|[^"\d.eE+-]+')
    ], '') WHERE regexp_matches(j, '[\d.]{17}')
"""


def _insert(db: Connection, path: Path, index: int) -> None:
    with path.open(encoding="utf-8") as text:
        is_array = text.read(_START).lstrip().startswith("[")
    records = text_files.scan(path, 1, _WHOLE_LINES)
    if is_array:
        settings = f"maximum_object_size = {limits.LINE}, hive_partitioning = false"
        records = f"read_json_objects({path_literal(path)}, format = 'array', {settings})"
    position = f"({index}::BIGINT << {ROW_BITS}) + row_number() OVER ()"
    try:
        db.execute(f"INSERT INTO lines SELECT {position}, * FROM {records}")
    except duckdb.InvalidInputException as error:
        if "maximum_object_size" not in str(error):
            raise
        raise SidecheckError(f"a record is longer than the limit, {limits.LINE:,} bytes.") from None


def _reject(db: Connection, files: Files) -> list[str]:
    """Take out the lines that are no objects, and list those that are not empty."""
    is_object = "coalesce(json_valid(j) AND starts_with(ltrim(j, ' \t'), '{'), false)"
    deleted = db.execute(f"DELETE FROM lines WHERE NOT {is_object} RETURNING pos, trim(j) <> ''")
    by_file = [list[str]() for _ in files.members]
    for pos, filled in sorted(deleted.fetchall()):
        index, line = divmod(pos, 2**ROW_BITS)
        if filled:
            by_file[index].append(f"line {line} is not a JSON object")
    return text_files.list_rejected(files, by_file)


def _extract(db: Connection, guide: Guide) -> list[RawColumn]:
    """Make the table `raw`."""
    keys = json_objects.keys_of(db, "lines", "j")
    limits.check_width(len(keys))
    values = json_objects.values_of("j", keys)
    db.execute(f"CREATE TEMP TABLE raw AS SELECT pos, {values} AS v FROM lines; DROP TABLE lines")
    return [
        json_objects.column_of(db, key, f"v[{number}]", types, guide)
        for number, (key, types) in enumerate(keys.items(), 1)
    ]


def load(
    db: Connection, files: Files, paths: Sequence[Path], guide: Guide, scratch: Path
) -> RawTable:
    db.execute("CREATE TEMP TABLE lines (pos BIGINT, j VARCHAR)")
    forms = []
    for index, file in enumerate(files.members):
        with files.naming(file):
            copy = scratch / f"{index}.json"
            forms.append(transcode(paths[index], copy, guide, is_json=True))
            _insert(db, copy, index)
    rejected = _reject(db, files)
    if guide.verbatim:
        db.execute(_QUOTE_LONG_NUMBERS)
    columns = _extract(db, guide)
    if columns:  # writers of JSON leave out what is null
        held = {column.name for column in columns}.union(*(f.partition for f in files.members))
        parents = tuple(f"{name}." for name in held)  # whose fields are filled in when it is split
        absent = (name for name in guide.may_be_empty if not name.startswith(parents))
        columns += map(null_column, sorted(set(absent) - held))

    def place(positions: Sequence[int]) -> list[dict[str, Any]]:
        return [text_files.line_of(files, *divmod(pos, 2**ROW_BITS)) for pos in positions]

    return RawTable("raw", columns, text_files.merge_forms(forms), rejected, place)
