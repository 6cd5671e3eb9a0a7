"""The evidence for one incident."""

from collections.abc import Sequence
from dataclasses import dataclass

from sidecheck.reports import Finding, Report, page
from sidecheck.store import batches, lineage, series
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.store.incidents import Incident

_BEFORE, _AFTER = 45, 10  # periods around the batch


@dataclass(frozen=True)
class Case:
    batch: Attempt
    report: Report
    findings: list[Finding]
    lead: Finding
    around: list[Attempt]
    trend: series.Series  # of the lead's telling reading, if it has one
    delivery: lineage.Delivery
    blast: lineage.Blast


def findings_of(incident: Incident, failures: Sequence[Finding]) -> list[Finding]:
    return [f for f in failures if f.key in incident.rules or f.incident == incident.title]


def case(store: Store, incident: Incident, period: str) -> Case:
    name = incident.contract
    batch = batches.attempts(store, name, period)[-1]
    report = batches.report(store, batch.id)
    findings = findings_of(incident, report.failures) or report.failures
    lead = page.lead(findings)
    until = batch.period.start + _AFTER * (batch.period.end - batch.period.start)
    around = batches.of(store, name, Span(until=until), _BEFORE + _AFTER)
    reading = page.telling(lead)
    trend = (
        series.readings(store, around, series.Metric(*lead.key, reading.name)) if reading else {}
    )
    [delivery] = lineage.delivered(store, name, batch.id)
    blast = lineage.blast(store, name, batch.period.start)
    return Case(batch, report, findings, lead, around, trend, delivery, blast)
