"""Read a raw delivery into one Parquet file, without changing a value."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidecheck.engines import open_batch
from sidecheck.engines.text_formats import STRICT_KINDS
from sidecheck.errors import SidecheckError, first_line, suggest
from sidecheck.measures import Kind
from sidecheck.measures.measure import quoted
from sidecheck.pipelines import gates, parquet_files
from sidecheck.pipelines.conversion import Expectations, TextColumns, convert
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.refusals import NoData, Refused
from sidecheck.pipelines.storage import RawDelivery
from sidecheck.reports import words
from sidecheck.sources import Files
from sidecheck.sources.files import File
from sidecheck.sources.formats.archives import local_paths
from sidecheck.sources.formats.literals import literal
from sidecheck.sources.formats.raw_table import ROW_BITS

_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<([!?]|(html|head|body|title|h1|error)\b)", re.IGNORECASE)
_START_BYTES = 1000
_PANDAS_INDEX = "__index_level_"  # where pandas stores an index without a name


def files_of(delivery: RawDelivery) -> Files:
    members = tuple(File(str(delivery.content / name), name) for name in delivery.files)
    return Files(words.listing(delivery.files), members)


def check_names(names: Iterable[str]) -> None:
    for name, count in Counter(map(str.lower, names)).items():
        if count > 1:
            raise Refused(f'Several columns have the name "{name}".')


class DeliveryReader:
    """Reads in two steps, so that a delivery is judged as a whole before its values are."""

    def __init__(
        self, job: Job, period: str, delivery: RawDelivery, published: Mapping[str, Kind | None]
    ) -> None:
        dataset, contract = job.dataset, gates.contract_hints(job)
        self.dataset, self.files, self.period = dataset, files_of(delivery), job.period(period)
        key = list(map(dataset.as_delivered, dataset.key))
        self.contract_names = list(map(dataset.as_delivered, contract.columns))
        contracted = {dataset.as_delivered(name): kind for name, kind in contract.types.items()}
        if dataset.transform:  # the contract describes the transform's result
            contracted = {}
        self.known = list(
            dict.fromkeys([*(published or self.contract_names), *key, *dataset.rename])
        )
        options = dataset.source.read or contract.read
        self.expected = Expectations(
            dataset.source.types, published, contracted, key, options, self.period.start.year
        )
        self.rows: dict[str, int] = {}  # by file

    def load(self, path: Path) -> TextColumns:
        """Write the delivery's cells to a file, with text still as text."""
        try:
            for file in self.files.members:
                _refuse_web_page(file)
            if self.files.format == "Parquet":
                return self._load_parquet(path)
            return self._load_text(path)
        except Refused:
            raise
        except (SidecheckError, pa.ArrowException) as error:
            raise Refused(first_line(error)) from None

    def convert(self, loaded: TextColumns, path: Path) -> None:
        self._check_settings(parquet_files.names(loaded.path))
        try:
            convert(loaded, self.expected, path)
        except SidecheckError as error:
            raise Refused(str(error).replace("in the contract: ", 'under "from": ')) from None

    def open(self, types: Mapping[str, Kind], verbatim: bool = False) -> Any:
        options = self.expected.options
        names = [*self.known, *self.expected.declared]
        return open_batch(
            self.files, types, options, period=self.period, names=names, verbatim=verbatim
        )

    def _check_settings(self, names: list[str]) -> None:
        """Refuse settings that name a column which neither this delivery nor an earlier one has."""
        known = {*names, *self.expected.published}
        settings: dict[str, Iterable[str]] = {
            "types": self.dataset.source.types,
            "rename": self.dataset.rename,
        }
        for setting, named in settings.items():
            for name in named:
                if name not in known:
                    advice = suggest(name, names)
                    raise Refused(f'"{setting}" names "{name}", which is no column. {advice}')

    def _load_text(self, path: Path) -> TextColumns:
        with self.open({}, verbatim=True) as table:
            if table.rejected:
                raise Refused(f"Not every line is a row: {words.listing(table.rejected)}.")
            check_names([*table.fields, *table.repeated_names])
            if self.files.format == "CSV" and "the header" not in table.form:
                raise NoData("The delivery is empty, and has not even a header.")
            outputs = [f"{field.alias} AS {quoted(name)}" for name, field in table.fields.items()]
            _copy(table, outputs, path)
            by_file = f"SELECT pos >> {ROW_BITS}, count(*) FROM {table.relation} GROUP BY 1"
            counts = dict(table.run(by_file))
            # A JSON string is never read as a number. It may be a time, since JSON has no such type.
            candidates: dict[str, tuple[Kind, ...]] = {
                name: ("timestamp",) if field.stored else STRICT_KINDS
                for name, field in table.fields.items()
            }
        self.rows = {file.name: counts.get(n, 0) for n, file in enumerate(self.files.members)}
        lenient = partial(self._read_leniently, list(candidates))
        return TextColumns(path, candidates, self.files.format == "CSV", lenient)

    def _read_leniently(
        self, names: list[str], wanted: Mapping[str, Kind | None], path: Path
    ) -> list[Kind]:
        types: dict[str, Kind] = {name: "text" for name in names if name not in wanted}
        types |= {name: kind for name, kind in wanted.items() if kind}
        with self.open(types) as opened:
            table, outputs = opened.as_delivered, []
            for index, name in enumerate(wanted):
                field = table[name]
                value = field.alias
                if field.kind == "integer":  # DuckDB would write a 128-bit integer as a float
                    value = f"TRY_CAST({value} AS DECIMAL({parquet_files.MOST_DIGITS}))"
                outputs += [
                    f'{value} AS "value {index}"',
                    f'{field.raw or "NULL"} AS "unread {index}"',
                ]
            _copy(table, outputs, path)
            return [table[name].kind for name in wanted]

    def _load_parquet(self, path: Path) -> TextColumns:
        members = self.files.members
        parts = local_paths(self.files, path.parent)
        kinds: dict[str, set[Kind]] = {}
        for file, part in zip(members, parts, strict=True):
            check_names(parquet_files.names(part))
            self.rows[file.name] = parquet_files.rows(part)
            for name, kind in parquet_files.kinds(part).items():
                kinds.setdefault(name, set()).update(filter(None, [kind]))
        # Read as text: partition columns such as origin=JFK, and columns that `types` gives a new type.
        texts = [name for file in members for name in file.partition if name not in kinds]
        for name, kind in self.expected.declared.items():
            if name in kinds and kinds[name] != {kind}:
                texts.append(name)
        types = {
            field.name: _portable(field.type)
            for field in parquet_files.widest(parts)
            if not field.name.startswith(_PANDAS_INDEX)
        }
        schema = pa.schema(types | dict.fromkeys(texts, pa.string()))
        chunks = (
            chunk
            for file, part in zip(members, parts, strict=True)
            for chunk in parquet_files.conformed(part, schema, file.partition)
        )
        parquet_files.write(path, schema, chunks)
        return TextColumns(path, dict.fromkeys(texts, STRICT_KINDS), free_form=True)


def _refuse_web_page(file: File) -> None:
    with file.open() as stream:
        start = stream.read(_START_BYTES)
    if _MARKUP.match(start):
        raise NoData(f"{file.name} is a web page, and no data.")


def _copy(table: Any, outputs: list[str], path: Path) -> None:
    query = f"SELECT {', '.join(outputs)} FROM {table.relation} ORDER BY pos"
    table.run(f"COPY ({query}) TO {literal(str(path))} (FORMAT parquet)")


def _portable(type_: Any) -> Any:
    """A type that passes through DuckDB unchanged. Durations and zoned nanoseconds would not."""
    if pa.types.is_duration(type_):
        return pa.string()
    if pa.types.is_timestamp(type_) and type_.tz:
        return pa.timestamp("us", type_.tz)  # the cast is refused if it loses anything
    return parquet_files.wider(type_, type_)
