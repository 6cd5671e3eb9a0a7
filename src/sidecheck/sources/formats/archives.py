"""Bring a batch's files to the local disk, unpacked."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sidecheck.sources import Files, limits
from sidecheck.sources.files import File, unpack

_DOWNLOADS = 8  # at a time
_CHUNK = 2**22


def _download(file: File, target: Path) -> Path:
    if not file.system:
        return Path(file.path)
    file.system.get_file(file.path, str(target))
    return target


def local_paths(files: Files, scratch: Path) -> list[Path]:
    """A path for each file. A plain local file stays where it is."""
    targets = [scratch / f"{index}.download" for index in range(len(files.members))]
    with ThreadPoolExecutor(_DOWNLOADS) as pool:
        paths = list(pool.map(_download, files.members, targets))
    packed = unpacked = 0  # bytes so far, since the limit is the whole batch's
    for index, file in enumerate(files.members):
        if not file.compression:
            continue
        source, paths[index] = paths[index], scratch / f"{index}.unpacked"
        with (
            files.naming(file),
            source.open("rb") as stream,
            unpack(stream, file.compression) as content,
            paths[index].open("wb") as copy,
        ):
            while chunk := content.read(_CHUNK):
                unpacked += copy.write(chunk)
                limits.check_unpacked(packed + stream.tell(), unpacked)
        packed += source.stat().st_size
    return paths
