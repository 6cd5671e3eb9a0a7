"""The columns and rows that a delivery came with, by which later ones are judged."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind
from sidecheck.pipelines import parquet_files
from sidecheck.pipelines.delivery_reader import DeliveryReader
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.storage import RawDelivery, read_json, write_json

Kinds = dict[str, Kind | None]  # None for a column without values


@dataclass(frozen=True)
class Shape:
    kinds: Kinds
    rows: dict[str, int]  # by file

    @property
    def total(self) -> int:
        return sum(self.rows.values())


def save(delivery: RawDelivery, shape: Shape) -> None:
    write_json(delivery.folder / "shape.json", asdict(shape))


class Precedents:
    """The shapes of a dataset's published deliveries, and the types that they have established."""

    def __init__(self, job: Job) -> None:
        self._mode = job.dataset.to.mode
        self._kinds: Kinds = {}
        self.shapes: dict[str, Shape] = {}  # by period
        for period, delivery in job.kept.published().items():
            if not (delivery.folder / "shape.json").exists():
                save(delivery, _as_first_read(job, period, delivery))
            self.add(period, Shape(**read_json(delivery.folder / "shape.json")))

    def add(self, period: str, shape: Shape) -> None:
        is_new = period not in self.shapes
        self.shapes[period] = shape
        if is_new:
            for name, kind in shape.kinds.items():
                self._kinds[name] = _common_kind(self._kinds.get(name), kind, self._mode)

    def kinds(self, period: str, delivery: RawDelivery) -> Kinds:
        """The type that each column must fit. In replace mode, a published batch keeps its own types."""
        if self._mode != "replace" or not delivery.marked("published"):
            return dict(self._kinds)
        own = self.shapes[period].kinds
        return self._kinds | {name: kind for name, kind in own.items() if kind}


def _common_kind(earlier: Kind | None, later: Kind | None, mode: str) -> Kind | None:
    if not earlier or not later or earlier == later:
        return later or earlier
    if {earlier, later} == {"integer", "decimal"}:
        return "decimal"
    return later if mode == "replace" else "text"


def _as_first_read(job: Job, period: str, delivery: RawDelivery) -> Shape:
    """Reconstruct a shape that release 0.1.0 did not store. That release read text as a check does."""
    reader, batch = DeliveryReader(job, period, delivery, {}), job.kept.batch(period)
    first, *others = reader.files.members
    name = "" if others else first.name
    is_parquet = first.format == "Parquet"
    if not delivery.marked("pruned"):
        if is_parquet and not others and not first.compression:
            path = Path(first.path)
            return Shape(parquet_files.kinds(path), {name: parquet_files.rows(path)})
        if not is_parquet and (job.dataset.transform or not batch.exists()):
            try:
                return _as_checked(reader, name)
            except SidecheckError:  # the settings have changed since
                pass
    if job.dataset.transform or not batch.exists():
        return Shape({}, {})
    published = parquet_files.kinds(batch)
    kinds = {job.dataset.as_delivered(column): kind for column, kind in published.items()}
    return Shape(kinds, {name: parquet_files.rows(batch)})


def _as_checked(reader: DeliveryReader, name: str) -> Shape:
    types: Mapping[str, Kind] = {**reader.expected.contracted, **reader.expected.declared}
    with reader.open(types) as table:
        kinds: Kinds = {}
        for column, field in table.fields.items():
            ((filled,),) = table.run(f"SELECT count({field.alias}) FROM {table.relation}")
            kind: Kind = "text" if field.raw else field.kind
            kinds[column] = kind if filled else None
        return Shape(kinds, {name: table.rows})
