"""Known incidents in real data."""

import tarfile
from datetime import date, timedelta

import pandas as pd

from programs import shared_data
from shop import blamed, failed
from sidecheck import DataContract


def test_air_quality_is_blamed_on_the_right_column_each_month(tmp_path):
    files = {m: shared_data(f"air_quality/2019-{m:02}_bme280.csv.gz") for m in (9, 10, 11, 12)}
    contract = DataContract.fit("bme", [files[9]]).save(tmp_path)
    september, october, november, december = (
        contract.validate(f, f"2019-{m:02}") for m, f in files.items()
    )
    assert september.passed
    # A few values are impossible, and the rows have more than doubled.
    assert blamed(october) == {"lat", "lon", "temperature", "pressure", None}
    assert blamed(november) - blamed(october) - {None} == {"humidity"}
    (zeros,) = [found for found in november.failures if found.check == "special_share"]
    assert zeros.span == ("2019-11-01", "2019-11-05")
    # The file ends on the 10th, one sensor gives no humidity, and a fifth of them were replaced.
    # That also moves the sensors' mean longitude to the very edge of its band.
    assert blamed(december) - {"lon"} == {
        "pressure",
        "timestamp",
        "humidity",
        "sensor_id",
        "location",
    }
    pressure = next(found for found in december.failures if found.rule[:2] == ("range", "pressure"))
    assert "sensor_id 35214" in pressure.message
    assert "about 100 times too small" in pressure.message
    assert "35214" not in pressure.shareable


def test_the_snowstorms_nulls_are_one_incident(tmp_path):
    flights = pd.read_parquet(shared_data("tables/flights.parquet"))
    contract = DataContract.fit(
        "flights", flights[flights.month == 1], time_column="date", every="day"
    )
    (title,) = (
        contract.save(tmp_path)
        .validate(flights[flights.date == "2013-02-08"], "2013-02-08")
        .incidents
    )
    assert title.startswith("Nulls in six columns, mostly in the same rows")


def test_covid_reports_as_a_user_would_replay_them(tmp_path):
    days = [date(2020, 2, 1) + timedelta(n) for n in range(80)]
    files = {str(day): tmp_path / f"{day:%m-%d-%Y}.csv" for day in days}
    with tarfile.open(shared_data("raw/covid_daily_reports.tar.xz")) as archive:
        for member in archive:
            if (path := tmp_path / member.name.rpartition("/")[2]) in files.values():
                path.write_bytes(archive.extractfile(member).read())
    contract = DataContract.fit("covid", list(files.values())[:21]).save(tmp_path)
    alarms = {}
    for period, path in list(files.items())[21:]:
        if found := failed(contract.validate(path, period)):
            alarms[period[5:]] = {check for check, _ in found}
            one_off = period[5:] in ("04-01", "04-12", "04-18")
            (contract.dismiss if one_off else contract.accept)(period, why="seen")
    assert [day for day, checks in alarms.items() if "schema" in checks] == [
        "03-01",
        "03-24",
        "04-12",
        "04-18",
    ]
    assert "rows" in alarms["03-10"]
    assert "labels" in alarms["03-11"]
    assert "rows" in alarms["04-01"]
    assert {day for day, checks in alarms.items() if checks & {"level", "total"}} <= {
        "03-24",
        "03-31",  # over 5% of the longitudes now lie in Europe or beyond
        "04-01",
    }
