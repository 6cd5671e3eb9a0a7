"""Cheap signs that files have changed, such as sizes and times, read without opening them."""

import time
from collections.abc import Iterable
from pathlib import Path

from sidecheck.sources.files import TIME_KEYS, File, listing
from sidecheck.sources.lake import LakeTable
from sidecheck.sources.metadata import modified

_LONGEST_STEP = 2  # the coarsest resolution of a file system's clock, in seconds


def _wait_for_clock_tick(written: float) -> None:
    """Wait for the clock to tick if file times are in whole seconds.

    Otherwise a write that follows at once would get the same time, and go unnoticed.
    """
    age = time.time() - written
    if written % 1 == 0 and abs(age) < _LONGEST_STEP:
        time.sleep(_LONGEST_STEP - age)


def _of_path(path: Path) -> tuple[int, int, int]:
    """A file's size, mtime and ctime.

    A copy can keep the first two, but nobody can set the ctime.
    """
    facts = path.stat()
    _wait_for_clock_tick(facts.st_ctime)
    return facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def of_files(files: Iterable[File]) -> list[object] | None:
    """A stamp of these files, or None if their object store gives neither a version nor a time."""
    found: list[object] = []
    for file in files:
        if not file.system:
            found.append((file.name, _of_path(Path(file.path))))
            continue
        if not file.version:
            return None
        has_only_a_time = any(file.version == str(file.info.get(key)) for key in TIME_KEYS)
        if has_only_a_time and (written := modified(file)):
            _wait_for_clock_tick(written.timestamp())
        found.append((file.name, file.size, file.version))
    return found


def of_lake(table: LakeTable) -> list[object] | None:
    """A stamp of the table's log, to which each commit adds a file, or of its named metadata file."""
    if not isinstance(table.table, str):
        return None
    log = "_delta_log" if table.format == "Delta Lake" else "metadata"
    is_one_version = table.table.endswith(".json")
    return of_files(listing(table.table if is_one_version else f"{table.table.rstrip('/')}/{log}"))


def of_database(path: Path, log_ending: str) -> list[object]:
    """A stamp of a database file and its write-ahead log.

    An empty log and the log's ctime are ignored, because a mere reader can create the log or change
    its owner.
    """
    path = path.resolve()
    found: list[object] = [_of_path(path)]
    log = path.with_name(path.name + log_ending)
    if log.exists() and log.stat().st_size:
        found.append(_of_path(log)[:2])
    return found
