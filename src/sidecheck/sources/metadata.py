"""Describe a batch's source for the record."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sidecheck.errors import SidecheckError, first_line, mask
from sidecheck.sources.files import TIME_KEYS, File, Files
from sidecheck.sources.lake import LakeTable
from sidecheck.sources.resolver import resolve
from sidecheck.sources.sql import Sql

_END = 2**20


@dataclass(frozen=True)
class FileFacts:
    """A file's name, size, time and fingerprint. For a table, only the name is set."""

    name: str
    size: int = 0
    modified: str = ""  # ISO, in UTC
    fingerprint: str = ""


def modified(file: File) -> datetime | None:
    time: Any = next(filter(None, map(file.info.get, TIME_KEYS)), None)
    if not file.system:
        time = Path(file.path).stat().st_mtime
    if isinstance(time, int | float):
        time = datetime.fromtimestamp(time, UTC)
    return time.astimezone(UTC) if isinstance(time, datetime) else None


def file_facts(file: File) -> FileFacts:
    """Describe one file. A remote file's facts come from its listing, and cost no request."""
    name, size = file.path, file.size
    if file.system:
        name, marks = file.url, file.version.encode()
    else:
        with file.open() as stream:
            marks = stream.read(_END)
            stream.seek(max(stream.tell(), size - _END))
            marks += stream.read()
    digest = hashlib.sha256(b"%d:" % size + marks).hexdigest()[:16]
    written = modified(file)
    return FileFacts(mask(name), size, written.isoformat() if written else "", digest)


def describe(source: object) -> list[FileFacts]:
    """The files or the table behind a batch, or nothing for a frame.

    A fingerprint covers the size and a megabyte at each end, or an object store's version of the
    file.
    """
    found = resolve(source)
    if isinstance(found, Sql | LakeTable):
        return [FileFacts(mask(repr(found)))]
    try:
        return list(map(file_facts, found.members)) if isinstance(found, Files) else []
    except OSError as error:
        raise SidecheckError(f"Cannot read {found}: {first_line(error)}") from None
