"""What is kept on disk for a dataset. Everything appears there by a rename, whole or not at all.

raw/PERIOD/N/            each delivery as it came, with its receipt
staging/PERIOD/          what a run has made and not yet published
archive/PERIOD.parquet   each period's batch that passed the gate. The target is made of these
pending/PERIOD           the target may not show this batch yet
"""

import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sidecheck.pipelines.model import Dataset, Pipeline
from sidecheck.store.lineage import Origin

if TYPE_CHECKING:
    from sqlalchemy import Engine


def settle(draft: Path, path: Path) -> None:
    """Rename once the content is on the disk, so that a power cut leaves no empty file."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that readers of the folder pass over, and that then takes the file's place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    yield (draft := path.with_name(".draft"))
    settle(draft, path)


def note(path: Path, content: Any = None) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1))


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@dataclass(frozen=True)
class Delivery:
    folder: Path

    @property
    def receipt(self) -> Any:
        return json.loads((self.folder / "receipt.json").read_text())

    @property
    def taken_at(self) -> datetime:
        return datetime.fromisoformat(self.receipt["taken_at"])

    @property
    def files(self) -> dict[str, Any]:
        """By name, oldest first: each file's digest, and where it came from."""
        return dict(self.receipt["files"])

    def marked(self, mark: str) -> bool:
        return (self.folder / mark).exists()


@dataclass(frozen=True)
class Depot:
    """One dataset of a pipeline, with all that its steps need."""

    pipeline: Pipeline
    name: str
    home: Path  # where the pipeline file's paths start
    project: Path
    connect: Callable[[str], "Engine"]
    origin: Origin = field(default_factory=Origin)

    @property
    def dataset(self) -> Dataset:
        return self.pipeline.datasets[self.name]

    @property
    def folder(self) -> Path:
        return self.project / ".sidecheck" / "pipelines" / self.pipeline.pipeline / self.name

    @property
    def parents(self) -> list[Self]:
        return [replace(self, name=name) for name in self.dataset.source.datasets]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Runs take turns. The system frees the lock of one that is killed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def scratch(self) -> Path:
        return emptied(self.folder / "scratch")

    def staging(self, run: str) -> Path:
        return self.folder / "staging" / run

    def attempts(self, period: str) -> list[Delivery]:
        found = (self.folder / "raw" / period).glob("[0-9]*")
        return [Delivery(folder) for folder in sorted(found, key=lambda path: int(path.name))]

    def delivery(self, period: str) -> Delivery:
        """The one that was last published, or else the newest."""
        attempts = self.attempts(period)
        return ([found for found in attempts if found.marked("published")] or attempts)[-1]

    def delivered(self) -> list[str]:
        return sorted({path.parent.name for path in self.folder.glob("raw/*/[0-9]*")})

    def keep(self, period: str, draft: Path, files: dict[str, Any]) -> None:
        note(draft / "receipt.json", {"taken_at": datetime.now(UTC).isoformat(), "files": files})
        last = max((int(found.folder.name) for found in self.attempts(period)), default=0)
        settle(draft, self.folder / "raw" / period / str(last + 1))

    def batch(self, period: str) -> Path:
        return self.folder / "archive" / f"{period}.parquet"

    def batches(self) -> dict[str, Path]:
        periods = sorted(path.stem for path in self.folder.glob("archive/*.parquet"))
        return {period: self.batch(period) for period in periods}

    def as_of(self, period: str) -> dict[str, Path]:
        """The batches that make up the dataset as it stood in a period."""
        known = [item for item in self.batches().items() if item[0] <= period]
        return dict(known if self.dataset.to.mode == "append" else known[-1:])
