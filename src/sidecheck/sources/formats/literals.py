"""Write Python values as DuckDB literals, so that a user's text is never run as SQL."""

import glob
from math import isfinite
from pathlib import Path

# The characters that DuckDB's trim removes.
SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def literal(value: str | float) -> str:
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        if "\0" in value:
            return "(" + quoted.replace("\0", "' || chr(0) || '") + ")"
        return quoted
    if isinstance(value, int):
        return f"({value})"
    return f"({value:.17e})" if isfinite(value) else f"CAST('{value}' AS DOUBLE)"


def path_literal(path: Path) -> str:
    return literal(glob.escape(str(path)))
