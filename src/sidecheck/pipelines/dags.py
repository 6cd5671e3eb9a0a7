"""Pipeline files as Airflow DAGs. The work is imported on the worker, so parsing stays light."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException
from airflow.sdk import DAG, BaseOperator, BaseSensorOperator, TaskGroup, chain

from sidecheck import periods
from sidecheck.airflow import runs
from sidecheck.airflow.operators import ReportingOperator, fail_unless_passed, set_aside
from sidecheck.airflow.own_dags import START, after_each_interval, own_dag
from sidecheck.airflow.termination import unwinding_on_sigterm
from sidecheck.airflow.watches import identifier
from sidecheck.errors import SidecheckError, first_line
from sidecheck.pipelines import config
from sidecheck.pipelines.refusals import Refused

if TYPE_CHECKING:
    from sidecheck.pipelines.job import Job

log = logging.getLogger(__name__)


class DatasetPlace(NamedTuple):
    pipeline: config.Pipeline
    dataset: str
    home: Path  # the pipeline file's folder
    project: Path


class DatasetOperator(BaseOperator):
    def __init__(self, *, place: DatasetPlace, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.place = place

    def locate(self, context: Any) -> tuple["Job", periods.Period]:
        from sidecheck.pipelines.job import Job
        from sidecheck.store.lineage import Origin

        ti, place = context["ti"], self.place
        job = Job(*place, Origin(ti.dag_id, ti.run_id, f"{place.dataset}.publish", ti.log_url))
        return job, periods.parse(runs.period_of(context), job.pipeline.every or "day")

    @contextmanager
    def working(self, context: Any) -> Iterator[tuple["Job", periods.Period]]:
        """Lock the dataset and make Airflow's connections available, for the duration of a task."""
        from sidecheck.airflow.connections import provided

        job, period = self.locate(context)
        with job.kept.locked(), provided(), unwinding_on_sigterm():
            yield job, period

    def send_alerts(self) -> None:
        from sidecheck.airflow.worker import alert

        alert(str(self.place.project), self.place.dataset)


class ExtractSensor(DatasetOperator, BaseSensorOperator):
    def poke(self, context: Any) -> bool:
        from sidecheck.pipelines.extraction import extract

        with self.working(context) as (job, period):
            found = extract(job, period, context["params"]["fetch_again"])
        if found.state == "skipped":
            raise AirflowSkipException(found.remark)
        self.log.info("%s: %s. %s", period, found.state, found.remark)
        return found.state == "ready"


class StepOperator(DatasetOperator):
    def __init__(self, *, step: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.step = step

    def execute(self, context: Any) -> Any:
        from sidecheck.pipelines import steps

        try:
            with self.working(context) as (job, period):
                return getattr(steps, self.step)(job, str(period))
        except Refused as refused:
            self.send_alerts()
            raise AirflowFailException(str(refused)) from None


class CatchUpOperator(DatasetOperator):
    def execute(self, context: Any) -> None:
        from sidecheck.pipelines import backlog

        with self.working(context) as (job, period):
            for remark in backlog.catch_up(job, str(period)):
                self.log.info("Published %s", remark)


class OwedOperator(DatasetOperator):
    def execute(self, context: Any) -> None:
        from sidecheck.pipelines import backlog

        with self.working(context) as (job, period):
            debts = backlog.outstanding(job, str(period))
        for owed in debts:
            self.log.warning("%s", owed.message)
        if failing := [owed.message for owed in debts if owed.fails_run]:
            self.send_alerts()
            raise AirflowFailException(failing[0])


class PublishedWatchOperator(DatasetOperator, ReportingOperator):
    def execute(self, context: Any) -> None:
        from sidecheck.pipelines import gates, steps

        job, period = self.locate(context)
        with unwinding_on_sigterm():
            report = steps.watch(job, str(period))
        if not gates.has_contract(job):
            raise AirflowSkipException(f"{job.name} has no contract yet.")
        self.log.info("%s", report)
        self.publish(report, context)
        self.send_alerts()
        fail_unless_passed(report)


class MistakeOperator(BaseOperator):
    def execute(self, context: Any) -> None:
        raise AirflowFailException(self.doc)


def _group(place: DatasetPlace, published: dict[str, Any]) -> BaseOperator:
    """Adds a dataset's tasks, and returns the one that publishes it."""
    source = place.pipeline.datasets[place.dataset].source
    waiting = {"mode": "reschedule", "timeout": source.wait} if source.wait else {}
    with TaskGroup(place.dataset):
        # An input that had nothing new is skipped, and its last batch still counts.
        catch_up = CatchUpOperator(task_id="catch_up", place=place, trigger_rule="none_failed")
        extract = ExtractSensor(task_id="extract", place=place, **waiting)
        names = ("transform", "gate", "publish")
        steps = [StepOperator(task_id=step, place=place, step=step) for step in names]
        watch = PublishedWatchOperator(task_id="watch", place=place, retries=0)
        owed = OwedOperator(task_id="owed", place=place, trigger_rule="none_failed")
    chain(catch_up, extract, *steps, [watch, owed])
    set_aside(watch, "all_success")
    catch_up.set_upstream([published[name] for name in source.datasets])
    return steps[-1]


def _dag(file: Path, project: Path, arguments: dict[str, Any], taken: list[str]) -> DAG:
    pipeline, schedule = config.read(file), None
    if pipeline.pipeline in taken:
        raise SidecheckError(f'{file}: another file declares "{pipeline.pipeline}" too.')
    if pipeline.schedule:
        schedule = after_each_interval(pipeline.schedule)
        schedule.validate()
    with DAG(
        pipeline.pipeline,
        description=f"Declared in {file.name}",
        schedule=schedule,
        start_date=START,
        catchup=False,
        max_active_runs=1,
        default_args=arguments,
        params={"fetch_again": False},
        tags={"sidecheck"},
    ) as dag:
        published: dict[str, Any] = {}
        for name in pipeline.order:
            published[name] = _group(DatasetPlace(pipeline, name, file.parent, project), published)
    return dag


def build(
    path: str | os.PathLike[str], project: str | os.PathLike[str], arguments: dict[str, Any]
) -> list[DAG]:
    """A DAG for each pipeline file.

    A file with a mistake gets a DAG that fails with the message, because an import error would stop
    all the others.
    """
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
