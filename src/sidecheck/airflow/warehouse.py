"""`sidecheck run` as a DAG, with a mapped task for each contract."""

import logging
import os
from pathlib import Path
from typing import Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG, get_current_context, task

from sidecheck.airflow.own_dags import own_dag
from sidecheck.airflow.scheduled import AlertsOperator
from sidecheck.airflow.termination import unwinding_on_sigterm

log = logging.getLogger("airflow.task")
_AT_A_TIME = 4


def _contracts(folder: str) -> list[str]:
    from sidecheck.project import Project
    from sidecheck.warehouse import run, workers

    return workers.in_order(run.chosen(Project(folder)).parents)


def _check(folder: str, name: str) -> None:
    from sidecheck.airflow import connections
    from sidecheck.project import Project
    from sidecheck.store.lineage import Origin
    from sidecheck.warehouse import run

    context: Any = get_current_context()
    context["contract"], ti = name, context["ti"]
    with connections.provided(), unwinding_on_sigterm():
        outcomes = run.run_one(Project(folder), name, Origin(task=ti.task_id, url=ti.log_url))
    for outcome in outcomes:
        log.info("%s %s: %s. %s", name, outcome.period, outcome.state, " ".join(outcome.causes))
    if bad := [one for one in outcomes if one.state not in ("passed", "waiting")]:
        raise AirflowFailException(f"{name} {bad[0].period}: {bad[0].state}.")


def warehouse_dag(
    project: str | os.PathLike[str],
    schedule: Any = "@hourly",
    dag_id: str = "sidecheck_run",
    **arguments: Any,
) -> DAG:
    """Check all that is due of each contract with a source. Other arguments go to every task."""
    folder = str(Path(project).absolute())
    own: dict[str, Any] = {
        "map_index_template": "{{ contract }}",
        "max_active_tis_per_dagrun": _AT_A_TIME,
    }
    with own_dag(dag_id, schedule, "Checks each contract that has a source") as dag:
        names = task(task_id="list", **arguments)(_contracts)(folder)
        checks = (
            task(task_id="check", **own | arguments)(_check)
            .partial(folder=folder)
            .expand(name=names)
        )
        # As a teardown, it runs whatever the checks found, and does not affect the run's state.
        checks >> AlertsOperator(task_id="notify", project=folder, **arguments).as_teardown()
    return dag
