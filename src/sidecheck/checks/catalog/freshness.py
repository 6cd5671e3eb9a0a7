import re
from datetime import timedelta
from itertools import pairwise
from math import ceil

from pydantic import Field, field_validator

from sidecheck import periods
from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Settings, Signal
from sidecheck.checks.signals import renaming
from sidecheck.detection import thresholds
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.ledger import Audit
from sidecheck.reports import say, words
from sidecheck.reports.words import EPOCH

_DAY, _HOUR = 86_400, timedelta(hours=1)
_OF_AN_UPDATE = re.compile(
    "updat|modif|chang|edited|load|sync|refresh|ingest|etl|extract|import|as_?of", re.IGNORECASE
)


class Freshness(Settings):
    column: str = Field(description="of times")
    within: str = Field(description="the age that its newest time may have, such as 48h")

    @field_validator("within", mode="before")
    @classmethod
    def _is_a_delay(cls, text: object) -> str:
        if periods.delay(text) <= timedelta():
            raise ValueError("not an age, such as 30m, 6h or 2d 12h")
        return str(text)


def _examine(case: Case[Freshness], profile: Profile) -> Examined:
    name, calendar = case.settings.column, case.setup.calendar
    column, wanted = profile.columns.get(name), measure.latest_times(name)
    if case.period is None or case.is_slice:
        return
    if column is None or (profile.rows > column.nulls and column.kind != "timestamp"):
        yield case.finding("not checked", say("freshness.no times", column=name))
        return
    if profile.rows and wanted in profile.errors:
        yield case.finding(
            "not checked", say("rule.error", rule=name, error=profile.errors[wanted])
        )
        return
    times = [EPOCH + timedelta(seconds=own) for own in profile.get(wanted) or ()]
    times = [calendar.local_time(time, bool(column.zone)) for time in times]
    audit: Audit | None = profile.get(measure.audit())
    if audit and (earlier := audit.census.last_time(name, case.period)):
        times.append(earlier)
    if not times:
        yield case.finding("failed", say("freshness.never", column=name))
        return
    age = round(max(0, (min(case.period.end, calendar.now()) - max(times)) / _HOUR), 2)
    remark = None if name in case.setup.sensitive else say("freshness.newest", time=max(times))
    limits = None, periods.delay(case.settings.within) / _HOUR
    says = say("freshness.age", column=name)
    yield Signal("age", age, limits=limits, unit="hours", says=says, remark=remark)
    yield case.finding("passed", say("freshness.holds", column=name, within=case.settings.within))


def _candidates(evidence: Evidence) -> list[Measure]:
    """The update-time columns of a snapshot. A log needs none, since a late one has empty periods."""
    hidden, found = evidence.setup.sensitive | evidence.setup.excluded, []
    for name, column in evidence.batches[-1].columns.items():
        if column.kind == "timestamp" and _OF_AN_UPDATE.search(name) and name not in hidden:
            found.append(measure.latest_times(name))
    return found if evidence.setup.is_snapshot else []


def _fit(evidence: Evidence) -> Fitted[Freshness]:
    """Fit on the column that was updated last. The time since that update is not a usual gap."""
    batch = evidence.batches[-1]
    taken = [own for own in evidence.taken("latest_times") if batch.get(own)]
    if not taken:
        return
    newest = max(taken, key=lambda own: (batch.get(own)[-1] // _DAY, len(batch.get(own))))
    gaps = [later // _DAY - earlier // _DAY for earlier, later in pairwise(batch.get(newest))]
    days, why = thresholds.UNKNOWN_FRESHNESS, "its updates show no rhythm"
    if len(gaps) >= thresholds.FEW_READINGS:
        days = ceil(2 * max(gaps)) + 1
        why = f"updates are at most {words.count(int(max(gaps)), 'day')} apart"
    yield Freshness(column=newest.columns[0], within=f"{min(days, 9999)}d"), why


CHECK = Check(
    "freshness",
    "timeliness",
    "A column's newest time is recent, at the period's end or now if that is earlier.",
    "table",
    Freshness,
    _examine,
    lambda case: [measure.latest_times(case.settings.column)],
    _fit,
    _candidates,
    many=True,
    terms=lambda settings: settings.column,
    cause="late",
    needs_values=False,
    renamed=renaming("column"),
    latest=lambda rule: [vars(rule.settings)["column"]],
)
