"""Frames and files, measured by DuckDB in this process."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines import loading
from sidecheck.engines.normalising import normalise
from sidecheck.engines.table import SAMPLE_ABOVE, Engine, Table
from sidecheck.sources import Files, Guide

_SMALL_BYTES = 300_000
_SMALL_CELLS = 500_000


def _connect(**settings: Any) -> Connection:
    safe = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    db = duckdb.connect(config=safe | {"enable_external_file_cache": False} | settings)
    db.execute("SET GLOBAL TimeZone = 'UTC'")
    return db


@cache
def _shared(process: int) -> Connection:
    """Starting DuckDB takes longer than measuring a small batch. No threads, so a fork is safe."""
    return _connect(threads=1, async_threads=0, temp_directory="")


def _is_small(source: Any) -> bool:
    if isinstance(source, Files):
        sizes = (_SMALL_BYTES if f.system else Path(f.path).stat().st_size for f in source.members)
        return sum(sizes) < _SMALL_BYTES
    rows, columns = (*getattr(source, "shape", ()), _SMALL_CELLS, 1)[:2]
    return bool(rows * columns < _SMALL_CELLS)


@contextmanager
def open_batch(source: object, guide: Guide) -> Iterator[Table]:
    """Everything is made TEMP, so it belongs to this connection and ends with it."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sidecheck-")))
        small = _is_small(source)
        db = _shared(os.getpid()).cursor() if small else _connect(temp_directory=str(scratch))
        stack.enter_context(db)
        db.execute("SET enable_progress_bar = false")
        loaded = loading.load(db, source, guide, scratch)
        numbers = itertools.count()

        def keep(query: str) -> str:
            name = f"kept{next(numbers)}"
            db.execute(f"CREATE TEMP TABLE {name} AS {query}")
            return name

        engine = Engine(lambda query: db.execute(query).fetchall(), keep)
        # Text is parsed once. What has types is cheaper to scan again than to copy, if it is large.
        lazy = not small and all(column.stored for column in loaded.columns[:1])
        lazy = lazy and engine.run(f"SELECT count(*) FROM {loaded.relation}")[0][0] > SAMPLE_ABOVE

        def store(query: str) -> str:
            db.execute(f"CREATE OR REPLACE TEMP {'VIEW' if lazy else 'TABLE'} batch AS {query}")
            return "batch"

        yield normalise(engine, loaded, guide, store)
