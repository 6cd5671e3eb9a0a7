"""Tell what kind of source a batch is."""

import os

from sidecheck.sources import lake, sql
from sidecheck.sources.files import find


def resolve(source: object) -> object:
    """Text and paths become `Sql`, `LakeTable` or `Files`. Frames stay as they are."""
    if isinstance(source, list | tuple) and all(isinstance(s, str | os.PathLike) for s in source):
        return find(source)
    if lake.format_of(source):
        return lake.LakeTable(source)
    if not isinstance(source, str | os.PathLike):
        return source
    text = os.fspath(source)
    return sql.parse(text) or lake.parse(text) or find(source)
