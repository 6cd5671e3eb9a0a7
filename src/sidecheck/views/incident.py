"""The incident that a link refers to, its evidence and its timeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from sidecheck import periods
from sidecheck.checks import CHECKS
from sidecheck.contract import parser
from sidecheck.detection import Series
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident, origins
from sidecheck.incidents.causes import fails_alike
from sidecheck.incidents.incident import deed
from sidecheck.periods import Period
from sidecheck.reports import Finding, Report, words
from sidecheck.store import batches, lineage, reports
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.store.decisions import Decision
from sidecheck.store.readings import Trend
from sidecheck.views import report_page, series

_BEFORE, _AFTER = 45, 10  # periods around the batch
_EVENTS = {"mended": "mended by a rerun", "passed": "a later batch passed", "worsened": "got worse"}


@dataclass(frozen=True)
class BadBatch:
    """One of an incident's batches, with all that explains it."""

    batch: Attempt
    report: Report
    findings: list[Finding]
    lead: Finding
    around: list[Attempt]
    trends: dict[Series, Trend]
    began: str
    delivery: lineage.Delivery
    blast: origins.Blast


class Step(NamedTuple):
    """One line of a timeline: a decision, or consecutive periods with the same outcome."""

    at: datetime
    what: str
    periods: tuple[str, ...]
    decision: Decision | None


def periods_in(incident: Incident, text: str) -> list[Period]:
    """The incident's periods that equal the period in a link, or else overlap it."""
    own = [fault.period for fault in incident.faults.values()]
    named = [period for period in own if str(period) == text]
    return named or [period for period in own if origins.overlap(period, periods.parse(text))]


def meant(found: Sequence[Incident], id_: str | None, period: str | None) -> list[Incident]:
    """The incidents that a link refers to.

    Of a period's incidents, the unresolved ones are preferred.
    """
    if id_:
        found = [incident for incident in found if str(incident.id) == id_]
    if period is None:
        return list(found)
    periods.parse(period)
    own = [incident for incident in found if periods_in(incident, period)]
    if id_ and found and not own:
        listed = words.listing(found[0].batches)
        raise SidecheckError(f"Incident {id_} has no period {period}. It has {listed}.")
    return [incident for incident in own if not incident.has_ended] or own


def findings_of(incident: Incident, period: Period, report: Report) -> list[Finding]:
    """The report's full findings that belong to the incident, the unresolved ones first."""
    fault, found = incident.faults[period.start], []
    for kept in sorted(fault.findings, key=lambda own: own.rule not in fault.standing):
        found += [own for own in report.findings if own.stops and fails_alike(kept, own)]
    return found


def _last_bad(
    store: Store, incident: Incident, period: Period
) -> tuple[Attempt, Report, list[Finding]] | None:
    """The last attempt at a period that shows the incident, or None if it has been pruned."""
    try:
        attempts = batches.attempts(store, incident.contract, str(period))
    except SidecheckError:
        return None
    for batch in reversed(attempts):
        if batch.status != "passed":
            report = reports.by_id(store, batch.id).report
            if findings := findings_of(incident, period, report):
                return batch, report, findings
    return None


def _began(first: Period, findings: Sequence[Finding]) -> str:
    """When the incident began. Within a week or a month, the failing rows may give the date."""
    dated = [finding for finding in findings if finding.span]
    span = dated[0].span if dated and first.days > 1 else None
    if span and first.start <= periods.parse(span[0]).start < first.end:
        return span[0]
    return str(first)


def evidence(store: Store, incident: Incident, period: Period) -> BadBatch | None:
    name, first = incident.contract, incident.faults[incident.opened].period
    shown = _last_bad(store, incident, period)
    if shown is None:
        return None
    batch, report, findings = shown
    opening = shown if period == first else _last_bad(store, incident, first)
    until = period.start + _AFTER * (period.end - period.start)
    around = batches.of(store, name, Span(until=until), _BEFORE + _AFTER)
    return BadBatch(
        batch,
        report,
        findings,
        findings[0],
        around,
        series.leading_to(store, around, batch, report_page.charted(findings)),
        _began(first, opening[2] if opening else []),
        lineage.delivered(store, name, batch.id)[0],
        origins.blast(store, name, period),
    )


def query_of(store: Store, bad: BadBatch) -> str | None:
    """The SQL of the failed rule as it was then, if that rule is a whole query."""
    check, name = CHECKS.get(bad.lead.check), bad.batch.contract
    for version in batches.versions_of(store, name) if check and check.reads_tables else ():
        if version.version == bad.batch.version:
            query = parser.parse(version.text).queries.get(bad.lead.rule)
            return str(query.args[0]) if query else None
    return None


def timeline(incident: Incident) -> Iterator[Step]:
    """An incident's timeline, oldest first."""
    made = {event.decision.id: event.decision for event in incident.timeline if event.decision}
    for (kind, decision), run in groupby(incident.timeline, lambda e: (e.kind, e.decision)):
        events, what = list(run), _EVENTS.get(kind, kind)
        if decision and decision.undoes:
            what = f"undone: {deed(made[decision.undoes])}"
        elif decision:
            what = deed(decision)
        elif kind == "mended" and incident.status == "late":
            what = "came"
        yield Step(events[0].at, what, tuple(str(e.period) for e in events if e.period), decision)
