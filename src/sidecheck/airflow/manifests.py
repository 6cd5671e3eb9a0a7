"""A manifest records a stage's files as it left them, so that a later check can tell if they changed.

It is made in a callback. Airflow runs those apart from the task's state, and only logs their
errors, so nothing here can fail a stage.
"""

import hashlib
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

from airflow.sdk.log import mask_secret

from sidecheck.airflow import runs, templates
from sidecheck.airflow.watches import Returned, Watch
from sidecheck.errors import SidecheckError, mask

_LISTING_SECONDS = 5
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
    from sidecheck.sources.stores import connection_of, open_store

    found: dict[str, str] = {}
    reachable = []
    for place in places:
        with suppress(Exception):
            # open it here, since Airflow 3.1 serves connections to only one thread
            if connection_of(place) is not None:
                open_store(place)
            reachable.append(place)

    def list_all() -> None:
        for place in reachable:
            with suppress(Exception):  # reading the batch will report the error
                found[digest(place)] = _version(place, since)

    lister = Thread(target=list_all, daemon=True)
    lister.start()
    lister.join(seconds)
    return dict(found)


def pulled(ti: Any, source: Returned, **where: Any) -> list[Any]:
    """Every value that the tasks pushed to XCom, with lists flattened."""
    values = ti.xcom_pull(task_ids=list(source.tasks), key=source.key, **where)
    parts = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [item for part in parts for item in part if item is not None]


def paths(values: Sequence[Any]) -> list[str]:
    from sidecheck.sources.stores import as_text

    return [str(value) for value in map(as_text, values) if isinstance(value, str | os.PathLike)]


def _contracts_path(watch: Watch, context: Any) -> list[str]:
    """The path of this run's batch in the contract's own source, if that source is files."""
    from sidecheck import periods
    from sidecheck.project import Project

    project = Project(watch.project)
    header = project.header(watch.contract)
    if not (header.source and header.source.path):
        return []
    period = periods.parse(runs.period_for(watch, context), header.every, header.calendar.zone)
    return paths([header.source.batch(period, project.folder)])


def _places(watch: Watch, context: Any) -> list[str]:
    ti, source = context["ti"], watch.source
    with suppress(SidecheckError):  # the check will report the error
        if isinstance(source, str):
            return [templates.render(source, context)]
        is_default = isinstance(source, Returned) and source.is_default
        if is_default and (own := _contracts_path(watch, context)):
            return own
    if not isinstance(source, Returned):
        return []
    if ti.task_id in source.tasks:
        return paths(pulled(ti, Returned((ti.task_id,), source.key), map_indexes=[ti.map_index]))
    return paths(pulled(ti, source))


@dataclass(frozen=True)
class ManifestCallback:
    watch: Watch
    isolated: bool

    def __call__(self, context: Any) -> None:
        watch, ti = self.watch, context["ti"]
        if watch.before and ti.xcom_pull(ti.task_id, key=watch.id, map_indexes=ti.map_index):
            return  # a deferred task has resumed
        places = _places(watch, context)
        ended = None if watch.before or not ti.end_date else ti.end_date.timestamp()
        manifest = {
            "at": ended or time.time(),
            "versions": versions(places, ended, _LISTING_SECONDS),
        }
        manifest["masked"] = [mask(place) for place in places if mask(place) != place]
        if self.isolated:
            manifest["facts"] = runs.facts_of(watch, context, shared=True)
        ti.xcom_push(watch.id, manifest)


def mask_alike(manifest: dict[str, Any], places: Sequence[str]) -> None:
    """Mask the secrets in a stage's paths here too. Only the stage's process knew them as secrets."""
    for masked in manifest["masked"]:
        pattern = "(.+)".join(map(re.escape, masked.split("***")))
        for found in filter(None, (re.fullmatch(pattern, place) for place in places)):
            mask_secret(list(found.groups()))


def states(ti: Any, watch: Watch, run: str) -> list[str | None]:
    found = ti.get_task_states(dag_id=watch.dag, task_ids=list(watch.stages), run_ids=[run])
    return list(found.get(run, {}).values())


def collect(ti: Any, watch: Watch, run: str) -> list[dict[str, Any]]:
    """The manifests of a run's stages, or none while a task that succeeded has yet to push its own.

    The last one counts: it is from the last task to end or, for an input, from the first to start.
    """
    found = states(ti, watch, run)
    if all(state in _NOT_STARTED for state in found):
        return []  # any manifest is from before the stage was cleared
    manifests = pulled(ti, Returned(watch.stages, watch.id), dag_id=watch.dag, run_id=run)
    if not watch.before and len(manifests) < found.count("success"):
        return []
    return sorted(manifests, key=lambda manifest: manifest["at"], reverse=watch.before)
