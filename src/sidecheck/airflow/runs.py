"""What a DAG run knows about a batch: its period, its place and its ancestors."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import Any, TypedDict

from airflow.sdk import Asset, AssetAlias
from airflow.sdk.definitions.asset import AssetRef

from sidecheck.airflow import templates, watches
from sidecheck.airflow.watches import Watch
from sidecheck.errors import SidecheckError


class Facts(TypedDict):
    period: str
    due: str | None  # the run's scheduled start, if the period is only the run's date
    zone: str
    rendered: dict[str, str]  # each template's text
    problem: str | None  # why a template could not be rendered
    above: dict[str, list[str]]  # the contracts just upstream in this DAG, and their stages
    producers: list[list[str]]  # the DAG and task behind each asset upstream


def zone_of(dag: Any) -> Any:
    """The time zone of a DAG's timetable, which may differ from the DAG's own."""
    from pendulum import timezone

    # unwrap an asset-or-time schedule
    timetable = getattr(dag.timetable, "timetable", dag.timetable)
    timetable = getattr(timetable, "timetables", getattr(timetable, "_timetables", [timetable]))[0]
    zone = getattr(timetable, "timezone", getattr(timetable, "_timezone", dag.timezone))
    return zone if isinstance(zone, tzinfo) else timezone(zone)


def _partition(run: Any) -> str | None:
    from sidecheck import periods

    try:
        [named] = periods.in_names([getattr(run, "partition_key", None) or ""])
    except SidecheckError:
        return None  # an ambiguous key such as 01-02-2024, so the run's date is used
    return str(named) if named else None


def period_of(context: Any) -> str:
    run = context["dag_run"]
    moment = getattr(run, "partition_date", None) or run.logical_date or run.run_after
    # Midnight in the DAG's zone starts its day, whatever the date is in UTC.
    return _partition(run) or str(moment.astimezone(zone_of(context["dag"])).isoformat())


def period_for(watch: Watch, context: Any) -> str:
    """The period that the watch's template names, or else the run's own."""
    from sidecheck import periods

    if not watch.period:
        return period_of(context)
    named = templates.render(watch.period, context)
    periods.parse(named)  # validate now, so that a mistake is recorded under the run's own period
    return named


def _assets(condition: Any) -> Iterator[Any]:
    if isinstance(condition, Asset | AssetRef | AssetAlias):
        yield condition
    for part in getattr(condition, "objects", ()):
        yield from _assets(part)


def upstream(watch: Watch, dag: Any) -> tuple[list[Watch], list[Any]]:
    """The nearest watches above a watch, and the assets read on the way to them."""
    others = [other for other in watches.on(dag) if other.id != watch.id]
    above, assets, visits = list[Watch](), list[Any](), list(watch.stages)
    for name in visits:
        here = [other for other in others if name in other.stages]
        if name not in watch.stages and (outputs := [o for o in here if not o.before]):
            above += outputs
            continue
        if not (watch.before and name in watch.stages):
            above += [other for other in here if other.before]
        task = dag.get_task(name)
        assets += [asset for inlet in task.inlets for asset in _assets(inlet)]
        if not task.upstream_task_ids:
            assets += _assets(getattr(dag.timetable, "asset_condition", None))
        visits += sorted(task.upstream_task_ids.difference(visits))
    return above, assets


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


def facts_of(watch: Watch, context: Any, shared: bool = False) -> Facts:
    """Collect the facts about a run. Those that are `shared` with a companion hold no secret."""
    run, rendered, problem = context["dag_run"], {}, None
    period = period_of(context)
    due = None if _partition(run) else run.run_after.isoformat()
    try:
        if watch.period:
            period, due = period_for(watch, context), None
        if shared:
            rendered = templates.shareable(watch.templates, context)
        else:
            rendered = {text: templates.render(text, context) for text in watch.templates}
    except SidecheckError as error:
        problem = str(error)
    above, assets = upstream(watch, context["dag"])
    return Facts(
        period=period,
        due=due,
        zone=zone_of(context["dag"]).name,
        rendered=rendered,
        problem=problem,
        above={other.contract: list(other.stages) for other in above},
        producers=_producers(assets),
    )
