"""Each way to attach a check."""

import os
from datetime import timedelta

import pendulum
from airflow.providers.openlineage.utils.selective_enable import enable_lineage
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, ObjectStoragePath, TaskGroup, Variable, task

from scenario_parts import BAD, GOOD, HOME, held, work, write
from sidecheck.airflow import AncestorsSensor, PassingBatchSensor, Table, gate, warehouse_dag, watch

# On a busy machine, Airflow can fail a sensor that is due again before its last process has ended.
LOOK = {"project": HOME, "poke_interval": 15, "retries": 9, "retry_delay": 5}

with DAG("bad", start_date=pendulum.datetime(2024, 1, 1, tz="Asia/Tokyo")):
    stage = EmptyOperator(task_id="stage")
    enable_lineage(watch(stage, "bad", BAD, project=HOME / "alerting"))
    sold = Table("shop", "sales", time_column="sold_at")
    enable_lineage(watch(stage, "tokyo", sold, project=HOME))

with DAG("stores"):

    @task
    def upload():
        path = ObjectStoragePath("s3://lake/", conn_id="lake") / Variable.get("drop_secret")
        path.fs.mkdir("lake")
        (path / "part.csv").write_bytes(b"amount\n1\n")
        return path

    enable_lineage(watch(uploaded := upload(), "returned_path", project=HOME))
    url = "s3://lake@lake/{{ var.value.drop_secret }}/{{ 'part' if ds else '' }}*.csv"
    watch(uploaded, "secret_url", url, project=HOME, isolated=True)

with DAG("missing"):
    watch(EmptyOperator(task_id="stage"), "missing", HOME / "{{ ds }}.csv", project=HOME)

with DAG("mapped"):
    parts = write.expand(name=["part1.csv", "part2.csv"])
    watch(parts, "mapped", project=HOME)
    watch(parts, "mapped_apart", HOME / "part*.csv", project=HOME, isolated=True)

warehouse_dag(HOME / "warehouse", schedule=None)

with DAG("sql"):
    query = "SELECT * FROM sales WHERE day = '{{ ds }}'"
    watch(EmptyOperator(task_id="stage"), "sql", Table("warehouse", query=query), project=HOME)
    watch(work(), "named", project=HOME, period="{{ ds }}")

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


with DAG("racing"):
    (one := EmptyOperator(task_id="one")) >> (two := work())
    watch(one, "slow_parent", GOOD, project=HOME, pre_execute=held("release_parent"))
    watch(two, "quick_child", project=HOME)
    gate(two, "gated_child", project=HOME, task_id="gate", retries=9, retry_delay=5)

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
