"""A status for each contract and period, on a time axis that leaves no period out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import pairwise
from math import gcd

from sidecheck.incidents import Incident
from sidecheck.periods import DAYS, Calendar, Period, containing
from sidecheck.store.batches import Attempt, Span

COLUMNS = 36  # periods that fit a laptop's screen
WORST_FIRST = ("failed", "not checked", "late", "dismissed", "accepted", "passed", "no batch")
_FOR_A_RHYTHM = 4  # periods needed before the gaps between them count as regular
Statuses = dict[Period, str]  # a report's status, or "late", "dismissed" or "accepted"


@dataclass(frozen=True)
class Grid:
    periods: list[Period]
    rows: dict[str, list[str]]


def decided_periods(incidents: Iterable[Incident]) -> dict[datetime, str]:
    """How each failed period with no unresolved fault was decided, by the period's start."""
    standing, found = set[datetime](), dict[datetime, str]()
    for incident in incidents:
        for start, fault in incident.faults.items() if incident.status != "late" else ():
            if fault.standing:
                standing.add(start)
            elif fault.outcome in ("dismissed", "accepted") and found.get(start) != "dismissed":
                found[start] = fault.outcome
    return {start: outcome for start, outcome in found.items() if start not in standing}


def statuses(seen: Iterable[Attempt], incidents: Sequence[Incident], span: Span) -> Statuses:
    found: Statuses = {}
    for incident in incidents:
        if incident.status == "late" and not incident.has_ended:
            found |= {own.period: "late" for own in incident.standing if span.holds(own.period)}
    decided = decided_periods(incidents)
    for batch in seen:
        is_bad = batch.status != "passed"
        found[batch.period] = decided.get(batch.period.start, batch.status) if is_bad else "passed"
    return found


def _step(known: Sequence[Period]) -> timedelta:
    """The step from one period back to the previous one.

    A feed may come every 15 minutes, or every 6 hours.
    """
    days = DAYS[known[-1].every]
    if days > 7:  # months differ in length
        return timedelta(days=1)
    gaps = [int((b.start - a.start).total_seconds()) for a, b in pairwise(known)]
    rhythm = gcd(*gaps) if len(known) >= _FOR_A_RHYTHM else 0
    return max(timedelta(days=days), timedelta(seconds=rhythm))


def columns(periods: Iterable[Period], most: int) -> list[Period]:
    """The last `most` periods, including those in between that have no batch."""
    known = sorted({period.start: period for period in periods}.values())
    if not known:
        return []
    step, every = _step(known), known[-1].every
    filled = [known.pop()]
    while known and len(filled) < most:
        between = containing(filled[-1].start - step, every)
        filled.append(between if between.start >= known[-1].end else known.pop())
    return filled[::-1]


def grid(rows: Mapping[str, Statuses], most: int = COLUMNS) -> Grid:
    periods, cells = columns((period for own in rows.values() for period in own), most), {}
    for name, own in rows.items():
        by_start = {period.start: status for period, status in own.items()}
        cells[name] = [by_start.get(period.start, "no batch") for period in periods]
    return Grid(periods, cells)


def grids(rows: Mapping[str, Statuses], most: int = COLUMNS) -> Iterator[Grid]:
    """A grid for each cadence. Contracts that ended before a grid begins get another grid."""
    last = {name: max(own) for name, own in rows.items() if own}
    while last:
        newest = max(last.values())
        alike = [name for name in last if last[name].every == newest.every]
        found = grid({name: rows[name] for name in alike}, most)
        shown = [name for name in alike if last[name].start >= found.periods[0].start]
        yield found if shown == alike else grid({name: rows[name] for name in shown}, most)
        last = {name: period for name, period in last.items() if name not in shown}


def closures(calendar: Calendar, first: Period, last: Period) -> dict[Period, str]:
    """Each holiday or closed day from one period to another, with its name."""
    found, day = {}, Period(datetime.combine(first.start, time()), "day")
    while day.start < last.end and (calendar.holidays or calendar.closed):
        if name := calendar.closure(day.start.date()):
            found[day] = name
        day = day.following
    return found


def closure(calendar: Calendar, period: Period) -> str:
    """The names of a period's closed days.

    A period longer than a week must be mostly closed, since nearly every month has a holiday.
    """
    days = closures(calendar, period, period)
    if period.days > 7 and len(days) < period.days / 2:
        return ""
    return ", ".join(dict.fromkeys(days.values()))
