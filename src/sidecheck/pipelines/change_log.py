"""The changes from each batch to the next, in the order of their periods."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection as Connection

from sidecheck.measures.measure import quoted
from sidecheck.pipelines import parquet_files
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.parquet_files import scan
from sidecheck.pipelines.storage import RawDelivery, replacing

MARKS = ("_hash", "_change", "_delivery", parquet_files.PERIOD, "_ingested_at")


def _hash(schema: Any) -> str:
    """SQL for a hash of a row's values by name, which ignores column order and empty columns."""
    parts = []
    for field in sorted(schema, key=lambda field: field.name.lower()):
        text = f"CAST(b.{quoted(field.name)} AS VARCHAR)"
        if str(field.type).startswith(("double", "float", "decimal")):  # hash 5.0 like 5
            text = rf"regexp_replace({text}, '(\.\d*[1-9])0+$|\.0+$', '\1')"
        parts.append(f"'{field.name.lower().encode().hex()}:' || length({text}) || ':' || {text}")
    return f"md5(concat_ws(',', {', '.join(parts)}))"


def _add(
    db: Connection, job: Job, schema: Any, own: set[str], seen: set[str], marks: list[Any]
) -> None:
    """Add to `log` how `batch`, whose columns are `own`, differs from the current rows."""
    key = [quoted(name) for name in job.dataset.key]
    same = " AND ".join(f"b.{name} = s.{name}" for name in key)
    db.execute(
        f"CREATE OR REPLACE TABLE standing AS FROM log QUALIFY _change <> 'deleted' "
        f"AND _delivery = max(_delivery) OVER (PARTITION BY {', '.join(key)})"
    )
    compared = [quoted(name) for name in schema.names if name.lower() in own & seen]
    differs = " OR ".join(f"b.{name} IS DISTINCT FROM s.{name}" for name in compared) or "true"
    # A new column does not count as a change. Its values are filled into the current row.
    if new := [quoted(name) for name in schema.names if name.lower() in own - seen]:
        stands = " AND ".join(f"log.{name} = s.{name}" for name in (*key, "_delivery"))
        db.execute(
            f"UPDATE log SET {', '.join(f'{name} = b.{name}' for name in new)} "
            f"FROM batch b, standing s WHERE {same} AND {stands} AND NOT ({differs})"
        )
    db.execute(
        f"INSERT INTO log SELECT b.*, {_hash(schema)}, "
        f"CASE WHEN s._change IS NULL THEN 'created' ELSE 'updated' END, $1, $2, $3 "
        f"FROM batch b LEFT JOIN standing s ON {same} WHERE s._change IS NULL OR {differs}",
        marks,
    )
    db.execute(
        f"INSERT INTO log SELECT s.* EXCLUDE ({', '.join(MARKS[1:])}), 'deleted', $1, $2, $3 "
        f"FROM standing s ANTI JOIN batch b ON {same}",
        marks,
    )


def update(
    job: Job,
    batches: Mapping[str, Path],
    deliveries: Mapping[str, RawDelivery],
    schema: Any,
    changed: list[str] | None,
) -> tuple[Path, list[str] | None]:
    """Rebuild the log from the first period that changed.

    Returns its file and the periods rewritten. None stands for all periods, in `changed` and in the
    result. `deliveries` are those not yet archived.
    """
    path = job.kept.folder / "history.parquet"
    columns = {p: set(map(str.lower, parquet_files.names(file))) for p, file in batches.items()}
    since = min(changed or [""])
    seen = {name for period in batches if period < since for name in columns[period]}
    if len(seen) < len(schema) or not path.exists():  # a new column is also added to earlier rows
        since, seen = "", set()
    with job.kept.scratch() as scratch, parquet_files.connect(scratch) as db:
        no_rows = scan(parquet_files.write(scratch / "none", schema, []))
        db.execute(
            "CREATE TABLE log AS SELECT *, '' AS _hash, '' AS _change, 0::BIGINT AS _delivery, "
            f"'' AS _period, now() AS _ingested_at FROM {no_rows}"
        )
        if since:
            db.execute(f"INSERT INTO log FROM {scan(path)} WHERE _period < ?", [since])
        for number, period in enumerate(batches, 1):
            if period < since:
                continue
            rows = parquet_files.conformed(batches[period], schema)
            batch = parquet_files.write(scratch / str(number), schema, rows)
            db.execute(f"CREATE OR REPLACE VIEW batch AS FROM {scan(batch)}")
            delivery = deliveries.get(period) or job.kept.delivery(period)
            marks = [number, period, delivery.taken_at.isoformat()]
            _add(db, job, schema, columns[period], seen, marks)
            seen |= columns[period]
            batch.unlink()
        order = ", ".join(map(quoted, ["_delivery", *job.dataset.key]))
        with replacing(path) as draft:
            parquet_files.save(db, f"FROM log ORDER BY {order}", draft)
    if not changed or not since:
        return path, None
    return path, sorted({*changed, *(period for period in batches if period >= since)})
