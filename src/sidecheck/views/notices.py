"""Notices in one list, each with the decision that pinned it."""

import re
from collections.abc import Collection

from sidecheck.checks import CHECKS
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period
from sidecheck.reports import Finding, RuleId
from sidecheck.store import Store, decisions, overviews, reports
from sidecheck.store.batches import Span
from sidecheck.store.decisions import Decision
from sidecheck.store.overviews import Notice

MOST_BATCHES = 500


def listed(
    store: Store, contracts: Collection[str], span: Span
) -> list[tuple[Notice, Decision | None]]:
    """The notices that rules gave. Lineage notices are left out, since they belong to an incident."""
    if not store.exists:
        return []
    pins: dict[tuple[str, RuleId], Decision] = {}
    for made in decisions.in_force(decisions.listed(store)):
        if made.kind == "pinned":
            pins |= {(made.contract, rule): made for rule in made.rules}
    found = []
    for notice in overviews.latest(store, contracts, CHECKS.keys(), span, MOST_BATCHES):
        pin = pins.get((notice.contract, notice.finding.rule))
        # a notice from after the pin is not covered by it
        is_covered = pin and pin.recorded_at >= notice.recorded_at
        found.append((notice, pin if is_covered else None))
    return found


def id_of(notice: Notice) -> str:
    return f"{notice.report}-{notice.place}"


def by_id(store: Store, id_: str) -> tuple[str, Period, Finding]:
    """A notice's contract, its period, and its finding with readings."""
    if parts := re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", id_):
        judged, place = reports.by_id(store, int(parts[1])), int(parts[2])
        findings = judged.report.findings
        if place < len(findings) and findings[place].status == "notice":
            return judged.report.contract, judged.period, findings[place]
    raise SidecheckError(f'There is no notice "{id_}".')
