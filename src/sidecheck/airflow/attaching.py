"""Attach checks to a DAG. This runs while the DAG is parsed, so it opens no file and no store."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from airflow.sdk import BaseOperator, TaskGroup, XComArg

from sidecheck.airflow import watches
from sidecheck.airflow.companion import asset_of, companion
from sidecheck.airflow.operators import GateOperator, WatchOperator, add_apart
from sidecheck.airflow.stamps import Stamper
from sidecheck.airflow.watches import Returned, Table, Watch, identifier
from sidecheck.errors import SidecheckError

log = logging.getLogger(__name__)
Folder = str | os.PathLike[str]
Source = str | os.PathLike[str] | Table | XComArg | None


def stages_of(target: Any, before: bool = False) -> list[Any]:
    """The tasks that end a stage, or those that start it."""
    if isinstance(target, TaskGroup):
        tasks: list[Any] = list(target.get_roots() if before else target.get_leaves())
    elif isinstance(target, XComArg):
        tasks = [task for task, _ in target.iter_references()]
    else:
        tasks = [target] if hasattr(target, "upstream_task_ids") else []
    if not tasks or not all(task.has_dag() for task in tasks):
        raise SidecheckError(
            f"{target!r} is not a task of a DAG. Pass an operator, a task group with tasks in it, "
            "or what a call of a @task function gives."
        )
    return sorted(set(tasks), key=lambda task: task.task_id)


def _describe(
    kind: str, target: Any, stages: Sequence[Any], contract: str, source: Source, project: Folder
) -> Watch:
    dag, names = stages[0].dag, tuple(stage.task_id for stage in stages)
    if source is None and isinstance(target, XComArg):
        source = target
    found: str | Table | Returned
    if isinstance(source, XComArg):
        references = list(source.iter_references())
        found = Returned(tuple(task.task_id for task, _ in references), references[0][1])
    elif source is None:
        found = Returned(names)
    else:
        found = source if isinstance(source, Table) else str(source)
    taken = {*dag.task_group.used_group_ids, *(other.id for other in watches.on(dag))}
    id_, count = identifier(kind, contract), 1
    while id_ in taken:
        id_ = identifier(kind, contract, str(count := count + 1))
    return Watch(id_, contract, found, str(Path(project).absolute()), dag.dag_id, names)


def _anchors(stages: Sequence[Any], before: bool) -> list[Any]:
    """The tasks that a check in the DAG follows."""
    return list({up for s in stages for up in s.upstream_list} if before else stages)


def hazard(stages: Sequence[Any], before: bool) -> str | None:
    """Why a branch in the DAG would change the pipeline, or would never run."""
    dag = stages[0].dag
    for setting, effect in (
        ("fail_fast", "a failed check would stop every task"),
        ("dagrun_timeout", "a slow check would fail the run"),
        ("deadline", "a slow check would miss it"),
    ):
        if getattr(dag, setting, None):
            return f"the DAG has {setting}, so {effect}"
    for task in _anchors(stages, before):
        if task.wait_for_downstream:
            return f"{task.task_id} has wait_for_downstream, so a failed check would block it"
        if task.is_setup:
            return f"{task.task_id} is a setup task, whose failure a check would hide"
        if task.inherits_from_skipmixin:
            return f"{task.task_id} branches, and would skip the check"
    return None


def _stamp(stages: Sequence[Any], watch: Watch, isolated: bool) -> None:
    hook = "on_execute_callback" if watch.before else "on_success_callback"
    for stage in stages:
        # New lists, since tasks share those that come from default_args.
        known = getattr(stage, hook) or []
        setattr(
            stage,
            hook,
            [*(known if isinstance(known, list) else [known]), Stamper(watch, isolated)],
        )


def _rule(anchors: Sequence[Any]) -> str:
    """A stage of several tasks has output even where some of them were skipped."""
    several = len(anchors) > 1 or any(task.get_needs_expansion() for task in anchors)
    return "none_failed_min_one_success" if several else "all_success"


def branch(stages: Sequence[Any], watch: Watch, **arguments: Any) -> WatchOperator:
    """A teardown, since only those have no say in the state of a run."""
    dag, anchors = stages[0].dag, _anchors(stages, watch.before)
    # An empty operator with a callback would be sent to a worker.
    empty = any(stage.inherits_from_empty_operator for stage in stages)
    watch = replace(watch, stamped=not empty and not isinstance(watch.source, Table))
    own = {"task_id": watch.id, "owner": stages[0].owner, "params": stages[0].params}
    check: WatchOperator = add_apart(WatchOperator, dag, watch=watch, **own | arguments)
    check.as_teardown(on_failure_fail_dagrun=False)
    check.trigger_rule = type(check.trigger_rule)(_rule(anchors))
    check.set_upstream(anchors)
    if watch.stamped:
        _stamp(stages, watch, isolated=False)
    watches.on(dag).append(watch)
    return check


def isolate(stages: Sequence[Any], watch: Watch) -> None:
    for stage in stages:
        stage.outlets = [*stage.outlets, asset_of(watch)]
    _stamp(stages, watch, isolated=True)
    watches.on(stages[0].dag).append(watch)


def must_isolate(stages: Sequence[Any], watch: Watch) -> bool:
    if why := hazard(stages, watch.before):
        log.info("Sidecheck checks %s in a companion of %s: %s.", watch.contract, watch.dag, why)
    return bool(why)


def watch(
    task: Any,
    contract: str,
    source: Source = None,
    *,
    project: Folder,
    period: str | None = None,
    before: bool = False,
    isolated: bool = False,
    parents: Iterable[str] = (),
    **arguments: Any,
) -> BaseOperator:
    """Check a stage's output, or with `before` its input, without any effect on the pipeline.

    `source` is by default what the task returns. Other arguments go to the task that is added.
    """
    stages = stages_of(task, before)
    found = _describe("check", task, stages, contract, source, project)
    if before and found.source == Returned(found.stages):
        raise SidecheckError(f"To check {contract} before a stage, name its source.")
    parents = (parents,) if isinstance(parents, str) else tuple(parents)
    found = replace(found, period=period, before=before, parents=parents)
    if not (isolated or must_isolate(stages, found)):
        return branch(stages, found, **arguments)
    isolate(stages, found)
    arguments = {"owner": stages[0].owner} | arguments
    return companion(identifier(found.dag, "", found.id), [found], **arguments)


def gate(
    task: Any,
    contract: str,
    source: Source = None,
    *,
    project: Folder,
    period: str | None = None,
    on: Literal["pinned", "any"] = "pinned",
    **arguments: Any,
) -> BaseOperator:
    """Check a stage's output, and hold back the tasks that follow it unless it is sound."""
    if on not in ("pinned", "any"):
        raise SidecheckError(f'A gate closes on="pinned" or on="any" rules, not on "{on}".')
    stages = stages_of(task)
    dag = stages[0].dag
    found = replace(_describe("gate", task, stages, contract, source, project), period=period)
    following = {down for stage in stages for down in stage.downstream_list if not down.is_teardown}
    if any(stage.inherits_from_skipmixin for stage in stages):
        raise SidecheckError(
            f"{found.stages[0]} branches, and would skip a gate. Gate another task."
        )
    own = {
        "task_id": found.id,
        "task_group": task if isinstance(task, TaskGroup) else stages[0].task_group,
        "params": stages[0].params,
        "trigger_rule": "all_success" if dag.fail_fast else _rule(stages),
    }
    check = GateOperator(dag=dag, watch=found, pinned_only=on == "pinned", **own | arguments)
    check.set_upstream(stages)
    check.set_downstream([down for down in following if not isinstance(down, GateOperator)])
    watches.on(dag).append(found)
    return check
