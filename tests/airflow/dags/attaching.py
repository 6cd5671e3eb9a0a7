"""Each way to attach a check."""

import os
import time
from datetime import timedelta

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, TaskGroup, task

from scenario_parts import BAD, GOOD, HOME, held, work, write
from sidecheck.airflow import AncestorsSensor, PassingBatchSensor, Table, gate, watch

# On a busy machine, Airflow can fail a sensor that is due again before its last process has ended.
LOOK = {"project": HOME, "poke_interval": 15, "retries": 9, "retry_delay": 5}

with DAG("bad", start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Tokyo")):
    watch(EmptyOperator(task_id="stage"), "bad", BAD, project=HOME / "alerting")

with DAG("missing"):
    watch(EmptyOperator(task_id="stage"), "missing", HOME / "{{ ds }}.csv", project=HOME)

with DAG("mapped"):
    parts = write.expand(name=["part1.csv", "part2.csv"])
    watch(parts, "mapped", project=HOME)
    watch(parts, "mapped_apart", HOME / "part*.csv", project=HOME, isolated=True)

with DAG("sql"):
    query = "SELECT * FROM sales WHERE day = '{{ ds }}'"
    watch(EmptyOperator(task_id="stage"), "sql", Table("warehouse", query=query), project=HOME)

clean = Asset("clean")
with DAG("producer"):
    with TaskGroup("group") as group:
        first = work()

    @task(multiple_outputs=True)
    def split():
        return {"left": GOOD, "right": [{"amount": 1}, {"amount": 2}]}

    group >> (outputs := split()) >> EmptyOperator(task_id="publish", outlets=[clean])
    watch(outputs["left"], "left", project=HOME)
    watch(outputs["right"], "right", project=HOME)
    watch(group, "grouped", project=HOME)
    watch(first, "raw", GOOD, project=HOME, before=True)

with DAG("consumer", schedule=[clean], is_paused_upon_creation=False):
    stage = EmptyOperator(task_id="stage")
    for name in ("left", "right"):
        PassingBatchSensor(task_id=name, contract=name, within=timedelta(hours=1), **LOOK) >> stage
    watch(stage, "consumer", GOOD, project=HOME)


def dawdle(context):
    held("second_check_runs")()
    time.sleep(8)


with DAG("racing"):
    (one := EmptyOperator(task_id="one")) >> (two := work())
    watch(one, "slow_parent", GOOD, project=HOME, pre_execute=dawdle)
    watch(
        two, "quick_child", project=HOME, pre_execute=lambda _: (HOME / "second_check_runs").touch()
    )

with DAG("waiting"):
    AncestorsSensor(task_id="ancestors", contract="child", **LOOK)


def lose_store(context):
    os.environ["SIDECHECK_STORE"] = f"sqlite:///{HOME}/no/such/folder.db"


for name, contract, source, arguments in [
    ("gate_closed", "plain", BAD, {}),
    ("gate_open", "fitted", BAD, {"pre_execute": lose_store}),
]:
    with DAG(name):
        (stage := EmptyOperator(task_id="stage")) >> EmptyOperator(task_id="publish")
        gate(stage, contract, source, project=HOME, task_id="gate", **arguments)
