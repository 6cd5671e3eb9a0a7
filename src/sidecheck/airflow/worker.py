"""Validate one run's batch on a worker. No DAG file imports this."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import BaseHook

from sidecheck.airflow import connections, manifests, templates
from sidecheck.airflow.runs import Facts, period_of
from sidecheck.airflow.termination import unwinding_on_sigterm
from sidecheck.airflow.watches import Place, Returned, Table, Watch
from sidecheck.alerts import notify
from sidecheck.checks import CHECKS
from sidecheck.errors import SidecheckError, first_line
from sidecheck.links import dashboard
from sidecheck.periods.period import Period, containing
from sidecheck.project import Project
from sidecheck.reports import Report
from sidecheck.sources import Source, Sql, resolve
from sidecheck.store import Store, StoreError, lineage, reports
from sidecheck.validation import DataContract
from sidecheck.validation.validate import UnreadableBatch, record_broken

log = logging.getLogger("airflow.task")
_MOST_IN_XCOM = 10


def _source(
    watch: Watch, own: Source | None, facts: Facts, context: Any
) -> str | Table | Returned | Source:
    """The source to read for a watch, with its templates filled in."""
    if facts["problem"]:
        raise SidecheckError(facts["problem"])

    def fill(text: str) -> str:
        return templates.fill(text, facts["rendered"], context)

    source = watch.source
    if isinstance(source, Table):
        table, query = source.table and fill(source.table), source.query and fill(source.query)
        return replace(source, table=table, query=query)
    if isinstance(source, str):
        return fill(source)
    if own and source.is_default:
        return own
    if source.is_default and (watch.before or not source.tasks):
        raise SidecheckError(
            f"Name the source of {watch.contract}, in its watch or in its contract."
        )
    return source


def _batch(source: str | Table | Returned, ti: Any, **where: Any) -> Any:
    if isinstance(source, str):
        return source
    if isinstance(source, Table):
        engine = connections.engine(source.connection)
        return Sql(engine, source.table, source.query, source.time_column)
    if not (values := manifests.pulled(ti, source, **where)):
        raise SidecheckError(
            f"{', '.join(source.tasks)} returned nothing. Return a path, or name a source."
        )
    if paths := list(dict.fromkeys(manifests.paths(values))):
        return paths[0] if len(paths) == 1 else paths
    import pandas as pd

    if all(isinstance(value, dict) for value in values):
        return pd.DataFrame(values)
    return values[0] if len(values) == 1 else pd.concat(values, ignore_index=True)


def _is_cut(source: object) -> bool:
    """Whether the period filters the source's rows, as opposed to only labelling them."""
    if isinstance(source, Source):
        source = source.path or source
    if isinstance(source, str) and "#" in source:
        source = resolve(source)
    return bool(getattr(source, "time_column", None))


def _cut(contract: DataContract, facts: Facts) -> Period:
    """The period to read from a table. A contract without a time zone takes the DAG's."""
    period, zone = contract.period(facts["period"]), facts["zone"]
    if offset := re.fullmatch(r"([+-]\d\d):00", zone):
        zone = f"Etc/GMT{-int(offset[1]):+}"
    # Hourly periods are already in the contract's own zone.
    if period.days >= 1 and not contract.contract.header.timezone and zone != "UTC":
        contract.tune(timezone=zone)
    if facts["due"]:  # cron dates a run by its start, so step back to a period that has ended
        due = datetime.fromisoformat(facts["due"]).astimezone(UTC).replace(tzinfo=None)
        while contract.contract.header.calendar.bounds(period, zoned=True)[1] > due:
            # any day can start a week, so step by exactly seven
            step = timedelta(days=min(period.days, 7))
            period = containing(period.start - step, period.every)
    return period


def _guard(places: list[str], watch: Watch, ti: Any, run: str) -> Callable[[], None]:
    """A function that raises unless the batch's files are still as the stage left them."""
    expected = manifests.versions(places)

    def confirm() -> None:
        for manifest in manifests.collect(ti, watch, run) if places else ():
            expected.update(manifest["versions"])
            manifests.mask_alike(manifest, places)
        found = manifests.versions(places)
        for place in places:
            if found.get(key := manifests.digest(place)) != expected.get(key):
                raise SidecheckError(f"{place} was moved or overwritten before it could be read.")

    return confirm


def _across_dags(folder: str, store: Store, producers: Sequence[Sequence[str]]) -> list[str]:
    """Parent contracts in other DAGs: those on each asset's producer, or else its DAG's last ones."""
    if not producers:
        return []
    last = [d for name in Project(folder).names() for d in lineage.delivered(store, name)]
    graph, found = lineage.graph(store), []
    for dag, task in producers:
        own = {d.contract: d.origin.task for d in last if d.origin.dag == dag}
        ends = [name for name in own if own.keys().isdisjoint(graph.descendants(name))]
        found += [name for name in own if own[name] == task] or ends
    return found


def awaited(watch: Watch, facts: Facts, ti: Any, run: str, is_gate: bool = False) -> list[str]:
    """The upstream contracts whose reports for this run are needed and have not come yet.

    Ratios can be judged later, except at a gate. Keys can only be compared while the batch is read.
    """
    if not facts["above"]:
        return []
    try:
        contract = DataContract.load(watch.project, watch.contract)
        needed: set[str] = set()
        for rule in contract.contract.rules:
            if is_gate or CHECKS[rule.check].reads_tables:
                needed.update(rule.settings.contracts)
        missing = []
        for name in sorted((facts["above"].keys() & needed) - {watch.contract}):
            stages = replace(watch, stages=tuple(facts["above"][name]))
            has_run = "success" in manifests.states(ti, stages, run)
            if has_run and not lineage.has_reported(contract.store, name, watch.dag, run):
                missing.append(name)
    except SidecheckError:
        return []  # the check will report the error
    return missing


def check(watch: Watch, facts: Facts, context: Any, run: str, **where: Any) -> tuple[Report, Place]:
    """Judge, log and record a batch. A `StoreError` carries the report that was not recorded."""
    ti = context["ti"]
    try:
        contract = DataContract.load(watch.project, watch.contract)
    except SidecheckError as error:
        origin = lineage.Origin(watch.dag, run, ti.task_id, ti.log_url)
        record_broken(Project(watch.project), watch.contract, facts["period"], str(error), origin)
        alert(watch.project, watch.contract)
        raise
    period = contract.period(facts["period"])
    try:
        across = _across_dags(watch.project, contract.store, facts["producers"])
        parents = [*watch.parents, *facts["above"], *across]
    except StoreError:
        parents = None
    task = watch.stages[-1] if watch.stages else ti.task_id
    origin = lineage.Origin(watch.dag, run, task, ti.log_url, parents)
    place: Place = None
    try:
        source = _source(watch, contract.contract.header.source, facts, context)
        if _is_cut(source):
            period = _cut(contract, facts)
        with connections.provided(), unwinding_on_sigterm():
            if isinstance(source, Source):
                batch = source.batch(period, contract.project.folder)
            else:
                batch = _batch(source, ti, dag_id=watch.dag, run_id=run, **where)
            paths = manifests.paths(batch if isinstance(batch, list) else [batch])
            place = paths
            if isinstance(source, Table | Source) and isinstance(batch, Sql):
                place = Table(source.connection or "", batch.table, batch.query)
            confirm = _guard(paths, watch, ti, run)
            confirm()
            report = contract.validate(batch, period, origin=origin, confirm=confirm)
    except StoreError as error:
        log.error("%s", error.report)
        raise
    except UnreadableBatch as error:
        report = error.report
    except Exception as error:
        if not isinstance(error, SidecheckError):
            log.exception("Cannot read the batch")
        log.error("%s: %s", watch.contract, first_line(error))
        report = contract.record_unchecked(period, first_line(error), origin)
    log.log(logging.INFO if report.passed else logging.ERROR, "%s", report)
    return report, place


def report_unwatched(folder: str, name: str, reason: str, context: Any) -> None:
    """Open an incident for a contract that has had no batch, and so can never be late."""
    project, ti = Project(folder), context["ti"]
    if project.has(name) and not reports.latest(project.store, name):
        origin = lineage.Origin(ti.dag_id, ti.run_id, ti.task_id, ti.log_url)
        DataContract.load(folder, name).record_unchecked(period_of(context), reason, origin)
        alert(folder, name)


def apprise_url(connection_id: str) -> str:
    if url := BaseHook.get_connection(connection_id).password:  # the field that Airflow masks
        return url
    raise SidecheckError("its password must hold an Apprise URL")


def alert(folder: str, contract: str | None = None) -> list[str]:
    """Send the alerts that are due. Errors are logged, and do not change the verdict."""
    try:
        names = None
        if contract:  # its report may have changed the verdict on a downstream stage
            names = [contract, *lineage.graph(Store(folder)).descendants(contract)]
        problems = notify(folder, apprise_url, names)
    except Exception as error:
        problems = [first_line(error)]
    for problem in problems:
        log.warning("Alerts: %s", problem)
    return problems


def summary(report: Report) -> dict[str, Any]:
    """A report's summary for XCom.

    It holds no identifiers, since anyone who sees the DAG can read it.
    """
    return {
        "contract": report.contract,
        "period": report.period,
        "status": report.status,
        "rows": report.rows,
        "failed": len(report.failures),
        "failures": [
            {"check": found.check, "column": found.column, "message": found.shareable[:300]}
            for found in report.failures[:_MOST_IN_XCOM]
        ],
        "url": dashboard(view="report", contract=report.contract, period=report.period),
    }
