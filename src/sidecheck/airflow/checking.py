"""Validate one run's batch on a worker. No DAG file imports this."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from airflow.sdk import BaseHook

from sidecheck.airflow import connections, stamps
from sidecheck.airflow.runs import Facts
from sidecheck.airflow.watches import Returned, Table, Watch
from sidecheck.alerts import notify
from sidecheck.errors import SidecheckError, first_line
from sidecheck.links import dashboard
from sidecheck.reports import Report
from sidecheck.sources import Sql
from sidecheck.store import Store, StoreError, lineage
from sidecheck.workflows import DataContract
from sidecheck.workflows.project import Project
from sidecheck.workflows.validate import UnreadableBatch, record_broken

log = logging.getLogger("airflow.task")
_MOST_IN_XCOM = 10


def _batch(watch: Watch, facts: Facts, pull: Callable[[Returned], list[Any]]) -> Any:
    if facts["problem"]:
        raise SidecheckError(facts["problem"])
    filled: dict[Any, Any] = {text: facts["rendered"][text] for text in watch.templates}
    source = watch.source
    if isinstance(source, str):
        return filled.get(source, source)
    if isinstance(source, Table):
        engine = connections.engine(source.connection)
        table, query = (filled.get(text, text) for text in (source.table, source.query))
        return Sql(engine, table, query, source.time_column)
    if not (values := pull(source)):
        raise SidecheckError(
            f"{', '.join(source.tasks)} returned nothing. Return a path, or name a source."
        )
    if paths := list(dict.fromkeys(stamps.paths(values))):
        return paths[0] if len(paths) == 1 else paths
    import pandas as pd

    if all(isinstance(value, dict) for value in values):
        return pd.DataFrame(values)
    return values[0] if len(values) == 1 else pd.concat(values, ignore_index=True)


def _guard(batch: Any, watch: Watch, ti: Any, run: str) -> Callable[[], None]:
    """A function that raises unless the batch's files are still as the stage had them."""
    places = stamps.paths(batch if isinstance(batch, list) else [batch])
    expected = stamps.versions(places)

    def confirm() -> None:
        for stamp in stamps.collect(ti, watch, run) if places else ():
            expected.update(stamp["versions"])
        found = stamps.versions(places)
        for place in places:
            if found.get(key := stamps.digest(place)) != expected.get(key):
                raise SidecheckError(f"{place} was moved or overwritten before it could be read.")

    return confirm


def _across_dags(folder: str, store: Store, producers: Sequence[Sequence[str]]) -> list[str]:
    """For each asset, the contracts on the task that updates it, or else its DAG's last ones."""
    if not producers:
        return []
    last = [d for name in Project(folder).names() for d in lineage.delivered(store, name)]
    graph, found = lineage.graph(store), []
    for dag, task in producers:
        own = {d.contract: d.origin.task for d in last if d.origin.dag == dag}
        ends = [name for name in own if own.keys().isdisjoint(graph.descendants(name))]
        found += [name for name in own if own[name] == task] or ends
    return found


def check(watch: Watch, facts: Facts, ti: Any, run: str, **where: Any) -> Report:
    """Judge, log and record a batch. A `StoreError` carries the report that was not recorded."""
    try:
        contract = DataContract.load(watch.project, watch.contract)
    except SidecheckError as error:
        origin = lineage.Origin(watch.dag, run, ti.task_id, ti.log_url)
        record_broken(Project(watch.project), watch.contract, facts["period"], str(error), origin)
        raise
    period = contract.period(facts["period"])
    try:
        parents = facts["parents"] + _across_dags(watch.project, contract.store, facts["producers"])
    except StoreError:
        parents = None
    task = watch.stages[-1] if watch.stages else ti.task_id
    origin = lineage.Origin(watch.dag, run, task, ti.log_url, parents)
    try:
        batch = _batch(
            watch, facts, lambda s: stamps.pulled(ti, s, dag_id=watch.dag, run_id=run, **where)
        )
        confirm = _guard(batch, watch, ti, run)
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
    log.log(logging.INFO if report.status == "passed" else logging.ERROR, "%s", report)
    return report


def apprise_url(connection_id: str) -> str:
    if url := BaseHook.get_connection(connection_id).password:  # the field that Airflow masks
        return url
    raise SidecheckError("its password must hold an Apprise URL")


def alert(folder: str, contract: str | None = None) -> list[str]:
    """Send the alerts that are due. Trouble with them is logged, and changes no verdict."""
    try:
        problems = notify(folder, apprise_url, contract)
    except Exception as error:
        problems = [first_line(error)]
    for problem in problems:
        log.warning("Alerts: %s", problem)
    return problems


def summary(report: Report) -> dict[str, Any]:
    """Small, and free of identifiers, since anyone who sees the DAG sees its XComs."""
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
