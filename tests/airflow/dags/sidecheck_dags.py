from pathlib import Path

from sidecheck.airflow import alerts_dag, declared_dags
from sidecheck.pipelines import pipeline_dags

declared_dags(Path(__file__).with_name("sidecheck.yaml"))
alerts_dag(Path(__file__).parent.parent / "alerting", schedule=None)
pipeline_dags(Path(__file__).parent.parent / "declared.yaml", project=Path(__file__).parent.parent)
