"""DAGs that know nothing of the checks that a cluster policy gives them."""

from airflow.sdk import DAG

from scenario_parts import work

with DAG("untouched"):
    work()

with DAG("untouched_fast", fail_fast=True):
    work()
