"""An incident, and the state that its timeline adds up to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from sidecheck.detection import RuleKey
from sidecheck.periods import Period
from sidecheck.store.decisions import Decision
from sidecheck.store.timelines import Event, Record

LATE: RuleKey = ("freshness", None)
QUIET_BATCHES = 3  # a fault that is back before so many batches have passed is the same incident
State = Literal["open", "acknowledged", "snoozed", "needs backfill", "resolved", "retired"]
_BAD = ("failed", "not checked", "late")
_SETTLING = ("accepted", "dismissed")


@dataclass(frozen=True)
class Fault:
    """One bad period of an incident."""

    period: Period
    rules: frozenset[RuleKey]
    digests: frozenset[str]
    decided: frozenset[RuleKey] = frozenset()
    outcome: str | None = None  # mended, accepted or dismissed

    @property
    def standing(self) -> frozenset[RuleKey]:
        return frozenset() if self.outcome == "mended" else self.rules - self.decided


def span(periods: tuple[str, ...]) -> str:
    return " to ".join(dict.fromkeys((*periods[:1], *periods[-1:])))


@dataclass(frozen=True)
class Incident(Record):
    snoozed_until: datetime | None = None
    is_orphan: bool = False  # it waits for a batch of a contract whose file is gone

    @cached_property
    def _in_force(self) -> list[Event]:
        undone = {event.decision.undoes for event in self.timeline if event.decision} - {None}
        return [e for e in self.timeline if not e.decision or e.decision.id not in undone]

    @cached_property
    def faults(self) -> dict[datetime, Fault]:
        """By their periods' starts, oldest first."""
        found: dict[datetime, Fault] = {}
        for event in self._in_force:
            if event.period is None:
                continue
            start = event.period.start
            if event.kind in _BAD:
                found[start] = Fault(event.period, event.rules, event.digests)
            elif event.kind == "mended":
                found[start] = replace(found[start], outcome=event.kind)
            elif event.kind in _SETTLING:
                decided = found[start].decided | event.rules
                found[start] = replace(found[start], decided=decided, outcome=event.kind)
        return dict(sorted(found.items()))

    @cached_property
    def standing(self) -> list[Fault]:
        """Those that nobody has mended, accepted or dismissed."""
        return [fault for fault in self.faults.values() if fault.standing]

    @property
    def periods(self) -> tuple[str, ...]:
        return tuple(str(fault.period) for fault in self.faults.values())

    @property
    def bad_periods(self) -> tuple[str, ...]:
        return tuple(str(fault.period) for fault in self.standing)

    @cached_property
    def rules(self) -> frozenset[RuleKey]:
        """Those that still fail in some period, or else all that did."""
        own = [f.standing for f in self.standing] or [f.rules for f in self.faults.values()]
        return frozenset[RuleKey]().union(*own)

    @property
    def opened(self) -> datetime:
        """The first period's start."""
        return next(iter(self.faults))

    @cached_property
    def passes(self) -> list[Period]:
        """The periods after the last bad one in which all is well."""
        last = self.standing[-1].period.start if self.standing else datetime.max
        well = {e.period for e in self._in_force if e.period and e.kind == "passed"}
        well |= {f.period for f in self.faults.values() if f.outcome in ("mended", "accepted")}
        return sorted(period for period in well if period.start > last)

    @property
    def has_relapsed(self) -> bool:
        """It has failed again after a batch that passed."""
        passed = {e.period.start for e in self.timeline if e.period and e.kind == "passed"}
        return any(start < max(self.faults) for start in passed - self.faults.keys())

    @property
    def decisions(self) -> list[Decision]:
        """Those that hold, oldest first."""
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
        """One entry for a decision, or for a run of periods that fared alike."""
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
            "bad_periods": list(self.bad_periods),
            "owner": self.owner,
            "timeline": list(self._history()),
        }
