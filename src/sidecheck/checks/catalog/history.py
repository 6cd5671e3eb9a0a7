from collections.abc import Iterator, Sequence
from datetime import datetime
from math import log
from typing import NamedTuple

from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Rule, Settings
from sidecheck.checks.signals import fact, without_audit
from sidecheck.detection import thresholds
from sidecheck.measures import Profile, measure
from sidecheck.measures.census import Tally, added
from sidecheck.measures.ledger import Audit, key_name
from sidecheck.periods import Period
from sidecheck.reports import Cause, Phrase, Reading, say, wording

_CLOSE = 0.05  # the log distance within which a change counts as a round factor
_FACTORS = (10, 100, 1000, 1e4, 1e6)


class HistorySettings(Settings):
    tolerate: float | None = Field(
        None, ge=0, le=1, description="share by which a period's rows and totals may change"
    )


class _Change(NamedTuple):
    """What has become of the rows, or of one column's total, in some periods."""

    column: str | None
    starts: list[datetime]
    then: float
    now: float


def _amount(tally: Tally, column: str | None) -> float:
    return tally.rows if column is None else tally.totals.get(column, 0)


def _moved(then: Tally, now: Tally, column: str | None) -> float:
    """The change as a share of the larger amount, from -1 to 1.

    For a total, the part that the change in rows explains is left out.
    """
    before, after = _amount(then, column), _amount(now, column)
    size = now.rows if column is None else now.sizes.get(column, 0)
    share = (after - before) / (max(abs(before), size) or 1)
    if column is None or not share:
        return share
    return share * max(0, 1 - abs(_moved(then, now, None) / share))


def _beyond_chance(share: float, rows: int) -> float:
    """A change, less an allowance for small periods, where one late row is a large share."""
    return max(0, abs(share) - min(thresholds.LATE_ROWS / rows, thresholds.MOST_BY_CHANCE))


def _habit(case: Case[HistorySettings], signal: str) -> float:
    """The size of late change that is normal because it was accepted twice, in different sizes."""
    _, accepted = case.history.usual_and_accepted(case.series(signal))
    sizes = sorted({size for size in accepted if size < thresholds.RECENT_CHANGE})
    return min(1.5 * max(sizes[:-1], default=0), thresholds.RECENT_CHANGE)


def _limit(
    case: Case[HistorySettings], signal: str, floors: tuple[float, float], habit: float
) -> float:
    """The largest change to earlier periods that passes, unless the rule sets `tolerate`.

    It is twice the largest change that earlier checks have seen, up to `MOST_LATE_CHANGE`. It is
    never below `habit`, the change that people have accepted, nor below the floor. The first of
    `floors` holds while the table has had few checks, and the second after that.
    """
    if case.settings.tolerate is not None:
        return case.settings.tolerate
    usual, _ = case.history.usual_and_accepted(case.series(signal))
    floor = floors[len(usual) >= thresholds.CHECKS_OF_THE_PAST]
    return max(floor, habit, min(2 * max(usual, default=0), thresholds.MOST_LATE_CHANGE))


def _compare(
    case: Case[HistorySettings], audit: Audit, column: str | None
) -> tuple[dict[str, float], list[_Change]]:
    """How far one amount has changed, by period and overall, and the changes beyond their limits."""
    moved, expired = {}, set(audit.expired)
    for start, then in audit.then.items():
        now = audit.now.get(start, Tally())
        is_known = column is None or (column in then.totals and column in now.totals)
        if is_known and start < audit.own and start not in expired:
            moved[start] = _moved(then, now, column)
    excess = {start: _beyond_chance(moved[start], audit.then[start].rows) for start in moved}
    judged = [start for start in moved if start not in audit.failed]
    old = [start for start in judged if start < audit.recent_since]

    def sums(starts: Sequence[datetime]) -> tuple[Tally, Tally]:
        then = added(audit.then[start] for start in starts)
        return then, added(audit.now.get(start, Tally()) for start in starts)

    in_one, in_all = f"{column or 'rows'} in a period", f"{column or 'rows'} overall"
    overall = _moved(*sums(old), column)
    readings = {
        in_one: max((excess[start] for start in old), default=0),
        in_all: _beyond_chance(overall, sums(old)[0].rows or 1),
    }
    habit = _habit(case, in_one)
    limit = _limit(case, in_one, thresholds.CHANGE_IN_A_PERIOD, habit)
    is_far = any(excess[start] > max(limit, thresholds.RECENT_CHANGE) for start in judged)
    named = set()
    if is_far or readings[in_one] > limit:
        named = {start for start in moved if excess[start] > limit}
    if readings[in_all] > _limit(case, in_all, thresholds.CHANGE_OVERALL, habit):
        named |= {start for start in moved if moved[start] / overall > 0.5}
    changes = []
    for has_grown in (False, True):
        if starts := sorted(start for start in named if (moved[start] > 0) == has_grown):
            changes.append(_Change(column, starts, *(_amount(own, column) for own in sums(starts))))
    return readings, changes


def _guess(change: _Change) -> Phrase | None:
    if change.then * change.now <= 0:
        return None
    growth = log(change.now / change.then)
    if change.column is None:
        return say("history.twice") if abs(growth - log(2)) < _CLOSE else None
    factor = next((own for own in _FACTORS if abs(abs(growth) - log(own)) < _CLOSE), None)
    return (
        say("history.larger" if growth > 0 else "history.smaller", factor=factor)
        if factor
        else None
    )


def _cause(change: _Change) -> Cause:
    if change.column is not None:
        return "restated"
    return "history added" if change.now > change.then else "history lost"


class _Fault(NamedTuple):
    cause: Cause
    subject: str  # the rows, a column or a key
    periods: list[Period]
    says: Phrase


def _faults(audit: Audit, changes: Sequence[_Change]) -> Iterator[_Fault]:
    """The faults to report. A total is left out if its periods' row counts have changed too."""
    with_other_rows = {start for own in changes if own.column is None for start in own.starts}
    known = [audit.account_at(start) for start in audit.then]
    for change in changes:
        if change.column is None or not with_other_rows.issuperset(change.starts):
            periods, cause = list(map(audit.account_at, change.starts)), _cause(change)
            facts = change._asdict() | {"guess": _guess(change)}
            says = say(f"history.{cause}", periods=wording.stretches(periods, known), **facts)
            yield _Fault(cause, change.column or "rows", periods, says)
    for key in audit.keys:
        repeats = audit.new_repeats(key)
        periods = [audit.schedule.containing(start) for start in sorted(repeats)]
        if not with_other_rows.issuperset(audit.account_at(start).start for start in repeats):
            facts = {"count": sum(repeats.values()), "key": key_name(key)}
            says = say("history.repeats", periods=wording.stretches(periods, known), **facts)
            yield _Fault("history added", key_name(key), periods, says)


def _examine(case: Case[HistorySettings], profile: Profile) -> Examined:
    audit: Audit | None = profile.get(measure.audit())
    if audit is None or not audit.covers_table:
        yield without_audit(case, profile)
        return
    changes = []
    for column in (None, *added(audit.now.values()).totals):
        readings, own = _compare(case, audit, column)
        changes += own
        yield from (fact(name, value) for name, value in readings.items())
    faults = list(_faults(audit, changes))
    earlier = sum(start < audit.own for start in audit.then)
    if faults:
        periods = sorted({str(period) for fault in faults for period in fault.periods})
        seen = {
            fault.subject: Reading(
                fault.subject, min(1, len(fault.periods) / max(earlier, 1)), None, 0, "share"
            )
            for fault in faults
        }
        yield case.finding(
            "failed",
            wording.sentences([fault.says for fault in faults], most=3),
            cause=faults[0].cause,
            seen=tuple(seen.values()),
            periods=tuple(periods),
            of_table=True,
        )
    elif len(audit.expired) > thresholds.PERIODS_EXPIRED:
        expired = list(map(audit.account_at, audit.expired))
        yield case.finding(
            "notice", say("history.expired", periods=wording.stretches(expired, expired))
        )
    elif earlier:
        yield case.finding("passed", say("history.holds"))
    else:
        yield case.finding("not checked", say("rule.no past", check="history"), waiting=True)


CHECK = Check(
    "history",
    "integrity",
    "Earlier periods keep their rows and totals. Small late changes and expired rows are allowed.",
    "table",
    HistorySettings,
    _examine,
    cause="restated",
    needs_values=False,
    implied=lambda rules, column: Rule("history", None, HistorySettings()),
)
