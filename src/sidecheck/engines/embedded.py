"""Frames and files, measured by DuckDB in this process."""

import itertools
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb

from sidecheck.engines.conditions import literal
from sidecheck.engines.table import SAMPLE_ABOVE, Field, Table
from sidecheck.errors import SidecheckError, first_line
from sidecheck.measures import Kind
from sidecheck.sources import Files, ReadOptions, find

_ISO_TIME = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_FROM_TEXT: dict[Kind, str] = {
    "boolean": "CASE lower({v}) WHEN 'true' THEN true WHEN 'false' THEN false END",
    "integer": "CASE WHEN regexp_full_match({v}, '[+-]?(0|[1-9][0-9]*)') "
    "THEN TRY_CAST({v} AS BIGINT) END",
    "decimal": "CASE WHEN NOT regexp_matches({v}, '^[+-]?0[0-9]|_') "
    "THEN TRY_CAST({v} AS DOUBLE) END",
    "timestamp": f"CASE WHEN regexp_full_match({{v}}, '{_ISO_TIME}') "
    "THEN CAST(TRY_CAST({v} AS TIMESTAMPTZ) AS TIMESTAMP) END",
}
_MISSING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none')"


@dataclass(frozen=True)
class Loaded:
    """The view `raw`, with columns r0, r1, ... and pos."""

    names: list[str]
    typed: bool = True
    lazy: bool = False  # cheaper to scan again than to copy


@contextmanager
def open_batch(source: object, types: Mapping[str, Kind], options: ReadOptions) -> Iterator[Table]:
    with tempfile.TemporaryDirectory(prefix="sidecheck-") as scratch:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": scratch,
        }
        with duckdb.connect(config=config) as db:
            db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            try:
                if isinstance(source, str | os.PathLike):
                    loaded = _load_files(db, find(source), options)
                else:
                    loaded = _load_frame(db, source)
                table = _normalise(db, loaded, types)
            except duckdb.Error as error:
                name = source if isinstance(source, str | os.PathLike) else "the frame"
                raise SidecheckError(f"Cannot read {name}: {first_line(error)}") from None
            yield table


def _aliases(count: int) -> list[str]:
    return [f"r{index}" for index in range(count)]


def _load_frame(db: duckdb.DuckDBPyConnection, frame: object) -> Loaded:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    if not isinstance(frame, pd.DataFrame):
        kind = type(frame).__name__
        raise SidecheckError(f"A batch is a frame, a path or a glob. This is a {kind}.")
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    if frame.columns.empty:
        raise SidecheckError("The frame has no columns.")
    arrays = []
    for _, values in frame.items():
        try:
            arrays.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # mixed objects
            arrays.append(pa.array(values.map(str, na_action="ignore"), from_pandas=True))
    names = [*_aliases(len(arrays)), "pos"]
    db.register("raw", pa.table([*arrays, np.arange(len(frame))], names=names))
    return Loaded([str(name) for name in frame.columns])


def _load_files(db: duckdb.DuckDBPyConnection, files: Files, options: ReadOptions) -> Loaded:
    paths = f"[{', '.join(map(literal, files.paths))}]"
    if files.format == "parquet":
        reader = f"read_parquet({paths}, union_by_name = true)"
        names = db.sql(f"FROM {reader}").columns
        position = "file_row_number + (CAST(file_index AS BIGINT) << 40)"
        listed = ", ".join(_aliases(len(names)))
        db.execute(f"CREATE VIEW raw AS SELECT *, {position} AS pos FROM {reader} AS f({listed})")
        return Loaded(names, lazy=True)
    given = f", delim = {literal(options.separator)}" if options.separator else ""
    given += f", encoding = {literal(options.encoding)}" if options.encoding else ""
    reader = f"read_csv({paths}, all_varchar = true, header = true, union_by_name = true{given})"
    names = db.sql(f"FROM {reader}").columns
    listed = ", ".join(_aliases(len(names)))
    db.execute(f"CREATE TABLE cells AS FROM {reader} AS f({listed})")
    db.execute("CREATE VIEW raw AS SELECT *, rowid AS pos FROM cells")
    return Loaded(names, typed=False)


def _native(alias: str, type_id: str) -> tuple[Kind, str]:
    if type_id.endswith(("int", "integer")):
        return "integer", alias
    if type_id in ("float", "double", "decimal"):
        return "decimal", f"CASE WHEN NOT isnan({alias}) THEN CAST({alias} AS DOUBLE) END"
    if type_id.startswith(("timestamp", "date")):
        return "timestamp", f"CAST({alias} AS TIMESTAMP)"
    return ("boolean", alias) if type_id == "boolean" else ("text", f"CAST({alias} AS VARCHAR)")


def _kind_of_text(
    db: duckdb.DuckDBPyConnection, text: str, typed: bool, expected: Kind | None
) -> Kind:
    """The narrowest kind that reads every value, else the expected one if it reads most."""
    kinds: list[Kind] = ["timestamp"] if typed else list(_FROM_TEXT)
    if expected == "text" or (typed and expected not in (None, "timestamp")):
        return "text"
    reads = ", ".join(f"count({_FROM_TEXT[kind].replace('{v}', 'v')})" for kind in kinds)
    query = f"SELECT count(v), {reads} FROM (SELECT {text} AS v FROM raw) AS t"
    ((filled, *counts),) = db.execute(query).fetchall()
    read = dict(zip(kinds, counts, strict=True))
    if not filled:
        return expected or "text"
    if whole := [kind for kind in kinds if read[kind] == filled]:
        return whole[0]
    wider: Kind | None = "decimal" if expected == "integer" else expected
    return wider if wider and read.get(wider, 0) > filled / 2 else "text"


def _normalise(db: duckdb.DuckDBPyConnection, loaded: Loaded, types: Mapping[str, Kind]) -> Table:
    fields: dict[str, Field] = {}
    outputs = ["pos"]
    for index, (name, type_) in enumerate(
        zip(loaded.names, db.sql("FROM raw").types, strict=False)
    ):
        if name in fields:
            continue
        stored, value = _native(f"r{index}", type_.id)
        kind, raw = stored, None
        if stored == "text":
            cell = f"CASE WHEN lower(trim({value})) NOT IN {_MISSING} THEN trim({value}) END"
            text = value if loaded.typed else cell
            kind = _kind_of_text(db, text, loaded.typed, types.get(name))
            if kind != "text":
                value, raw = _FROM_TEXT[kind].replace("{v}", f"({text})"), f"u{index}"
                outputs.append(f"CASE WHEN ({value}) IS NULL THEN {text} END AS {raw}")
        outputs.append(f"{value} AS c{index}")
        fields[name] = Field(f"c{index}", kind, stored if loaded.typed else None, raw)
    large = loaded.lazy and db.execute("SELECT count(*) FROM raw").fetchall()[0][0] > SAMPLE_ABOVE
    db.execute(
        f"CREATE {'VIEW' if large else 'TABLE'} batch AS SELECT {', '.join(outputs)} FROM raw"
    )
    numbers = itertools.count()

    def keep(query: str) -> str:
        name = f"kept{next(numbers)}"
        db.execute(f"CREATE TABLE {name} AS {query}")
        return name

    repeated = [name for name, count in Counter(loaded.names).items() if count > 1]
    return Table(lambda query: db.execute(query).fetchall(), keep, "batch", fields, repeated)
