"""A cluster policy that applies sidecheck.yaml, and sees each DAG as other policies leave it."""

import inspect
import logging
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

from airflow.exceptions import AirflowClusterPolicySkipDag
from airflow.policies import hookimpl

from sidecheck.airflow import watches

log = logging.getLogger(__name__)


def bundle_of(dag: Any) -> Path:
    return Path(dag.fileloc.removesuffix(dag.relative_fileloc or Path(dag.fileloc).name))


def _add_beside(dag: Any, companion: Any) -> None:
    """Add a companion to the calling DagBag, which Airflow 3.1 to 3.3 do not pass to a policy."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "bag_dag":
        frame = frame.f_back
    if frame is None:
        raise RuntimeError(f"There is no DagBag to take {companion.dag_id}.")
    companion.fileloc, companion.relative_fileloc = dag.fileloc, dag.relative_fileloc
    frame.f_locals["self"].bag_dag(companion)


def _apply_declared(dag: Any) -> None:
    named = os.environ.get("SIDECHECK_WATCHES")
    path = Path(named or bundle_of(dag) / "sidecheck.yaml")
    if named or path.exists():
        from sidecheck.airflow.declared import apply

        for check in apply(path, dag):
            if check.dag is not dag:
                _add_beside(dag, check.dag)


@hookimpl(wrapper=True)
def dag_policy(dag: Any) -> Generator[None, Any, Any]:
    try:
        result = yield
    except AirflowClusterPolicySkipDag:
        raise
    except Exception as error:
        if "sidecheck" not in dag.tags or "__check_" not in dag.dag_id:
            raise
        # Raised as an import error, the refusal would stop the watched DAG too.
        log.error("A cluster policy refuses %s, so its check cannot run. %s", dag.dag_id, error)
        raise AirflowClusterPolicySkipDag from None
    try:
        _apply_declared(dag)
    except Exception as error:  # raising would be an import error for the user's DAG
        log.error("Sidecheck leaves %s unwatched. %s", dag.dag_id, error)
    return result


@hookimpl(trylast=True)
def task_policy(task: Any) -> None:
    """Reconsider a DAG's checks at its last task, after which no policy changes the DAG."""
    dag = task.get_dag()
    if not dag or not watches.on(dag) or task.task_id != next(reversed(dag.task_dict)):
        return
    from sidecheck.airflow.side_branch import reconsider

    try:
        for check in reconsider(dag):
            _add_beside(dag, check.dag)
    except Exception as error:
        log.error("Sidecheck leaves %s unwatched. %s", dag.dag_id, error)
