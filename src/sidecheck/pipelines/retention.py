"""Remove the files of old raw deliveries. Receipts, the archive and the targets stay."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sidecheck import periods
from sidecheck.pipelines.storage import ROOT, DatasetFolder, RawDelivery


@dataclass(frozen=True)
class PrunedDeliveries:
    dataset: str  # as PIPELINE/DATASET
    deliveries: int
    size: int  # in bytes
    periods: list[str]  # the periods that can no longer be rebuilt


def _old_deliveries(kept: DatasetFolder, before: datetime) -> Iterator[RawDelivery]:
    """The deliveries to prune. Unpublished ones stay, and so does the newest, for later comparison."""
    newest = list(kept.published().values())[-1:]
    for period in kept.periods():
        if periods.parse(period).end > before.replace(tzinfo=None):
            continue
        owed = [last for last in kept.attempts(period)[-1:] if not last.marked("published")]
        for delivery in kept.received(period):
            if delivery not in newest + owed and delivery.content.exists():
                yield delivery


def prune(project: Path, before: datetime, dry_run: bool) -> Iterator[PrunedDeliveries]:
    for raw in sorted((project / ROOT).glob("*/*/raw")):
        kept = DatasetFolder(raw.parent)
        with kept.locked():
            old = list(_old_deliveries(kept, before))
            files = (file for delivery in old for file in delivery.content.rglob("*"))
            size = sum(file.stat().st_size for file in files if file.is_file())
            lost = [period for period, delivery in kept.published().items() if delivery in old]
            if not dry_run:
                for delivery in old:
                    delivery.mark("pruned")
                    shutil.rmtree(delivery.content)
        if old:
            yield PrunedDeliveries(
                kept.folder.relative_to(project / ROOT).as_posix(), len(old), size, lost
            )
