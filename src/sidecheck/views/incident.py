"""The evidence for one incident."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident, origins
from sidecheck.reports import Finding, Report
from sidecheck.store import batches, lineage, reports
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.store.readings import Trend
from sidecheck.views import report_page, series

_BEFORE, _AFTER = 45, 10  # periods around the batch


@dataclass(frozen=True)
class Case:
    batch: Attempt
    report: Report
    findings: list[Finding]
    lead: Finding
    around: list[Attempt]
    trend: Trend  # of the lead's telling reading, if it has one
    delivery: lineage.Delivery
    blast: origins.Blast


def findings_of(incident: Incident, failures: Sequence[Finding]) -> list[Finding]:
    return [f for f in failures if f.key in incident.rules or f.incident == incident.title]


def _last_bad(store: Store, incident: Incident, period: str) -> Attempt | None:
    """A rerun may have mended the period since, and pruning may have removed it."""
    try:
        attempts = batches.attempts(store, incident.contract, period)
    except SidecheckError:
        return None
    return next((batch for batch in reversed(attempts) if batch.status != "passed"), None)


def evidence(store: Store, incident: Incident, period: str) -> Case | None:
    name, batch = incident.contract, _last_bad(store, incident, period)
    if batch is None:
        return None
    report = reports.by_id(store, batch.id).report
    stopping = report.blocking(pinned_only=False)
    findings = findings_of(incident, stopping) or stopping
    lead = report_page.lead(findings)
    until = batch.period.start + _AFTER * (batch.period.end - batch.period.start)
    around = batches.of(store, name, Span(until=until), _BEFORE + _AFTER)
    reading = report_page.telling(lead)
    trend = series.trend(store, around, series.key_of(lead, reading)) if reading else {}
    [delivery] = lineage.delivered(store, name, batch.id)
    blast = origins.blast(store, name, batch.period)
    return Case(batch, report, findings, lead, around, trend, delivery, blast)
