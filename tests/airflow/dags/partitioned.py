from airflow import sdk
from airflow.providers.standard.operators.empty import EmptyOperator

from scenario_parts import GOOD, HOME
from sidecheck.airflow import watch

if hasattr(sdk, "CronPartitionTimetable"):  # since Airflow 3.2
    with sdk.DAG("partitioned", schedule=sdk.CronPartitionTimetable("@yearly", timezone="UTC")):
        watch(EmptyOperator(task_id="stage"), "partitioned", GOOD, project=HOME)
