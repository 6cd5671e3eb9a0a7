"""Step 2: from a raw delivery, or from other datasets, to a batch in staging."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from sidecheck.measures.measure import quoted
from sidecheck.pipelines import parquet_files, user_code
from sidecheck.pipelines.delivery_checks import DeliveryChecks
from sidecheck.pipelines.delivery_reader import DeliveryReader, check_names
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.parquet_files import scan
from sidecheck.pipelines.refusals import Refused
from sidecheck.pipelines.shapes import Precedents, Shape
from sidecheck.pipelines.storage import RawDelivery, emptied
from sidecheck.reports import words

# Corrections repeat a few keys. If more than this share of rows would be dropped, the key is wrong.
MOST_DROPPED = 0.2
_NUMBER_OR_TIME = r"[-+ ]*\d[-+\d.,:/ TZeE]*"
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Transformed:
    batch: Path  # in the scratch folder
    shape: Shape | None = None  # the delivery's shape; None for a derived dataset
    dropped: int = 0  # rows that share their key with a later one
    differing: int = 0  # dropped rows whose values differ from the row that was kept
    untyped: Sequence[str] = ()  # new columns that look like numbers or times, and stay text


def _read(
    job: Job, period: str, delivery: RawDelivery, precedents: Precedents, path: Path
) -> Shape:
    established = precedents.kinds(period, delivery)
    reader = DeliveryReader(job, period, delivery, established)
    loaded = reader.load(path.with_name("cells.parquet"))
    if delivery.marked("published"):
        reader.convert(loaded, path)
        return Shape(parquet_files.kinds(path), reader.rows)
    checks = DeliveryChecks(job, period, delivery, dict(sorted(precedents.shapes.items())))
    checks.check_columns(parquet_files.names(loaded.path), reader.contract_names)
    checks.check_rows(reader.rows, loaded.path)
    reader.convert(loaded, path)
    shape = Shape(parquet_files.kinds(path), reader.rows)
    checks.check_types(shape.kinds, established)
    return shape


def _numbers_as_text(path: Path, names: list[str]) -> list[str]:
    """The columns of text that a user may expect to be numbers or times."""
    if not names:
        return []
    matches = [f"regexp_full_match({quoted(name)}::VARCHAR, '{_NUMBER_OR_TIME}')" for name in names]
    shares = [f"avg({match}::INT) > 0.5" for match in matches]
    query = f"SELECT {', '.join(shares)} FROM (FROM {scan(path)} LIMIT {_SAMPLE_ROWS})"
    with parquet_files.connect(path.parent) as db:
        return list(compress(names, db.execute(query).fetchall()[0]))


def _tidy(job: Job, source: Path, path: Path) -> tuple[int, int]:
    """Rename, and keep the last row of each key. Returns the rows dropped, and those that differ."""
    dataset = job.dataset
    names = [dataset.rename.get(name, name) for name in parquet_files.names(source)]
    check_names(names)
    aliases = {name: f"c{index}" for index, name in enumerate(names)}
    rows = f"{scan(source)} AS f({', '.join(aliases.values())})"
    outputs = ", ".join(f"{alias} AS {quoted(name)}" for name, alias in aliases.items())
    query = f"SELECT {outputs} FROM {rows}"
    if dataset.key and set(dataset.key) <= set(names):  # the gate will refuse a missing or null key
        key = [f"f.{aliases[name]}" for name in dataset.key]
        keyless = " OR ".join(f"{column} IS NULL" for column in key)
        last = f"SELECT max(file_row_number) FROM {rows} GROUP BY {', '.join(key)}"
        query += f" WHERE f.file_row_number IN ({last}) OR {keyless} ORDER BY f.file_row_number"
    with parquet_files.connect(path.parent) as db:
        parquet_files.save(db, query, path)
        dropped = parquet_files.rows(source) - parquet_files.rows(path)
        if not dropped:
            return 0, 0
        lost = f"SELECT count(*) FROM (FROM {rows} EXCEPT FROM {scan(path)})"
        return dropped, db.execute(lost).fetchall()[0][0]


def _check_dropped(job: Job, differing: int, kept: int) -> None:
    distinct = kept + differing
    if differing > max(MOST_DROPPED * distinct, 1) and "duplicates" not in job.dataset.allow:
        raise Refused(
            f"The key ({', '.join(job.dataset.key)}) would drop {differing:,} of {distinct:,} "
            "different rows. Mend the key, or add allow: [duplicates] to the dataset."
        )


def state(job: Job, period: str, path: Path) -> Path:
    """Write a dataset as it stood in a period."""
    batches = job.as_of(period)
    if job.dataset.to.mode == "append":
        schema = parquet_files.with_period(parquet_files.widest(batches.values()))
        return parquet_files.write(path, schema, parquet_files.appended(batches, schema))
    usual = parquet_files.widest(file for p, file in job.kept.batches().items() if p <= period)
    schema = parquet_files.widest(batches.values(), usual)
    return parquet_files.write(path, schema, parquet_files.conformed(batches[max(batches)], schema))


def derive(job: Job, period: str, scratch: Path) -> Transformed:
    folder, made = emptied(scratch / "inputs"), scratch / "made.parquet"
    inputs = {p.name: state(p, period, folder / f"in_{p.name}.parquet") for p in job.parents}
    user_code.run(job.home, job.dataset.source, inputs, made)
    return Transformed(made)


def transform(
    job: Job, period: str, delivery: RawDelivery, precedents: Precedents, scratch: Path
) -> Transformed:
    code = job.dataset.transform
    raw, tidy, made = (scratch / f"{name}.parquet" for name in ("raw", "tidy", "made"))
    shape = _read(job, period, delivery, precedents, raw)
    known = {**precedents.kinds(period, delivery), **job.dataset.source.types}
    new_texts = [
        name for name, kind in shape.kinds.items() if kind == "text" and not known.get(name)
    ]
    untyped = _numbers_as_text(raw, new_texts)
    dropped, differing = _tidy(job, raw, tidy)
    given = parquet_files.rows(tidy)
    _check_dropped(job, differing, given)
    if not code:
        return Transformed(tidy, shape, dropped, differing, untyped)
    user_code.run(job.home, code, {job.name: tidy}, made)
    returned = parquet_files.rows(made)
    if given != returned and not code.changes_rows:
        raise Refused(
            f"{code.file} was given {words.count(given, 'row')} and returned "
            f"{returned:,}. If that is meant, add changes_rows: true to the transform."
        )
    return Transformed(made, shape, dropped, differing, untyped)
