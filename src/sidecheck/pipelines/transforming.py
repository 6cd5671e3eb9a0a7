"""Step 2: from a raw delivery, or from other datasets, to a batch in staging."""

import os
import runpy
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import parquet

from sidecheck import periods
from sidecheck.contracts import reading
from sidecheck.engines import Table, open_batch
from sidecheck.errors import SidecheckError, first_line, require
from sidecheck.measures import Kind
from sidecheck.pipelines import columns
from sidecheck.pipelines.columns import quoted, scan
from sidecheck.pipelines.depot import Delivery, Depot, emptied
from sidecheck.pipelines.gating import Refused, contract_of
from sidecheck.pipelines.model import Code
from sidecheck.readers.frames import to_arrow
from sidecheck.readers.literals import literal
from sidecheck.reports import words
from sidecheck.sources import Files
from sidecheck.sources.files import File

Inputs = dict[str, Path]
_CASTS = {"integer": "::BIGINT", "decimal": "::DOUBLE"}


def _unfit(table: Table) -> list[str]:
    """The columns that would lose a value: a word among numbers, or an integer past 64 bits."""
    counts = {
        name: f"count({field.alias}) - count(TRY_CAST({field.alias} AS BIGINT))"
        for name, field in table.fields.items()
        if field.kind == "integer" and field.stored is None
    }
    long = table.aggregate(list(counts.values()))
    return [n for n, field in table.fields.items() if field.raw or long.get(counts.get(n, ""))]


def _kind(table: Table, name: str, expected: Kind | None) -> Kind:
    """Whole numbers, as 2 or as 2.0, are integers or decimals as expected."""
    field = table[name]
    if expected is None or {field.kind, expected} != {"integer", "decimal"}:
        return field.kind
    inexact = f"{field.alias} <> floor({field.alias}) OR abs({field.alias}) >= {2**53}"
    found = table.run(f"SELECT 1 FROM {table.relation} WHERE {inexact} LIMIT 1")
    return field.kind if found else expected


def _parse(depot: Depot, period: str, files: Files, path: Path) -> None:
    """Read text as a check does. A column with a value that fits no other type stays text."""
    dataset, contract = depot.dataset, contract_of(depot).contract
    before = {new: old for old, new in dataset.rename.items()}
    known = [before.get(name, name) for name in (*contract.columns, *dataset.key, *before)]
    # After a transform, the contract's types are no longer those of the delivery.
    types: dict[str, Kind] = {} if dataset.transform else contract.types
    types |= {old: types[new] for new, old in before.items() if new in types}
    types |= dataset.source.types
    options, when = dataset.source.read or contract.header.read, periods.parse(period)
    while True:
        with open_batch(files, types, options, period=when, names=known) as table:
            if table.rejected:
                raise Refused(f"Not every line is a row: {words.listing(table.rejected)}.")
            if table.repeated_names:
                raise Refused(f'Several columns have the name "{table.repeated_names[0]}".')
            if files.format == "CSV" and "the header" not in table.form:
                raise Refused("The delivery is empty, and has not even a header.")
            unread = _unfit(table)
            kinds = {name: _kind(table, name, types.get(name)) for name in table.fields}
            for name, kind in dataset.source.types.items():
                if name in unread or kinds.get(name, kind) != kind:
                    raise Refused(f"{name} has a value that is no {kind}.")
            if unread:
                types |= dict.fromkeys(unread, "text")
                continue
            _check_names(list(kinds))
            outputs = ", ".join(
                f"{table[name].alias}{_CASTS.get(kind, '')} AS {quoted(name)}"
                for name, kind in kinds.items()
            )
            query = f"SELECT {outputs} FROM {table.relation} ORDER BY pos"
            table.run(f"COPY ({query}) TO {literal(str(path))} (FORMAT parquet)")
            return


def _read(depot: Depot, period: str, delivery: Delivery, path: Path) -> None:
    members = tuple(File(str(delivery.folder / "files" / name), name) for name in delivery.files)
    files = Files(words.listing(delivery.files), members)
    try:
        if files.format != "Parquet" or any(file.packing or file.partition for file in members):
            _parse(depot, period, files, path)
            return
        for file in members:
            _check_names(columns.names(Path(file.path)))
        columns.join([Path(file.path) for file in members], path)
    except (SidecheckError, pa.ArrowException, duckdb.ConversionException) as error:
        raise Refused(first_line(error)) from None


def _check_names(names: list[str]) -> None:
    for name, count in Counter(map(str.lower, names)).items():
        if count > 1:
            raise Refused(f'Several columns have the name "{name}".')


def _tidy(depot: Depot, source: Path, path: Path) -> int:
    """Rename, and keep the last row of each key. Returns how many rows that dropped."""
    dataset, found = depot.dataset, columns.names(source)
    # pandas stores an index without a name under this one.
    kept = {n: dataset.rename.get(n, n) for n in found if not n.startswith("__index_level_")}
    _check_names(list(kept.values()))
    outputs = ", ".join(f"{quoted(old)} AS {quoted(new)}" for old, new in kept.items())
    query = f"SELECT {outputs} FROM {scan(source)}"
    key = [quoted(old) for old, new in kept.items() if new in dataset.key]
    if key and len(key) == len(dataset.key):
        last = f"SELECT max(file_row_number) FROM {scan(source)} GROUP BY {', '.join(key)}"
        keyless = " OR ".join(f"{column} IS NULL" for column in key)  # the gate counts these
        query += f" WHERE file_row_number IN ({last}) OR {keyless} ORDER BY file_row_number"
    with columns.connect(path.parent) as db:
        columns.save(db, query, path)
    return columns.rows(source) - columns.rows(path)


def _sql(file: Path, function: str, inputs: Inputs, path: Path) -> None:
    with columns.connect(path.parent) as db:
        for name, source in inputs.items():
            db.execute(f"CREATE VIEW {quoted(name)} AS FROM {scan(source)}")
        columns.save(db, reading.read_text(file), path)


def _pandas(file: Path, function: str, inputs: Inputs, path: Path) -> None:
    import pandas as pd

    exact = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype()}  # or a null makes floats
    tables = (parquet.read_table(source, partitioning=None) for source in inputs.values())
    frames = [table.to_pandas(types_mapper=exact.get) for table in tables]
    if (frame := runpy.run_path(str(file))[function](*frames)) is None:
        raise SidecheckError("it returned nothing. Return the frame.")
    names, table = to_arrow(frame)
    _check_names(names)
    parquet.write_table(pa.table(table.columns[:-1], names=names), draft := path.with_name("frame"))
    with columns.connect(path.parent) as db:  # for plain types, in place of categories and such
        columns.save(db, f"FROM {scan(draft)}", path)


def _spark(file: Path, function: str, inputs: Inputs, path: Path) -> None:
    """Staging is on this machine's disk, so the session is a local one."""
    require("pyspark", "spark")
    from pyspark.sql import SparkSession

    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {
        "spark.master": "local[*]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    }
    session = SparkSession.getActiveSession()
    session = session or SparkSession.builder.config(map=settings).getOrCreate()
    frames = [session.read.parquet(f"file://{source}") for source in inputs.values()]
    parts = path.with_name("parts")
    runpy.run_path(str(file))[function](*frames).write.parquet(f"file://{parts}")
    columns.join(sorted(parts.glob("*.parquet")), path)


_LANGUAGES: dict[str, Callable[[Path, str, Inputs, Path], None]] = {
    "sql": _sql,
    "pandas": _pandas,
    "spark": _spark,
}


def _apply(depot: Depot, code: Code, inputs: Inputs, path: Path) -> None:
    named = getattr(code, code.language)
    try:
        _LANGUAGES[code.language](depot.home / code.file, named.rpartition(":")[2], inputs, path)
    except Exception as error:  # the user's own code
        raise SidecheckError(f"{named}: {type(error).__name__}: {first_line(error)}") from error


def state(depot: Depot, period: str, path: Path) -> Path:
    """Write a dataset as it stood in a period."""
    batches = depot.as_of(period)
    if depot.dataset.to.mode != "append":
        usual = columns.widest(file for p, file in depot.batches().items() if p <= period)
        schema = columns.widest(batches.values(), usual)
        return columns.write(path, schema, columns.conformed(batches[max(batches)], schema))
    schema = columns.with_period(columns.widest(batches.values()))
    return columns.write(path, schema, columns.appended(batches, schema))


def transform(depot: Depot, period: str, delivery: Delivery) -> tuple[Path, int]:
    """The batch, in the scratch folder, and the number of duplicates that were dropped."""
    scratch, dataset = depot.scratch(), depot.dataset
    raw, tidy, made = (scratch / f"{name}.parquet" for name in ("raw", "tidy", "made"))
    if depot.parents:
        folder = emptied(scratch / "inputs")
        inputs = {p.name: state(p, period, folder / f"in_{p.name}.parquet") for p in depot.parents}
        _apply(depot, dataset.source, inputs, made)
        return made, 0
    _read(depot, period, delivery, raw)
    dropped = _tidy(depot, raw, tidy)
    if not dataset.transform:
        return tidy, dropped
    _apply(depot, dataset.transform, {depot.name: tidy}, made)
    given, returned = columns.rows(tidy), columns.rows(made)
    if given != returned and not dataset.transform.changes_rows:
        raise Refused(
            f"{dataset.transform.file} was given {words.count(given, 'row')} and returned "
            f"{returned:,}. If that is meant, add changes_rows: true to the transform."
        )
    return made, dropped
