"""Find the files of a batch, on disk or in an object store."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal
from urllib.parse import unquote

from sidecheck.errors import SidecheckError, first_line

Location = str | os.PathLike[str]
Format = Literal["Parquet", "CSV", "JSON", "Excel"]
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "Parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "Excel"),
}
_PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zip": "zip"}
_HIDDEN = re.compile(r"(^|/)(\.|~\$|_[^=/]*(/|$))")  # as _SUCCESS, .crc and Excel's lock files


@dataclass(frozen=True)
class File:
    path: str
    name: str  # below the folder or glob that named it
    system: Any = None  # fsspec's; None on the local disk, which saves its import

    @property
    def _plain(self) -> PurePosixPath:
        """Without the query of a signed URL."""
        return PurePosixPath(re.sub(r"^(https?://[^?]*).*", r"\1", self.path.lower()))

    @property
    def packing(self) -> str | None:
        return _PACKINGS.get(self._plain.suffix)

    @property
    def format(self) -> Format:
        path = self._plain.with_suffix("") if self.packing else self._plain
        return _FORMATS.get(path.suffix, "CSV")

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that folders such as origin=JFK stand for."""
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, sign, value in pairs
            if sign
        }

    def open(self) -> IO[bytes]:
        return self.system.open(self.path) if self.system else Path(self.path).open("rb")

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        with self.open() as stream, _unpack(stream, self.packing) as content:
            yield content


def _unpack(stream: IO[bytes], packing: str | None) -> Any:
    if packing is None:
        return stream
    if packing == "zstd":
        import pyarrow

        return pyarrow.CompressedInputStream(stream, packing)
    if packing == "zip":
        import zipfile

        archive = zipfile.ZipFile(stream)
        names = [
            name for name in archive.namelist() if name[-1] != "/" and not _HIDDEN.search(name)
        ]
        if len(names) != 1:
            raise SidecheckError(f"it holds {len(names)} files, not one. Unpack it first.")
        return archive.open(names[0])
    from fsspec.compression import compr

    return compr[packing](stream, mode="rb")


@dataclass(frozen=True)
class Files:
    source: str
    members: tuple[File, ...]
    names: list[str] | None = None  # of the columns, in files that only number them

    @property
    def format(self) -> Format:
        return self.members[0].format

    def __str__(self) -> str:
        return self.source


def _fixed_part(pattern: str) -> str:
    return re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]


def _local(source: str) -> tuple[str, list[str]]:
    path = Path(source).expanduser().absolute()
    if path.exists():
        root, found = str(path if path.is_dir() else path.parent), [path]
    else:
        root = _fixed_part(path.as_posix())
        found = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = (file for top in found for file in (top.rglob("*") if top.is_dir() else [top]))
    return root, [file.as_posix() for file in files if file.is_file()]


def _remote(source: str) -> tuple[str, list[str], Any]:
    import fsspec

    try:
        # A listing that was cached for an earlier batch would hide this one's files.
        system, path = fsspec.url_to_fs(source, use_listings_cache=False)
        if system.isfile(path):
            return path.rpartition("/")[0], [path], system
        if glob.has_magic(path):
            tops = system.glob(path, detail=True)
            nested = ([p] if top["type"] == "file" else system.find(p) for p, top in tops.items())
            return _fixed_part(path), [path for paths in nested for path in paths], system
        return path, system.find(path), system
    except Exception as error:  # each store has its own errors
        raise SidecheckError(f"Cannot read {source}: {first_line(error, source)}") from None


def _members(text: str) -> list[File]:
    if not text.strip():
        raise SidecheckError("The batch's path is empty.")
    root, paths, system = _remote(text) if "://" in text else (*_local(text), None)
    found = [File(p, p.removeprefix(root).lstrip("/"), system) for p in sorted(set(paths))]
    # A name that is spelled out, such as _draft.csv or _*.csv, is meant.
    meant = text.rpartition("/")[2][:1] in "_." and not any("/" in file.name for file in found)
    shown = [file for file in found if not _HIDDEN.search(file.name) and file.name]
    members = shown or (found if meant and text[-1] != "/" else [])
    if not members:
        raise SidecheckError(f"No file at {text}.")
    return members


def find(source: Location | Sequence[Location]) -> Files:
    """A file, a folder or a glob. A list of them is one batch too."""
    parts = [source] if isinstance(source, str | os.PathLike) else source
    texts = [os.fspath(part) for part in parts]
    members = {file.path: file for text in texts for file in _members(text)}
    if not members:
        raise SidecheckError("The batch's list of files is empty.")
    name = texts[0] + (f" and {len(texts) - 1:,} more" if texts[1:] else "")
    if len(formats := sorted({file.format for file in members.values()})) > 1:
        raise SidecheckError(f"{name} mixes {' and '.join(formats)}. Name one kind with a glob.")
    return Files(name, tuple(members.values()))
