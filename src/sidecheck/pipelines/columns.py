"""Parquet files whose columns change from batch to batch, read as one table."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyarrow import parquet

from sidecheck.readers.literals import path_literal

PERIOD = "_period"
_CHUNK_ROWS = 65_536


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def scan(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning = false)"


def connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    safe: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(scratch)}
    db = duckdb.connect(config=safe | {"python_enable_replacements": False})
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def save(db: duckdb.DuckDBPyConnection, query: str, path: Path) -> None:
    result = db.sql(query)
    # A sum of integers has 128 bits, which Parquet would get as a float.
    wide = [quoted(n) for n, t in zip(result.columns, result.types, strict=True) if t == "HUGEINT"]
    casts = ", ".join(f"CAST({name} AS BIGINT) AS {name}" for name in wide)
    (result.select(f"* REPLACE ({casts})") if wide else result).write_parquet(str(path))


def names(path: Path) -> list[str]:
    return list(parquet.read_schema(path).names)


def rows(path: Path) -> int:
    return int(parquet.read_metadata(path).num_rows)


def _fields(path: Path) -> Iterator[tuple[Any, bool]]:
    """Each column, and whether it has values. One that has none says nothing of its type."""
    facts = parquet.read_metadata(path)
    nulls: dict[str, int] = {}
    for group in map(facts.row_group, range(facts.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            count = (chunk.statistics and chunk.statistics.null_count) or 0
            nulls[chunk.path_in_schema] = nulls.get(chunk.path_in_schema, 0) + count
    for field in facts.schema.to_arrow_schema():
        yield field, nulls.get(field.name, 0) < facts.num_rows


def _wider(first: Any, second: Any) -> Any:
    try:
        both = [pa.schema({"c": type_}) for type_ in (first, second)]
        return pa.unify_schemas(both, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def widest(paths: Iterable[Path], usual: Iterable[Any] = ()) -> Any:
    """A schema that holds the values of all files. Names that differ only in case are one.

    A column without values has its type in the schema `usual`, if it is there.
    """
    types = {field.name.lower(): field.type for field in usual}
    found: dict[str, tuple[str, Any, bool]] = {}
    for field, filled in (item for path in paths for item in _fields(path)):
        first = field.name, types.get(field.name.lower(), field.type), False
        name, type_, known = found.get(field.name.lower(), first)
        if filled:
            type_ = _wider(type_, field.type) if known else field.type
        found[name.lower()] = name, type_, known or filled
    return pa.schema((name, type_) for name, type_, _ in found.values())


def conformed(path: Path, schema: Any, constants: Mapping[str, Any] | None = None) -> Iterator[Any]:
    """A file's rows in chunks, with null in the columns that it lacks."""
    with parquet.ParquetFile(path) as file:
        for chunk in file.iter_batches(_CHUNK_ROWS):
            own = dict(zip(map(str.lower, chunk.schema.names), chunk.columns, strict=True))
            own |= {n.lower(): pa.repeat(v, len(chunk)) for n, v in (constants or {}).items()}
            arrays = []
            for field in schema:
                values = own.get(field.name.lower())
                empty = values is None or values.null_count == len(chunk)
                arrays.append(pa.nulls(len(chunk), field.type) if empty else values)
            yield pa.record_batch(arrays, names=schema.names).cast(schema)


def with_period(schema: Any) -> Any:
    return schema.append(pa.field(PERIOD, pa.string()))


def appended(batches: Mapping[str, Path], schema: Any) -> Iterator[Any]:
    for period, path in batches.items():
        yield from conformed(path, schema, {PERIOD: period})


def write(path: Path, schema: Any, chunks: Iterable[Any]) -> Path:
    with parquet.ParquetWriter(path, schema) as writer:
        for chunk in chunks:
            writer.write_batch(chunk)
    return path


def join(paths: list[Path], path: Path) -> Path:
    schema = widest(paths)
    return write(path, schema, (chunk for part in paths for chunk in conformed(part, schema)))
