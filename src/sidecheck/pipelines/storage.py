"""What is kept on disk for a dataset. Everything appears there by a rename, whole or not at all.

raw/PERIOD/N/            each delivery as it came, with its receipt and its marks
staging/PERIOD/          what a run has made and not yet published
archive/PERIOD.parquet   each period's published batch. The target is made of these
pending/PERIOD           the target may differ from the archive in this period
"""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from sidecheck.scratch import draft_of, scratch_folder

ROOT = Path(".sidecheck", "pipelines")  # in a project
Mark = Literal["published", "refused", "discarded", "pruned"]


def move_into_place(draft: Path, path: Path) -> None:
    """Rename once the content is on the disk, so that a power cut leaves no empty file."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that readers of the folder ignore.

    It replaces the file at the end of the block.
    """
    with draft_of(path) as draft:
        yield draft
        move_into_place(draft, path)


def write_json(path: Path, content: Any = None) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1))


def read_json(path: Path, default: Any = None) -> Any:
    if not path.exists():
        return default
    return json.loads(path.read_text())


def emptied(folder: Path) -> Path:
    while folder.exists():
        # Another command may be sweeping what a killed run has left here.
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@dataclass(frozen=True)
class RawDelivery:
    folder: Path

    @property
    def taken_at(self) -> datetime:
        return datetime.fromisoformat(read_json(self.folder / "receipt.json")["taken_at"])

    @property
    def files(self) -> dict[str, Any]:
        """Each file's digest and origin, by name and oldest first."""
        return dict(read_json(self.folder / "receipt.json")["files"])

    @property
    def content(self) -> Path:
        return self.folder / "files"

    def mark(self, mark: Mark) -> None:
        write_json(self.folder / mark)

    def marked(self, mark: Mark) -> bool:
        return (self.folder / mark).exists()


@dataclass(frozen=True)
class DatasetFolder:
    folder: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the dataset, so that runs take turns. The system frees the lock if a run is killed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(self.folder / "scratch", ignore_errors=True)  # left by release 0.2.0
            yield

    def scratch(self) -> AbstractContextManager[Path]:
        """A scratch folder on the dataset's own disk, so that its files can be renamed into place."""
        return scratch_folder(self.folder)

    def staging(self, run: str) -> Path:
        return self.folder / "staging" / run

    def raw(self, period: str) -> Path:
        return self.folder / "raw" / period

    def periods(self) -> list[str]:
        """Every period that has had a run, including those in which nothing came."""
        return sorted(path.name for path in self.folder.glob("raw/[0-9]*"))

    def received(self, period: str) -> list[RawDelivery]:
        """A period's deliveries, oldest first, including discarded ones."""
        found = self.raw(period).glob("[0-9]*")
        return [RawDelivery(folder) for folder in sorted(found, key=lambda path: int(path.name))]

    def attempts(self, period: str) -> list[RawDelivery]:
        return [found for found in self.received(period) if not found.marked("discarded")]

    def delivery(self, period: str) -> RawDelivery:
        """The period's last published delivery, or else its newest."""
        attempts = self.attempts(period)
        published = [found for found in attempts if found.marked("published")]
        return (published or attempts)[-1]

    def delivered(self) -> list[str]:
        return [period for period in self.periods() if self.attempts(period)]

    def published(self) -> dict[str, RawDelivery]:
        deliveries = {period: self.delivery(period) for period in self.delivered()}
        return {period: found for period, found in deliveries.items() if found.marked("published")}

    def keep(self, period: str, draft: Path, files: dict[str, Any]) -> None:
        receipt = {"taken_at": datetime.now(UTC).isoformat(), "files": files}
        write_json(draft / "receipt.json", receipt)
        last = max((int(found.folder.name) for found in self.received(period)), default=0)
        move_into_place(draft, self.raw(period) / str(last + 1))

    def batch(self, period: str) -> Path:
        return self.folder / "archive" / f"{period}.parquet"

    def batches(self) -> dict[str, Path]:
        periods = sorted(path.stem for path in self.folder.glob("archive/*.parquet"))
        return {period: self.batch(period) for period in periods}
