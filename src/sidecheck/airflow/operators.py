"""The tasks that run a check inside a DAG."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowRescheduleException
from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow.sdk.definitions._internal.setup_teardown import SetupTeardownContext

from sidecheck.airflow import runs
from sidecheck.airflow.watches import Place, Watch
from sidecheck.errors import SidecheckError
from sidecheck.links import dashboard

if TYPE_CHECKING:
    from sidecheck.reports import Report

_LOOK_AGAIN = timedelta(seconds=15)
PATIENCE = timedelta(minutes=5)
_DEFAULTS: dict[str, Any] = {
    "retries": 0,
    "priority_weight": 0,  # any more would raise the priority of every task upstream
    "weight_rule": "absolute",
    "execution_timeout": timedelta(hours=1),
}


def apart(kind: type[BaseOperator], **arguments: Any) -> Any:
    """Create a task that inherits nothing from default_args or from the open `with` blocks."""
    in_setup, SetupTeardownContext.active = SetupTeardownContext.active, False
    DagContext.push(None)  # type: ignore[arg-type]
    try:
        return kind(**_DEFAULTS | arguments)
    finally:
        DagContext.pop()
        SetupTeardownContext.active = in_setup


def add(dag: Any, task: Any) -> Any:
    dag.task_group.add(task)
    dag.add_task(task)
    return task


def set_aside(task: Any, trigger_rule: str) -> None:
    """Make the task a teardown, since only those do not affect the state of a run."""
    task.as_teardown(on_failure_fail_dagrun=False)
    # a teardown would otherwise run after a failure too
    task.trigger_rule = type(task.trigger_rule)(trigger_rule)


def fail_unless_passed(report: "Report") -> None:
    if not report.passed:
        raise AirflowFailException(f"{report.contract} {report.period}: {report.status}.")


class ReportLink(BaseOperatorLink):
    name = "Sidecheck report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return str(operator.link)


class ReportingOperator(BaseOperator):
    ui_color = "#e3f2ee"
    operator_extra_links = (ReportLink(),)
    link = dashboard()
    checked: tuple[tuple["Report", Place], ...] = ()

    def publish(self, report: "Report", context: Any, place: Place = None) -> None:
        from sidecheck.airflow.worker import summary

        found = summary(report)
        self.link = found["url"]
        self.checked += ((report, place),)
        context["ti"].xcom_push("return_value", found)  # a task that fails returns nothing

    def come_back(self, awaited: str, context: Any) -> None:
        """Free the worker's slot and reschedule the task, unless it has already waited for PATIENCE."""
        if context["task_reschedule_count"] < PATIENCE / _LOOK_AGAIN:
            self.log.info("Waiting for %s.", awaited)
            raise AirflowRescheduleException(datetime.now(UTC) + _LOOK_AGAIN)  # type: ignore[no-untyped-call]

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """The OpenLineage provider calls this after a failure too."""
        from sidecheck.airflow.facets import lineage

        return lineage(self.checked)


class WatchOperator(ReportingOperator):
    """Checks a batch, and fails unless it passed and its report was recorded."""

    def __init__(self, *, watch: Watch, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.watch = watch

    def execute(self, context: Any) -> None:
        from sidecheck.airflow.worker import alert, awaited, check
        from sidecheck.store import StoreError

        ti, trouble, place = context["ti"], None, None
        own = {"map_indexes": [ti.map_index]} if ti.map_index >= 0 else {}
        facts = runs.facts_of(self.watch, context)
        for name in awaited(self.watch, facts, ti, ti.run_id, isinstance(self, GateOperator)):
            self.come_back(f"the report of {name}", context)
        try:
            report, place = check(self.watch, facts, context, ti.run_id, **own)
        except StoreError as error:
            if error.report is None:
                raise
            report, trouble = error.report, error
        self.publish(report, context, place)
        if not trouble:
            alert(self.watch.project, self.watch.contract)
        self.conclude(report, trouble)

    def conclude(self, report: "Report", trouble: SidecheckError | None) -> None:
        if trouble:
            raise trouble
        fail_unless_passed(report)


class GateOperator(WatchOperator):
    """Checks a batch, and fails if a blocking rule failed or could not run.

    Store errors are only logged.
    """

    ui_color = "#fdeccf"

    def __init__(self, *, pinned_only: bool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.pinned_only = pinned_only

    def conclude(self, report: "Report", trouble: SidecheckError | None) -> None:
        if trouble:
            self.log.error("The report is not on record. %s", trouble)
        if blocking := report.blocking(self.pinned_only):
            raise AirflowFailException(f"{report.contract} blocks the run. {blocking[0].shareable}")
        if self.pinned_only and not any(found.pinned for found in report.findings):
            self.log.warning(
                "%s has no pinned rule, so no rule can close this gate.", report.contract
            )
