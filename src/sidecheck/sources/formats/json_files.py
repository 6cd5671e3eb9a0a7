"""The keys of JSON objects as columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.errors import SidecheckError
from sidecheck.sources import Files, Guide, limits
from sidecheck.sources.formats import text_files
from sidecheck.sources.formats.encoding import transcode
from sidecheck.sources.formats.literals import literal, path_literal
from sidecheck.sources.formats.raw_table import ROW_BITS, RawColumn, RawTable, null_column

Keys = dict[str, set[str]]  # each key's JSON value types, with keys in order of first appearance


def keys_of(db: Connection, relation: str, objects: str) -> Keys:
    found = db.execute(
        "SELECT key, list(DISTINCT type) FILTER (type <> 'NULL') "
        f"FROM (SELECT pos, {objects} AS j FROM {relation}), json_each(j) "
        f"GROUP BY key ORDER BY min((pos, id)) LIMIT {limits.KEYS}"
    )
    return {key: set(types or ()) for key, types in found.fetchall()}


def values_of(objects: str, keys: Keys) -> str:
    """SQL for a list of each key's value as text."""
    pointers = [literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys]
    return f"json_extract_string({objects}, [{', '.join(pointers)}])" if keys else "NULL"


def column_of(
    db: Connection, name: str, value: str, types: set[str], guide: Guide, depth: int = 0
) -> RawColumn:
    """The column for one JSON key. A key that only holds objects is split into fields."""
    if types == {"VARCHAR"} and guide.types.get(name) != "timestamp":
        return RawColumn(name, value, "text")
    fields = fields_of(db, name, value, guide, depth + 1) if types == {"OBJECT"} else ()
    return RawColumn(name, value, None, fields=fields)


def fields_of(
    db: Connection, name: str, objects: str, guide: Guide, depth: int = 1
) -> tuple[RawColumn, ...]:
    """The fields of a column of JSON objects. `objects` is a SQL expression over `raw`."""
    if not guide.splits(name) or depth > limits.SPLIT_DEPTH:
        return ()
    keys = keys_of(db, "raw", objects)
    if not guide.splits(name, len(keys)):
        return ()
    limits.check_width(len(keys))
    values = values_of(objects, keys)
    return tuple(
        column_of(db, f"{name}.{key}", f"{values}[{number}]", types, guide, depth)
        for number, (key, types) in enumerate(keys.items(), 1)
    )


_WHOLE_LINES = "delim = '\x01', quote = '', escape = '', new_line = '\\n'"
_START = 1_000_000  # how many characters are read to see whether the file is one array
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
    """Delete the lines that are not JSON objects, and list those that are not empty."""
    is_object = "coalesce(json_valid(j) AND starts_with(ltrim(j, ' \t'), '{'), false)"
    deleted = db.execute(f"DELETE FROM lines WHERE NOT {is_object} RETURNING pos, trim(j) <> ''")
    by_file = [list[str]() for _ in files.members]
    for pos, filled in sorted(deleted.fetchall()):
        index, line = divmod(pos, 2**ROW_BITS)
        if filled:
            by_file[index].append(f"line {line} is not a JSON object")
    return text_files.list_rejected(files, by_file)


def _extract(db: Connection, guide: Guide) -> list[RawColumn]:
    """Create the table `raw` from the JSON lines, and return its columns."""
    keys = keys_of(db, "lines", "j")
    limits.check_width(len(keys))
    values = values_of("j", keys)
    db.execute(f"CREATE TEMP TABLE raw AS SELECT pos, {values} AS v FROM lines; DROP TABLE lines")
    return [
        column_of(db, key, f"v[{number}]", types, guide)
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
    if columns:  # JSON writers omit null keys, so add the optional columns that are missing
        held = {column.name for column in columns}.union(*(f.partition for f in files.members))
        # fields of these are added when the parent is split
        parents = tuple(f"{name}." for name in held)
        absent = (name for name in guide.may_be_empty if not name.startswith(parents))
        columns += map(null_column, sorted(set(absent) - held))

    def place(positions: Sequence[int]) -> list[dict[str, Any]]:
        return [text_files.line_of(files, *divmod(pos, 2**ROW_BITS)) for pos in positions]

    return RawTable("raw", columns, text_files.merge_forms(forms), rejected, place)
