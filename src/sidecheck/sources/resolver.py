"""Tell what kind of source a batch is."""

import os

from sidecheck.sources import sql
from sidecheck.sources.files import find


def resolve(source: object) -> object:
    """Text and paths become `Sql` or `Files`. Frames stay as they are."""
    if isinstance(source, list | tuple) and all(isinstance(s, str | os.PathLike) for s in source):
        return find(source)
    if not isinstance(source, str | os.PathLike):
        return source
    return sql.parse(os.fspath(source)) or find(source)
