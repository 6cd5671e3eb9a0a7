"""Follow each cause from batch to batch: open an incident, continue one, or mark a period as fixed.

A failure continues an incident only if the same rule fails in the same way. All of this is pure.
`timelines` reads the verdicts from the store, and writes the new events back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from math import isclose

from sidecheck.incidents.incident import QUIET_BATCHES, Fault, Incident, roots
from sidecheck.reports import Finding, Reading, grouping
from sidecheck.store.events import Event, Verdict

NEW = 0  # the id of an incident that has not been recorded yet

# These causes say only what was seen. In another batch, the same fault may get a real diagnosis.
_UNDIAGNOSED = ("outliers", "level", "mix", "relation", "total", "broken rule")
_DIAGNOSED = ("unit", "placeholder", "swap")

_MUCH_WORSE = 2  # times as many rows, or as far out
_FAR_WORSE = 10  # times as many rows, however few they still are
_MORE_ROWS = 0.05  # twice as many rows must also be this much more of the batch
_MANY_MORE_ROWS = 0.3  # this much more of the batch is much worse, even if not twice as many


def times_out(reading: Reading) -> float:
    """How far a number is from its band: as a factor, or in widths of the band if that is more."""
    if reading.value * reading.limit > 0:
        factor = max(reading.value / reading.limit, reading.limit / reading.value)
    else:
        factor = 1 + abs(reading.value - reading.limit) / (abs(reading.limit) or 1)
    has_width = reading.low is not None and reading.high is not None
    return max(factor, reading.excess) if has_width else factor


def is_much_worse(before: Reading, now: Reading) -> bool:
    if now.unit != "share":
        return times_out(now) >= _MUCH_WORSE * times_out(before)
    was, share = (own.value if now.is_above else 1 - own.value for own in (before, now))
    has_doubled = share >= _MUCH_WORSE * was and share - was >= _MORE_ROWS
    return has_doubled or share >= _FAR_WORSE * was or share - was >= _MANY_MORE_ROWS


def _pairs(earlier: Finding, later: Finding) -> list[tuple[Reading, Reading]]:
    """The pairs of readings of the same signal that are outside their limits in both findings."""
    return [(old, new) for old in earlier.seen for new in later.seen if old.name == new.name]


def fails_alike(earlier: Finding, later: Finding) -> bool:
    """Whether both findings are the same rule failing in the same way."""
    if earlier.rule != later.rule or earlier.status != later.status:
        return False
    pairs = _pairs(earlier, later)
    alike = [(old, new) for old, new in pairs if old.is_above == new.is_above]
    if earlier.cause != later.cause:
        causes = (earlier.cause, later.cause)
        is_the_diagnosis = any(
            a in _UNDIAGNOSED and b in _DIAGNOSED for a, b in (causes, causes[::-1])
        )
        is_as_bad = any(not (is_much_worse(*two) or is_much_worse(*two[::-1])) for two in alike)
        return is_the_diagnosis and is_as_bad
    if pairs:
        return bool(alike)
    # Different shares count different defects, while different percentiles show the same level.
    seen = (*earlier.seen, *later.seen)
    return not (earlier.seen and later.seen and all(reading.unit == "share" for reading in seen))


def is_worse(known: Sequence[Finding], findings: Sequence[Finding]) -> bool:
    """Whether the same cause has grown much larger, or has reached another column or a pinned rule."""
    columns = {finding.column for finding in known}
    for finding in findings:
        earlier = [old for old in known if old.rule == finding.rule]
        if not earlier and finding.pinned and finding.status == "failed":
            return True
        if finding not in roots(findings):
            continue
        if finding.column not in columns:
            return True
        for reading in finding.seen:
            before = [r for old in earlier for r in old.seen if r.name == reading.name]
            if before and all(is_much_worse(old, reading) for old in before):
                return True
            is_a_defect = reading.unit == "share" and reading.is_above and not reading.segment
            if is_a_defect and not before and any(old.seen for old in earlier):
                return True
    return False


def _is_news(incident: Incident, findings: Sequence[Finding]) -> bool:
    """Whether the findings are much worse than the incident was announced as, or of another cause."""
    told = incident.announced
    if findings[0].cause not in {own[0].cause for own in told}:
        return True
    return is_worse([finding for own in told for finding in own], findings)


def _continues(incident: Incident, findings: Sequence[Finding]) -> bool:
    """Whether findings with one cause continue an incident. A shared symptom is not enough."""
    lead = findings[0]
    for fault in reversed(incident.standing[-QUIET_BATCHES:] + incident.standing[:1]):
        earlier = fault.open_findings
        if any(fails_alike(old, lead) for old in earlier):
            return True
        if str(fault.period) in lead.periods and grouping.is_rewritten_alike(lead, earlier[0]):
            return True
        if earlier[0].cause in _UNDIAGNOSED and any(fails_alike(earlier[0], f) for f in findings):
            return True
    return False


def _is_a_retry(fault: Fault, batch: Verdict, finding: Finding) -> bool:
    """Whether the same numbers have failed again, which most likely means the same data."""
    for old in fault.findings:
        if old.rule == finding.rule and old.cause == finding.cause and fault.rows == batch.rows:
            pairs = _pairs(old, finding)
            if all(isclose(before.value, now.value, rel_tol=1e-6) for before, now in pairs):
                return True
    return False


def _holds(batch: Verdict, findings: Sequence[Finding]) -> bool:
    """Whether all the rules that showed this cause ran on the batch, and none failed."""
    troubled = [found for found in batch.findings if found.status in ("failed", "not checked")]
    if batch.rows is None and any(found.stops for found in troubled):
        return False
    return {found.rule for found in roots(findings)}.isdisjoint(found.rule for found in troubled)


def is_live(incident: Incident, at: datetime = datetime.max) -> bool:
    """Whether a later failure can still join the incident.

    After a decision or a quiet spell, it cannot.
    """
    if incident.has_ended or sum(period.start < at for period in incident.passes) >= QUIET_BATCHES:
        return False
    last = next(f for f in reversed(incident.faults.values()) if f.outcome != "mended")
    return bool(last.standing)


def _reaches(incident: Incident, start: datetime, checked: Mapping[datetime, Verdict]) -> bool:
    fault = incident.faults.get(start)
    if incident.has_ended:
        return False
    if fault and fault.outcome != "mended":
        return bool(fault.standing)
    if start > incident.standing[-1].period.start:
        return is_live(incident, start)
    return sum(start < other < incident.opened for other in checked) < QUIET_BATCHES


def _undecided(incidents: Sequence[Incident], batch: Verdict) -> list[Finding]:
    """The findings that stop the batch, except those that a person has decided on for the same data."""
    findings = [finding for finding in batch.findings if finding.stops]
    if batch.rows == 0:  # rules that could not run on no rows are not a second fault
        findings = [finding for finding in findings if finding.status == "failed"] or findings
    for incident in incidents:
        fault = incident.faults.get(batch.period.start)
        if fault and fault.outcome != "mended":
            settled = fault.rules if incident.state == "retired" else fault.decided
            findings = [
                f for f in findings if not (f.rule in settled and _is_a_retry(fault, batch, f))
            ]
    return findings


def _homes(
    incidents: Sequence[Incident], batch: Verdict, checked: Mapping[datetime, Verdict]
) -> dict[int, list[Finding]]:
    """The batch's findings by the index of their incident. New incidents get indexes after the last."""
    start = batch.period.start
    within_reach = [n for n, own in enumerate(incidents) if _reaches(own, start, checked)]
    within_reach.sort(key=lambda n: (start in incidents[n].faults, n), reverse=True)

    def continued(findings: Sequence[Finding]) -> int | None:
        return next((n for n in within_reach if _continues(incidents[n], findings)), None)

    homes: dict[int, list[Finding]] = {}
    next_place = len(incidents)
    for findings in grouping.by_cause(_undecided(incidents, batch)):
        # Two incidents stay separate even if their rows happen to overlap in this batch.
        own = {found.rule: continued([found]) for found in roots(findings)}
        known = [place for place in (continued(findings), *own.values()) if place is not None]
        home = known[0] if known else next_place
        next_place += not known
        for found in findings:
            place = own.get(found.rule)
            homes.setdefault(home if place is None else place, []).append(found)
    return homes


def _failure(incident: Incident, batch: Verdict, findings: Sequence[Finding]) -> list[Event]:
    fault = incident.faults.get(batch.period.start)
    if fault and fault.standing and all(_is_a_retry(fault, batch, found) for found in findings):
        return []
    kept = tuple(replace(found, readings=(), examples=(), same_rows=None) for found in findings)
    event = Event(kept[0].status, batch.recorded_at, batch.period, kept, batch.rows)
    is_newest = incident.standing and batch.period.start >= incident.standing[-1].period.start
    if is_newest and _is_news(incident, kept):
        return [event, event._replace(kind="worsened")]
    return [event]


def _mending(
    incident: Incident, batch: Verdict, checked: Mapping[datetime, Verdict], is_snapshot: bool
) -> list[Event]:
    """Events for the periods that this batch shows to be fixed.

    A rerun fixes its own period, and a later check fixes a snapshot or a fault of a whole log.
    """
    mended = []
    for start, fault in incident.faults.items():
        # it now passes without having been fixed
        is_normal = fault.outcome == "accepted" and not fault.standing
        if fault.outcome == "mended" or is_normal:
            continue
        findings = fault.open_findings or fault.findings
        is_later = bool(fault.standing) and start < batch.period.start and not incident.has_ended
        is_checked = start == batch.period.start or (is_later and is_snapshot)
        if is_later and findings[0].of_table:
            own = [found for found in findings if not found.of_table]
            is_checked = not own or (start in checked and _holds(checked[start], own))
        if is_checked and _holds(batch, findings):
            mended.append(Event("mended", batch.recorded_at, fault.period))
    return mended


def _passes(incident: Incident, new: Verdict, checked: Mapping[datetime, Verdict]) -> list[Event]:
    """Events for the first few batches that pass after an incident's last bad one."""
    if incident.has_ended or len(incident.passes) >= QUIET_BATCHES:
        return []
    last, passed = incident.standing[-1].period.start, []
    for batch in (checked[start] for start in sorted(checked) if start > last):
        was_mistyped = batch is not new and batch.period.start > new.recorded_at
        is_known = batch.period in incident.passes
        if not was_mistyped and not is_known and _holds(batch, incident.findings):
            passed.append(Event("passed", new.recorded_at, batch.period))
    return passed[: QUIET_BATCHES - len(incident.passes)]


def follow(
    contract: str,
    incidents: Sequence[Incident],
    batch: Verdict,
    checked: Mapping[datetime, Verdict],
    is_snapshot: bool = False,
) -> list[Incident]:
    """A contract's incidents once a verdict is in.

    `checked` has the newest verdict on each recent period, this one included.
    """
    homes, followed = _homes(incidents, batch, checked), list(incidents)
    for place in sorted(homes.keys() - range(len(incidents))):
        followed.append(Incident(NEW, contract, homes[place][0].status))
    for place, incident in enumerate(followed):
        if place in homes:
            incident = incident.with_events(_failure(incident, batch, homes[place]))
        else:
            incident = incident.with_events(_mending(incident, batch, checked, is_snapshot))
        followed[place] = incident.with_events(_passes(incident, batch, checked))
    return followed
