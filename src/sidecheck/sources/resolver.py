"""Tell what kind of source a batch is."""

import os

from sidecheck.sources import lake, sql
from sidecheck.sources.files import find
from sidecheck.sources.stores import as_text


def resolve(source: object) -> object:
    """Text and paths become `Sql`, `LakeTable` or `Files`. Frames stay as they are."""
    source = as_text(source)
    if isinstance(source, list | tuple):
        parts = list(map(as_text, source))
        if all(isinstance(part, str | os.PathLike) for part in parts):
            return find(parts)
    if lake.format_of(source):
        return lake.LakeTable(source)
    if not isinstance(source, str | os.PathLike):
        return source
    text = os.fspath(source)
    return sql.parse(text) or lake.parse(text) or find(source)
