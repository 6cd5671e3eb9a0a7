"""An Airflow DAG for each file in pipelines/."""

from pathlib import Path

from example_project import PROJECT
from sidecheck.pipelines import pipeline_dags

pipeline_dags(Path(__file__).parent.parent / "pipelines", project=PROJECT)
