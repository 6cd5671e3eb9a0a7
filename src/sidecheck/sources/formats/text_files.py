"""What the readers of CSV and JSON share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sidecheck.sources import Files, limits
from sidecheck.sources.formats.literals import path_literal

_MOST_REJECTED = 100
_LISTED = 3  # how many rejected lines are listed, if there are more than the limit above
_BYTES_A_CHARACTER = 4
_SLACK = 1000
_PARALLEL_LINE, _PARALLEL_BUFFER = 2_000_000, 16_000_000  # bytes


def scan(path: Path, width: int, dialect: str, parallel: bool = False) -> str:
    """SQL that reads a file's cells as text, into f0, f1, ...

    In `parallel`, DuckDB guesses where the rows of each buffer start, and fails if it was wrong. It
    also fails on a very long line, since only small buffers keep all threads busy.
    """
    columns = ", ".join(f"f{index}: 'VARCHAR'" for index in range(width))
    longest = min(_BYTES_A_CHARACTER * limits.LINE, path.stat().st_size + _SLACK)
    buffer = longest
    if parallel:
        longest, buffer = min(longest, _PARALLEL_LINE), min(longest, _PARALLEL_BUFFER)
    return (
        f"read_csv({path_literal(path)}, auto_detect = false, header = false, "
        f"columns = {{{columns}}}, max_line_size = {longest}, buffer_size = {buffer}, "
        f"hive_partitioning = false, parallel = {parallel}, {dialect})"
    )


def line_of(files: Files, index: int, line: int) -> dict[str, Any]:
    if len(files.members) == 1:
        return {"line": line}
    return {"file": files.members[index].name, "line": line}


def list_rejected(files: Files, by_file: Sequence[Sequence[str]]) -> list[str]:
    found = []
    for file, lines in zip(files.members, by_file, strict=True):
        place = f" in {file.name}" if len(files.members) > 1 else ""
        found += [line + place for line in lines]
    if len(found) <= _MOST_REJECTED:
        return found
    return [*found[:_LISTED], f"{len(found) - _LISTED:,} more"]


def merge_forms(forms: Sequence[dict[str, str]]) -> dict[str, str]:
    ways: dict[str, set[str]] = {}
    for form in forms:
        for aspect, way in form.items():
            ways.setdefault(aspect, set()).add(way)
    return {aspect: " and ".join(sorted(found)) for aspect, found in ways.items()}
