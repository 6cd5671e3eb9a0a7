"""Fetch rows out of PostgreSQL, for DuckDB to measure. No value becomes a Python object."""

import re
from itertools import count
from pathlib import Path

from sidecheck.engines import json_fields, streams
from sidecheck.engines.dialects.postgres_snapshot import GaveWay
from sidecheck.engines.runner import SelectedRows, raw_column
from sidecheck.engines.session import ServerColumn, Session
from sidecheck.sources import Guide
from sidecheck.sources.formats.typed_text import TypedText

_TYPES = {"integer": "BIGINT", "text": "VARCHAR", "boolean": "BOOLEAN"}
_MOST_DIGITS = 38  # the precision of DuckDB's widest decimal
_ATTEMPTS = 5


def _download(session: Session, query: str, width: int, path: Path) -> tuple[int, int]:
    """Write the query's records as CSV, and return their number and the length of the longest.

    After an interruption it starts again, so that all rows come from one run.
    """
    attempts = count(1)
    while True:
        try:
            with path.open("w", encoding="utf-8", newline="") as file:
                rows = longest = 0
                for found in session.stream(query, streams.chunk_rows(width)):
                    # A record is a line of CSV in brackets, whose backslashes are doubled.
                    lines = [f"{line[1:-1]}\n" for (line,) in found]
                    file.write("".join(lines).replace("\\\\", "\\"))
                    rows, longest = rows + len(lines), max(longest, *map(len, lines))
            return rows, longest
        except GaveWay:
            if next(attempts) == _ATTEMPTS:
                raise


def _fetched(session: Session, stored: ServerColumn, guide: Guide) -> tuple[str, str]:
    """A column's SQL and its DuckDB type, chosen so that both engines would measure the same."""
    column = raw_column(stored, session.dialect)
    if objects := json_fields.objects_of(stored, session.dialect, guide):
        return objects, "JSON"
    if column.seconds and guide.types.get(column.name) != "text":
        return f"CAST({column.seconds} * 1e6 AS bigint) || ' microseconds'", "INTERVAL"
    if declared := re.fullmatch(r"numeric\((\d+),(\d+)\)", stored.type):
        digits, scale = map(int, declared.groups())
        if scale <= digits <= _MOST_DIGITS:
            return f"nullif({stored.sql}, 'NaN')", f"DECIMAL({digits}, {scale})"
        if scale == 0:
            return column.value, "BIGNUM"
    if stored.type == "date":
        return f"CAST({stored.sql} AS timestamp)", "DATE"
    if column.stored == "timestamp":
        return f"CAST({stored.sql} AS timestamp)", "TIMESTAMPTZ" if column.zone else "TIMESTAMP"
    if column.stored == "decimal":
        value = column.value if stored.type == "money" else f"CAST({stored.sql} AS float8)"
        return value, "FLOAT" if column.single else "DOUBLE"
    return column.value, _TYPES[column.stored or "text"]


def fetch(rows: SelectedRows, guide: Guide, path: Path) -> TypedText:
    columns = rows.relation.columns
    values, types = zip(*(_fetched(rows.session, own, guide) for own in columns), strict=True)
    query = f"SELECT CAST(ROW(0, {', '.join(values)}) AS text) {rows.sql}"
    fetched = _download(rows.session, query, len(columns), path)
    return TypedText(path, [own.name for own in columns], list(types), *fetched)
