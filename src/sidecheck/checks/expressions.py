"""The columns that a hand-written SQL expression names."""

import re
from collections.abc import Iterable

# Text in single quotes is matched only to be passed over.
_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?P<quoted>(?:[^"]|"")*)"|(?P<bare>[^\W\d]\w*)\b(?!\s*\()"""
)


def _name(token: re.Match[str]) -> str:
    return token["bare"] or (token["quoted"] or "").replace('""', '"')


def _names(token: re.Match[str], column: str) -> bool:
    return _name(token).casefold() == column.casefold()


def names_in(expression: str) -> list[str]:
    """Every word in an expression that could be a column's name."""
    return list(filter(None, map(_name, _TOKEN.finditer(expression))))


def mentioned(expression: str, columns: Iterable[str]) -> list[str]:
    tokens = list(_TOKEN.finditer(expression))
    return [name for name in columns if any(_names(token, name) for token in tokens)]


def with_renamed(expression: str, old: str, new: str) -> str:
    quoted = '"' + new.replace('"', '""') + '"'
    return _TOKEN.sub(lambda token: quoted if _names(token, old) else token[0], expression)
