"""DAGs of Sidecheck's own: alerts, monitors, and a look at the entries of sidecheck.yaml."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG, BaseOperator

from sidecheck.airflow import watches
from sidecheck.airflow.operators import WatchOperator, add, apart
from sidecheck.airflow.own_dags import after_each_interval, own_dag
from sidecheck.airflow.policy import bundle_of
from sidecheck.errors import SidecheckError


class AlertsOperator(BaseOperator):
    def __init__(self, *, project: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.project = project

    def execute(self, context: Any) -> None:
        from sidecheck.airflow.worker import alert

        if problems := alert(self.project):
            raise SidecheckError(problems[0])


class EntriesOperator(BaseOperator):
    """Fails if an entry of sidecheck.yaml watches nothing, which a policy cannot tell from one DAG."""

    def __init__(self, *, path: Path, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.path = path

    def _parse(self) -> dict[str, Any]:
        from airflow.dag_processing.bundles.manager import DagBundlesManager

        # in 3.1
        home = "dag_processing" if find_spec("airflow.dag_processing.dagbag") else "models"
        bag = import_module(f"airflow.{home}.dagbag").BundleDagBag
        folders, dags = [bundle_of(self.dag)], dict[str, Any]()
        if os.environ.get("SIDECHECK_WATCHES"):
            folders = []
            for bundle in DagBundlesManager().get_all_dag_bundles():  # type: ignore[no-untyped-call]
                bundle.initialize()
                folders.append(bundle.path)
        for folder in folders:
            dags |= bag(folder, bundle_path=folder).dags
        return dags

    def execute(self, context: Any) -> None:
        from sidecheck.airflow.declared import mistake, read
        from sidecheck.airflow.worker import report_unwatched

        declared, dags, problems = read(self.path), self._parse(), []
        watched = {watch.contract for dag in dags.values() for watch in watches.on(dag)}
        for entry in declared.watch:
            if why := mistake(entry, dags):
                problems.append(
                    f"{self.path}: the entry for {entry.contract} does nothing, since {why}"
                )
                self.log.error("%s", problems[-1])
                if entry.contract not in watched:
                    report_unwatched(declared.project, entry.contract, problems[-1], context)
        if problems:
            raise AirflowFailException(problems[0])


def alerts_dag(
    project: str | os.PathLike[str],
    schedule: Any = "*/15 * * * *",
    dag_id: str = "sidecheck_alerts",
    **arguments: Any,
) -> DAG:
    """Report late batches even where their DAG did not run, and retry unsent messages."""
    dag = own_dag(dag_id, schedule, "Sidecheck's alerts on late batches")
    folder = str(Path(project).absolute())
    add(dag, apart(AlertsOperator, task_id="notify", project=folder, **arguments))
    return dag


def declared_dags(path: str | os.PathLike[str]) -> list[DAG]:
    """The DAGs of a sidecheck.yaml that belong to no other DAG's file."""
    from sidecheck.airflow.declared import read

    declared, dags = read(Path(path)), []
    for monitor in declared.monitors:
        watch = monitor.watch(declared.project)
        schedule = after_each_interval(monitor.schedule)
        dags.append(own_dag(watch.dag, schedule, f"Checks {watch.contract}"))
        add(dags[-1], apart(WatchOperator, task_id=watch.id, watch=watch, **declared.operator))
    if declared.watch:
        hourly = after_each_interval("@hourly")
        dags.append(own_dag("sidecheck_entries", hourly, "Finds entries that watch nothing"))
        file = Path(path).absolute()
        add(dags[-1], apart(EntriesOperator, task_id="verify", path=file, **declared.operator))
    return dags
