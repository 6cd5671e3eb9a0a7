"""Find the contracts that a run can skip, without loading any of them.

Most runs find most tables as the last run left them. Parsing a contract and its baseline takes far
longer than seeing that, so this compares the last look with digests of the files and the markers.
"""

from collections.abc import Iterator, Mapping, Sequence

from sidecheck.detection.history import memory
from sidecheck.engines import changes
from sidecheck.periods import Period, Schedule
from sidecheck.project import Project, headers
from sidecheck.store import batches
from sidecheck.store.batches import Attempt
from sidecheck.store.looks import Look
from sidecheck.warehouse import digests


def _is_caught_up(look: Look, attempts: Sequence[Attempt], last: Period, is_snapshot: bool) -> bool:
    """Whether every period up to the last has been dealt with. One that was unreadable has not."""
    if look.through is None or look.through < last.end:
        return False
    if is_snapshot and attempts[-1].period < last:
        return False
    return all(attempt.rows is not None for attempt in attempts)


def _caught_up(
    project: Project, looks: Mapping[str, Look], until: Period | None
) -> Iterator[tuple[str, Period]]:
    """Each contract that has no period left to check, with its last period."""
    recent = batches.recent(project.store, looks, most=memory("hour"))
    for name, look in looks.items():
        header, attempts = headers.of(project.store, name), recent[name]
        if attempts and look.marker and look.context:
            newest = attempts[-1].period
            last = Schedule(newest.every, header.calendar, newest.start.weekday()).last_ended(until)
            if _is_caught_up(look, attempts, last, header.is_snapshot):
                yield name, last


def unchanged(project: Project, looks: Mapping[str, Look], until: Period | None) -> set[str]:
    """The contracts for which nothing is due. `looks` are of those whose files have not changed."""
    lasts, found = dict(_caught_up(project, looks, until)), set()
    related = [other for name in lasts for other in looks[name].related]
    markers = digests.markers(project, [*lasts, *related])
    for name, last in lasts.items():
        look, marker = looks[name], markers.get(name)
        is_unwritten = marker is not None and changes.digest(marker, last) == look.marker
        if is_unwritten and digests.of_context(look, markers) == look.context:
            found.add(name)
    return found
