"""What is taken from Parquet's footers must equal what a scan of the rows would give."""

from decimal import Decimal
from math import inf, nan

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecheck.engines import open_batch, profile
from sidecheck.measures import measure

BOUNDS = [(0, 2), (-1, None), (None, 0.5), (-1e300, 1e300)]
MEASURES = [measure.summary("x"), *(measure.outside("x", *ends) for ends in BOUNDS)]
FLOATS = st.sampled_from([None, nan, inf, -inf, -0.0, 0.1, 0.5, 2.0, -1.0, 1e200])


def measured(source, **options):
    with open_batch(source, **options) as table:
        found = profile(table, MEASURES)
        return found.columns["x"], found.values


def by_pyarrow(table, path):
    pq.write_table(table, path, row_group_size=2)


def without_statistics(table, path):
    pq.write_table(table, path, write_statistics=False)


def by_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


@pytest.mark.parametrize("write", [by_pyarrow, without_statistics, by_duckdb])
@settings(max_examples=15)
@given(values=st.lists(FLOATS, min_size=1, max_size=5))
def test_floats_measure_as_in_a_frame(tmp_path_factory, write, values):
    table, path = (
        pa.table({"x": pa.array(values, "double")}),
        tmp_path_factory.mktemp("f") / "t.parquet",
    )
    write(table, path)
    assert measured(path) == measured(table)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1, 2**64 - 1], "uint64"),
        pa.array([1, 2**32 - 1], "uint32"),
        pa.array([-(2**62), 3], "int64"),
        pa.array([None, None, -3], "int8"),
        pa.array([0.1, 0.7], "float32"),
        pa.array([Decimal("1.50"), Decimal("2.25")]),
        pa.array([1000, 3000], pa.duration("ms")),
    ],
    ids=lambda values: str(values.type),
)
def test_each_type_measures_as_in_a_frame(tmp_path, values):
    by_pyarrow(table := pa.table({"x": values}), tmp_path / "t.parquet")
    assert measured(tmp_path / "t.parquet")[1] == measured(table)[1]
    assert measured(tmp_path / "t.parquet")[0].summary.ends == measured(table)[0].summary.ends


@pytest.mark.parametrize("other", [{"x": [7.5]}, {"X": [7]}, {"x": [7]}])
def test_every_file_counts(tmp_path, other):
    by_pyarrow(pa.table({"x": [1, 2]}), tmp_path / "a.parquet")
    without_statistics(pa.table(other), tmp_path / "b.parquet")
    column, outside = measured(f"{tmp_path}/*.parquet")
    assert (column.summary.max, outside[MEASURES[1]]) == (*next(iter(other.values())), 1)


def test_rows_that_are_left_out_do_not_set_the_ends(tmp_path):
    by_pyarrow(pa.table({"x": [1, 2, 90]}), tmp_path / "t.parquet")
    with open_batch(tmp_path / "t.parquet") as table:
        assert table["x"].ends == (1, 90)
    column, outside = measured(tmp_path / "t.parquet", where="x < 50")
    assert (column.summary.ends, outside[MEASURES[1]]) == ((1, 2), 0)


def test_a_repeated_name_never_gets_another_columns_ends(tmp_path):
    table = pa.table([[1], [50], [3], [{"a": 1}]], names=["x", "x", "x_1", "s"])
    by_pyarrow(table, tmp_path / "t.parquet")
    with open_batch(tmp_path / "t.parquet") as opened:
        assert [own.ends for own in opened.fields.values()] == [None] * len(opened.fields)
