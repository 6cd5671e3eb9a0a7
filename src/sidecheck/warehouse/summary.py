"""The summary of a run: one entry for each cause, the worst first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sidecheck.incidents import Incident
from sidecheck.incidents.incident import span
from sidecheck.incidents.triage import Item
from sidecheck.reports import words
from sidecheck.warehouse.run import Outcome, Run

_MOST_CAUSES, _MOST_STANDING, _MOST_NAMED = 3, 10, 12


@dataclass(frozen=True)
class SummaryEntry:
    state: str  # a batch's state, or "unresolved" for an incident from an earlier run
    subject: str
    lines: Sequence[str] = ()


def _failed_for(incident: Incident, outcomes: Sequence[Outcome]) -> list[Outcome]:
    periods = {str(fault.period) for fault in incident.standing}
    own = [one for one in outcomes if one.contract == incident.contract and one.period in periods]
    return [one for one in own if one.state not in ("passed", "waiting")]


def _subject(outcomes: Sequence[Outcome]) -> str:
    again = " (checked again)" if outcomes[0].earlier else ""
    return f"{outcomes[0].contract} {span(tuple(one.period for one in outcomes))}{again}"


def _of_item(item: Item, told: Sequence[Outcome]) -> SummaryEntry:
    """The entry for an incident or a group. `told` are its batches that failed in this run."""
    lead = item.lead
    state = "late" if lead.status == "late" else "unresolved"
    if told:
        of_lead = [one for one in told if one.contract == lead.contract]
        state = (of_lead or told)[-1].state
    if item.is_group:
        lines = [f"{lead.contract}: {lead.title}"]
        if len(item.contracts) > 1:
            lines.append(f"In {words.listing(item.contracts, _MOST_NAMED)}.")
        return SummaryEntry(state, f"{item.summary}, {item.periods} (group {item.group.id})", lines)
    if told:
        return SummaryEntry(state, _subject(told), [lead.title])
    about = "" if state == "late" else f" (incident {lead.id}, {lead.state})"
    return SummaryEntry(state, f"{lead.contract} {item.periods}{about}", [lead.title])


def _without_an_incident(outcomes: Sequence[Outcome]) -> Iterator[SummaryEntry]:
    """Entries for the other outcomes.

    A pass is listed only if it fixes a period, and consecutive periods with one cause share an
    entry.
    """
    for (_, state, causes), alike in groupby(outcomes, lambda o: (o.contract, o.state, o.causes)):
        own = [one for one in alike if state != "passed" or one.earlier not in (None, state)]
        lines = list(causes[:_MOST_CAUSES])
        if state == "waiting":
            lines = ["Its rows may still be coming."]
        elif len(causes) > _MOST_CAUSES:
            lines.append(f"and {len(causes) - _MOST_CAUSES} more")
        if own:
            yield SummaryEntry(state, _subject(own), lines)


def entries(ended: Run) -> list[SummaryEntry]:
    """The run's entries: new failures, then those unresolved from earlier runs, then the rest."""
    new, standing, told = list[SummaryEntry](), list[SummaryEntry](), set[Outcome]()
    for item in ended.items:
        own = [one for incident in item.incidents for one in _failed_for(incident, ended.outcomes)]
        entry = _of_item(item, own)
        (standing if entry.state == "unresolved" else new).append(entry)
        told.update(own)
    if len(standing) > _MOST_STANDING:
        more = f"{len(standing) - _MOST_STANDING:,} more. See: sidecheck incidents"
        standing[_MOST_STANDING:] = [SummaryEntry("unresolved", more)]
    rest = [one for one in ended.outcomes if one not in told]
    return [*new, *standing, *_without_an_incident(rest)]


def records(ended: Run) -> list[dict[str, Any]]:
    """A machine-readable record for each batch that was checked, is awaited or is late."""
    outcomes = list(ended.outcomes)
    for late in ended.late:
        for period in late.periods:
            outcomes.append(Outcome(late.contract, str(period), "not checked", is_late=True))
    found = []
    for one in outcomes:
        batch = {"contract": one.contract, "period": one.period, "status": one.state}
        causes = [] if one.is_held else list(one.causes)
        found.append(batch | {"rows": one.rows, "incidents": causes})
    return found


def totals(ended: Run) -> str:
    states = [record["status"] for record in records(ended)]
    counts = []
    for state in ("passed", "failed", "late", "not checked", "waiting"):
        if state in states:
            counts.append(f"{states.count(state):,} {state}")
    batches = f"{words.count(len(states), 'batch', 'batches')}: {', '.join(counts)}"
    contracts = words.count(len(ended.contracts), "contract")
    text = f"{contracts}, {batches if states else 'nothing is due'}."
    earlier = set()
    for item in ended.items:
        for incident in item.incidents:
            if incident.status != "late" and not _failed_for(incident, ended.outcomes):
                earlier.add(incident.contract)
    if earlier:
        text += f" Earlier failures still stand in {words.listing(sorted(earlier))}."
    return text
