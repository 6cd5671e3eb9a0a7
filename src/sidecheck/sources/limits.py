"""Sizes that are refused at once. Each lies well above real use."""

from sidecheck.errors import SidecheckError

COLUMNS = 5_000
LINE = 16_000_000  # characters in a line or cell of a text file
NESTING = 32
SHEET_BYTES = 1_000_000_000  # a workbook, unpacked
TOO_DEEP = f"a column is nested over {NESTING} deep, which is the limit."


def check_width(columns: int) -> None:
    if columns > COLUMNS:
        raise SidecheckError(f"it has {columns:,} columns, and the limit is {COLUMNS:,}.")
