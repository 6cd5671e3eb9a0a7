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
_BUFFER = 16_000_000  # bytes, unless a row needs more


def scan(
    path: Path, width: int, dialect: str, parallel: bool = False, line: int = limits.LINE
) -> str:
    """SQL that reads a file's cells as text, into f0, f1, ... It fails on a row longer than `line`.

    In `parallel`, DuckDB guesses where the rows of each buffer start, and fails if it was wrong.
    """
    columns = ", ".join(f"f{index}: 'VARCHAR'" for index in range(width))
    size = path.stat().st_size + _SLACK
    longest = min(_BYTES_A_CHARACTER * line + _SLACK, size)
    buffer = min(max(longest, _BUFFER), size)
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
