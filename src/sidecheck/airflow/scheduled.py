"""DAGs of Sidecheck's own: alerts, monitors, and the companion of sidecheck.yaml."""

import os
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator

from sidecheck.airflow.companion import companion, own_dag, timetable
from sidecheck.airflow.operators import WatchOperator, add_apart
from sidecheck.errors import SidecheckError


class AlertsOperator(BaseOperator):
    def __init__(self, *, project: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.project = project

    def execute(self, context: Any) -> None:
        from sidecheck.airflow.checking import alert

        if problems := alert(self.project):
            raise SidecheckError(problems[0])


def alerts_dag(
    project: str | os.PathLike[str],
    schedule: Any = "*/15 * * * *",
    dag_id: str = "sidecheck_alerts",
    **arguments: Any,
) -> DAG:
    """Report late batches even where their DAG did not run, and retry unsent messages."""
    dag = own_dag(dag_id, schedule, "Sidecheck's alerts on late batches")
    folder = str(Path(project).absolute())
    add_apart(AlertsOperator, dag, task_id="notify", project=folder, **arguments)
    return dag


def declared_dags(path: str | os.PathLike[str]) -> list[DAG]:
    """The DAGs that a sidecheck.yaml needs, which a cluster policy has no way to add."""
    from sidecheck.airflow.declared import read

    declared, dags = read(Path(path)), []
    for monitor in declared.monitors:
        watch = monitor.watch(declared.project)
        # An interval's run is dated by its start, so the period is the one that has just ended.
        schedule = timetable("interval", "CronDataIntervalTimetable")(monitor.schedule, "UTC")
        dags.append(own_dag(watch.dag, schedule, f"Checks {watch.contract}"))
        add_apart(WatchOperator, dags[-1], task_id=watch.id, watch=watch, **declared.operator)
    if watches := [entry.watch(declared.project) for entry in declared.watch]:
        dags.append(companion("sidecheck_companion", watches, **declared.operator).dag)
    return dags
