"""The cluster policy of the scenarios."""

from datetime import timedelta

from airflow.exceptions import AirflowClusterPolicyViolation


def dag_policy(dag):
    if "policy sets a timeout" in dag.tags:
        dag.dagrun_timeout = timedelta(minutes=30)
    if {"policy refuses companions", "sidecheck"} <= set(dag.tags):
        raise AirflowClusterPolicyViolation("as the scenario says")
