"""What the DAGs that Sidecheck makes have in common."""

from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from airflow import sdk
from airflow.sdk import DAG

START = datetime(2000, 1, 1, tzinfo=UTC)


def timetable(module: str, name: str) -> Any:
    """Import a timetable class. Airflow 3.2 moved them into its SDK."""
    home = sdk if hasattr(sdk, name) else import_module(f"airflow.timetables.{module}")
    return getattr(home, name)


def after_each_interval(cron: str) -> Any:
    """A timetable that dates each run by its interval's start, so its period has just ended."""
    return timetable("interval", "CronDataIntervalTimetable")(cron, "UTC")


def own_dag(dag_id: str, schedule: Any, description: str) -> DAG:
    """Create a DAG. The `with` block registers it with the DAG file that is being parsed."""
    with DAG(
        dag_id,
        description=description,
        schedule=schedule,
        start_date=START,
        catchup=False,
        max_active_runs=1,
        is_paused_upon_creation=False,
        tags={"sidecheck"},
    ) as dag:
        return dag
