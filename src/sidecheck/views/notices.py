"""Notices in one list, each with the decision that pinned it."""

from collections.abc import Collection

from sidecheck.checks import CHECKS
from sidecheck.errors import SidecheckError
from sidecheck.store import Store, decisions, notices, reports
from sidecheck.store.batches import Span
from sidecheck.store.decisions import Decision
from sidecheck.store.notices import Notice

MOST_BATCHES = 500


def listed(
    store: Store, contracts: Collection[str], span: Span
) -> list[tuple[Notice, Decision | None]]:
    """Only those that a rule gave. A remark on where a fault began belongs to its incident."""
    if not store.exists:
        return []
    pins = {
        (made.contract, key): made
        for made in decisions.in_force(decisions.listed(store))
        if made.kind == "pinned"
        for key in made.rules
    }
    found = notices.latest(store, contracts, CHECKS.keys(), span, MOST_BATCHES)
    return [(notice, pins.get((notice.contract, notice.finding.key))) for notice in found]


def id_of(notice: Notice) -> str:
    return f"{notice.report}-{notice.place}"


def by_id(store: Store, id_: str) -> Notice:
    """With its readings."""
    report, _, place = id_.partition("-")
    if report.isdecimal() and place.isdecimal() and len(report) < 10:
        judged = reports.by_id(store, int(report))
        for finding in judged.report.findings[int(place) :][:1]:
            if finding.status == "notice":
                name = judged.report.contract
                return Notice(name, judged.period, finding, int(report), int(place))
    raise SidecheckError(f'There is no notice "{id_}".')
