"""Put a frame or some files before DuckDB."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines import lines
from sidecheck.engines.table import Loaded, Raw, literal
from sidecheck.errors import SidecheckError
from sidecheck.sources import Files, Guide, limits
from sidecheck.sources.files import File


def _check_depth(type_: object, depth: int = 0) -> None:
    if depth > limits.NESTING:
        raise SidecheckError(limits.TOO_DEEP)
    if getattr(type_, "id", "") in ("list", "array", "struct", "map", "union"):
        for _, child in type_.children:  # type: ignore[attr-defined]
            _check_depth(child, depth + 1)


def _column(name: str, alias: str, type_: Any) -> Raw:
    if type_.id.endswith(("int", "integer")):
        return Raw(name, alias, "integer")
    if type_.id in ("float", "double"):
        value = f"nullif(CAST({alias} AS DOUBLE), 'NaN')"
        return Raw(name, value, "decimal", single=type_.id == "float")
    if type_.id == "decimal" and not dict(type_.children)["scale"]:
        return Raw(name, f"CAST({alias} AS HUGEINT)", "integer")
    if type_.id == "decimal":
        return Raw(name, f"CAST({alias} AS DOUBLE)", "decimal")
    if type_.id in ("timestamp_ns", "timestamptz_ns"):  # a cast would round, even to the next day
        nanos = f"(epoch_ns({alias}) % 1000 + 1000) % 1000"
        time = f"make_timestamp((epoch_ns({alias}) - {nanos}) // 1000)"
        return Raw(name, time, "timestamp", nanos=nanos)
    if type_.id.startswith(("timestamp", "date")):
        return Raw(name, f"CAST({alias} AS TIMESTAMP)", "timestamp")
    if type_.id == "boolean":
        return Raw(name, alias, "boolean")
    return Raw(name, f"CAST({alias} AS VARCHAR)", "text")


def _typed(db: Connection, names: Sequence[str], relation: str) -> list[Raw]:
    """The relation's columns are r0, r1, ..."""
    limits.check_width(len(names))
    types = db.sql(f"FROM {relation}").types[: len(names)]
    for type_ in types:
        _check_depth(type_)
    return [_column(names[index], f"r{index}", type_) for index, type_ in enumerate(types)]


def _parquet(db: Connection, paths: Sequence[Path], given: list[str] | None = None) -> Loaded:
    listed = ", ".join(map(lines.path_literal, paths))
    union = str(len(paths) > 1)
    reader = f"read_parquet([{listed}], union_by_name = {union}, hive_partitioning = false)"
    names = db.sql(f"FROM {reader}").columns
    if len(paths) == 1:  # DuckDB renames a column whose name is taken, in any case
        schema = db.execute(f"SELECT name, num_children FROM parquet_schema({listed})").fetchall()
        if len(schema) == len(names) + 1:
            names = [name for name, _ in schema[1:]]
    aliases = ", ".join(f"r{index}" for index in range(len(names)))
    position = "file_row_number" + " + (CAST(file_index AS BIGINT) << 40)" * (len(paths) > 1)
    db.execute(f"CREATE TEMP VIEW raw AS SELECT *, {position} AS pos FROM {reader} AS f({aliases})")
    # pandas stores an index without a name under this one.
    columns = [
        c for c in _typed(db, given or names, "raw") if not c.name.startswith("__index_level_")
    ]
    return Loaded("raw", columns)


def _on_disk(file: File, target: Path) -> Path:
    if not file.system and not file.packing:
        return Path(file.path)
    with file.unpacked() as stream, target.open("wb") as copy:
        shutil.copyfileobj(stream, copy, 2**22)
    return target


def _files(db: Connection, files: Files, guide: Guide, scratch: Path) -> Loaded:
    if files.format in ("Parquet", "Excel"):
        paths = [_on_disk(file, scratch / f"{n}.bin") for n, file in enumerate(files.members)]
        if files.format == "Parquet":
            return _parquet(db, paths, files.names)
        return lines.load_sheets(db, files, paths, guide, scratch)
    load_text = lines.load_json if files.format == "JSON" else lines.load_csv
    return load_text(db, files, guide, scratch)


def _with_partitions(loaded: Loaded, files: Files) -> Loaded:
    partitions = [file.partition for file in files.members]
    taken, columns = {column.name for column in loaded.columns}, list(loaded.columns)
    for key in dict.fromkeys(key for found in partitions for key in found if key not in taken):
        values = ("NULL" if (v := found.get(key)) is None else literal(v) for found in partitions)
        columns.append(Raw(key, f"CAST([{', '.join(values)}][(pos >> 40) + 1] AS VARCHAR)", None))
    return replace(loaded, columns=columns)


def load(db: Connection, source: object, guide: Guide, scratch: Path) -> Loaded:
    """In a batch of files, `pos` has the file's index above its 40th bit."""
    if isinstance(source, Files):
        return _with_partitions(_files(db, source, guide, scratch), source)
    if hasattr(source, "sink_parquet"):  # a lazy Polars frame may not fit in memory
        source.sink_parquet(scratch / "frame.parquet")
        return _parquet(db, [scratch / "frame.parquet"])
    from sidecheck.engines import frames

    names, table = frames.to_arrow(source)
    db.register("raw", table)
    return Loaded("raw", _typed(db, names, "raw"))
