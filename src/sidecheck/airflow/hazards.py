"""Decide when a check cannot safely be a task of the DAG that it watches."""

from collections.abc import Iterator, Sequence
from typing import Any

_ROOMY = 16  # Airflow's default for both limits; a DAG that sets less has no room to spare
_OF_THE_DAG = {
    "fail_fast": "a failed check would stop every task",
    "dagrun_timeout": "a slow check would fail the run",
    "deadline": "a slow check would miss it",
    "on_failure_callback": "that would wait for the check, and could name it",
    "on_success_callback": "that would wait for the check, and could name it",
}
_OF_THE_CHECK = (
    "depends_on_past",
    "max_active_tis_per_dag",
    "max_active_tis_per_dagrun",
    "priority_weight",
)


def _of_dag(dag: Any) -> Iterator[str]:
    for setting, effect in _OF_THE_DAG.items():
        if getattr(dag, setting, None):
            yield f"the DAG has {setting}, so {effect}"
    for limit in ("max_active_runs", "max_active_tasks"):
        if getattr(dag, limit) < _ROOMY:
            yield f"the DAG has a low {limit}, so a slow check would hold it up"


def _of_anchor(task: Any) -> Iterator[str]:
    if task.wait_for_downstream:
        yield f"{task.task_id} has wait_for_downstream, so a failed check would block it"
    if task.is_setup:
        yield f"{task.task_id} is a setup task, whose failure a check would hide"
    if task.inherits_from_skipmixin:
        yield f"{task.task_id} branches, and would skip the check"


def _of_check(check: Any, tasks: Sequence[Any]) -> Iterator[str]:
    # Whether a pool or a queue exists cannot be known here, so only the stage's own is trusted.
    for place, default in (("pool", "default_pool"), ("queue", None), ("executor", None)):
        if getattr(check, place) not in (default, *(getattr(task, place) for task in tasks)):
            yield f"the check's {place} is not the stage's, and the run would wait for it"
    if check.pool_slots > 1:
        yield "the check has pool_slots, for which the run would wait"
    for setting in _OF_THE_CHECK:
        if getattr(check, setting):
            yield f"the check has {setting}, which would bear on the run"
    if any(
        (task.start_date, task.end_date) != (check.start_date, check.end_date) for task in tasks
    ):
        yield "the check and the tasks that it follows differ in start_date or end_date"


def hazard(check: Any, stages: Sequence[Any], anchors: Sequence[Any]) -> str | None:
    """Why a check that follows `anchors` would change their run, or would never run."""
    found = [*_of_dag(stages[0].dag), *_of_check(check, [*stages, *anchors])]
    for task in anchors:
        found += _of_anchor(task)
    return next(iter(found), None)
