"""The tasks that run a check inside a DAG."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow.sdk.definitions._internal.setup_teardown import SetupTeardownContext

from sidecheck.airflow import runs
from sidecheck.airflow.watches import Watch
from sidecheck.errors import SidecheckError
from sidecheck.links import dashboard

if TYPE_CHECKING:
    from sidecheck.reports import Report

# Seconds to wait for a parent's check. A queued one may need the very slot that we hold.
_PATIENCE = {"running": 300, "queued": 15}
_DEFAULTS: dict[str, Any] = {
    "retries": 0,
    "priority_weight": 0,  # any more would raise the priority of every task upstream
    "weight_rule": "absolute",
    "execution_timeout": timedelta(hours=1),
}


def add_apart(kind: type[BaseOperator], dag: Any, **arguments: Any) -> Any:
    """Add a task that takes nothing from default_args or from the `with` blocks now open."""
    in_setup, SetupTeardownContext.active = SetupTeardownContext.active, False
    DagContext.push(None)  # type: ignore[arg-type]
    try:
        task = kind(**_DEFAULTS | arguments)
    finally:
        DagContext.pop()
        SetupTeardownContext.active = in_setup
    dag.task_group.add(task)
    dag.add_task(task)
    return task


class ReportLink(BaseOperatorLink):
    name = "Sidecheck report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return str(operator.link)


class ReportingOperator(BaseOperator):
    ui_color = "#e3f2ee"
    operator_extra_links = (ReportLink(),)
    link = dashboard()

    def publish(self, report: "Report", context: Any) -> None:
        from sidecheck.airflow.checking import summary

        found = summary(report)
        self.link = found["url"]
        context["ti"].xcom_push("return_value", found)  # a task that fails returns nothing


class WatchOperator(ReportingOperator):
    """Fails unless the batch passed and is on record."""

    def __init__(self, *, watch: Watch, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.watch = watch

    def execute(self, context: Any) -> None:
        from sidecheck.airflow.checking import alert, check
        from sidecheck.store import StoreError

        ti, trouble = context["ti"], None
        own = {"map_indexes": [ti.map_index]} if ti.map_index >= 0 else {}
        facts = runs.facts_of(self.watch, context)
        self._let_finish(facts["parents"], ti)
        try:
            report = check(self.watch, facts, ti, ti.run_id, **own)
        except StoreError as error:
            if error.report is None:
                raise
            report, trouble = error.report, error
        self.publish(report, context)
        if not trouble:
            alert(self.watch.project, self.watch.contract)
        self.conclude(report, trouble)

    def _let_finish(self, parents: list[str], ti: Any) -> None:
        """Rules between stages need the parents' reports. A dependency would tie our fate to theirs."""
        checks = (task for task in self.dag.tasks if isinstance(task, WatchOperator))
        above = [task.task_id for task in checks if task.watch.contract in parents]
        started = time.monotonic()
        while above:
            found = ti.get_task_states(ti.dag_id, task_ids=above, run_ids=[ti.run_id])
            patience = [_PATIENCE.get(state, 0) for state in found.get(ti.run_id, {}).values()]
            if time.monotonic() - started >= max(patience, default=0):
                return
            time.sleep(1)

    def conclude(self, report: "Report", trouble: SidecheckError | None) -> None:
        if trouble:
            raise trouble
        if report.status != "passed":
            raise AirflowFailException(f"{report.contract} {report.period}: {report.status}.")


class GateOperator(WatchOperator):
    """Fails where a rule that it answers for failed or could not run, whatever the store does."""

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
