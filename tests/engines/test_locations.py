"""A fault that is located by way of the sample is located as exactly as any other."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sidecheck.engines import locations, open_batch, profile
from sidecheck.engines.locations import Clock, RowSearch, locate
from sidecheck.engines.profiles import count_rows, count_shared
from sidecheck.measures import measure

ROWS = 210_000


@pytest.fixture(scope="module")
def frame():
    chance = np.random.default_rng(0)
    shop, at = (
        chance.choice(list("abc"), ROWS),
        pd.date_range("2024-01-01", periods=ROWS, freq="2s"),
    )
    frame = pd.DataFrame({"id": range(ROWS), "shop": shop, "at": at, "x": chance.random(ROWS)})
    frame.loc[(shop == "a") | (chance.random(ROWS) < 0.1), "x"] += 100  # 83% are in shop a
    frame.loc[(shop == "b") | (chance.random(ROWS) < 0.15), "y"] = -1  # 77% are in shop b
    frame.loc[ROWS - 9 :, "x"] = -5
    frame["id"] = frame.id.astype("Int64").mask(frame.id % 1000 == 7)
    return pd.concat([frame, frame[5000:9000], frame[20:30].assign(x=0.5)], ignore_index=True)


def test_the_sample_changes_nothing_that_is_reported(frame, monkeypatch):
    conditions = [
        measure.outside("x", None, 50),
        measure.outside("y", 0, None),
        measure.outside("x", 0, None),
        measure.duplicates(),
    ]
    searches = [RowSearch(rows, ["shop"], ["id"]) for rows in conditions]
    found = []
    for enough in (locations.WELL_SAMPLED, ROWS):
        monkeypatch.setattr(locations, "WELL_SAMPLED", enough)
        with open_batch(frame) as table:
            found.append((locate(table, searches, Clock("at", "day"), 0.8), table.counts))
    assert found[0] == found[1]
    large, spread, small, copies = found[0][0]
    assert (large.count, small.count, copies.count) == ((frame.x > 50).sum(), 9, 4000)
    assert large.labels["shop"].hits == ((frame.x > 50) & (frame.shop == "a")).sum()
    assert spread.labels == {}


@pytest.mark.parametrize("count_first", [False, True])
@pytest.mark.parametrize("key_has_nulls", [False, True])
def test_copies_are_counted_among_repeated_keys_and_rows_without_a_key(
    frame, count_first, key_has_nulls
):
    frame = frame if key_has_nulls else frame.dropna(subset="id")
    key, copies = measure.repeats("id", count_first=count_first), measure.duplicates()
    counts = {
        key: frame.id.dropna().duplicated(keep=False if count_first else "first").sum(),
        copies: frame.duplicated().sum(),
    }
    with open_batch(frame) as table:
        assert profile(table, counts).values == counts
        assert [own.count for own in locate(table, [*map(RowSearch, counts)])] == [*counts.values()]


def test_rows_whose_hashes_collide_are_no_copies():
    """DuckDB gives the wide integers 0 and -1 the same hash."""
    values = pa.array([0] * ROWS + [-1] * 50).cast(pa.decimal128(38, 0))
    rows = pa.table({"id": [*range(ROWS), *range(50)], "v": values})
    counts = {measure.repeats("id"): 50, measure.duplicates(): 0}
    with open_batch(rows) as table:
        assert profile(table, counts).values == counts


def test_rows_that_two_faults_share_are_exact_if_one_is_small_or_lies_in_the_other(frame):
    high, higher, few = (
        measure.outside("x", *ends) for ends in [(None, 50), (None, 100.5), (0, None)]
    )
    negative, copies = measure.outside("y", 0, None), measure.duplicates()
    with open_batch(frame) as table:
        count_rows(table, [high, higher, few, negative, copies])
        pairs = [(high, higher), (few, negative), (high, negative), (copies, high)]
        assert count_shared(table, pairs) == [
            (frame.x > 100.5).sum(),
            ((frame.x < 0) & (frame.y < 0)).sum(),
            pytest.approx(((frame.x > 50) & (frame.y < 0)).sum(), rel=0.05),
            pytest.approx(((frame.x > 50) & frame.duplicated()).sum(), rel=0.1),
        ]
