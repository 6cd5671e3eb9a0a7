"""Parquet files whose columns change from batch to batch, read as one table."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyarrow import parquet

from sidecheck.engines import embedded
from sidecheck.measures import Kind
from sidecheck.measures.measure import quoted
from sidecheck.pipelines.refusals import Refused
from sidecheck.sources.formats.literals import path_literal

PERIOD = "_period"
MOST_DIGITS = 38  # DuckDB would read a wider decimal as a float
_CHUNK_ROWS = 65_536


def scan(path: Path) -> str:
    return f"read_parquet({path_literal(path)}, hive_partitioning = false)"


def connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    db = embedded.connect(temp_directory=str(scratch))
    db.execute("SET enable_progress_bar = false")
    return db


def save(db: duckdb.DuckDBPyConnection, query: str, path: Path) -> None:
    result = db.sql(query)
    # A sum of integers has 128 bits, which DuckDB would write to Parquet as a float.
    wide = [quoted(n) for n, t in zip(result.columns, result.types, strict=True) if t == "HUGEINT"]
    if wide:
        casts = ", ".join(f"CAST({name} AS BIGINT) AS {name}" for name in wide)
        result = result.select(f"* REPLACE ({casts})")
    result.write_parquet(str(path))


def names(path: Path) -> list[str]:
    return list(parquet.read_schema(path).names)


def rows(path: Path) -> int:
    return int(parquet.read_metadata(path).num_rows)


def _fields(path: Path) -> Iterator[tuple[Any, bool]]:
    """Each column, and whether it has values. An empty column's type means nothing."""
    facts = parquet.read_metadata(path)
    nulls: dict[str, int] = {}
    for group in map(facts.row_group, range(facts.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            count = (chunk.statistics and chunk.statistics.null_count) or 0
            nulls[chunk.path_in_schema] = nulls.get(chunk.path_in_schema, 0) + count
    for field in facts.schema.to_arrow_schema():
        yield field, nulls.get(field.name, 0) < facts.num_rows


def filled_types(path: Path) -> dict[str, Any]:
    return {field.name: field.type for field, filled in _fields(path) if filled}


def _kind(type_: Any) -> Kind:
    if pa.types.is_integer(type_):
        return "integer"
    if pa.types.is_floating(type_) or pa.types.is_decimal(type_):
        return "decimal"
    if pa.types.is_timestamp(type_) or pa.types.is_date(type_):
        return "timestamp"
    if pa.types.is_boolean(type_):
        return "boolean"
    return "text"


def kinds(path: Path) -> dict[str, Kind | None]:
    """Each column's kind, or None for a column without values."""
    return {field.name: _kind(field.type) if filled else None for field, filled in _fields(path)}


def wider(first: Any, second: Any) -> Any:
    """The type that holds both, which is text where no other does."""
    try:
        both = [pa.schema({"c": type_}) for type_ in (first, second)]
        type_ = pa.unify_schemas(both, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()
    if pa.types.is_decimal(type_) and type_.precision > MOST_DIGITS:
        return pa.string()
    return type_


def widest(paths: Iterable[Path], usual: Iterable[Any] = ()) -> Any:
    """A schema that holds the values of all files. Names that differ only in case are one.

    A column without values has its type in the schema `usual`, if it is there.
    """
    spellings: dict[str, str] = {}
    fallbacks = {field.name.lower(): field.type for field in usual}
    types: dict[str, Any] = {}
    for path in paths:
        for field, filled in _fields(path):
            key = field.name.lower()
            spellings.setdefault(key, field.name)
            fallbacks.setdefault(key, field.type)
            if filled:
                types[key] = wider(types.get(key, field.type), field.type)
    return pa.schema((name, types.get(key, fallbacks[key])) for key, name in spellings.items())


def _cast(values: Any, field: Any) -> Any:
    """Cast without loss, or refuse. Arrow checks every cast for that, except decimal to float."""
    try:
        if pa.types.is_duration(values.type) and pa.types.is_string(field.type):
            microseconds = values.cast(pa.duration("us")).cast(pa.int64()).to_pylist()
            texts = [None if n is None else f"{n} microseconds" for n in microseconds]
            return pa.array(texts, field.type)
        cast = values.cast(field.type)
        rounds = pa.types.is_decimal(values.type) and pa.types.is_floating(field.type)
        if not rounds or cast.cast(values.type).equals(values):
            return cast
    except pa.ArrowException:
        pass
    raise Refused(
        f"{field.name} has a value of type {values.type} that {field.type} cannot hold. "
        f"Set types: {{{field.name}: text}}, and rebuild."
    )


def conformed(path: Path, schema: Any, constants: Mapping[str, Any] | None = None) -> Iterator[Any]:
    """A file's rows in chunks, with null in the columns that it lacks."""
    fixed = {name.lower(): value for name, value in (constants or {}).items()}
    with parquet.ParquetFile(path) as file:
        for chunk in file.iter_batches(_CHUNK_ROWS):
            own = {name: pa.repeat(value, len(chunk)) for name, value in fixed.items()}
            own |= zip(map(str.lower, chunk.schema.names), chunk.columns, strict=True)
            arrays = []
            for field in schema:
                values = own.get(field.name.lower())
                if values is None or values.null_count == len(chunk):
                    arrays.append(pa.nulls(len(chunk), field.type))
                else:
                    arrays.append(_cast(values, field))
            yield pa.record_batch(arrays, schema=schema)


def check_casts(paths: Iterable[Path], schema: Any) -> None:
    """Refuse a schema that cannot hold every value, as floats cannot hold long integers."""
    types = {field.name.lower(): field.type for field in schema}
    for path in paths:
        if any(type_ != types[name.lower()] for name, type_ in filled_types(path).items()):
            for _ in conformed(path, schema):
                pass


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
