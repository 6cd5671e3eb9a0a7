"""Tell what kind of source a batch is, and describe it for the record."""

import hashlib
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sidecheck.errors import SidecheckError, first_line, mask
from sidecheck.sources import sql
from sidecheck.sources.files import File, Files, find

_END = 2**20


def resolve(source: object) -> object:
    """Text and paths become `Sql` or `Files`. Frames stay as they are."""
    if isinstance(source, list | tuple) and all(isinstance(s, str | os.PathLike) for s in source):
        return find(source)
    if not isinstance(source, str | os.PathLike):
        return source
    return sql.parse(os.fspath(source)) or find(source)


@dataclass(frozen=True)
class FileFacts:
    """A database source has only its name."""

    name: str
    size: int = 0
    modified: str = ""  # ISO, in UTC
    fingerprint: str = ""


def _facts(file: File) -> FileFacts:
    modified: datetime | None
    if file.system is None:
        status = Path(file.path).stat()
        name, size = file.path, status.st_size
        modified = datetime.fromtimestamp(status.st_mtime, UTC)
        with file.open() as stream:
            marks = stream.read(_END)
            stream.seek(max(stream.tell(), size - _END))
            marks += stream.read()
    else:
        name, size = file.system.unstrip_protocol(file.path), file.system.size(file.path) or 0
        marks = str(file.system.ukey(file.path)).encode()
        try:
            modified = file.system.modified(file.path).astimezone(UTC)
        except NotImplementedError:
            modified = None
    digest = hashlib.sha256(b"%d:" % size + marks).hexdigest()[:16]
    return FileFacts(mask(name), size, modified.isoformat() if modified else "", digest)


def describe(source: object) -> list[FileFacts]:
    """The files or the table behind a batch. A frame has none.

    A fingerprint covers the size and a megabyte at each end, or an object store's own key.
    """
    found = resolve(source)
    if isinstance(found, sql.Sql):
        return [FileFacts(mask(repr(found)))]
    try:
        return list(map(_facts, found.members)) if isinstance(found, Files) else []
    except OSError as error:
        raise SidecheckError(f"Cannot read {found}: {first_line(error)}") from None
