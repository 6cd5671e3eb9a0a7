"""A batch that is a Delta Lake or Iceberg table. Its files alone do not say which rows it holds."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from sidecheck.errors import SidecheckError, first_line, mask
from sidecheck.sources.stores import connection_of, open_store

Format = Literal["Delta Lake", "Iceberg"]
_LIBRARIES: dict[str, Format] = {"deltalake": "Delta Lake", "pyiceberg": "Iceberg"}
_METADATA = ".metadata.json"
_VERSION = re.compile(r"(?:^|/)v?(\d+)[^/]*\.metadata\.json$")
_LOG = re.compile(r"(?:^|/)(?:(_delta_log)/|metadata/[^/]*\.metadata\.json$)")
_PARTITIONS = re.compile(r"(/[^/]*=[^/]*)+$")
_NO_FOLDER = re.compile(
    r"^https?://|\.(parquet|csv|tsv|txt|jsonl?|xlsx?|gz|zip|zst)$", re.IGNORECASE
)


def _system(place: str) -> tuple[Any, str]:
    system, path = open_store(place)
    return system, path.rstrip("/")


def _metadata_files(place: str) -> list[str]:
    system, path = _system(place)
    if not system.isdir(f"{path}/metadata"):
        return []
    return [name for name in system.ls(f"{path}/metadata", detail=False) if _VERSION.search(name)]


def format_at(place: str) -> Format | None:
    """The format of the lake table at this folder or metadata file, or None if there is none."""
    if place.endswith(_METADATA):
        return "Iceberg"
    if "://" not in place:
        may_be_folder = Path(place).expanduser().is_dir()
    else:  # avoid requests to the object store where the name rules a folder out
        may_be_folder = not (_NO_FOLDER.search(place) or glob.has_magic(place))
    if not may_be_folder:
        return None
    try:
        system, path = _system(place)
        if system.isdir(f"{path}/_delta_log"):
            return "Delta Lake"
        return "Iceberg" if _metadata_files(place) else None
    except Exception as error:  # each store has its own errors
        raise SidecheckError(f"Cannot read {place}: {first_line(error, place)}") from None


def _hinted(hint: str) -> str:
    """The metadata file that version-hint.text names, by number or by name with or without suffix."""
    return f"v{hint}{_METADATA}" if hint.isdecimal() else hint.removesuffix(_METADATA) + _METADATA


def iceberg_metadata(place: str) -> str:
    """The current metadata file.

    Without a catalog, that is the hinted version or else the highest.
    """
    if place.endswith(_METADATA):
        return place
    system, path = _system(place)
    if system.exists(hint := f"{path}/metadata/version-hint.text"):
        return f"{place.rstrip('/')}/metadata/{_hinted(system.cat_file(hint).decode().strip())}"
    versions: dict[int, list[str]] = {}
    for name in _metadata_files(place):
        versions.setdefault(int(_VERSION.findall(name)[0]), []).append(name)
    newest, *rivals = versions[max(versions)]
    if rivals or len(versions[min(versions)]) > 1:
        raise SidecheckError(
            "only its catalog knows which metadata file is current. Name that file, or pass the "
            "table that pyiceberg loads from the catalog."
        )
    return f"{place.rstrip('/')}/metadata/{newest.rpartition('/')[2]}"


@dataclass(frozen=True, repr=False)
class LakeTable:
    """A table's folder, or a deltalake or pyiceberg table.

    `time_column` selects a period's rows.
    """

    source: Any
    time_column: str | None = None

    @property
    def table(self) -> Any:
        """The library's own table, a URL or an absolute path."""
        if not isinstance(self.source, str | os.PathLike):
            return self.source
        place = os.fspath(self.source)
        return place if "://" in place else str(Path(place).expanduser().absolute())

    @cached_property
    def format(self) -> Format:
        found = format_at(self.table) if isinstance(self.table, str) else format_of(self.table)
        if found is None:
            raise SidecheckError("it is no Delta Lake or Iceberg table.")
        if isinstance(self.table, str) and connection_of(self.table) is not None:
            raise SidecheckError(
                f"a {found} table takes its keys from the environment. Leave out the connection."
            )
        return found

    def __repr__(self) -> str:
        """The table as it is written on the command line."""
        place = self.table
        if format_of(place):
            place = getattr(place, "table_uri", None) or place.location()
        return mask(f"{place}#{self.time_column}" if self.time_column else str(place))


def format_of(table: object) -> Format | None:
    return _LIBRARIES.get(type(table).__module__.partition(".")[0])


def parse(text: str) -> LakeTable | None:
    """Read PATH or PATH#TIME_COLUMN, if there is a table at PATH."""
    place, mark, time_column = text.rpartition("#")
    if mark and "/" not in time_column and format_at(place):
        return LakeTable(place, time_column or None)
    return LakeTable(text) if text.strip() and format_at(text) else None


def refuse_table_files(source: str, paths: Iterable[str]) -> None:
    """Raise if a folder or glob of Parquet files contains a lake table, or lies within one."""
    folder = source if "://" in source else Path(source).expanduser().absolute().as_posix()
    while glob.has_magic(folder):
        folder = folder.rpartition("/")[0]
    root = _PARTITIONS.sub("", folder.rstrip("/")).removesuffix("/data")
    kind = None
    if log := next(filter(None, map(_LOG.search, paths)), None):
        root, kind = log.string[: log.start()], "Delta Lake" if log[1] else "Iceberg"
    elif root != source.rstrip("/"):
        kind = format_at(root)
    if kind:
        raise SidecheckError(
            f"{source} has files of the {kind} table {root}, and some may no longer be part of it. "
            "Name the table's own folder, or for one period FOLDER#TIME_COLUMN."
        )
