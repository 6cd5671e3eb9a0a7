"""The state of every contract, in Prometheus's text format.

Labels hold only the names of contracts and owners, and never a value from the data.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from sidecheck.contract import Header
from sidecheck.incidents import triage
from sidecheck.incidents.incident import State
from sidecheck.project import Project, headers, selection
from sidecheck.store import batches, decisions
from sidecheck.store.batches import Attempt

_STATUSES = ("passed", "failed", "not checked")
_UNRESOLVED = [state for state in get_args(State) if state not in ("resolved", "retired")]

# Each gauge's name after "sidecheck_", with its help and its labels after "contract".
_GAUGES: dict[str, tuple[str, Sequence[str]]] = {
    "contract_info": ("1 for each owner of a contract.", ["owner", "severity"]),
    "batch_status": ("1 for the status of the latest period, and 0 for the others.", ["status"]),
    "batch_rows": ("The rows of the latest period.", []),
    "batch_end_timestamp_seconds": ("When the latest period ended.", []),
    "batch_checked_timestamp_seconds": ("When the latest period was last checked.", []),
    "incidents": ("Unresolved incidents.", ["state"]),
    "serious_incidents": ("Unresolved incidents that are serious, and not snoozed.", []),
    "late_batches": ("Batches that are due and have not come.", []),
}
Sample = tuple[str, Sequence[str], float]  # a gauge's name, its label values and its value


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp()


def _of_contract(header: Header, last: Attempt | None) -> Iterator[Sample]:
    for owner in header.owner or [""]:
        yield "contract_info", [owner, header.severity], 1
    if last is None:
        return
    for status in _STATUSES:
        yield "batch_status", [status], int(last.status == status)
    if last.rows is not None:
        yield "batch_rows", [], last.rows
    _, end = header.calendar.bounds(last.period, zoned=True)
    yield "batch_end_timestamp_seconds", [], _seconds(end)
    yield "batch_checked_timestamp_seconds", [], _seconds(last.recorded_at)


def _of_incidents(name: str, items: Sequence[triage.Item]) -> Iterator[Sample]:
    """A contract's incident counts. Zeros are included, so that a Prometheus alert can resolve."""
    states, serious, late = Counter[str](), 0, 0
    for item in items:
        for incident in item.incidents:
            if incident.contract == name:
                states[incident.state] += 1
                serious += item.harm.is_serious and incident.state != "snoozed"
                late += len(incident.standing) if incident.status == "late" else 0
    for state in _UNRESOLVED:
        yield "incidents", [state], states[state]
    yield "serious_incidents", [], serious
    yield "late_batches", [], late


def exposition(project: Project) -> str:
    """The gauges of all contracts and tracked metrics that are not retired, as text."""
    store, registry, gauges = project.store, CollectorRegistry(), {}
    for gauge, (about, labels) in _GAUGES.items():
        gauges[gauge] = Gauge(f"sidecheck_{gauge}", about, ["contract", *labels], registry=registry)
    names = sorted(set(selection.known_names(project)) - decisions.retired(store))
    recent = batches.recent(store, names, most=1) if store.exists else {}
    unresolved = [item for item in triage.items(store) if not item.lead.has_ended]
    for name in names:
        last = next(iter(recent.get(name, ())), None)
        samples = *_of_contract(headers.of(store, name), last), *_of_incidents(name, unresolved)
        for gauge, labels, value in samples:
            gauges[gauge].labels(name, *labels).set(value)
    return generate_latest(registry).decode()
