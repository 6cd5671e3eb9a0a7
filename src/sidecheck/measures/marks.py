"""A mark is a short hash that replaces a withheld value, so that it is recognised if it recurs."""

import hashlib
import re

# Sixteen bits tell a column's few values apart, and are far too few to give one of them back.
_MARK = re.compile(r"‹[0-9a-f]{4}›")  # noqa: RUF001


def folded(label: str) -> str:
    """The label without surrounding spaces and case, so that its spellings compare equal."""
    return label.strip().casefold()


def is_mark(label: str) -> bool:
    return _MARK.fullmatch(label) is not None


def mark(label: str) -> str:
    if is_mark(label):
        return label
    return f"‹{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:4]}›"  # noqa: RUF001
