"""A stage's note of its files as it left them, by which a later check knows them again.

The note is made in a callback. Airflow runs those apart from the task's state, and only logs their
errors, so nothing here can fail a stage.
"""

import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

from sidecheck.airflow import runs
from sidecheck.airflow.watches import Returned, Watch
from sidecheck.errors import SidecheckError, mask

_LISTING_SECONDS = 5
_WAIT_SECONDS = 25  # Airflow ends a task's callbacks after 20
_NOT_STARTED = (None, "scheduled", "queued", "skipped", "upstream_failed", "removed")


def digest(text: object) -> str:
    return hashlib.sha256(str(text).encode(errors="replace")).hexdigest()[:16]


def _version(place: str, since: float | None) -> str:
    from sidecheck.sources import find

    try:
        files = find(place).members
    except SidecheckError:
        if "://" in place:
            raise  # an object store may only have been out of reach
        return "absent"
    if files[0].system:
        marks: list[list[Any]] = [[file.size, file.version] for file in files]
    else:
        found = (Path(file.path).stat() for file in files)
        marks = [[status.st_size, status.st_mtime] for status in found]
        if since and any(since < modified <= time.time() for _, modified in marks):
            return "already changed"
    return digest([[file.path for file in files], marks])


def versions(
    places: Sequence[str], since: float | None = None, seconds: float | None = None
) -> dict[str, str]:
    """A digest of the names, sizes and times at each place that could be listed in time."""
    found: dict[str, str] = {}

    def list_all() -> None:
        for place in places:
            with suppress(Exception):  # reading the batch will name the cause
                found[digest(place)] = _version(place, since)

    lister = Thread(target=list_all, daemon=True)
    lister.start()
    lister.join(seconds)
    return dict(found)


def pulled(ti: Any, source: Returned, **where: Any) -> list[Any]:
    """Every value that the tasks pushed, with lists taken apart."""
    values = ti.xcom_pull(task_ids=list(source.tasks), key=source.key, **where)
    parts = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [item for part in parts for item in part if item is not None]


def paths(values: Sequence[Any]) -> list[str]:
    return [str(value) for value in values if isinstance(value, str | os.PathLike)]


@dataclass(frozen=True)
class Stamper:
    watch: Watch
    isolated: bool

    def __call__(self, context: Any) -> None:
        watch, ti, source = self.watch, context["ti"], self.watch.source
        if watch.before and ti.xcom_pull(ti.task_id, key=watch.id, map_indexes=ti.map_index):
            return  # a deferred task has resumed
        places = []
        if isinstance(source, Returned) and ti.task_id in source.tasks:
            own = Returned((ti.task_id,), source.key)
            places = paths(pulled(ti, own, map_indexes=[ti.map_index]))
        elif isinstance(source, Returned):
            places = paths(pulled(ti, source))
        elif isinstance(source, str):
            with suppress(SidecheckError):
                places = [runs.render(watch, context).get(source, source)]
        ended = None if watch.before or not ti.end_date else ti.end_date.timestamp()
        stamp = {"at": ended or time.time(), "versions": versions(places, ended, _LISTING_SECONDS)}
        if self.isolated:
            stamp |= {"facts": _without_secrets(runs.facts_of(watch, context))}
            stamp |= {"stages": list(watch.stages)}
        ti.xcom_push(watch.id, stamp)


def _without_secrets(facts: runs.Facts) -> runs.Facts:
    from airflow.providers.common.compat.sdk import redact

    if any(text != mask(str(redact(text))) for text in facts["rendered"].values()):
        facts["rendered"] = {}
        facts["problem"] = (
            "The source's template yields a secret, which must not pass through XCom to the "
            "companion DAG. Keep it in a connection or in the environment."
        )
    return facts


def states(ti: Any, watch: Watch, run: str) -> list[str | None]:
    found = ti.get_task_states(dag_id=watch.dag, task_ids=list(watch.stages), run_ids=[run])
    return list(found.get(run, {}).values())


def collect(ti: Any, watch: Watch, run: str) -> list[dict[str, Any]]:
    """The stamps of a run's stages, which come just after their success. The last one counts:
    it is from the last task to end or, for an input, from the first to start."""
    if not watch.stamped:
        return []
    found = states(ti, watch, run)
    if all(state in _NOT_STARTED for state in found):
        return []  # any stamp is from before the stage was cleared
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        stamps = pulled(ti, Returned(watch.stages, watch.id), dag_id=watch.dag, run_id=run)
        if watch.before or len(stamps) >= found.count("success") or time.monotonic() > deadline:
            return sorted(stamps, key=lambda stamp: stamp["at"], reverse=watch.before)
        time.sleep(0.5)
