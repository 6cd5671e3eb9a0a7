"""One dataset of a pipeline, with all that its steps need."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from sidecheck import periods
from sidecheck.pipelines.config import Dataset, Pipeline
from sidecheck.pipelines.storage import ROOT, DatasetFolder
from sidecheck.store.lineage import Origin


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline
    name: str
    home: Path  # the folder that the pipeline file's paths are relative to
    project: Path
    origin: Origin = field(default_factory=Origin)

    @property
    def dataset(self) -> Dataset:
        return self.pipeline.datasets[self.name]

    @property
    def kept(self) -> DatasetFolder:
        return DatasetFolder(self.project / ROOT / self.pipeline.pipeline / self.name)

    @property
    def parents(self) -> list[Self]:
        return [replace(self, name=name) for name in self.dataset.source.datasets]

    def period(self, text: str) -> periods.Period:
        return periods.parse(text, self.pipeline.every)

    def as_of(self, period: str) -> dict[str, Path]:
        """The batches that make up the dataset as it stood in a period."""
        known = [item for item in self.kept.batches().items() if item[0] <= period]
        if self.dataset.to.mode == "append":
            return dict(known)
        return dict(known[-1:])
