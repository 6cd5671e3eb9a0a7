"""Frames and files, measured by DuckDB in this process."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines import keys
from sidecheck.engines.casting import cast_columns
from sidecheck.engines.table import SAMPLE_ABOVE, Engine, Table
from sidecheck.readers import loading
from sidecheck.sources import Files, Guide

_SMALL_BYTES = 300_000
_SMALL_CELLS = 500_000
_WIDE = 60
_MEGABYTES_A_THREAD = 350


def _connect(**settings: Any) -> Connection:
    safe = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    db = duckdb.connect(config=safe | {"enable_external_file_cache": False} | settings)
    # Parquet's statistics leave NaN out, and DuckDB would conclude from them that there is none.
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_can_have_nan = true")
    return db


@cache
def _shared(process: int) -> Connection:
    """Starting DuckDB takes longer than measuring a small batch. No threads, so a fork is safe."""
    return _connect(
        threads=1, async_threads=0, temp_directory="", disable_database_invalidation=True
    )


def _is_small(source: Any) -> bool:
    if isinstance(source, Files):
        packed = any(file.packing or file.format == "Excel" for file in source.members)
        return not packed and sum(file.size for file in source.members) < _SMALL_BYTES
    shape: Sequence[int] = getattr(source, "shape", ())
    return len(shape) == 2 and shape[0] * shape[1] < _SMALL_CELLS


@contextmanager
def open_batch(source: object, guide: Guide) -> Iterator[Table]:
    """In the shared database all is TEMP, so it belongs to this connection and ends with it."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sidecheck-")))
        small = _is_small(source)
        db = _shared(os.getpid()).cursor() if small else _connect(temp_directory=str(scratch))
        stack.enter_context(db)
        db.execute("SET enable_progress_bar = false")
        if not small and 0 < len(guide.names) <= _WIDE:  # beyond this, DuckDB spills to disk
            ((threads,),) = db.execute("SELECT current_setting('threads')").fetchall()
            db.execute(f"SET memory_limit = '{_MEGABYTES_A_THREAD * max(threads, 2)}MB'")
        if not small:  # threads share work by row group, and a sample would be only one
            db.execute("ATTACH ':memory:' AS fine (ROW_GROUP_SIZE 16384)")
        loaded = loading.load(db, source, guide, scratch)
        numbers = itertools.count()

        def keep(query: str) -> str:
            name = f"{'temp' if small else 'fine'}.kept{next(numbers)}"
            db.execute(f"CREATE {'TEMP' * small} TABLE {name} AS {query}")
            return name

        def sweep(relation: str, outputs: Sequence[str], stride: int) -> tuple[Sequence[Any], str]:
            rows = f"list(t) FILTER (WHERE hash(pos) < {2**64 // stride}::UBIGINT) AS rows"
            both = keep(f"SELECT {rows}, {', '.join(outputs)} FROM (FROM {relation}) AS t")
            sample = keep(f"SELECT unnest(rows, max_depth := 2) FROM {both}")
            (values,) = db.execute(f"SELECT * EXCLUDE rows FROM {both}").fetchall()
            db.execute(f"DROP TABLE {both}")
            return values, sample

        def run(query: str) -> list[tuple[Any, ...]]:
            return db.execute(query).fetchall()

        wide = len(loaded.columns) > _WIDE  # whose sample must be free to spill to disk
        engine = Engine(run, keep, partial(keys.suspects, db), None if wide else sweep, not small)
        # Text is parsed once. What has types is cheaper to scan again than to copy, if it is large.
        lazy = not small and getattr(source, "format", "Parquet") == "Parquet"
        lazy = lazy and run(f"SELECT count(*) FROM {loaded.relation}")[0][0] > SAMPLE_ABOVE

        def store(query: str) -> str:
            db.execute(f"CREATE OR REPLACE TEMP {'VIEW' if lazy else 'TABLE'} batch AS {query}")
            return "batch"

        yield cast_columns(engine, loaded, guide, store)
