"""Many contracts at a glance: what needs attention, a status for each period, and scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from sidecheck.incidents.triage import Item
from sidecheck.reports import Dimension
from sidecheck.store import batches, overviews
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.views import grid, worklist
from sidecheck.views.catalog import NONE, ContractSummary
from sidecheck.views.grid import Grid


@dataclass(frozen=True)
class ContractGroup:
    name: str
    contracts: list[str]  # the worst first
    troubled: int  # how many have an unresolved incident
    grids: list[Grid]


@dataclass(frozen=True)
class Score:
    good: int
    batches: int


@dataclass(frozen=True)
class Overview:
    open: list[Item]  # the worst first
    closed: list[Item]
    groups: list[ContractGroup]  # the group with the worst contract first
    seen: Mapping[str, Sequence[Attempt]]  # each contract's recent batches


def scores(store: Store, found: Overview) -> dict[Dimension, Score]:
    """For each dimension, the batches in which one of its rules ran, and how many had no failure."""
    checked, cells, seen = list[Attempt](), Counter[str](), found.seen
    grids = [one for group in found.groups for one in group.grids]
    for one in grids:
        since = one.periods[0].start
        for name, row in one.rows.items():
            cells.update(row)
            checked += (b for b in seen[name] if b.period.start >= since and b.rows is not None)
    unread = cells.total() - cells["late"] - cells["no batch"] - len(checked)
    outcomes = overviews.outcomes(store, checked)
    outcomes.update({("timeliness", False): cells["late"], ("completeness", False): unread})
    return {
        name: Score(outcomes[name, True], outcomes[name, True] + outcomes[name, False])
        for name in get_args(Dimension)
    }


def overview(
    store: Store,
    entries: Sequence[ContractSummary],
    items: Sequence[Item],
    grouping: str,
    span: Span,
    most: int,
) -> Overview:
    """The overview.

    `span` limits the grids, the scores and the closed incidents, but not the open ones.
    """
    active = {e.name: e for e in entries if e.is_checked and not e.retirement}
    open_ = [item for item in items if not item.lead.has_ended]
    ended = [item for item in items if item.lead.has_ended]
    closed = worklist.narrowed(ended, lambda incident: worklist.lies_in(incident, span))
    troubles = dict.fromkeys(name for item in open_ for name in item.contracts)
    incidents = defaultdict(list)
    for item in items:
        for incident in item.incidents:
            incidents[incident.contract].append(incident)

    seen = batches.recent(store, active, span, most) if active else {}
    calm = sorted(active, key=lambda name: (active[name].groups[grouping] == NONE, name))
    members: dict[str, dict[str, grid.Statuses]] = defaultdict(dict)
    for name in dict.fromkeys([*troubles, *calm]):
        if name in active and (own := grid.statuses(seen[name], incidents[name], span)):
            members[active[name].groups[grouping]][name] = own
    groups = []
    for title, rows in members.items():
        ranked = list(rows)
        grids = sorted(grid.grids(rows, most), key=lambda g: ranked.index(next(iter(g.rows))))
        groups.append(ContractGroup(title, ranked, len(rows.keys() & troubles), grids))
    return Overview(open_, closed, groups, seen)
