from collections.abc import Sequence
from datetime import date
from math import sqrt
from typing import Any

from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Rule, Settings
from sidecheck.checks.signals import without_audit
from sidecheck.detection import thresholds
from sidecheck.measures import Profile, measure
from sidecheck.measures.ledger import STRAYS, Account, Audit, Stray
from sidecheck.reports import Reading, say, wording

# from the settings of `bounds` to ours
_ENDS = {"min": "earliest", "above": "earliest", "max": "latest", "below": "latest"}


class StrayRows(Settings):
    undated: float | None = Field(None, ge=0, le=1, description="share of the table without a time")
    earliest: date | None = Field(None, description="no such row may lie before this day")
    latest: date | None = Field(None, description="or after this one")


def _allowed(case: Case[StrayRows], audit: Audit, kind: Stray) -> tuple[int, float]:
    """The number of stray rows that are already known, and how many more are allowed."""
    settings = case.settings
    if kind == "undated" and settings.undated is not None:
        return 0, settings.undated * audit.census.rows
    earliest, latest = settings.earliest or date.min, settings.latest or date.max
    if any(not earliest <= day.date() <= latest for day in audit.stray_days(kind)):
        return 0, 0
    known = audit.ledger[Account(kind)].rows if Account(kind) in audit.ledger else 0
    # The table has grown by the periods that the ledger lacks, and at least by this one.
    new = [tally.rows for start, tally in audit.now.items() if start not in audit.then]
    grown = max(sum(new) if audit.then else 0, audit.rows_now(audit.own))
    if not known:
        return 0, thresholds.FEW_STRAYS * grown
    expected = known / max(audit.census.rows - known, 1) * grown
    return known, 2 * expected + thresholds.SURPRISE * sqrt(expected + 1)


def _examine(case: Case[StrayRows], profile: Profile) -> Examined:
    audit: Audit | None = profile.get(measure.audit())
    if audit is None or not audit.covers_table:
        yield without_audit(case, profile)
        return
    phrases, seen = [], []
    for kind in STRAYS:
        (known, more), rows = _allowed(case, audit, kind), audit.strays(kind)
        if rows > known + more:
            days = [] if audit.column in case.setup.sensitive else audit.stray_days(kind)
            facts = {"count": rows, "column": audit.column, "known": known, "days": days}
            phrases.append(say(f"stray_rows.{kind}", **facts))
            phrases += [say("stray_rows.known", **facts)] if known else []
            seen.append(Reading(kind, (rows - known) / audit.census.rows, None, 0, "share"))
    if seen:
        statement = wording.sentences(phrases)
        yield case.finding("failed", statement, seen=tuple(seen), of_table=True)
    else:
        yield case.finding("passed", say("stray_rows.holds"))


def _implied(rules: Sequence[Rule], column: str) -> Rule:
    """The default rule, with any limits that a person pinned on the time column."""
    settings: dict[str, Any] = {}
    for rule in rules:
        if not rule.pinned or rule.column != column or rule.where is not None:
            continue
        limits = rule.settings.model_dump(exclude_none=True)
        if rule.check == "null_share" and "max" in limits:
            settings["undated"] = min(1, max(0, limits["max"]))
        for end, name in _ENDS.items():
            if rule.check == "bounds" and isinstance(limits.get(end), str):
                settings[name] = limits[end][:10]
    return Rule("stray_rows", None, StrayRows(**settings), pinned=bool(settings))


CHECK = Check(
    "stray_rows",
    "validity",
    "The table gains no rows that have no time, or that are dated far ahead or behind.",
    "table",
    StrayRows,
    _examine,
    cause="misdated",
    needs_values=False,
    implied=_implied,
)
