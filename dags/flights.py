"""Daily departures from New York in 2013, joined with the weather at their airports."""

from datetime import UTC, datetime

from airflow.sdk import DAG, task

from example_project import FLIGHTS, PROJECT, save
from sidecheck.airflow import watch


@task
def extract(table, ds=None):
    import flights_stages as stages

    return save(getattr(stages, table)(ds), FLIGHTS / ds / f"{table}.parquet")


@task
def join(departures, weather, ds=None):
    import pandas as pd

    import flights_stages as stages

    joined = stages.join(pd.read_parquet(departures), pd.read_parquet(weather))
    return save(joined, FLIGHTS / ds / "joined.parquet")


with DAG(
    "flights",
    schedule="@daily",
    start_date=datetime(2013, 1, 1, tzinfo=UTC),
    end_date=datetime(2013, 12, 30, tzinfo=UTC),
) as dag:
    departures = extract.override(task_id="extract_departures")("departures")
    weather = extract.override(task_id="extract_weather")("weather")
    joined = join(departures, weather)

watch(departures, "flights_departures", project=PROJECT)
watch(weather, "flights_weather", project=PROJECT)
watch(joined, "flights_joined", project=PROJECT)
