"""Read Parquet files where they lie."""

from collections.abc import Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection

from sidecheck.readers.literals import path_literal
from sidecheck.readers.raw_table import ROW_BITS, RawTable, typed_columns

_PANDAS_INDEX = "__index_level_"  # how pandas stores an index that has no name


def load(db: Connection, paths: Sequence[Path], given_names: list[str] | None = None) -> RawTable:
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
    db.execute(f"CREATE TEMP VIEW raw AS SELECT *, {position} AS pos FROM {reader} AS f({aliases})")
    columns = typed_columns(db, given_names or names, "raw")
    return RawTable("raw", [c for c in columns if not c.name.startswith(_PANDAS_INDEX)])
