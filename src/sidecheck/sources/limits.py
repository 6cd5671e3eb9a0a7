"""Size limits above which a batch is refused. Each lies well above real use."""

from sidecheck.errors import SidecheckError

COLUMNS = 5_000
LINE = 16_000_000  # characters in a line or cell of a text file
NESTING = 32
# the most JSON keys that are fetched, which is enough to tell that there are too many
KEYS = 100_000
FIELDS = 100  # an object with more is a map, whose keys are data, and it stays one column
SPLIT_DEPTH = 8  # JSON below this level stays text
SHEET_BYTES = 1_000_000_000  # the size of an unpacked workbook
SHEET_MEMORY = 400_000_000  # bytes that reading a workbook may take,
SHEET_MEMORY_RATIO = 12  # and this many more for each of its unpacked bytes
UNPACKED_BYTES = 1_000_000_000  # packed files may grow to this size,
UNPACKED_RATIO = 100  # or by this factor. Real tables grow by 3 to 30
TOO_DEEP = f"a column is nested over {NESTING} deep, which is the limit."


def check_width(columns: int) -> None:
    if columns > COLUMNS:
        raise SidecheckError(f"it has {columns:,} columns, and the limit is {COLUMNS:,}.")


def check_unpacked(packed: int, unpacked: int) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise SidecheckError(
            f"it unpacks to over {UNPACKED_BYTES:,} bytes and {UNPACKED_RATIO} times its size, "
            "which is the limit. If it is sound, unpack it first."
        )
