"""Read Parquet files where they lie."""

from base64 import b64decode
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection as Connection

from sidecheck.measures.measure import LARGEST_EXACT
from sidecheck.sources import Guide
from sidecheck.sources.formats.column_types import typed_columns
from sidecheck.sources.formats.literals import path_literal
from sidecheck.sources.formats.raw_table import ROW_BITS, RawColumn, RawTable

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


class _Footer(NamedTuple):
    """What the footers say of one column."""

    is_dictionary: bool = False
    ends: tuple[float, float] | None = None


# The statistics leave NaN out, as we do. A row group may lack them only if it has no values.
_FOOTERS = """
    SELECT path_in_schema,
    bool_or(row_group_id = 0 AND type = 'BYTE_ARRAY' AND total_uncompressed_size < 4 * num_values),
    count(*), bool_and((
        num_values = stats_null_count OR type IN ('INT32', 'INT64', 'DOUBLE')
        AND -{largest} < low AND low <= high AND high < {largest}
        AND min_is_exact IS NOT false AND max_is_exact IS NOT false
    ) IS true), min(low), max(high)
    FROM (
        SELECT *, TRY_CAST(stats_min_value AS DOUBLE) AS low, TRY_CAST(stats_max_value AS DOUBLE) AS high
        FROM parquet_metadata([{paths}])
    ) GROUP BY path_in_schema
"""


def _footers(db: Connection, listed: str) -> dict[str, _Footer]:
    """Each column's footer. Text seems dictionary-encoded if it takes under 4 bytes a value."""
    counted = db.execute(f"SELECT sum(num_row_groups) FROM parquet_file_metadata([{listed}])")
    ((row_groups,),) = counted.fetchall()
    query = _FOOTERS.format(paths=listed, largest=LARGEST_EXACT)
    rows = db.execute(query).fetchall()
    # DuckDB merges or renames columns of one name, in any case, so none could be matched for sure.
    are_apart = len({name.casefold() for name, *_ in rows}) == len(rows)
    are_apart = are_apart and all(chunks <= row_groups for _, _, chunks, *_ in rows)
    found = {}
    for name, is_dictionary, chunks, is_exact, low, high in rows:
        has_ends = are_apart and is_exact and chunks == row_groups and low is not None
        found[name] = _Footer(is_dictionary, (low, high) if has_ends else None)
    return found


def _with_footer(column: RawColumn, footer: _Footer, type_: Any) -> RawColumn:
    is_a_number = type_.id.endswith(("int", "integer", "double"))  # not a time or a decimal
    ends = footer.ends if is_a_number and not column.seconds else None
    return replace(column, is_dictionary=footer.is_dictionary, ends=ends)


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
    footers, types = _footers(db, listed), db.sql("FROM raw").types
    for place, name in enumerate(names):
        columns[place] = _with_footer(columns[place], footers.get(name, _Footer()), types[place])
    columns = [column for column in columns if not column.name.startswith(_PANDAS_INDEX)]
    return RawTable("raw", columns, query=query)
