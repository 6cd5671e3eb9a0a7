"""Attach checks to a DAG. This runs while the DAG is parsed, so it opens no file and no store."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from airflow.sdk import Asset, BaseOperator, TaskGroup, XComArg

from sidecheck.airflow import watches
from sidecheck.airflow.companion import asset_of, companion
from sidecheck.airflow.hazards import hazard
from sidecheck.airflow.manifests import ManifestCallback
from sidecheck.airflow.operators import GateOperator, WatchOperator, add, apart, set_aside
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


def _text(source: Any) -> str:
    if not hasattr(source, "protocol"):  # plain text or a local path, which needs no import
        return str(source)
    from sidecheck.sources.stores import as_text

    return str(as_text(source))


def _describe(
    kind: str, target: Any, stages: Sequence[Any], contract: str, source: Source, project: Folder
) -> Watch:
    dag, names = stages[0].dag, tuple(stage.task_id for stage in stages)
    is_default = source is None
    if is_default and isinstance(target, XComArg):
        source = target
    found: str | Table | Returned
    if isinstance(source, XComArg):
        references = list(source.iter_references())
        found = Returned(
            tuple(task.task_id for task, _ in references), references[0][1], is_default
        )
    elif source is None:
        found = Returned(names, is_default=True)
    else:
        found = source if isinstance(source, Table) else _text(source)
    taken = {*dag.task_group.used_group_ids, *(other.id for other in watches.on(dag))}
    id_, count = identifier(kind, contract), 1
    while id_ in taken:
        count += 1
        id_ = identifier(kind, contract, str(count))
    return Watch(id_, contract, found, str(Path(project).absolute()), dag.dag_id, names)


def _anchors(stages: Sequence[Any], before: bool) -> list[Any]:
    """The tasks that a check in the DAG follows."""
    if before:
        return list({task for stage in stages for task in stage.upstream_list})
    return list(stages)


def _add_callback(stages: Sequence[Any], watch: Watch, isolated: bool) -> None:
    hook = "on_execute_callback" if watch.before else "on_success_callback"
    for stage in stages:
        known = getattr(stage, hook) or []
        known = known if isinstance(known, list) else [known]
        # A new list, since tasks share those that come from default_args.
        others = [own for own in known if own != ManifestCallback(watch, isolated=False)]
        setattr(stage, hook, [*others, ManifestCallback(watch, isolated)])


def _rule(anchors: Sequence[Any]) -> str:
    """The check's trigger rule. A stage of several tasks has output even if some were skipped."""
    several = len(anchors) > 1 or any(task.get_needs_expansion() for task in anchors)
    return "none_failed_min_one_success" if several else "all_success"


def _dates(stages: Sequence[Any]) -> dict[str, Any]:
    """The dates between which all the tasks exist. Outside them, a check would wait for ever."""
    starts, ends = (stage.start_date for stage in stages), (stage.end_date for stage in stages)
    return {
        "start_date": max(filter(None, starts), default=None),
        "end_date": min(filter(None, ends), default=None),
    }


def _must_isolate(check: WatchOperator, stages: Sequence[Any]) -> bool:
    watch = check.watch
    if why := hazard(check, stages, _anchors(stages, watch.before)):
        log.info("Sidecheck checks %s in a companion of %s: %s.", watch.contract, watch.dag, why)
    return bool(why)


def _branch(stages: Sequence[Any], check: WatchOperator) -> BaseOperator:
    watch = check.watch
    anchors = _anchors(stages, watch.before)
    set_aside(add(stages[0].dag, check), _rule(anchors))
    check.set_upstream(anchors)
    # An empty operator with a callback would be sent to a worker.
    empty = any(stage.inherits_from_empty_operator for stage in stages)
    if not empty and not isinstance(watch.source, Table):
        _add_callback(stages, watch, isolated=False)
    return check


def _isolate(stages: Sequence[Any], watch: Watch) -> BaseOperator:
    check = companion(watch, stages[0])
    for stage in stages:
        # Use a reference, since the asset itself would fail the stage once the watch is removed.
        stage.outlets = [*stage.outlets, Asset.ref(uri=asset_of(watch).uri)]
    _add_callback(stages, watch, isolated=True)
    return check


def _hold_back(task: Any, gate_: GateOperator, stages: Sequence[Any]) -> None:
    task.set_upstream(gate_)
    if task.trigger_rule == "one_success":  # otherwise the stage's own success would start it
        for stage in stages:
            stage.downstream_task_ids.discard(task.task_id)
            task.upstream_task_ids.discard(stage.task_id)


def attach(stages: Sequence[Any], watch: Watch, isolated: bool) -> BaseOperator:
    """Add the check to the stages' DAG where that is harmless, and else to a companion."""
    own = {"task_id": watch.id, "owner": stages[0].owner, "params": stages[0].params}
    check = apart(WatchOperator, watch=watch, **{**own, **_dates(stages), **watch.arguments})
    watches.on(stages[0].dag).append(watch)
    if isolated or _must_isolate(check, stages):
        return _isolate(stages, watch)
    return _branch(stages, check)


def reconsider(dag: Any) -> list[BaseOperator]:
    """Move to companions the checks that later lines or cluster policies have made unsafe."""
    moved = []
    for check in dag.tasks:
        if type(check) is not WatchOperator or not check.is_teardown or check.downstream_list:
            continue
        stages = [dag.get_task(name) for name in check.watch.stages]
        if _must_isolate(check, stages):
            for anchor in check.upstream_list:
                anchor.downstream_task_ids.remove(check.task_id)
            dag._remove_task(check.task_id)
            moved.append(_isolate(stages, check.watch))
    return moved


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

    `source` is by default the contract's, or else what the task returns. Other arguments go to the
    task that is added.
    """
    stages = stages_of(task, before)
    found = _describe("check", task, stages, contract, source, project)
    parents = (parents,) if isinstance(parents, str) else tuple(parents)
    found = replace(found, period=period, before=before, parents=parents, arguments=arguments)
    return attach(stages, found, isolated)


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
    """Check a stage's output, and hold back the tasks that follow it unless it passes."""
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
        **_dates(stages),
    }
    check = GateOperator(dag=dag, watch=found, pinned_only=on == "pinned", **own | arguments)
    check.set_upstream(stages)
    for down in following:
        if not isinstance(down, GateOperator):
            _hold_back(down, check, stages)
    watches.on(dag).append(found)
    return check
