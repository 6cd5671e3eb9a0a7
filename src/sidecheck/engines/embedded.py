"""Frames and files, measured by DuckDB in this process."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines import keys
from sidecheck.engines.conversion import cast_columns
from sidecheck.engines.table import SAMPLE_ABOVE, Engine, Table
from sidecheck.engines.time_limits import Watchdog
from sidecheck.sources import Files, Guide, ReadOptions
from sidecheck.sources.formats import loader
from sidecheck.sources.formats.typed_text import TypedText

SAFE: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
_SMALL_BYTES, _SMALL_COPY_BYTES = 300_000, 30_000_000
_SMALL_CELLS = 2_000_000
_WIDE = 60
_MEGABYTES_A_THREAD = 350
_MOST_THREADS = 8  # each thread holds a row group of every column, so memory grows with them


def connect(**settings: Any) -> Connection:
    db = duckdb.connect(config=SAFE | settings)
    # Parquet's statistics leave NaN out, and DuckDB would conclude from them that there is none.
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_can_have_nan = true")
    return db


def _connect_to_measure(**settings: Any) -> Connection:
    db = connect(enable_external_file_cache=False, **settings)
    db.execute("SET GLOBAL arrow_lossless_conversion = true")
    return db


@cache
def _shared(process: int) -> Connection:
    """One DuckDB for each process, since starting one takes longer than measuring a small batch.

    It has no worker threads, so a fork is safe.
    """
    return _connect_to_measure(
        threads=1, async_threads=0, temp_directory="", disable_database_invalidation=True
    )


def _is_small(source: Any) -> bool:
    if isinstance(source, Files):
        packed = any(file.compression or file.format == "Excel" for file in source.members)
        return not packed and sum(file.size for file in source.members) < _SMALL_BYTES
    if isinstance(source, TypedText) and source.path.stat().st_size > _SMALL_COPY_BYTES:
        return False  # long texts must be able to spill to disk
    shape: Sequence[int] = getattr(source, "shape", ())
    return len(shape) == 2 and shape[0] * shape[1] < _SMALL_CELLS


def _connect_for_large(scratch: Path, is_narrow: bool) -> Connection:
    db = _connect_to_measure(temp_directory=str(scratch))
    db.execute("SET parquet_metadata_cache = true")
    ((cores,),) = db.execute("SELECT current_setting('threads')").fetchall()
    threads = min(cores, _MOST_THREADS)
    db.execute(f"SET threads = {threads}")
    if is_narrow:  # beyond this limit, DuckDB spills to disk
        db.execute(f"SET memory_limit = '{_MEGABYTES_A_THREAD * max(threads, 2)}MB'")
    # Threads share work by row group, and at the default size a sample would be a single group.
    db.execute("ATTACH ':memory:' AS fine (ROW_GROUP_SIZE 16384)")
    return db


def _run(db: Connection, watchdog: Watchdog, query: str) -> list[tuple[Any, ...]]:
    """Run a query.

    If a step cannot spill to disk and runs out of memory, retry without our limit.
    """
    with watchdog.query():
        try:
            return db.execute(query).fetchall()
        except duckdb.OutOfMemoryException:
            db.execute("RESET memory_limit")
            return db.execute(query).fetchall()


def _engine(db: Connection, small: bool, columns: int, watchdog: Watchdog) -> Engine:
    numbers = itertools.count()
    create, catalog = ("CREATE TEMP TABLE", "temp") if small else ("CREATE TABLE", "fine")
    run = partial(_run, db, watchdog)

    def keep(query: str) -> str:
        name = f"{catalog}.kept{next(numbers)}"
        run(f"{create} {name} AS {query}")
        return name

    def sweep(relation: str, outputs: Sequence[str], drawn: str) -> tuple[Sequence[Any], str]:
        rows = f"list(t) FILTER (WHERE {drawn}) AS rows"
        both = keep(f"SELECT {rows}, {', '.join(outputs)} FROM (FROM {relation}) AS t")
        sample = keep(f"SELECT unnest(rows, max_depth := 2) FROM {both}")
        (values,) = run(f"SELECT * EXCLUDE rows FROM {both}")
        db.execute(f"DROP TABLE {both}")
        return values, sample

    def arrow(query: str) -> Any:
        return db.sql(query).to_arrow_table()

    engine = Engine(run, keep, partial(keys.suspects, db), arrow=arrow)
    if columns > _WIDE:  # a wide table's sample must be able to spill to disk
        return engine
    return replace(engine, sweep=sweep)


@contextmanager
def for_small_tables() -> Iterator[tuple[Connection, Engine]]:
    with (
        _shared(os.getpid()).cursor() as db,
        Watchdog(ReadOptions().timeout, db.interrupt) as watchdog,
    ):
        yield db, _engine(db, small=True, columns=0, watchdog=watchdog)


@contextmanager
def for_large_tables(scratch: Path, timeout: float) -> Iterator[Engine]:
    """An empty database that spills to `scratch`, and keeps no order of rows."""
    with (
        _connect_for_large(scratch, is_narrow=True) as db,
        Watchdog(timeout, db.interrupt) as watchdog,
    ):
        db.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
        yield _engine(db, small=False, columns=0, watchdog=watchdog)


@contextmanager
def open_batch(source: object, guide: Guide, scratch: Path) -> Iterator[Table]:
    """Open a frame or files.

    In the shared database everything is TEMP, so it ends with this connection.
    """
    small, is_narrow = _is_small(source), 0 < len(guide.names) <= _WIDE
    with (
        _shared(os.getpid()).cursor() if small else _connect_for_large(scratch, is_narrow) as db,
        Watchdog(guide.options.timeout, db.interrupt) as watchdog,
    ):
        db.execute("SET enable_progress_bar = false")
        raw = loader.load(db, source, guide, scratch)
        engine = _engine(db, small, len(raw.columns), watchdog)
        # Text is parsed once, into a table. Large typed data is cheaper to rescan than to copy.
        has_types = not isinstance(source, Files) or source.format == "Parquet"
        kind = "TABLE"
        if has_types and not small and Table(engine, raw.relation, {}).rows > SAMPLE_ABOVE:
            kind = "VIEW"
        views, stored = None, []

        def store(query: str) -> str:
            nonlocal views, stored
            views = raw.query and f"WITH {raw.relation} AS ({raw.query}), batch AS ({query})"
            # `pos` records the order, and preserving it would limit DuckDB to one thread
            if not small:
                db.execute("SET preserve_insertion_order = false")
            stored = engine.run(f"CREATE OR REPLACE TEMP {kind} batch AS {query}")
            db.execute("SET preserve_insertion_order = true")
            return "batch"

        table = cast_columns(engine, raw, guide, store)
        table = replace(table, views=views)
        if kind == "TABLE":  # creating it has counted its rows
            table.kept["rows"] = stored[0][0]
        yield table
