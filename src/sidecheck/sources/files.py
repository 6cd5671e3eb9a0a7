"""Find the files of a batch, on disk or in an object store."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal
from urllib.parse import unquote

from sidecheck.errors import SidecheckError, first_line
from sidecheck.sources.lake import refuse_table_files
from sidecheck.sources.stores import connection_of, open_store

Location = str | os.PathLike[str]
Format = Literal["Parquet", "CSV", "JSON", "Excel"]
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "Parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "Excel"),
}
_PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zip": "zip"}
TIME_KEYS = ("LastModified", "last_modified", "mtime", "updated")  # differs by object store
_VERSION_KEYS = ("ETag", "etag", "generation", *TIME_KEYS, "created")
_HIDDEN = re.compile(r"(^|/)(\.|~\$|_[^=/]*(/|$))")  # such as _SUCCESS, .crc and Excel's lock files


class NoFile(SidecheckError):
    """Nothing has been delivered."""


@dataclass(frozen=True)
class File:
    path: str
    name: str  # relative to the folder or glob that was given
    # an fsspec file system, or None for a local file, which avoids importing fsspec
    system: Any = None
    # from the object store's listing
    info: Mapping[str, Any] = field(default_factory=dict, compare=False)
    connection: str | None = None  # the Airflow connection that opened the object store, if any

    @property
    def url(self) -> str:
        """The URL of a remote file, by which it can be opened again."""
        url: str = self.system.unstrip_protocol(self.path)
        return url if self.connection is None else url.replace("://", f"://{self.connection}@", 1)

    @property
    def size(self) -> int:
        return (self.info.get("size") or 0) if self.system else Path(self.path).stat().st_size

    @property
    def version(self) -> str:
        """The ETag or time that an object store changes whenever the file is written."""
        return next((str(self.info[key]) for key in _VERSION_KEYS if self.info.get(key)), "")

    @property
    def _plain(self) -> PurePosixPath:
        """The path in lower case, without the query string of a signed URL."""
        return PurePosixPath(re.sub(r"^(https?://[^?]*).*", r"\1", self.path.lower()))

    @property
    def compression(self) -> str | None:
        return _PACKINGS.get(self._plain.suffix)

    @property
    def format(self) -> Format:
        path = self._plain.with_suffix("") if self.compression else self._plain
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
        with self.open() as stream, unpack(stream, self.compression) as content:
            yield content


def unpack(stream: IO[bytes], compression: str | None) -> Any:
    if compression is None:
        return stream
    if compression == "zstd":
        import pyarrow

        return pyarrow.CompressedInputStream(stream, compression)
    if compression == "zip":
        import zipfile

        archive = zipfile.ZipFile(stream)
        names = [
            name for name in archive.namelist() if name[-1] != "/" and not _HIDDEN.search(name)
        ]
        if len(names) != 1:
            raise SidecheckError(f"it holds {len(names)} files, not one. Unpack it first.")
        return archive.open(names[0])
    from fsspec.compression import compr

    return compr[compression](stream, mode="rb")


@dataclass(frozen=True)
class Files:
    source: str
    members: tuple[File, ...]
    names: list[str] | None = None  # column names, for files whose columns are only numbered

    @property
    def format(self) -> Format:
        return self.members[0].format

    def __str__(self) -> str:
        return self.source

    @contextmanager
    def naming(self, file: File) -> Iterator[None]:
        """Let an error say which of the files it is about."""
        try:
            yield
        except Exception as error:
            name = f"in {file.name}, " if len(self.members) > 1 else ""
            # DuckDB's message names our temporary copy
            cause = re.sub(r' in file ".*?"', "", first_line(error))
            raise SidecheckError(name + cause) from None


def _fixed_part(pattern: str) -> str:
    return re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]


def _name(path: str, root: str) -> str:
    return path.removeprefix(root).lstrip("/")


def _local(source: str) -> list[File]:
    path = Path(source).expanduser().absolute()
    if path.exists():
        root, tops = (path if path.is_dir() else path.parent).as_posix(), [path]
    else:
        root = _fixed_part(path.as_posix())
        tops = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    below = (file for top in tops if top.is_dir() for file in top.rglob("*"))
    paths = {file.as_posix() for file in (*tops, *below) if file.is_file()}
    return [File(path, _name(path, root)) for path in sorted(paths)]


def _listing(system: Any, path: str) -> tuple[str, dict[str, Any]]:
    """The folder that names are relative to, and the object store's details of all files in it."""
    try:
        info = system.info(path)
    except FileNotFoundError:
        info = {}
    is_file = info.get("type") == "file"
    if is_file and info.get("size") != 0:
        return path.rpartition("/")[0], {path: info}
    if glob.has_magic(path) and not info:
        found = system.glob(path, detail=True)
        if any(top["type"] != "file" or not top["size"] for top in found.values()):
            found |= system.glob(path.removesuffix("/**") + "/**", detail=True)
        return _fixed_part(path), found
    below = system.find(path, detail=True)
    if is_file and below.keys() <= {path}:
        return path.rpartition("/")[0], {path: info}
    return path, below


def _remote(source: str) -> list[File]:
    try:
        system, path = open_store(source)
        root, found = _listing(system, path)
    except Exception as error:  # each store has its own errors
        raise SidecheckError(f"Cannot read {source}: {first_line(error, source)}") from None
    paths = sorted(path for path, info in found.items() if info["type"] != "directory")
    connection = connection_of(source)
    return [File(path, _name(path, root), system, found[path], connection) for path in paths]


def _without_markers(found: Sequence[File]) -> list[File]:
    """Drop the empty objects that stand for folders, such as day=1/, day=1 or day=1_$folder$."""
    folders = {str(folder) for file in found for folder in PurePosixPath(file.name).parents}

    def is_marker(file: File) -> bool:
        if file.path.endswith(("/", "_$folder$")) or file.name in folders:
            return True
        return len(found) > 1 and not PurePosixPath(file.name).suffix

    return [file for file in found if file.name and not (is_marker(file) and not file.size)]


def listing(folder: str) -> list[File]:
    """All files below a folder, except hidden ones."""
    found = _remote(folder) if "://" in folder else _local(folder)
    return [file for file in _without_markers(found) if not _HIDDEN.search(file.name)]


def _members(text: str) -> list[File]:
    if not text.strip():
        raise SidecheckError("The batch's path is empty.")
    found = _without_markers(_remote(text) if "://" in text else _local(text))
    is_one_file = len(found) == 1 and text.endswith(found[0].name)
    if not is_one_file and any(file.format == "Parquet" for file in found):
        refuse_table_files(text, (file.path for file in found))
    members = [file for file in found if not _HIDDEN.search(file.name)]
    # Hidden files are read if the user names them explicitly, as in _draft.csv or _*.csv.
    is_spelled_out = text.rpartition("/")[2].startswith(("_", "."))
    if not members and is_spelled_out and not any("/" in file.name for file in found):
        members = found
    if not members:
        raise NoFile(f"No file at {text}.")
    return members


def find(source: Location | Sequence[Location]) -> Files:
    """The files of one batch, given as a file, a folder, a glob, or a list of these."""
    parts = [source] if isinstance(source, str | os.PathLike) else source
    texts = [os.fspath(part) for part in parts]
    members = {file.path: file for text in texts for file in _members(text)}
    if not members:
        raise SidecheckError("The batch's list of files is empty.")
    name = texts[0] + (f" and {len(texts) - 1:,} more" if texts[1:] else "")
    if len(formats := sorted({file.format for file in members.values()})) > 1:
        raise SidecheckError(f"{name} mixes {' and '.join(formats)}. Name one kind with a glob.")
    return Files(name, tuple(members.values()))
