"""Incidents across periods. They are derived from the newest reports and never stored, so a rerun
or a backfill cannot leave one wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Literal

from sidecheck.detection import RuleKey
from sidecheck.incidents import lateness
from sidecheck.store import decisions, problems
from sidecheck.store.database import Store
from sidecheck.store.decisions import Decision
from sidecheck.store.problems import Problem, Troubled

LATE: RuleKey = ("freshness", None)


@dataclass(frozen=True)
class Incident:
    contract: str
    title: str  # as first reported; it names no identifier
    rules: frozenset[RuleKey]  # those that still fail, or that failed last
    periods: tuple[str, ...]
    reports: tuple[int, ...]  # none for a batch that is late
    opened: datetime  # the first period's start
    state: Literal["open", "cleared", "accepted", "dismissed"] = "open"
    closed: str | None = None  # the period that ended it
    decision: Decision | None = None
    status: str = "failed"  # or "not checked" or "late"


def incidents(store: Store, contract: str | None = None) -> list[Incident]:
    """Oldest first within each contract, and then the contracts whose batch is late now."""
    if not store.exists:
        return []
    rows = problems.troubled(store, contract)
    decided = decisions.listed(store, contract)
    followed = []
    for name, own in groupby(rows, lambda row: row.contract):
        found = _follow(list(own), [decision for decision in decided if decision.contract == name])
        followed += sorted(found, key=lambda incident: incident.opened)
    return followed + list(map(_lateness, lateness.late(store, contract)))


def _lateness(late: lateness.Late) -> Incident:
    periods = tuple(map(str, late.periods))
    title = (
        f"The batch for {periods[0]} has not come. It was due by {late.due:%Y-%m-%d %H:%M} UTC, "
        f"and the last to come was {late.last}."
    )
    opened = late.periods[0].start
    return Incident(late.contract, title, frozenset([LATE]), periods, (), opened, status="late")


def _settled(
    batch: Troubled, rules: frozenset[RuleKey], decided: Sequence[Decision]
) -> Decision | None:
    """Accepting a change also covers the later batches that had already failed on it."""
    for decision in decided:
        later = decision.kind == "accepted" and decision.start < batch.start
        if (decision.start == batch.start or later) and decision.recorded_at >= batch.recorded_at:
            rules -= decision.rules
            if not rules:
                return decision
    return None


def _opened(
    batch: Troubled, new: dict[RuleKey, Problem], decided: Sequence[Decision]
) -> Iterator[Incident]:
    """One for each cause among the problems that no open incident accounts for."""
    for cause in dict.fromkeys(row.incident for row in new.values()):
        own = [row for row in new.values() if row.incident == cause]
        is_whole = len(own) == sum(row.incident == cause for row in batch.stopping.values())
        title = (is_whole and cause) or own[0].message or ""
        rules = frozenset((row.check, row.column) for row in own)
        opened = Incident(batch.contract, title, rules, (batch.period,), (batch.id,), batch.start)
        yield replace(opened, decision=_settled(batch, rules, decided), status=own[0].status)


def _follow(batches: Sequence[Troubled], decided: Sequence[Decision]) -> Iterator[Incident]:
    running: list[Incident] = []
    for batch in batches:
        silent = {(row.check, row.column) for row in batch.problems}  # neither failed nor passed
        if not batch.was_read and batch.stopping:
            silent = {key for incident in running for key in incident.rules}
        silent -= batch.stopping.keys()
        carried, left = [], batch.stopping
        for incident in running:
            still = _continuing(incident, left)
            decision = _settled(batch, still, decided) if still else None
            if still and (decision or not incident.decision):
                grown = replace(
                    incident,
                    rules=still | (incident.rules & silent),
                    periods=(*incident.periods, batch.period),
                    reports=(*incident.reports, batch.id),
                    decision=decision,
                )
                carried.append(grown)
                left = {key: row for key, row in left.items() if key not in still}
            elif incident.rules & silent and not incident.decision:
                carried.append(incident)
            else:
                yield _closed(incident, batch.period)
        running = [*carried, *_opened(batch, left, decided)]
    for incident in running:
        yield _closed(incident, incident.periods[-1]) if incident.decision else incident


def _continuing(incident: Incident, failed: dict[RuleKey, Problem]) -> frozenset[RuleKey]:
    """The incident's rules that fail again, and others that see the same cause in their column."""
    causes = {(failed[key].incident, key[1]) for key in incident.rules & failed.keys()}
    return frozenset(key for key, row in failed.items() if (row.incident, key[1]) in causes)


def _closed(incident: Incident, period: str) -> Incident:
    if incident.decision:
        return replace(incident, state=incident.decision.kind, closed=incident.periods[-1])
    return replace(incident, state="cleared", closed=period)
