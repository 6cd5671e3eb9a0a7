"""Parse a table's name. It has up to three parts, and a part with a dot is in double quotes."""

import re
from collections.abc import Callable
from typing import NamedTuple

_PART = r'"(?:[^"]|"")+"|[^."][^.]*'


class TableName(NamedTuple):
    catalog: str | None
    schema: str | None
    name: str

    def __str__(self) -> str:
        """The name as it is written in a contract's source."""
        return self.written(_as_part)

    def written(self, quote: Callable[[str], str]) -> str:
        return ".".join(quote(part) for part in self if part)


def _as_part(part: str) -> str:
    if "." in part or part.startswith('"'):
        return '"' + part.replace('"', '""') + '"'
    return part


def _unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if part.startswith('"') else part


def readings(text: str) -> list[TableName]:
    """The possible meanings of a name, likeliest first. An unquoted dot may be part of a name."""
    found = []
    if re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", text):
        *places, name = map(_unquoted, re.findall(_PART, text))
        catalog, schema = [None, None, *places][-2:]
        found.append(TableName(catalog, schema, name))
    first, _, rest = text.partition(".")
    if first and rest:
        found.append(TableName(None, first, rest))
    found.append(TableName(None, None, text))
    return list(dict.fromkeys(found))


def parse(text: str) -> TableName:
    return readings(text)[0]
