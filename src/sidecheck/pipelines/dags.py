"""Pipeline files as Airflow DAGs. The work is imported on the worker, so parsing stays light."""

import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException
from airflow.sdk import DAG, BaseHook, BaseOperator, BaseSensorOperator, TaskGroup, chain

from sidecheck import periods
from sidecheck.airflow import runs
from sidecheck.airflow.companion import own_dag, timetable
from sidecheck.airflow.operators import ReportingOperator
from sidecheck.airflow.watches import identifier
from sidecheck.errors import SidecheckError, first_line
from sidecheck.pipelines import model

if TYPE_CHECKING:
    from sidecheck.pipelines.depot import Depot

log = logging.getLogger(__name__)
Place = tuple[model.Pipeline, str, Path, Path]  # with the dataset, the file's folder, the project


def _locate(place: Place, context: Any) -> tuple["Depot", periods.Period]:
    from sidecheck.pipelines.depot import Depot
    from sidecheck.store.lineage import Origin

    def connect(connection: str) -> Any:
        return BaseHook.get_hook(connection).get_sqlalchemy_engine()

    ti = context["ti"]
    depot = Depot(*place, connect, Origin(ti.dag_id, ti.run_id, f"{place[1]}.publish", ti.log_url))
    return depot, periods.parse(runs.period_of(context), depot.pipeline.every or "day")


class ExtractSensor(BaseSensorOperator):
    def __init__(self, *, place: Place, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.place = place

    def poke(self, context: Any) -> bool:
        from sidecheck.pipelines.extracting import extract

        depot, period = _locate(self.place, context)
        with depot.locked():
            found = extract(depot, period, context["params"]["fetch_again"])
        if found.state == "skipped":
            raise AirflowSkipException(found.remark)
        self.log.info("%s: %s. %s", period, found.state, found.remark)
        return found.state == "ready"


class StepOperator(BaseOperator):
    def __init__(self, *, place: Place, step: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.place, self.step = place, step

    def execute(self, context: Any) -> Any:
        from sidecheck.airflow.checking import alert
        from sidecheck.pipelines import gating, steps

        depot, period = _locate(self.place, context)
        try:
            with depot.locked():
                return getattr(steps, self.step)(depot, str(period))
        except gating.Refused as refused:
            alert(str(depot.project))
            raise AirflowFailException(str(refused)) from None


class PublishedWatchOperator(ReportingOperator):
    def __init__(self, *, place: Place, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.place = place

    def execute(self, context: Any) -> None:
        from sidecheck.airflow.checking import alert
        from sidecheck.pipelines import gating, steps

        depot, period = _locate(self.place, context)
        report = steps.watch(depot, str(period))
        if not gating.has_contract(depot):
            raise AirflowSkipException(f"{depot.name} has no contract yet.")
        self.log.info("%s", report)
        self.publish(report, context)
        alert(str(depot.project))
        if report.status != "passed":
            raise AirflowFailException(f"{report.contract} {report.period}: {report.status}.")


class MistakeOperator(BaseOperator):
    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.doc)


def _group(place: Place, published: dict[str, Any]) -> BaseOperator:
    """Adds a dataset's tasks, and returns the one that publishes it."""
    source = place[0].datasets[place[1]].source
    waiting = {"mode": "reschedule", "timeout": source.wait} if source.wait else {}
    with TaskGroup(place[1]):
        # An input that had nothing new is skipped, and its last batch still counts.
        extract = ExtractSensor(
            task_id="extract", place=place, trigger_rule="none_failed", **waiting
        )
        names = ("transform", "gate", "publish")
        steps = [StepOperator(task_id=step, place=place, step=step) for step in names]
        watch = PublishedWatchOperator(task_id="watch", place=place, retries=0)
    chain(extract, *steps, watch)
    watch.as_teardown(on_failure_fail_dagrun=False)
    watch.trigger_rule = type(watch.trigger_rule)("all_success")
    extract.set_upstream([published[name] for name in source.datasets])
    return steps[-1]


def _dag(file: Path, project: Path, arguments: dict[str, Any], taken: list[str]) -> DAG:
    pipeline, schedule = model.read(file), None
    if pipeline.pipeline in taken:
        raise SidecheckError(f'{file}: another file declares "{pipeline.pipeline}" too.')
    if pipeline.schedule:  # a run is dated by its interval's start, so its period has ended
        schedule = timetable("interval", "CronDataIntervalTimetable")(pipeline.schedule, "UTC")
        schedule.validate()
    with DAG(
        pipeline.pipeline,
        description=f"Declared in {file.name}",
        schedule=schedule,
        start_date=datetime(2000, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        default_args=arguments,
        params={"fetch_again": False},
        tags={"sidecheck"},
    ) as dag:
        published: dict[str, Any] = {}
        for name in pipeline.order:
            published[name] = _group((pipeline, name, file.parent, project), published)
    return dag


def build(
    path: str | os.PathLike[str], project: str | os.PathLike[str], arguments: dict[str, Any]
) -> list[DAG]:
    """A file with a mistake gets a DAG that fails with it. An import error would stop them all."""
    place, dags = Path(path).absolute(), list[DAG]()
    for file in sorted(place.glob("[!.]*.y*ml")) if place.is_dir() else [place]:
        try:
            dags.append(_dag(file, Path(project).resolve(), arguments, [d.dag_id for d in dags]))
        except Exception as error:
            problem = first_line(error)
            problem = problem if str(file) in problem else f"{file}: {problem}"
            log.error("%s", problem)
            dags.append(own_dag(identifier("broken", file.name), "@daily", problem))
            MistakeOperator(task_id="mistake", dag=dags[-1], doc=problem, **arguments)
    return dags
