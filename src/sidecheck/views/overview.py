"""Many contracts at a glance: what needs attention, a status for each period, and scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import get_args

import sqlalchemy as sa

from sidecheck import periods
from sidecheck.incidents import Incident, incidents
from sidecheck.periods import Period
from sidecheck.reports import Dimension
from sidecheck.store import batches, reports
from sidecheck.store.batches import Attempt, Entry, Span
from sidecheck.store.database import Store
from sidecheck.store.tables import findings

_LATE_COLUMNS = 7  # a feed that stopped long ago must not push its last batches out of sight
_RULES: dict[str, dict[str, Counter[str]]] = {}  # by store and version, which never changes


@dataclass(frozen=True)
class Grid:
    """The contracts of one pipeline that have one cadence."""

    pipeline: str | None
    periods: list[Period]
    rows: dict[str, list[str]]  # a report's status, "late" or "no batch"


@dataclass(frozen=True)
class Score:
    good: int
    batches: int


@dataclass(frozen=True)
class Board:
    open: list[Incident]  # those that fail now first, and then the newest
    closed: list[Incident]
    grids: list[Grid]  # those that need attention first
    scores: dict[Dimension, Score]


def is_late(incident: Incident) -> bool:
    return incident.status == "late"


def _columns(known: Sequence[Period], most: int) -> list[Period]:
    """The last periods, with those between them for which nothing came."""
    if len(known) < 3:
        return list(known)
    every = min((period.every for period in known), key=periods.DAYS.__getitem__)
    step = median_low(later.start - earlier.start for earlier, later in pairwise(known))
    slack = timedelta(days=5 if periods.DAYS[every] > 7 else 0)  # months differ in length
    filled = [known[0]]
    for period in known[1:]:
        for _ in range(_LATE_COLUMNS):
            between = periods.containing(filled[-1].start + step + slack, every)
            if not filled[-1].start < between.start < period.start:
                break
            filled.append(between)
        filled.append(period)
    return filled[-most:]


def grid(
    pipeline: str | None,
    seen: Mapping[str, Sequence[Attempt]],
    late: Mapping[str, Sequence[Period]],
    most: int,
) -> Grid:
    statuses: dict[str, dict[datetime, str]] = {}
    for name, own in seen.items():
        statuses[name] = {period.start: "late" for period in late.get(name, ())}
        statuses[name].update((batch.period.start, batch.status) for batch in own)
    known = {p.start: p for name in seen for p in late.get(name, ())[:_LATE_COLUMNS]}
    known |= {batch.period.start: batch.period for own in seen.values() for batch in own}
    columns = _columns(sorted(known.values()), most)
    rows = {n: [own.get(p.start, "no batch") for p in columns] for n, own in statuses.items()}
    return Grid(pipeline, columns, rows)


def overdue(found: Sequence[Incident], span: Span) -> dict[str, list[Period]]:
    missing: dict[str, list[Period]] = defaultdict(list)
    for incident in found:
        if is_late(incident) and not incident.has_ended:
            due = (fault.period for fault in incident.standing)
            missing[incident.contract] += [p for p in due if span.since <= p.start < span.until]
    return dict(missing)


def _rules(store: Store, checked: Sequence[Attempt]) -> dict[str, Counter[str]]:
    """How many rules each contract version has in each dimension."""
    known = _RULES.setdefault(repr(store), {})
    samples = {batch.version: batch.id for batch in checked}
    for version in samples.keys() - known.keys():
        report = reports.by_id(store, samples[version]).report
        known[version] = Counter(found.dimension for found in report.findings)
    return known


def _scores(store: Store, shown: Sequence[Attempt], late: int) -> dict[Dimension, Score]:
    """Of the batches in which any rule of a dimension ran, those in which none of them failed."""
    checked = [batch for batch in shown if batch.status != "not checked"]
    # Written into the query, since there may be more ids than a driver takes parameters.
    ids = sa.bindparam(
        "ids", [batch.id for batch in checked], sa.Integer, expanding=True, literal_execute=True
    )
    key = findings.c["report", "dimension", "status"]
    query = sa.select(*key, sa.func.count()).where(findings.c.report.in_(ids)).group_by(*key)
    with store.transaction() as db:
        counts = Counter({(row[0], row[1], row[2]): row[3] for row in db.execute(query)})
    rules = _rules(store, checked)
    broken = {(id_, name) for id_, name, status in counts if status == "failed"}
    judged = broken | {
        (batch.id, name)
        for batch in checked
        for name, n in rules.get(batch.version, Counter()).items()
        if n > counts[batch.id, name, "not checked"]
    }
    total, bad = (Counter(name for _, name in pairs) for pairs in (judged, broken))
    absent = Counter(timeliness=late, completeness=len(shown) - len(checked))
    return {d: Score(total[d] - bad[d], total[d] + absent[d]) for d in get_args(Dimension)}


def board(store: Store, entries: Sequence[Entry], span: Span, most: int) -> Board:
    """`span` narrows the grids, the scores and the closed incidents. What is open always shows."""
    chosen = {entry.name: entry for entry in entries}
    found = [incident for incident in incidents(store) if incident.contract in chosen]
    found.sort(key=lambda incident: (incident.periods[-1], incident.opened), reverse=True)
    seen, late = batches.recent(store, chosen, span, most), overdue(found, span)
    last = batches.recent(store, chosen, most=1)
    open_ = [incident for incident in found if not incident.has_ended]
    open_.sort(key=lambda incident: incident.state != "open")
    troubled = {i.contract for i in open_}
    groups: dict[tuple[str | None, str], dict[str, list[Attempt]]] = defaultdict(dict)
    for name, own in seen.items():
        if own or late.get(name):
            groups[chosen[name].pipeline, last[name][0].period.every][name] = own
    grids = [grid(pipeline, group, late, most) for (pipeline, _), group in groups.items()]
    grids.sort(key=lambda g: (troubled.isdisjoint(g.rows), g.pipeline is None, g.pipeline))
    closed = [
        incident
        for incident in found
        if incident.has_ended
        and incident.opened < span.until
        and max(incident.faults) >= span.since
    ]
    in_sight = [
        batch
        for g in grids
        for name in g.rows
        for batch in seen[name]
        if batch.period.start >= g.periods[0].start
    ]
    missing = sum(row.count("late") for g in grids for row in g.rows.values())
    return Board(open_, closed, grids, _scores(store, in_sight, missing))
