"""The kinds of source. Each copies what is new into a folder, and says what it put there."""

import glob
import hashlib
import mimetypes
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from urllib.request import urlopen

from sidecheck import periods
from sidecheck.errors import SidecheckError, first_line
from sidecheck.periods import Period
from sidecheck.pipelines import tables
from sidecheck.pipelines.depot import Depot
from sidecheck.reports import words
from sidecheck.sources import ReadOptions, describe, find
from sidecheck.sources.files import File

Taken = dict[str, Any]  # by a file's name: its digest, and where it came from


@dataclass(frozen=True)
class Request:
    depot: Depot
    period: Period
    folder: Path
    closed: bool  # the pipeline has moved on, so only data that names this period belongs to it
    remarks: list[str] = field(default_factory=list)

    def filled(self, template: str | None) -> str:
        return (template or "").replace("{period}", str(self.period))

    def others(self) -> dict[str, Taken]:
        periods = (period for period in self.depot.delivered() if period != str(self.period))
        return {period: self.depot.attempts(period)[-1].files for period in periods}

    def is_new(self, name: str, digest: str, others: dict[str, Taken]) -> bool:
        """A whole table may change back to what it once was. Rows to append count once."""
        known = {p: files[name]["sha256"] for p, files in others.items() if name in files}
        if self.depot.dataset.to.mode == "append":
            return digest not in known.values()
        earlier = [sha for period, sha in known.items() if period < str(self.period)]
        return digest not in list(known.values())[max(len(earlier) - 1, 0) :]


def _digest(opened: Any) -> str:
    with opened as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _facts(file: File) -> dict[str, Any]:
    return asdict(
        describe([file.system.unstrip_protocol(file.path) if file.system else file.path])[0]
    )


def _landed(request: Request) -> list[File]:
    pattern = request.filled(request.depot.dataset.source.files)
    home = glob.escape(str(request.depot.home))
    place = pattern if "://" in pattern else home / Path(pattern).expanduser()
    try:
        return list(find(place).members)
    except SidecheckError as error:
        if not str(error).startswith("No file at"):
            raise
        request.remarks.append(str(error))
        return []


def _dates(request: Request, files: list[File]) -> list[Period | None]:
    source = request.depot.dataset.source
    if source.by_period or not source.dated:
        return [request.period if source.by_period else None] * len(files)
    try:
        return periods.in_names([file.name for file in files])
    except SidecheckError as error:
        doubt = str(error).partition(" Name the period")[0]
        raise SidecheckError(f"{doubt} Put the year first, or set dated: false.") from None


def _carried(request: Request) -> Taken:
    """Rows that were appended stay, even where their file has left and a late one has come."""
    depot, period = request.depot, str(request.period)
    if depot.dataset.to.mode != "append" or not depot.batch(period).exists():
        return {}
    shutil.copytree(depot.delivery(period).folder / "files", request.folder, dirs_exist_ok=True)
    return depot.delivery(period).files


def files(request: Request) -> Taken:
    landed, others, period = _landed(request), request.others(), request.period
    digests = {str(f["from"]): f["sha256"] for taken in others.values() for f in taken.values()}
    ours: dict[str, tuple[File, Any]] = {}
    new, missed = set(), []
    for file, date in zip(landed, _dates(request, landed), strict=True):
        if date and date.end <= period.start:
            missed += [file.name] * all(file.name not in taken for taken in others.values())
        elif date.start < period.end if date else not request.closed:
            facts = _facts(file)
            digest = digests.get(str(facts)) or _digest(file.open())
            ours[file.name] = file, {"sha256": digest, "from": facts}
            # Files that name their period are its delivery, even if they hold the same as before.
            if request.depot.dataset.source.by_period or request.is_new(file.name, digest, others):
                new.add(file.name)
    if missed:
        request.remarks.append(f"Dated earlier, and never loaded: {words.listing(missed)}.")
    last = next((taken for p, taken in reversed(others.items()) if p < str(period)), {})
    if request.depot.dataset.to.mode != "append" and new & last.keys():
        new |= last.keys() & ours.keys()  # a table in several files, of which only some changed
    taken = _carried(request) if new else {}
    for name in sorted(new, key=lambda name: (ours[name][1]["from"]["modified"], name)):
        file, taken[name] = ours[name]
        (request.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with file.open() as stream, (request.folder / name).open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        if _facts(file) != taken[name]["from"]:
            raise SidecheckError(f"{file.path} is still being written. Run this again.")
    return taken


def url(request: Request) -> Taken:
    source = request.depot.dataset.source
    address = quote(request.filled(source.url), safe="%/:=&?~#+!$,;'@()*[]")
    name = PurePosixPath(unquote(urlsplit(address).path)).name.lstrip(".") or "download"
    try:
        with urlopen(address, timeout=(source.read or ReadOptions()).timeout) as answer:
            kind = answer.headers.get_content_type()
            if kind == "text/html":
                raise SidecheckError(f"{address} gives a web page, and no data.")
            plain = File(name, name)
            if plain.format == "CSV" and not plain.packing and not name.endswith(".csv"):
                name += mimetypes.guess_extension(kind) or ""
            with (request.folder / name).open("wb") as copy:
                shutil.copyfileobj(answer, copy)
            if answer.length:
                raise SidecheckError(f"{address} broke off {answer.length:,} bytes before its end.")
    except (OSError, HTTPException) as error:
        raise SidecheckError(f"Cannot fetch {address}: {first_line(error)}") from None
    digest = _digest((request.folder / name).open("rb"))
    is_new = source.by_period or request.is_new(name, digest, request.others())
    return {name: {"sha256": digest, "from": address}} if is_new else {}


def table(request: Request) -> Taken:
    source, path = request.depot.dataset.source, request.folder / "rows.parquet"
    tables.download(request.depot, request.period, path)
    origin = f"{source.connection}#{source.table}"
    return {path.name: {"sha256": _digest(path.open("rb")), "from": origin}}


SOURCES: dict[str, Callable[[Request], Taken]] = {"files": files, "url": url, "table": table}
