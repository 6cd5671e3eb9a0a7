"""Monthly air-quality readings: load two kinds of sensor, then join them by hour and location."""

from datetime import UTC, datetime

from airflow.providers.common.compat.sdk import AirflowSkipException
from airflow.sdk import DAG, task

from example_project import AIR_QUALITY, ARCHIVE, PROJECT, save
from sidecheck.airflow import watch


@task
def load(sensor, dag_run=None):
    import air_quality_stages as stages

    month = f"{dag_run.logical_date or dag_run.run_after:%Y-%m}"
    frame = stages.load(sensor, month, ARCHIVE)
    if frame is None:
        raise AirflowSkipException(f"{ARCHIVE} has no {sensor} file for {month}.")
    return save(frame, AIR_QUALITY / month / f"{sensor}.parquet")


@task(trigger_rule="none_failed_min_one_success")
def join_hourly(*paths):
    from pathlib import Path

    import pandas as pd

    import air_quality_stages as stages

    files = [Path(path) for path in paths if path]
    joined = stages.join_hourly(map(pd.read_parquet, files))
    return save(joined, files[0].with_name("hourly.parquet"))


with DAG(
    "air_quality",
    description="sensor.community readings" if ARCHIVE else "Simulated sensor readings",
    schedule="@monthly",
    start_date=datetime(2015, 10, 1, tzinfo=UTC),
) as dag:
    bme = load.override(task_id="load_bme")("bme280")
    sds = load.override(task_id="load_sds")("sds011")
    hourly = join_hourly(bme, sds)

watch(bme, "stage1_bme", project=PROJECT)
watch(sds, "stage1_sds", project=PROJECT)
watch(hourly, "stage2_df", project=PROJECT)
