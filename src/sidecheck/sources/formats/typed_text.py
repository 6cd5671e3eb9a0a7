"""Rows that a database has written as CSV, with the type that each column had."""

from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection

from sidecheck.sources import Guide, limits
from sidecheck.sources.formats import text_files
from sidecheck.sources.formats.column_types import typed_columns
from sidecheck.sources.formats.raw_table import RawTable

_DIALECT = "delim = ',', quote = '\"', escape = '\"', new_line = '\\n', allow_quoted_nulls = false"


@dataclass(frozen=True)
class TypedText:
    """A CSV file with known types.

    Each line starts with a dummy field, so that a row of one null is not a blank line.
    """

    path: Path
    names: list[str]
    types: list[str]
    rows: int
    longest: int  # the characters in its longest row

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.names)

    def load(self, db: Connection, guide: Guide) -> RawTable:
        casts = []
        for index, type_ in enumerate(self.types):
            # DuckDB pushes a plain cast down to its CSV reader, which cannot make a BIGNUM.
            cell = f"trim(f{index + 1})" if type_ == "BIGNUM" else f"f{index + 1}"
            casts.append(f"TRY_CAST({cell} AS {type_}) AS r{index}")
        cells = text_files.scan(
            self.path, len(self.types) + 1, _DIALECT, line=min(self.longest, limits.LINE)
        )
        db.execute(f"CREATE TEMP TABLE cells AS SELECT {', '.join(casts)} FROM {cells}")
        db.execute("CREATE TEMP VIEW raw AS SELECT *, rowid AS pos FROM cells")
        columns = typed_columns(db, self.names, [None] * len(self.names), guide)
        return RawTable("raw", columns)
