"""Each way in which a plain validation task would harm its DAG."""

from datetime import UTC, datetime

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TaskGroup, task

from scenario_parts import BAD, GOOD, HOME, fail, held, kill, work, write
from sidecheck.airflow import watch


def step(name="stage", **arguments):
    return EmptyOperator(task_id=name, **arguments)


def killed(stage, **arguments):
    return watch(stage, "plain", GOOD, project=HOME, pre_execute=kill, **arguments)


with DAG("killed"):
    killed(step())

with DAG("last_fails"):
    (stage := step()) >> fail()
    watch(stage, "plain", GOOD, project=HOME)

with DAG("tolerated"):
    (stage := fail()) >> step("end", trigger_rule="all_done")
    killed(stage)

with DAG("cleared"):

    @task
    def last(ti=None):
        assert ti.try_number > 1

    killed(last())

with DAG("group"):
    with TaskGroup("group") as group:
        killed(step())
    group >> step("end")

with DAG("past", default_args={"depends_on_past": True, "retries": 5}):
    killed(step())

with DAG("downstream", default_args={"wait_for_downstream": True}):
    killed(step())

with DAG("timeout", tags={"policy sets a timeout"}):
    watch(step(), "plain", GOOD, project=HOME, pre_execute=held("release_timeout"))

with DAG("fast", fail_fast=True):
    (stage := step()) >> task(held("release_fast"), task_id="main")()
    killed(stage)

with DAG("setup"):
    killed(fail().as_setup())

with DAG("marked"):
    (stage := task(held("never"), task_id="stage")()) >> step("end")
    killed(stage)

with DAG("marked_late"):
    watch(step(), "plain", GOOD, project=HOME, pre_execute=held("release_marked"))

with DAG("marked_success"):
    [stage := fail(), step("other")] >> step("end")
    watch(step("first"), "plain", GOOD, project=HOME, pre_execute=held("release_marked"))

with DAG("one_run", max_active_runs=1):
    watch(step(), "plain", GOOD, project=HOME, pre_execute=held("release_one_run"))

with DAG("dated"):
    step("other")
    killed(step("later", start_date=datetime(2025, 1, 1, tzinfo=UTC)))
    killed(step("earlier", end_date=datetime(2023, 1, 1, tzinfo=UTC)))

with DAG("pool"):
    killed(step(), pool="defualt_pool")

with DAG("no_companion", tags={"policy refuses companions"}):  # as after a watch is renamed
    killed(step(), isolated=True)

with DAG("overwritten"):
    (stage := write("latest.csv")) >> write.override(task_id="again")("latest.csv", -1)
    watch(stage, "overwritten", project=HOME, pre_execute=held("release_overwritten"))


def die_once(context):
    """In the middle of the first batch."""
    from sidecheck import DataContract

    if not (HOME / "died").exists():
        DataContract.validate = lambda *_, **__: ((HOME / "died").touch(), kill())


with DAG("events", params={"file": BAD}):
    watch(work(), "events", "{{ params.file }}", project=HOME, isolated=True, pre_execute=die_once)
