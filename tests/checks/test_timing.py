"""The times of day in a long period."""

import pandas as pd
import pytest

from sidecheck import DataContract


def hourly(month):
    month = pd.Period(month)
    return pd.DataFrame({"at": pd.date_range(month.start_time, month.end_time, freq="h").repeat(5)})


def timing(past, month, batch, project):
    contract = DataContract.fit("t", {own: hourly(own) for own in past}, project=project)
    (found,) = (own for own in contract.validate(batch, month).findings if own.check == "timing")
    return found


@pytest.mark.parametrize(
    ("past", "month"), [(["2023-09"], "2023-10"), (["2023-07", "2023-08"], "2023-09")]
)
def test_the_length_of_a_month_does_not_move_its_times_of_day(past, month, tmp_path):
    assert timing(past, month, hourly(month), tmp_path).status == "passed"


def test_a_month_whose_times_have_lost_their_hours_is_reported(tmp_path):
    past, batch = [f"2023-0{n}" for n in range(1, 9)], hourly("2023-09")
    found = timing(past, "2023-09", batch.assign(at=batch["at"].dt.floor("D")), tmp_path)
    assert found.status != "passed"
    assert "midnight" in {reading.name for reading in found.seen}
