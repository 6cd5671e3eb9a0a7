"""Convert what Sidecheck 0.1 stored: reports, tracked metrics, decisions and unsent alerts.

This runs after the last Alembic revision, so that current code writes into current tables.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from sidecheck import checks, periods
from sidecheck.contract import Contract
from sidecheck.detection import Entry, History, Series, thresholds
from sidecheck.fitting.rules import reference_of
from sidecheck.incidents import LATE, Incident, timelines
from sidecheck.incidents.incident import late_event
from sidecheck.measures import Profile
from sidecheck.periods import Period
from sidecheck.reports import Finding, Reading, Report, RuleId
from sidecheck.reports.finding import blamed, rule_ids
from sidecheck.store import decisions, events, outbox, reports, tables
from sidecheck.store.batches import TRACKED
from sidecheck.store.documents import Catalog
from sidecheck.store.migrations.baseline_1 import profile_of
from sidecheck.store.migrations.findings import OldRules, contracts_of, told_apart
from sidecheck.store.migrations.store_2 import show_progress
from sidecheck.store.outbox import Message, Told
from sidecheck.validation.tracked_metrics import judge_values

_DOCUMENTS = sa.table(
    "sidecheck_documents",
    sa.column("report"),
    sa.column("profile", sa.JSON),
    sa.column("document", sa.JSON),
)
_ALERTS = sa.table(
    "sidecheck_alerts",
    *map(sa.column, ("id", "contract", "route", "title", "body", "sent_at")),
    *(sa.column(name, sa.Boolean) for name in ("clears", "closed")),
    sa.column("rules", sa.JSON),
    sa.column("queued_at", sa.DateTime),
)
_TRACKED = sa.table(
    "sidecheck_tracked",
    *map(sa.column, ("name", "every", "value")),
    sa.column("start", sa.DateTime),
)


def _reading(plain: dict[str, Any], rows: int | None) -> Reading:
    if (plain["name"], plain["unit"]) == ("outside", "hours"):  # "outside" now names a share
        plain = plain | {"name": "hours outside"}
    return Reading(**plain, size=rows or 1)


def _findings(stored: Sequence[dict[str, Any]], row: Any, rules: OldRules) -> list[Finding]:
    found = []
    for old in stored:
        readings = [_reading(own, row.rows) for own in old["readings"]]
        blocks = old["status"] == row.status == "not checked"
        found.append(rules.finding(old | {"blocks": blocks}, readings))
    return told_apart(found, [old["incident"] for old in stored])


def _readings(contract: Contract, profile: Profile, entry: Entry, history: History) -> History:
    """The readings that current checks take from a stored profile, without the baseline."""
    reference = reference_of({column: [profile] for column in profile.columns})
    setup = replace(contract.setup, reference=reference.summaries)
    rules = [replace(rule, pinned=False) for rule in contract.rules]
    return checks.read(checks.cases(rules, setup, entry.period, history), profile, entry)


def _completed(finding: Finding, fresh: History) -> Finding:
    """The finding with the readings that it lacks, added as facts since they have no band."""
    own = {key: fresh.index[key] for key in fresh.of_rule(finding.rule)}
    readings = []
    for reading in finding.readings:
        position = own.pop(Series.of(finding.rule, reading.name), None)
        size = reading.size if position is None else fresh.sizes[0, position]
        readings.append(reading._replace(size=size))
    for key, position in own.items():
        value, size = fresh.values[0, position], fresh.sizes[0, position]
        readings.append(Reading(key.signal, value, None, None, "fact", key.segment, size))
    return replace(finding, readings=tuple(readings))


def _converted(db: sa.Connection, name: str, rows: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """A contract's reports in the current format. The profiles in its history become readings."""
    catalog, versions, history = Catalog(db, name), list(contracts_of(db, name)), History()
    rules = OldRules(versions)
    if versions:  # a column that is sensitive in every version needs no purge
        for column in frozenset.intersection(*(own.setup.sensitive for own in versions)):
            db.execute(tables.withheld.insert(), {"contract": name, "column": column})
    recent = sorted({row.start for row in rows})[-thresholds.BATCHES_REMEMBERED :]
    for row in rows:
        stored = db.execute(sa.select(_DOCUMENTS).where(_DOCUMENTS.c.report == row.id)).one()
        findings = tuple(_findings(stored.document["findings"], row, rules))
        profile = stored.profile and profile_of(stored.profile)
        if profile and versions and row.start >= recent[0]:
            failed = blamed(found for found in findings if found.status == "failed")
            entry = Entry(Period(row.start, row.every), failed)
            fresh = _readings(versions[-1], profile, entry, history)
            history = history.merged(fresh)
            findings = tuple(_completed(found, fresh) for found in findings)
        sampled = stored.document["sampled"]
        report = Report(name, row.period, row.version, row.rows, findings, sampled, row.id)
        yield reports.document(catalog, report, profile) | {"report": row.id}


def _convert_reports(db: sa.Connection) -> None:
    query = sa.select(tables.reports).order_by(*tables.reports.c["contract", "start", "id"])
    rows, done = db.execute(query).all(), 0
    for name, own in groupby(rows, lambda row: row.contract):
        for document in _converted(db, name, list(own)):
            show_progress(done, len(rows))
            db.execute(tables.documents.insert(), document)
            done += 1


def _convert_tracked(db: sa.Connection) -> None:
    rows = db.execute(sa.select(_TRACKED).order_by(_TRACKED.c.name)).all()
    for name, own in groupby(rows, lambda row: row.name):
        values = {Period(row.start, row.every): row.value for row in own}
        judged = judge_values(TRACKED + name, name, values, History())
        reports.insert(db, "", [reports.Judged(*parts) for parts in judged])


def _among(incident: Incident, old: Collection[RuleId]) -> frozenset[RuleId]:
    """The incident's rules that match these old ids, which have only a check and a column."""
    return frozenset(rule for rule in incident.rules if rule._replace(terms="") in old)


def _replay(db: sa.Connection) -> None:
    """Replay the decisions on the timelines.

    In 0.1, a decision on an incident's last batch closed the whole incident, and an acceptance also
    covered later batches.
    """
    for made in decisions.read(db):
        timelines.follow(db, made.recorded_at)
        for incident in timelines.load(db, made.contract, decisions.read(db, made.contract)):
            if made.start not in incident.faults:
                continue
            is_whole = made.kind == "accepted" or made.start == max(incident.faults)
            faults = incident.standing if is_whole else [incident.faults[made.start]]
            rules = _among(incident, made.rules)
            timelines.settle(db, incident, replace(made, rules=rules), faults)
    timelines.follow(db)


def _carry_alerts(db: sa.Connection) -> None:
    rows = db.execute(sa.select(_ALERTS).order_by(_ALERTS.c.id)).all()
    announced = {
        row.contract: row for row in rows if not row.closed and LATE in rule_ids(row.rules)
    }
    for contract, row in announced.items():  # a late batch was recorded only as an alert
        title, period = row.body.partition("\n")[0], row.title.rpartition(" ")[2]
        when = periods.parse(period, "minute" if "T" in period else None)
        if events.verdicts(db, contract, when.start, 0):
            continue  # the batch has arrived since
        late = events.create(db, contract, "late")
        events.append(db, late, [late_event(when, row.queued_at, title)])
    found = [i for i in timelines.load(db, None, decisions.read(db)) if not i.has_ended]
    for incident in found:
        if incident.passes:
            outbox.tell(db, outbox.EVERY_ROUTE, incident.id, Told("passing"))
    for row in rows:
        rules, page = rule_ids(row.rules), None if row.closed else uuid4().hex
        same = [i for i in found if i.contract == row.contract and _among(i, rules)]
        if page and same:
            outbox.tell(db, row.route, same[-1].id, Told("failing", page))
        if row.sent_at is None:
            body, _, link = row.body.rpartition("\n")
            about = row.title, body or row.body, link if body else "", [row.contract]
            message = Message(row.route, "success" if row.clears else "failure", *about)
            outbox.add(db, replace(message, opens=[page] if page else []))


def convert(db: sa.Connection) -> None:
    if sa.inspect(db).has_table(_DOCUMENTS.name):
        _convert_reports(db)
        _convert_tracked(db)
        _replay(db)
        _carry_alerts(db)
        for name in (_DOCUMENTS.name, _TRACKED.name, _ALERTS.name, "sidecheck_metrics"):
            db.execute(sa.schema.DropTable(sa.Table(name, sa.MetaData())))
