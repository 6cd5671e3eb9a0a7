"""Step 4: make the target show the archive. This can be repeated, from wherever it was cut off."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sidecheck.errors import SidecheckError
from sidecheck.pipelines import columns, history, tables
from sidecheck.pipelines.depot import Depot, note, replacing

Periods = list[str] | None  # None stands for all
Rows = Callable[[Periods], Iterator[Any]]


def _folder(depot: Depot) -> Path:
    return depot.home / Path(depot.dataset.to.parquet or "").expanduser()


def claim(depot: Depot) -> None:
    """Never write over data that this dataset did not put there."""
    to, claims = depot.dataset.to, depot.folder / "targets.json"
    place = to.parquet or f"{to.connection}#{to.table}"
    owned = json.loads(claims.read_text()) if claims.exists() else []
    if place in owned:
        return
    if any(_folder(depot).glob("*.parquet")) if to.parquet else tables.exists(depot):
        raise SidecheckError(
            f"{place} holds data that {depot.name} did not publish from the project "
            f"{depot.project}. Name the right project or another target, or move the data away."
        )
    note(claims, [*owned, place])


def _content(depot: Depot, schema: Any, changed: Periods) -> tuple[Any, Rows, Periods]:
    """The target's columns, a way to get its rows, and the periods whose rows are to be written."""
    batches, mode = depot.batches(), depot.dataset.to.mode
    if mode == "append":
        dated = columns.with_period(schema)

        def added(periods: Periods) -> Iterator[Any]:
            return columns.appended({p: batches[p] for p in periods or batches}, dated)

        return dated, added, changed
    if mode == "replace":
        path, changed = batches[max(batches)], None
    else:
        path, changed = history.update(depot, schema, min(changed) if changed else None)
    own = columns.widest([path], schema)

    def rows(periods: Periods) -> Iterator[Any]:
        for chunk in columns.conformed(path, own):
            yield (
                chunk.filter(pc.is_in(chunk[columns.PERIOD], pa.array(periods)))
                if periods
                else chunk
            )

    return own, rows, changed


def _to_parquet(depot: Depot, schema: Any, rows: Rows, changed: Periods) -> None:
    """What must change together is one file, since only one can be swapped at a time."""
    folder = _folder(depot)
    files: dict[Path, Periods] = {folder / "data.parquet": None}
    if depot.dataset.to.mode == "append":
        files = {folder / f"{period}.parquet": [period] for period in depot.batches()}
    for path, periods in files.items():
        if not (periods and changed) or periods[0] in changed or not path.exists():
            with replacing(path) as draft:
                columns.write(draft, schema, rows(periods))
    for path in folder.glob("*.parquet"):  # what another mode has left
        if path not in files and (path.stem == "data" or depot.batch(path.stem).exists()):
            path.unlink()


def publish(depot: Depot, whole: bool = False) -> None:
    batches, shown = depot.batches(), depot.folder / "published.json"
    pending = list(depot.folder.glob("pending/[0-9]*"))
    schema = columns.widest(batches.values())
    form = [depot.dataset.to.model_dump(), depot.dataset.key, [str(field) for field in schema]]
    changed: Periods = [mark.name for mark in pending if mark.name in batches] or None
    if whole or not shown.exists() or json.loads(shown.read_text()) != form:
        shown.unlink(missing_ok=True)
        changed = None
    write = _to_parquet if depot.dataset.to.parquet else tables.upload
    write(depot, *_content(depot, schema, changed))
    note(shown, form)
    for mark in pending:
        mark.unlink()
