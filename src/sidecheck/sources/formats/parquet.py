"""Read Parquet files where they lie."""

from base64 import b64decode
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection as Connection

from sidecheck.sources import Guide
from sidecheck.sources.formats.column_types import typed_columns
from sidecheck.sources.formats.literals import path_literal
from sidecheck.sources.formats.raw_table import ROW_BITS, RawTable

_PANDAS_INDEX = "__index_level_"  # how pandas stores an index that has no name


def _arrow_types(db: Connection, path: Path) -> dict[str, Any]:
    """The Arrow types in a file's metadata, which have the durations and zones that Parquet lacks."""
    noted = f"FROM parquet_kv_metadata({path_literal(path)}) WHERE key = 'ARROW:schema'"
    found = db.execute(f"SELECT value {noted}").fetchone()
    if found is None:
        return {}
    import pyarrow as pa

    try:
        schema = pa.ipc.read_schema(pa.py_buffer(b64decode(found[0])))
    except (pa.ArrowException, OSError, ValueError):  # the rows can be read without it
        return {}
    return dict(zip(schema.names, schema.types, strict=True))


def _dictionaries(db: Connection, path: Path) -> set[str]:
    """The text columns that seem dictionary-encoded, since they take under 4 bytes a value."""
    found = db.execute(
        f"SELECT path_in_schema FROM parquet_metadata({path_literal(path)}) WHERE row_group_id = 0 "
        "AND type = 'BYTE_ARRAY' AND total_uncompressed_size < 4 * num_values"
    )
    return {name for (name,) in found.fetchall()}


def load(
    db: Connection, paths: Sequence[Path], guide: Guide, given_names: list[str] | None = None
) -> RawTable:
    listed, several = ", ".join(map(path_literal, paths)), len(paths) > 1
    reader = f"read_parquet([{listed}], union_by_name = {several}, hive_partitioning = false)"
    names, position = db.sql(f"FROM {reader}").columns, "file_row_number"
    if several:
        position += f" + (CAST(file_index AS BIGINT) << {ROW_BITS})"
    else:  # DuckDB renames a column whose name is taken, in any case
        schema = db.execute(f"SELECT name FROM parquet_schema({listed})").fetchall()
        if len(schema) == len(names) + 1:
            names = [name for (name,) in schema[1:]]
    aliases = ", ".join(f"r{index}" for index in range(len(names)))
    query = f"SELECT *, {position} AS pos FROM {reader} AS f({aliases})"
    db.execute(f"CREATE TEMP VIEW raw AS {query}")
    arrow_types = list(map(_arrow_types(db, paths[0]).get, names))
    columns = typed_columns(db, given_names or names, arrow_types, guide)
    columns = [column for column in columns if not column.name.startswith(_PANDAS_INDEX)]
    coded = _dictionaries(db, paths[0])
    columns = [replace(column, is_dictionary=column.name in coded) for column in columns]
    return RawTable("raw", columns, query=query)
