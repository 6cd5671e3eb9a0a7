"""A listener that ends a run in the state that a person marked it with.

Airflow 3.1 to 3.3 leave a marked run open while a teardown is pending, and later derive its state
from its leaves, which the marking has skipped. So a run marked failed would end as a success.
"""

from airflow.listeners import hookimpl
from airflow.models.dagrun import DagRun
from airflow.utils.state import DagRunState, State, TaskInstanceState
from sqlalchemy.orm import object_session

# the operators of `watch` and of declared pipelines
_CHECKS = ("WatchOperator", "PublishedWatchOperator")


def _end(run: DagRun, state: DagRunState) -> None:
    session = object_session(run)
    assert session is not None
    tasks = run.get_task_instances(session=session)
    checks = [ti for ti in tasks if ti.operator in _CHECKS]
    # If the DAG's own teardowns are pending, the run would stay open without Sidecheck too.
    if checks and all(ti.state in State.finished for ti in tasks if ti not in checks):
        for ti in checks:
            if ti.state not in (*State.finished, TaskInstanceState.RUNNING):
                ti.set_state(TaskInstanceState.SKIPPED, session=session)
        run.set_state(state)
        session.flush()


@hookimpl
def on_dag_run_failed(dag_run: DagRun, msg: str) -> None:
    _end(dag_run, DagRunState.FAILED)


@hookimpl
def on_dag_run_success(dag_run: DagRun, msg: str) -> None:
    _end(dag_run, DagRunState.SUCCESS)
