"""Zones and epoch times, and how a source is cut into periods by them."""

import deltalake
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from batches import on_every_engine, spark, to_postgres, to_sqlite  # noqa: F401
from shop import day
from sidecheck import DataContract, SidecheckError
from sidecheck.engines import Reloaded, open_batch, profile
from sidecheck.measures import measure as m
from sidecheck.periods import Calendar, parse
from sidecheck.sources import LakeTable, Sql
from sidecheck.validation import examination

ZONE = "America/New_York"
UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


def epoch(times, unit):
    return times.as_unit(unit).astype("int64")


def test_times_say_whether_they_have_a_zone(as_batch):
    times = pd.date_range("2024-03-09", periods=3, freq="D", unit="us")
    frame = pd.DataFrame({"plain": times, "zoned": times.tz_localize(ZONE)})
    with open_batch(as_batch(frame)) as table:
        found = profile(table, [m.summary("zoned")])
    has_name = as_batch.engine in ("pandas", "polars", "arrow", "parquet")
    plain = "UTC" if as_batch.engine == "clickhouse" else None  # all of whose times are instants
    assert [column.zone for column in found.columns.values()] == [
        plain,
        ZONE if has_name else "UTC",
    ]
    assert found.summaries["zoned"].min == frame.zoned[0].timestamp()


def test_numbers_are_read_as_times_where_the_contract_says_so(as_batch):
    times = pd.date_range("2024-03-09", periods=4, freq="s")
    frame = pd.DataFrame({unit: epoch(times, unit) for unit in UNITS})
    frame["close"] = frame.ns[0] + np.arange(4)
    frame["gaps"] = [1709942400.5, None, 1709942401, 1709942401000]
    frame["days"], frame["months"] = [20240309, 20240309, 20240310, 20240231], 202403
    with open_batch(as_batch(frame), dict.fromkeys(frame, "timestamp")) as table:
        found = profile(table, [*map(m.summary, frame), m.repeats("close")])
    for unit, name in UNITS.items():
        assert found.columns[unit].unit == name
        assert found.summaries[unit].ends == (times[0].timestamp(), times[-1].timestamp())
    assert found.get(m.repeats("close")) == 0
    assert (found.summaries["gaps"].min, found.columns["gaps"].unreadable) == (1709942400.5, 1)
    assert (found.summaries["days"].min, found.columns["days"].unreadable) == (
        times[0].timestamp(),
        1,
    )
    assert found.columns["months"].kind == "integer"


@pytest.fixture(params=["sqlite", "postgres", "postgres copied", "delta", "iceberg"])
def as_source(request, tmp_path):
    """From a frame to a function that gives its table with a time column."""

    def convert(frame):
        rows, place = pa.Table.from_pandas(frame), str(tmp_path / "lake")
        if request.param == "delta":
            deltalake.write_deltalake(place, rows)
        elif request.param == "iceberg":
            catalog = SqlCatalog("test", uri=f"sqlite:///{tmp_path}/catalog.db")
            catalog.create_namespace("shop")
            catalog.create_table("shop.orders", rows.schema, place).append(rows)
            catalog.close()
        elif request.param == "sqlite":
            table = to_sqlite(frame, tmp_path / "shop.db")
        else:
            table = to_postgres(frame, request.getfixturevalue("postgres"))
        if request.param in ("delta", "iceberg"):
            return lambda column: LakeTable(place, column)
        if request.param == "postgres copied":
            query = f"SELECT * FROM {table.table} LIMIT 9999"
            return lambda column: Sql(table.connection, query=query, time_column=column)
        return lambda column: Sql(table.connection, table.table, time_column=column)

    return convert


def test_a_source_is_cut_at_the_contracts_midnight(as_source):
    times = pd.date_range("2024-03-08", "2024-03-13", freq="h", tz="UTC", unit="us")
    zoned = {
        "zoned": times,
        "iso": times.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "s": epoch(times, "s").astype("int32"),
        "ns": epoch(times, "ns"),
    }
    plain = {"plain": times.tz_localize(None), "text": times.strftime("%Y-%m-%d %H:%M")}
    source = as_source(pd.DataFrame(zoned | plain | {"n": range(len(times))}))

    def hours(column):
        cut = open_batch(source(column), period=parse("2024-03-10"), calendar=Calendar(ZONE))
        with cut as table:
            assert table["zoned"].zone
            return profile(table, [m.summary("n")]).summaries["n"].ends

    assert {name: hours(name) for name in zoned} == dict.fromkeys(zoned, (48 + 5, 72 + 3))
    assert {name: hours(name) for name in plain} == dict.fromkeys(plain, (48, 71))
    with pytest.raises(SidecheckError, match="not times since 1970"):
        hours("n")


def events(first, last, zone=None, step="20min"):
    times = pd.date_range(first, last, freq=step, tz=zone, inclusive="left", unit="us")
    return pd.DataFrame({"at": times, "size": np.random.default_rng(0).normal(9, 1, len(times))})


def fitted_rows(contract):
    history = contract.baseline.history
    (series,) = (key for key in history.series if key.signal == "rows" and key.check == "rows")
    found = zip(history.entries, history.values[:, history.index[series]], strict=True)
    return {str(entry.period): rows for entry, rows in found if not entry.is_slice}


@pytest.mark.parametrize("zone", [ZONE, "Asia/Kathmandu"])
def test_a_fit_cuts_a_table_in_its_own_zone_and_keeps_empty_days(zone):
    table = events("2024-03-08", "2024-03-14", zone)
    table = table[table["at"].dt.day != 12]
    contract = DataContract.fit("events", table, time_column="at", every="day")
    assert contract.contract.header.timezone == zone
    rows = table.groupby(table["at"].dt.strftime("%Y-%m-%d")).size()
    assert fitted_rows(contract) == rows.to_dict() | {"2024-03-12": 0}


def test_hours_on_the_days_when_clocks_change():
    def hours(date):
        table = events(date, f"{date} 04:00", ZONE)
        found = fitted_rows(DataContract.fit("events", table, time_column="at", every="hour"))
        return {period[-5:]: rows for period, rows in found.items()}

    assert hours("2024-03-10") == {"00:00": 3, "01:00": 3, "03:00": 3}
    assert hours("2024-11-03") == {"00:00": 3, "01:00": 6, "02:00": 3, "03:00": 3}


def test_stray_dates_neither_start_a_history_nor_end_it():
    strays = ["0001-01-01", "1970-01-01", "2019-05-01", "2024-02-20", "2042-01-03", "9999-12-31"]
    wrong = pd.DataFrame({"at": np.array(strays, "datetime64[us]"), "size": 9.0})
    table = pd.concat([events(day(0), day(4)), wrong])
    contract = DataContract.fit("events", table, time_column="at", every="day")
    assert list(fitted_rows(contract)) == [day(n) for n in range(4)]


def test_a_fit_leaves_out_the_period_that_has_not_ended():
    today = pd.Timestamp.now("UTC").tz_localize(None).floor("D")
    table = events(today - pd.Timedelta(days=3), today + pd.Timedelta(days=2))
    found = fitted_rows(DataContract.fit("events", table, time_column="at", every="day"))
    assert parse(max(found)).end <= pd.Timestamp.now("UTC").tz_localize(None)


@pytest.mark.parametrize("given_as", [dict, lambda batches: list(batches.values())])
def test_a_fit_on_batches_takes_their_zone(given_as):
    batches = {day(n): events(day(n), day(n + 1), "Asia/Tokyo") for n in range(3)}
    contract = DataContract.fit("events", given_as(batches))
    assert (contract.contract.header.timezone, contract.contract.header.every) == (
        "Asia/Tokyo",
        "day",
    )
    assert list(fitted_rows(contract)) == list(batches)


@pytest.mark.parametrize("column", ["at", "ts"])
def test_a_fit_cuts_a_source_by_its_own_time_column(as_source, column, tmp_path):
    table = events(day(0), day(4), ZONE)
    table = table.assign(at=table["at"].dt.tz_convert("UTC"), ts=epoch(pd.Index(table["at"]), "ms"))
    source = as_source(table[[column, "size"]])(column)
    contract = DataContract.fit("events", [source], timezone=ZONE).save(tmp_path)
    assert fitted_rows(contract) == {day(n): 72 for n in range(4)}
    report = contract.validate(source, day(3), record=False)
    assert (report.rows, report.status) == (72, "passed")


def test_times_that_come_in_another_form_fail(tmp_path):
    def batch(n, unit):
        frame = events(day(n), day(n + 1))
        return frame.assign(at=epoch(pd.Index(frame["at"]), unit)) if unit else frame

    for usual, other in ((None, "ns"), ("s", "ms")):
        past = {day(n): batch(n, usual) for n in range(3)}
        contract = DataContract.fit(f"in_{usual}", past, time_column="at").save(tmp_path)
        assert contract.validate(batch(3, usual), day(3), record=False).passed
        (failure,) = contract.validate(batch(3, other), day(3), record=False).failures
        assert f"times arrive as epoch {UNITS[other]}" in failure.message


def test_a_failure_is_located_by_the_contracts_clock(tmp_path):
    batch = events(day(0), day(1), "Asia/Kolkata", "5min")
    contract = DataContract.fit("events", {day(0): batch})
    contract.pin("null_share", "size", max=0).save(tmp_path)
    batch.loc[batch["at"].dt.hour == 14, "size"] = None
    failure = contract.validate(batch, day(0), record=False).failures[0]
    assert failure.span == ("2024-01-01T14:00", "2024-01-01T14:00")


@pytest.mark.parametrize("reloads", [1, 2])
def test_a_table_that_is_replaced_in_mid_check_is_checked_once_more(tmp_path, monkeypatch, reloads):
    batch, left = events(day(0), day(1)), [Reloaded()] * reloads
    contract = DataContract.fit("events", {day(0): batch}).save(tmp_path)

    def interrupted(*arguments):
        if left:
            raise left.pop()
        return profile(*arguments)

    monkeypatch.setattr(examination, "profile", interrupted)
    if reloads == 1:
        assert contract.validate(batch, day(0)).passed
    else:
        with pytest.raises(SidecheckError, match="reloaded"):
            contract.validate(batch, day(0))
