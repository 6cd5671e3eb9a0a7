"""The times of day in a long period."""

import pandas as pd
import pytest

from sidecheck import DataContract


def hourly(month):
    month = pd.Period(month)
    return pd.DataFrame({"at": pd.date_range(month.start_time, month.end_time, freq="h").repeat(5)})


@pytest.mark.parametrize(
    ("past", "month"), [(["2023-09"], "2023-10"), (["2023-07", "2023-08"], "2023-09")]
)
def test_the_length_of_a_month_does_not_move_its_times_of_day(past, month, tmp_path):
    contract = DataContract.fit("t", {own: hourly(own) for own in past}, project=tmp_path)
    findings = contract.validate(hourly(month), month).findings
    assert [found.status for found in findings if found.check == "timing"] == ["passed"]


def test_a_month_of_dates_that_have_gained_hours_fails(tmp_path):
    def dates(month):
        return hourly(month).assign(at=lambda rows: rows["at"].dt.floor("D"))

    past = {month: dates(month) for month in ("2023-06", "2023-07", "2023-08")}
    report = DataContract.fit("t", past, project=tmp_path).validate(hourly("2023-09"), "2023-09")
    assert "midnight" in {reading.name for found in report.failures for reading in found.seen}
