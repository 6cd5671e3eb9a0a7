"""An incident, the state that its timeline adds up to, and that state in words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from sidecheck.periods import Period
from sidecheck.reports import Finding, RuleId, say, wording, words
from sidecheck.store.decisions import Decision, in_force
from sidecheck.store.events import Event, StoredIncident

LATE = RuleId("freshness", None)
QUIET_BATCHES = 3  # a fault that is back before so many batches have passed is the same incident
State = Literal["open", "acknowledged", "snoozed", "needs backfill", "resolved", "retired"]
_BAD = ("failed", "not checked", "late")
_SETTLING = ("accepted", "dismissed")


def roots(findings: Sequence[Finding]) -> list[Finding]:
    """The findings in a group that show its cause itself, and not only a symptom."""
    lead = findings[0]
    return [found for found in findings if (found.status, found.cause) == (lead.status, lead.cause)]


def late_event(period: Period, due: datetime, statement: str) -> Event:
    finding = Finding(LATE.check, None, "failed", statement, "timeliness", cause="late")
    return Event("late", due, period, (finding,))


@dataclass(frozen=True)
class Fault:
    """One bad period of an incident."""

    period: Period
    findings: tuple[Finding, ...]  # the lead first
    rows: int | None = None
    decided: frozenset[RuleId] = frozenset()
    outcome: str | None = None  # mended, accepted or dismissed

    @cached_property
    def rules(self) -> frozenset[RuleId]:
        return frozenset(finding.rule for finding in self.findings)

    @property
    def affected(self) -> set[str]:
        """The periods whose rows are bad.

        A period whose check found a changed past may itself be fine.
        """
        own = {str(self.period)} if any(not found.periods for found in self.findings) else set()
        return own.union(*(found.periods for found in self.findings))

    @property
    def standing(self) -> frozenset[RuleId]:
        return frozenset() if self.outcome == "mended" else self.rules - self.decided

    @property
    def open_findings(self) -> list[Finding]:
        standing = self.standing
        return [finding for finding in self.findings if finding.rule in standing]


def _affected(faults: Iterable[Fault]) -> tuple[str, ...]:
    return tuple(sorted({period for fault in faults for period in fault.affected}))


def span(periods: tuple[str, ...]) -> str:
    return " to ".join(dict.fromkeys((*periods[:1], *periods[-1:])))


@dataclass(frozen=True)
class Incident(StoredIncident):
    snoozed_until: datetime | None = None
    is_orphan: bool = False  # it waits for a batch of a contract whose file is gone

    def with_events(self, events: Sequence[Event]) -> "Incident":
        return replace(self, timeline=(*self.timeline, *events)) if events else self

    def settlement(self, made: Decision, faults: Iterable[Fault]) -> list[Event]:
        """The events by which an acceptance or a dismissal resolves these of its periods."""
        events = []
        for fault in faults:
            if rules := fault.standing & made.rules:
                events.append(
                    Event(made.kind, made.recorded_at, fault.period, rules=rules, decision=made)
                )
        return events

    @cached_property
    def _in_force(self) -> list[Event]:
        undone = {event.decision.undoes for event in self.timeline if event.decision} - {None}
        return [e for e in self.timeline if not e.decision or e.decision.id not in undone]

    @cached_property
    def faults(self) -> dict[datetime, Fault]:
        """The incident's faults by their periods' starts, oldest first."""
        found: dict[datetime, Fault] = {}
        for event in self._in_force:
            if event.period is None:
                continue
            start = event.period.start
            if event.kind in _BAD:
                found[start] = Fault(event.period, event.findings, event.rows)
            elif event.kind == "mended":
                found[start] = replace(found[start], outcome=event.kind)
            elif event.kind in _SETTLING:
                decided = found[start].decided | event.rules
                found[start] = replace(found[start], decided=decided, outcome=event.kind)
        return dict(sorted(found.items()))

    @cached_property
    def standing(self) -> list[Fault]:
        """The faults that nobody has fixed, accepted or dismissed."""
        return [fault for fault in self.faults.values() if fault.standing]

    @property
    def batches(self) -> tuple[str, ...]:
        """The periods whose checks failed."""
        return tuple(str(fault.period) for fault in self.faults.values())

    @cached_property
    def periods(self) -> tuple[str, ...]:
        return _affected(self.faults.values())

    @cached_property
    def bad_periods(self) -> tuple[str, ...]:
        return _affected(self.standing)

    @cached_property
    def rules(self) -> frozenset[RuleId]:
        """The rules that still fail in some period, or else all that ever did."""
        own = [f.standing for f in self.standing] or [f.rules for f in self.faults.values()]
        return frozenset[RuleId]().union(*own)

    @property
    def newest(self) -> Fault:
        """The newest unresolved fault, or else the last one."""
        return self.standing[-1] if self.standing else self.faults[max(self.faults)]

    @cached_property
    def findings(self) -> Sequence[Finding]:
        """The findings of the newest fault, which show how bad the incident is now."""
        return self.newest.open_findings or self.newest.findings

    def _headline(self, is_public: bool) -> str:
        if self.status != "late":
            return wording.headline(self.findings, is_public)
        first, *later = self.standing or self.faults.values()
        more = f" {say('batch.more late', count=len(later))}" if later and self.standing else ""
        return first.findings[0].message + more

    @property
    def message(self) -> str:
        """The incident's headline."""
        return self._headline(is_public=False)

    @property
    def title(self) -> str:
        """The headline without any identifier, for alerts."""
        return self._headline(is_public=True)

    @property
    def announced(self) -> list[tuple[Finding, ...]]:
        """The incident's findings when it opened, and each time that it got worse."""
        worse = [event.findings for event in self.timeline if event.kind == "worsened"]
        return [self.timeline[0].findings, *worse]

    @property
    def opened(self) -> datetime:
        """The first period's start."""
        return next(iter(self.faults))

    @cached_property
    def passes(self) -> list[Period]:
        """The periods after the last bad one that have passed, been fixed or been accepted."""
        last = self.standing[-1].period.start if self.standing else datetime.max
        well = {e.period for e in self._in_force if e.period and e.kind == "passed"}
        well |= {f.period for f in self.faults.values() if f.outcome in ("mended", "accepted")}
        return sorted(period for period in well if period.start > last)

    @property
    def has_relapsed(self) -> bool:
        """Whether it has failed again after a batch that passed."""
        passed = {e.period.start for e in self.timeline if e.period and e.kind == "passed"}
        return any(start < max(self.faults) for start in passed - self.faults.keys())

    @property
    def decisions(self) -> list[Decision]:
        """The decisions in force, oldest first."""
        found = {e.decision.id: e.decision for e in self._in_force if e.decision}
        return [decision for decision in found.values() if decision.kind != "undone"]

    def _last(self, *kinds: str) -> Decision | None:
        return next((d for d in reversed(self.decisions) if d.kind in kinds), None)

    @property
    def decision(self) -> Decision | None:
        """The last acceptance, dismissal or retirement."""
        return self._last(*_SETTLING, "retired")

    @property
    def owner(self) -> str | None:
        taken = self._last("acknowledged")
        return taken.who if taken else None

    @cached_property
    def state(self) -> State:
        if not self.standing:
            return "resolved"
        if self.is_orphan or self._last("retired"):
            return "retired"
        if self.snoozed_until:
            return "snoozed"
        if self.passes:
            return "needs backfill"
        return "acknowledged" if self.owner else "open"

    @property
    def has_ended(self) -> bool:
        return self.state in ("resolved", "retired")

    @property
    def is_failing(self) -> bool:
        return not self.has_ended and not self.passes

    def _history(self) -> Iterator[dict[str, Any]]:
        """The timeline for JSON: one entry for each decision, or each run of events of one kind."""
        for (kind, made), run in groupby(self.timeline, lambda e: (e.kind, e.decision)):
            events = list(run)
            entry = {"at": events[0].at.isoformat(timespec="seconds") + "Z", "event": kind}
            entry |= {"who": made.who, "why": made.why} if made else {}
            yield {**entry, "periods": [str(event.period) for event in events if event.period]}

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "contract": self.contract,
            "state": self.state,
            "periods": list(self.periods),
            "message": self.message,
            "status": self.status,
            "cause": self.findings[0].cause,
            "bad_periods": list(self.bad_periods),
            "owner": self.owner,
            "timeline": list(self._history()),
        }


def snoozes(decided: Sequence[Decision], at: datetime) -> list[Decision]:
    """The snoozes in force at a time. Each replaces any earlier one of its contract and column."""
    newest = {(made.contract, made.column): made for made in in_force(decided) if made.until}
    return [made for made in newest.values() if made.until and made.until > at]


def is_covered(incident: Incident, snooze: Decision) -> bool:
    """Whether a snooze covers an incident. A column's snooze does if the cause lies in that column."""
    if snooze.contract != incident.contract or incident.has_ended:
        return False
    if snooze.column is None:
        return True
    own = [snooze.column in finding.columns for finding in roots(incident.findings)]
    # Schema changes to several columns share an incident, so all of them must be snoozed.
    return all(own) if incident.findings[0].cause == "schema" else any(own)


def with_snoozes(
    found: Iterable[Incident], decided: Sequence[Decision], at: datetime
) -> list[Incident]:
    holding, snoozed = snoozes(decided, at), []
    for incident in found:
        ends = [made.until for made in holding if made.until and is_covered(incident, made)]
        snoozed.append(replace(incident, snoozed_until=max(ends)) if ends else incident)
    return snoozed


def signature(decision: Decision) -> str:
    why = decision.why.strip().removesuffix(".")
    when = f"{decision.recorded_at:%Y-%m-%d %H:%M} UTC"
    return f"{decision.kind.capitalize()} by {decision.who}, {when}{': ' * bool(why)}{why}."


def deed(decision: Decision) -> str:
    """What a decision did, in a few words."""
    if decision.until:
        column = f" {decision.column}" if decision.column else ""
        return f"snoozed{column} until {decision.until:%Y-%m-%d %H:%M} UTC"
    if decision.kind in ("pinned", "quietened"):
        return f"{decision.kind} {words.listing(map(str, decision.rules))}"
    return decision.kind


def _outcome(incident: Incident) -> str:
    outcomes = Counter(fault.outcome for fault in incident.faults.values())
    if incident.decision and outcomes.keys() != {"mended"}:
        mended = f" Mended: {words.count(outcomes['mended'], 'period')}."
        return signature(incident.decision) + mended * ("mended" in outcomes)
    if incident.status == "late":
        return "It has come." if len(incident.faults) == 1 else "They have all come."
    return "A rerun has mended it."


def standing(incident: Incident) -> str:
    """Sentences on where an incident stands, or nothing for one that is simply open."""
    if incident.state == "resolved":
        return _outcome(incident)
    if incident.state == "retired":
        is_retired = incident.decision and incident.decision.kind == "retired"
        return signature(incident.decisions[-1]) if is_retired else "Its contract's file is gone."
    bad, parts = words.listing(incident.bad_periods, 8), []
    if incident.decision:
        parts.append(signature(incident.decision))
    if left := [fault for fault in incident.standing if fault.decided]:
        rules = sorted(map(str, left[-1].standing))
        parts.append(f"That left {words.listing(rules)} failing.")
    if incident.passes:
        parts.append(f"Later batches pass. Still to backfill: {bad}.")
    elif len(incident.standing) < len(incident.faults):
        parts.append(f"Still bad: {bad}.")
    if incident.owner:
        parts.append(f"{incident.owner} has it.")
    if incident.snoozed_until:
        parts.append(f"Snoozed until {incident.snoozed_until:%Y-%m-%d %H:%M} UTC.")
    return " ".join(parts)
