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
from sidecheck.pipelines import table_source
from sidecheck.pipelines.job import Job
from sidecheck.reports import words
from sidecheck.sources import ReadOptions, find
from sidecheck.sources.files import File, NoFile
from sidecheck.sources.metadata import file_facts

Taken = dict[str, Any]  # each file's digest and origin, by its name


@dataclass(frozen=True)
class FetchRequest:
    job: Job
    period: Period
    folder: Path
    closed: bool  # the pipeline has moved on, so only data that names this period belongs to it
    remarks: list[str] = field(default_factory=list)

    def filled(self, template: str | None) -> str:
        return (template or "").replace("{period}", str(self.period))

    def others(self) -> dict[str, Taken]:
        """The files of each other period's latest delivery."""
        taken = {}
        for period in self.job.kept.periods():
            received = self.job.kept.received(period)
            if received and period != str(self.period):
                taken[period] = received[-1].files
        return taken

    def is_new(self, name: str, digest: str, others: dict[str, Taken]) -> bool:
        """Whether a file is new.

        A whole table may revert to an older state, but appended rows count once.
        """
        known = {p: files[name]["sha256"] for p, files in others.items() if name in files}
        if self.job.dataset.to.mode == "append":
            return digest not in known.values()
        earlier = [sha for period, sha in known.items() if period < str(self.period)]
        later = [sha for period, sha in known.items() if period > str(self.period)]
        return digest not in earlier[-1:] + later


def _digest(opened: Any) -> str:
    with opened as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _facts(file: File) -> dict[str, Any]:
    return asdict(file_facts(file))


def _landed(request: FetchRequest) -> list[File]:
    pattern = request.filled(request.job.dataset.source.files)
    home = glob.escape(str(request.job.home))
    place = pattern if "://" in pattern else home / Path(pattern).expanduser()
    try:
        return list(find(place).members)
    except NoFile as error:
        request.remarks.append(str(error))
        return []


def _dates(request: FetchRequest, files: list[File]) -> list[Period | None]:
    source = request.job.dataset.source
    if source.by_period:
        return [request.period] * len(files)
    if not source.dated:
        return [None] * len(files)
    try:
        return periods.in_names([file.name for file in files])
    except SidecheckError as error:
        doubt = str(error).partition(" Name the period")[0]
        raise SidecheckError(f"{doubt} Put the year first, or set dated: false.") from None


def _carried(request: FetchRequest, new: set[str]) -> Taken:
    """Carry a period's appended files into its new delivery, even if they have left the source."""
    job, period = request.job, str(request.period)
    if job.dataset.to.mode != "append" or not job.kept.batch(period).exists():
        return {}
    delivery = job.kept.delivery(period)
    if not delivery.marked("pruned"):
        shutil.copytree(delivery.content, request.folder, dirs_exist_ok=True)
    elif gone := sorted(delivery.files.keys() - new):
        raise SidecheckError(
            f"The rows of {words.listing(gone)} would be lost, since {period} has been pruned. "
            "Deliver all of the period's files again."
        )
    return delivery.files


def _of_period(request: FetchRequest, others: dict[str, Taken]) -> list[File]:
    """The files that name this period, and unless it is closed, those that name none."""
    landed, period = _landed(request), request.period
    loaded = {name for taken in others.values() for name in taken}
    ours, missed = [], []
    for file, date in zip(landed, _dates(request, landed), strict=True):
        if date is None:
            if not request.closed:
                ours.append(file)
        elif date.end <= period.start:
            if file.name not in loaded:
                missed.append(file.name)
        elif date.start < period.end:
            ours.append(file)
    if missed:
        request.remarks.append(f"Dated earlier, and never loaded: {words.listing(missed)}.")
    return ours


def _copy(file: File, folder: Path, facts: dict[str, Any]) -> None:
    path = folder / file.name
    path.parent.mkdir(parents=True, exist_ok=True)
    with file.open() as stream, path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    if _facts(file) != facts:
        raise SidecheckError(f"{file.path} is still being written. Run this again.")


def files(request: FetchRequest) -> Taken:
    dataset, others = request.job.dataset, request.others()
    digests = {str(f["from"]): f["sha256"] for taken in others.values() for f in taken.values()}
    ours = {file.name: file for file in _of_period(request, others)}
    receipts: Taken = {}
    new = set()
    for name, file in ours.items():
        facts = _facts(file)
        digest = digests.get(str(facts)) or _digest(file.open())
        receipts[name] = {"sha256": digest, "from": facts}
        # Files that name their period are its delivery, even if they hold the same as before.
        if dataset.source.by_period or request.is_new(name, digest, others):
            new.add(name)
    if not new:
        return {}
    earlier = [taken for period, taken in others.items() if period < str(request.period)]
    if dataset.to.mode != "append" and earlier and new & earlier[-1].keys():
        # a table split over several files needs the unchanged ones too
        new |= earlier[-1].keys() & ours.keys()
    taken = _carried(request, new)
    for name in sorted(new, key=lambda name: (receipts[name]["from"]["modified"], name)):
        taken[name] = receipts[name]
        _copy(ours[name], request.folder, receipts[name]["from"])
    return taken


def url(request: FetchRequest) -> Taken:
    source = request.job.dataset.source
    address = quote(request.filled(source.url), safe="%/:=&?~#+!$,;'@()*[]")
    name = PurePosixPath(unquote(urlsplit(address).path)).name.lstrip(".") or "download"
    try:
        with urlopen(address, timeout=(source.read or ReadOptions()).timeout) as answer:
            kind = answer.headers.get_content_type()
            if kind == "text/html":
                raise SidecheckError(f"{address} gives a web page, and no data.")
            plain = File(name, name)
            if plain.format == "CSV" and not plain.compression and not name.endswith(".csv"):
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


def table(request: FetchRequest) -> Taken:
    source, path = request.job.dataset.source, request.folder / "rows.parquet"
    table_source.download(request.job, request.period, path)
    origin = f"{source.connection}#{source.table}"
    return {path.name: {"sha256": _digest(path.open("rb")), "from": origin}}


SOURCES: dict[str, Callable[[FetchRequest], Taken]] = {"files": files, "url": url, "table": table}
