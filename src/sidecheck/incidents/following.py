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


def incidents(store: Store, contract: str | None = None) -> list[Incident]:
    """Oldest first within each contract, and then the contracts whose batch is late now."""
    if not store.exists:
        return []
    rows = problems.troubled(store, contract)
    decided = decisions.listed(store, contract)
    followed = [
        incident
        for name, own in groupby(rows, lambda row: row.contract)
        for incident in sorted(
            _follow(list(own), [d for d in decided if d.contract == name]),
            key=lambda incident: incident.opened,
        )
    ]
    return followed + list(map(_lateness, lateness.late(store, contract)))


def _lateness(late: lateness.Late) -> Incident:
    periods = tuple(map(str, late.periods))
    title = (
        f"The batch for {periods[0]} has not come. It was due by {late.due:%Y-%m-%d %H:%M} UTC, "
        f"and the last to come was {late.last}."
    )
    return Incident(late.contract, title, frozenset([LATE]), periods, (), late.periods[0].start)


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


def _follow(batches: Sequence[Troubled], decided: Sequence[Decision]) -> Iterator[Incident]:
    running: list[Incident] = []
    for batch in batches:
        rows = batch.problems
        failed = {(row.check, row.column): row for row in rows if row.message}
        unknown = {(row.check, row.column) for row in rows} - failed.keys()
        if not batch.was_read:  # it says nothing of the rules that are failing
            unknown = {
                key for incident in running for key in incident.rules if failed
            } - failed.keys()
        carried, left = [], dict(failed)
        for incident in running:
            still = _continuing(incident, left)
            decision = _settled(batch, still, decided) if still else None
            if still and (decision or not incident.decision):
                grown = replace(
                    incident,
                    rules=still | (incident.rules & unknown),
                    periods=(*incident.periods, batch.period),
                    reports=(*incident.reports, batch.id),
                    decision=decision,
                )
                carried.append(grown)
                left = {key: row for key, row in left.items() if key not in still}
            elif incident.rules & unknown and not incident.decision:
                carried.append(incident)
            else:
                yield _closed(incident, batch.period)
        # Whatever no open incident accounts for is new, and opens its own.
        for group in dict.fromkeys(row.incident for row in left.values()):
            rules = [key for key, row in left.items() if row.incident == group]
            whole = len(rules) == sum(row.incident == group for row in failed.values())
            title, keys = (whole and group) or left[rules[0]].message or "", frozenset(rules)
            opened = Incident(
                batch.contract, title, keys, (batch.period,), (batch.id,), batch.start
            )
            carried.append(replace(opened, decision=_settled(batch, keys, decided)))
        running = carried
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
