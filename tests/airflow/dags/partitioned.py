from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronPartitionTimetable

from scenario_parts import GOOD, HOME
from sidecheck.airflow import watch

with DAG("partitioned", schedule=CronPartitionTimetable("@yearly", timezone="UTC")):
    watch(EmptyOperator(task_id="stage"), "partitioned", GOOD, project=HOME)
