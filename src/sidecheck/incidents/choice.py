"""Work out which incidents, and which of their periods, a person's request means."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident
from sidecheck.incidents.incident import Fault, standing
from sidecheck.periods import Period
from sidecheck.reports import Finding


@dataclass(frozen=True)
class DecisionRequest:
    who: str
    why: str
    period: Period | None = None
    incident: int | None = None
    columns: Collection[str | None] = ()  # None stands for the table
    check: str | None = None

    def covers(self, finding: Finding) -> bool:
        """Whether the request covers a finding. Naming a column also covers its totals and metrics."""
        if not self.columns or finding.column in self.columns:
            return True
        return finding.cause == "total" and not finding.columns.isdisjoint(self.columns)

    def faults(self, incident: Incident) -> list[Fault]:
        """The incident's unresolved faults: in the named period, or else in all."""
        start = self.period and self.period.start
        return [fault for fault in incident.standing if start in (None, fault.period.start)]


def _ask(name: str, found: Sequence[Incident], call: DecisionRequest) -> SidecheckError:
    lines = "".join(f"\n  {incident.id}  {incident.message}" for incident in found)
    last = found[0].newest.period
    whole = "" if call.columns or call.check else f" --period {last} means all of that batch's."
    return SidecheckError(
        f"This could mean {len(found)} incidents of {name}. Say which one with --incident, or "
        f"incident= in Python.{whole}{lines}"
    )


def _named(name: str, known: Sequence[Incident], call: DecisionRequest) -> Incident:
    found = next((incident for incident in known if incident.id == call.incident), None)
    if found is None:
        raise SidecheckError(f"{name} has no incident {call.incident}. See: sidecheck incidents")
    if found.has_ended:
        raise SidecheckError(f"Incident {found.id} is {found.state} already. {standing(found)}")
    if not call.faults(found):
        raise SidecheckError(f"Incident {found.id} has nothing left to decide in {call.period}.")
    return found


def _check_undecided(known: Sequence[Incident], period: Period) -> None:
    for incident in known:
        fault = incident.faults.get(period.start)
        if fault and fault.outcome == "dismissed":
            raise SidecheckError(
                f"{period} is dismissed already. To take that back: sidecheck undo {incident.id}"
            )


def _findings(incident: Incident, call: DecisionRequest) -> list[Finding]:
    return [finding for fault in call.faults(incident) for finding in fault.open_findings]


def is_meant(incident: Incident, call: DecisionRequest) -> bool:
    findings = filter(call.covers, _findings(incident, call))
    return any(call.check in (None, finding.check) for finding in findings)


def choose(name: str, known: Sequence[Incident], call: DecisionRequest) -> list[Incident]:
    """The incidents that a request means. A period alone means all of that batch's, if it has any."""
    if call.incident is not None:
        return [_named(name, known, call)]
    found = [incident for incident in known if not incident.has_ended and call.faults(incident)]
    if call.period is None:
        found = [incident for incident in found if incident.status != "late"]
        if not found:
            raise SidecheckError(f"{name} has no failed batch that waits for a decision.")
    elif not found:
        _check_undecided(known, call.period)
        return []
    found = [incident for incident in found if is_meant(incident, call)]
    if not found:
        raise SidecheckError(f"Nothing there failed in {call.period or name}.")
    last = max(call.faults(incident)[-1].period.start for incident in found)
    found = [incident for incident in found if call.faults(incident)[-1].period.start == last]
    rivals = []
    for column in call.columns:
        rivals.append([one for one in found if is_meant(one, replace(call, columns=[column]))])
    if not call.columns and (call.check or not call.period):
        rivals = [found]
    for group in rivals:
        if len(group) > 1:
            raise _ask(name, group, call)
    return found
