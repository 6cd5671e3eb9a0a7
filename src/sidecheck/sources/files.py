"""Find the files of a batch."""

import glob
import hashlib
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from sidecheck.errors import SidecheckError

Format = Literal["parquet", "csv"]
_END = 2**20


class ReadOptions(BaseModel):
    """A contract's `read` section: what a text file cannot tell about itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    separator: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Files:
    paths: tuple[str, ...]
    format: Format


def find(source: str | os.PathLike[str]) -> Files:
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in path.rglob("[!._]*") if file.is_file()]
    else:
        found = [path] if path.exists() else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not found:
        raise SidecheckError(f"No file at {source}.")
    parquet = {file.suffix.lower() in (".parquet", ".pq") for file in found}
    if len(parquet) > 1:
        raise SidecheckError(f"{source} mixes Parquet with other files. Name one kind with a glob.")
    return Files(tuple(sorted(map(str, found))), "parquet" if parquet.pop() else "csv")


@dataclass(frozen=True)
class FileFacts:
    name: str
    size: int
    modified: str  # ISO, in UTC
    fingerprint: str


def describe(source: object) -> list[FileFacts]:
    """The files behind a batch, if any. A fingerprint covers the size and a megabyte at each end."""
    if not isinstance(source, str | os.PathLike):
        return []
    facts = []
    for path in map(Path, find(source).paths):
        status = path.stat()
        with path.open("rb") as file:
            digest = hashlib.sha256(b"%d:" % status.st_size + file.read(_END))
            file.seek(max(file.tell(), status.st_size - _END))
            digest.update(file.read())
        modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat()
        facts.append(
            FileFacts(str(path.absolute()), status.st_size, modified, digest.hexdigest()[:16])
        )
    return facts
