"""What a DAG run knows about a batch: its period, its place and its ancestors."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, TypedDict

from airflow.sdk import Asset, AssetAlias
from airflow.sdk.definitions.asset import AssetRef

from sidecheck.airflow import watches
from sidecheck.airflow.watches import Watch
from sidecheck.errors import SidecheckError, first_line


class Facts(TypedDict):
    period: str
    rendered: dict[str, str]  # by template
    problem: str | None  # why a template is missing there
    parents: list[str]  # the contracts just upstream in this DAG
    producers: list[list[str]]  # the DAG and task behind each asset upstream


def period_of(context: Any) -> str:
    from sidecheck import periods

    run = context["dag_run"]
    try:
        if named := periods.in_names([(getattr(run, "partition_key", None) or "")])[0]:
            return str(named)
    except SidecheckError:
        pass  # a key such as 01-02-2024: the run's own date decides
    moment = getattr(run, "partition_date", None) or run.logical_date or run.run_after
    # Midnight in the DAG's zone starts its day, whatever the date is in UTC.
    return str(moment.astimezone(context["dag"].timezone).isoformat())


def render(watch: Watch, context: Any) -> dict[str, str]:
    # A native environment would turn "2024" into a number.
    jinja = context["dag"].get_template_env(force_sandboxed=True)
    rendered = {}
    for text in watch.templates:
        try:
            rendered[text] = jinja.from_string(text).render(context)
        except Exception as error:
            raise SidecheckError(f'Cannot fill in "{text}": {first_line(error)}') from None
    return rendered


def _assets(condition: Any) -> Iterator[Any]:
    if isinstance(condition, Asset | AssetRef | AssetAlias):
        yield condition
    for part in getattr(condition, "objects", ()):
        yield from _assets(part)


def upstream(watch: Watch, dag: Any) -> tuple[list[str], list[Any]]:
    """The nearest watched contracts above a watch, and the assets read on the way to them."""
    others = [other for other in watches.on(dag) if other.id != watch.id]
    contracts, assets, visits = set(watch.parents), list[Any](), list(watch.stages)
    for name in visits:
        here = [other for other in others if name in other.stages]
        if name not in watch.stages and (outputs := [o for o in here if not o.before]):
            contracts.update(other.contract for other in outputs)
            continue
        if not (watch.before and name in watch.stages):
            contracts.update(other.contract for other in here if other.before)
        task = dag.get_task(name)
        assets += [asset for inlet in task.inlets for asset in _assets(inlet)]
        if not task.upstream_task_ids:
            assets += _assets(getattr(dag.timetable, "asset_condition", None))
        visits += sorted(task.upstream_task_ids.difference(visits))
    return sorted(contracts), assets


def events_of(asset: Any, since: datetime | None = None, last_only: bool = False) -> list[Any]:
    """An asset's events as they are now, oldest first."""
    from airflow.sdk.execution_time.context import InletEventsAccessors

    events: Any = InletEventsAccessors([asset])[asset]
    if not isinstance(events, list):  # Airflow 3.1 has already fetched them all
        events = events.after(since.isoformat()) if since else events
        events = events.ascending(False).limit(1) if last_only else events
    found = sorted(events, key=lambda event: event.timestamp)
    return found[-1:] if last_only else [e for e in found if not since or e.timestamp > since]


def _producers(assets: list[Any]) -> list[list[str]]:
    from airflow.sdk.exceptions import AirflowRuntimeError

    found = []
    for asset in assets:
        try:
            events = events_of(asset, last_only=True)
        except AirflowRuntimeError:  # a reference to an asset that no DAG defines
            continue
        found += [[e.source_dag_id, e.source_task_id or ""] for e in events if e.source_dag_id]
    return found


def facts_of(watch: Watch, context: Any) -> Facts:
    try:
        rendered, problem = render(watch, context), None
    except SidecheckError as error:
        rendered, problem = {}, str(error)
    period = watch.period or period_of(context)
    if period in watch.templates:
        period = rendered.get(period) or period_of(context)
    parents, assets = upstream(watch, context["dag"])
    return Facts(
        period=period,
        rendered=rendered,
        problem=problem,
        parents=parents,
        producers=_producers(assets),
    )
