"""Step 4: write the batches to the target. This is safe to repeat after an interruption."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sidecheck.errors import SidecheckError
from sidecheck.pipelines import change_log, parquet_files, table_target
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.storage import RawDelivery, read_json, replacing, write_json
from sidecheck.pipelines.table_target import Content, Periods


def _folder(job: Job) -> Path:
    return job.home / Path(job.dataset.to.parquet or "").expanduser()


def _pending(job: Job) -> list[Path]:
    return sorted(job.kept.folder.glob("pending/[0-9]*"))


def _claim(job: Job) -> None:
    """Never write over data that this dataset did not put there."""
    to, claims = job.dataset.to, job.kept.folder / "targets.json"
    owned = read_json(claims, [])
    if to.place in owned:
        return
    holds_data = any(_folder(job).glob("*.parquet")) if to.parquet else table_target.exists(job)
    if holds_data:
        raise SidecheckError(
            f"{to.place} holds data that {job.name} did not publish from the project "
            f"{job.project}. Name the right project or another target, or move the data away."
        )
    write_json(claims, [*owned, to.place])


def _appended(batches: Mapping[str, Path], schema: Any, changed: Periods) -> Content:
    dated = parquet_files.with_period(schema)

    def rows(periods: Periods) -> Iterator[Any]:
        chosen = {p: batch for p, batch in batches.items() if periods is None or p in periods}
        return parquet_files.appended(chosen, dated)

    return Content(dated, rows, changed)


def _one_file(path: Path, schema: Any, changed: Periods) -> Content:
    own = parquet_files.widest([path], schema)

    def rows(periods: Periods) -> Iterator[Any]:
        for chunk in parquet_files.conformed(path, own):
            if periods is None:
                yield chunk
            else:
                yield chunk.filter(pc.is_in(chunk[parquet_files.PERIOD], pa.array(periods)))

    return Content(own, rows, changed)


def _to_parquet(job: Job, content: Content, periods: list[str]) -> None:
    """Write the target's files.

    Rows that must change together share a file, which is swapped atomically.
    """
    folder = _folder(job)
    files: dict[Path, Periods] = {folder / "data.parquet": None}
    if job.dataset.to.mode == "append":
        files = {folder / f"{period}.parquet": [period] for period in periods}
    for path, own in files.items():
        is_current = own and content.changed and own[0] not in content.changed and path.exists()
        if not is_current:
            with replacing(path) as draft:
                parquet_files.write(draft, content.schema, content.rows(own))
    for path in folder.glob("*.parquet"):  # remove what another mode or a crashed run left
        if path not in files and (path.stem == "data" or job.kept.received(path.stem)):
            path.unlink()


def publish(
    job: Job, new: Mapping[str, Path], deliveries: Mapping[str, RawDelivery], whole: bool = False
) -> None:
    """Write the archived batches and the `new` ones to the target.

    Call `finish` once the new ones have been archived too.
    """
    _claim(job)
    batches = dict(sorted({**job.kept.batches(), **new}.items()))
    to, shown = job.dataset.to, job.kept.folder / "published.json"
    schema = parquet_files.widest(batches.values())
    form = [to.model_dump(), job.dataset.key, [str(field) for field in schema]]
    is_new_form = whole or read_json(shown) != form
    # check first, since a folder is rewritten file by file
    if is_new_form and to.mode != "replace":
        parquet_files.check_casts(batches.values(), schema)
    for period in new:
        write_json(job.kept.folder / "pending" / period)
    changed: Periods = [mark.name for mark in _pending(job)]
    if is_new_form:
        shown.unlink(missing_ok=True)
        changed = None
    if to.mode == "append":
        content = _appended(batches, schema, changed)
    elif to.mode == "replace":
        content = _one_file(batches[max(batches)], schema, None)
    else:
        log, changed = change_log.update(job, batches, deliveries, schema, changed)
        content = _one_file(log, schema, changed)
    if to.parquet:
        _to_parquet(job, content, list(batches))
    else:
        table_target.upload(job, content)
    write_json(shown, form)


def finish(job: Job) -> None:
    for mark in _pending(job):
        mark.unlink()


def repair(job: Job) -> None:
    """Bring the target back in line with the archive, after a run that died or failed."""
    if _pending(job) and job.kept.batches():
        publish(job, {}, {})
        finish(job)
