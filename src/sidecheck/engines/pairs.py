"""Bring two open tables onto one engine, so that a query can read both."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sidecheck.engines import embedded, streams
from sidecheck.engines.table import Engine, Table
from sidecheck.engines.text_formats import SQL_TYPES
from sidecheck.scratch import scratch_folder
from sidecheck.sources.formats.literals import literal, path_literal
from sidecheck.sources.formats.raw_table import RawColumn


def _stored_columns(table: Table) -> list[RawColumn]:
    """What the relation holds of each field: its value, and any text that could not be read."""
    columns = []
    for field in table.fields.values():
        columns.append(RawColumn(field.alias, field.alias, field.kind))
        if field.raw:
            columns.append(RawColumn(field.raw, field.raw, "text"))
    return columns


def _rows(table: Table) -> str:
    aliases = ", ".join(column.value for column in _stored_columns(table))
    return f"SELECT {aliases} FROM {table.relation}"


def _fetched(table: Table, folder: Path) -> str:
    """Copy a server's rows into Parquet files, and return a query that reads them."""
    assert table.engine.server is not None
    columns = _stored_columns(table)
    streams.spool(table.engine.server.stream(_rows(table), columns), folder)
    paths = ", ".join(map(path_literal, sorted(folder.iterdir())))
    files = f"read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"
    outputs = []
    for number, column in enumerate(columns):
        # The copy loses the type of an all-null column, and turns huge integers into decimals.
        type_ = "HUGEINT" if column.stored == "integer" else SQL_TYPES[column.stored or "text"]
        outputs.append(f"CAST(r{number} AS {type_}) AS {column.name}")
    return f"SELECT {', '.join(outputs)} FROM {files}"


def _handed_over(table: Table, engine: Engine, folder: Path) -> str:
    """Copy another DuckDB's rows, and return a query for them. A DuckDB file keeps all types."""
    name, file = f"copy_{uuid.uuid4().hex}", literal(f"{folder}/rows.duckdb")
    table.run(f"ATTACH {file} AS {name}")
    try:
        table.run(f"CREATE TABLE {name}.copied AS {_rows(table)}")
    finally:
        table.run(f"DETACH {name}")
    engine.run(f"ATTACH {file} AS {name} (READ_ONLY)")
    return f"SELECT * FROM {name}.copied"


def _moved(table: Table, engine: Engine, folder: Path) -> Table:
    folder.mkdir()
    if table.views:
        query = f"{table.views} {_rows(table)}"
    elif table.engine.server:
        query = _fetched(table, folder)
    else:
        query = _handed_over(table, engine, folder)
    engine.run(f"CREATE TEMP VIEW {folder.name} AS {query}")
    return replace(table, engine=engine, relation=folder.name, is_part=False)


@contextmanager
def together(
    base: Table, candidate: Table, share_a_database: bool, timeout: float
) -> Iterator[tuple[Table, Table]]:
    """The same two tables, on their server if they share one, and otherwise in DuckDB."""
    if share_a_database and base.engine.server:
        candidate = base.engine.server.beside(candidate)
        yield replace(base, engine=candidate.engine), candidate
        return
    with scratch_folder() as scratch, embedded.for_large_tables(scratch, timeout) as engine:
        yield (
            _moved(base, engine, scratch / "base_rows"),
            _moved(candidate, engine, scratch / "candidate_rows"),
        )
