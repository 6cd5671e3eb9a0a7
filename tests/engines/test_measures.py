"""Every measure on every engine, against values worked out with pandas."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from batches import on_every_engine, spark  # noqa: F401
from sidecheck.engines import keys, open_batch, profile
from sidecheck.engines.locations import Clock, RowSearch, locate, time_spans
from sidecheck.measures import measure as m
from sidecheck.periods import Calendar, parse

ROWS = 400
HOSTILE = ["O'Hara", "back\\slash", "${env:HOME}", "100%s", ":name", "'); DROP TABLE t; --", "{v}"]
WORDS = ["Zoë", "ÉCOLE", " padded", "two words", "unknown", "a@b.c", "CafÃ©", "é", *HOSTILE]


def sample_frame():
    random = np.random.default_rng(1)
    size = random.normal(50, 20, ROWS).round(2)
    frame = pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "site": random.choice(["north", "south", "East"], ROWS),
            "size": size,
            "twice": (2 * size + random.normal(0, 9, ROWS)).round(3),
            "count": random.choice([0, 1, 2, 30, -4, 9999], ROWS),
            "odd": random.choice([1e20, 1e-5, 12345678.5, np.inf, -np.inf, np.nan, -0.0], ROWS),
            "code": [f"AB-{n % 150:03}" for n in range(ROWS)],
            "word": random.choice(WORDS, ROWS),
            "flag": random.random(ROWS) < 0.3,
            # Across the hour that New York skips.
            "at": pd.date_range("2024-03-09", periods=ROWS, freq="10min"),
            "same": 7,
        }
    )
    frame["iso"] = frame["at"].dt.strftime("%Y-%m-%dT%H:%M:%S+02:00")
    frame.loc[frame.site == "East", "size"] *= 100
    frame.loc[(frame.site == "north") & (frame.id % 2 == 0), "twice"] = np.nan
    return pd.concat([frame, frame.tail(3)], ignore_index=True)


F = sample_frame()
NOON = pd.Timestamp("2024-03-10 12:00")
COUNTS = {
    m.null("twice"): F.twice.isna(),
    m.null("odd"): F.odd.isna(),
    m.unreadable("size"): [],
    m.trait("count", "zero"): F["count"] == 0,
    m.trait("count", "negative", False): F["count"] >= 0,
    m.trait("count", "placeholder"): F["count"] == 9999,
    m.trait("odd", "fractional"): F.odd.isin([1e-5, 12345678.5]),
    m.trait("word", "placeholder"): F.word == "unknown",
    m.trait("word", "lower"): F.word != F.word.str.upper(),
    m.trait("word", "upper"): F.word != F.word.str.lower(),
    m.trait("word", "digit"): F.word == "100%s",
    m.trait("word", "symbol"): F.word.isin([*HOSTILE, "a@b.c"]),
    m.trait("word", "space"): F.word.str.strip().str.contains(" "),
    m.trait("word", "padded"): F.word == " padded",
    m.trait("word", "garbled"): F.word == "CafÃ©",
    m.trait("word", "address"): F.word == "a@b.c",
    m.outside("size", 10.5, 90): (F["size"] < 10.5) | (F["size"] > 90),
    m.outside("odd", None, 1e19): F.odd > 1e19,
    m.outside("at", NOON.timestamp(), None): F["at"] < NOON,
    m.outside("iso", NOON.timestamp(), None): F["at"] < NOON + pd.Timedelta(hours=2),
    m.among("word", HOSTILE): F.word.isin(HOSTILE),
    m.among("count", ["0", "-4", "01", "x"], False): ~F["count"].isin([0, -4]),
    m.among("odd", ["1e-05", "12345678.5"]): F.odd.isin([1e-5, 12345678.5]),
    m.among("flag", ["true"]): F.flag,
    m.mismatch("code", r"AB\-0\d{2}|x"): ~F.code.str.startswith("AB-0"),
    m.mismatch("site", "(?i)east"): F.site != "East",
    m.violates("twice > size AND site <> 'East'"): (F.twice <= F["size"]) | (F.site == "East"),
    m.violates("id / 2 < 100.25"): F.id > 200,
    m.both(m.repeats("code", count_first=True), m.among("site", ["south"])): F.site == "south",
    m.both(m.repeats("id"), m.among("same", ["7"])): F.id.duplicated(),
    m.within("site = 'south'", m.repeats("code")): F[F.site == "south"].code.duplicated(),
    m.within("flag", m.repeats("twice")): F[F.flag].twice.dropna().duplicated(),
    m.repeats("id"): F.id.duplicated(),
    m.repeats("twice"): F.twice.dropna().duplicated(),
    m.repeats("site", "flag"): F.duplicated(["site", "flag"]),
    m.duplicates(): F.duplicated(),
}
SHAPES = [
    *map(m.summary, F.columns),
    m.shapes("code"),
    m.shapes("word"),
    *(m.by_segment(by, column) for by in ("site", "flag") for column in ("size", "twice", "word")),
    m.correlation("size", "twice"),
    m.correlation("size", "same"),
    m.conflicts("code", "site"),
    m.conflicts("id", "flag"),
]
BROKEN = m.violates("CAST(site AS INTEGER) > 0")


def measured(batch):
    with open_batch(batch) as table:
        return profile(table, [*COUNTS, *SHAPES])


def test_counts_are_exact_and_shapes_agree(as_batch):
    found, usual = measured(as_batch(F)), measured(F)
    assert found.errors == {}
    assert {k: found.get(k) for k in COUNTS} == {k: sum(v) for k, v in COUNTS.items()}
    assert found.values == usual.values
    for name, column in found.columns.items():
        zone = usual.columns[name].zone if as_batch.engine == "clickhouse" else column.zone
        if column.summary.mean:  # each engine adds up in its own order
            assert column.summary.mean == pytest.approx(usual.summaries[name].mean, rel=1e-14)
            column = replace(
                column, summary=replace(column.summary, mean=usual.summaries[name].mean)
            )
        assert replace(column, stored=None, zone=zone) == replace(usual.columns[name], stored=None)
    assert found.fingerprint == usual.fingerprint


def test_shapes_have_the_right_values():
    found = measured(F)
    size, word = found.summaries["size"], found.summaries["word"]
    assert (size.min, size.max, size.distinct) == (
        F["size"].min(),
        F["size"].max(),
        F["size"].nunique(),
    )
    assert size.mean == pytest.approx(F["size"].mean())
    assert size.quantiles == list(np.quantile(F["size"], m.QUANTILES, method="inverted_cdf"))
    assert found.summaries["count"].traits["placeholder"] == pytest.approx(
        (F["count"] == 9999).mean()
    )
    assert word.counts == F.word.value_counts().to_dict()
    assert word.traits["length"] == pytest.approx(F.word.str.len().mean())
    assert found.columns["odd"].infinite == np.isinf(F.odd).sum()
    assert found.get(m.shapes("code")) == ["AA-999"]
    north = F[F.site == "north"]
    assert found.get(m.by_segment("site", "twice"))["north"][:2] == (
        len(north),
        north.twice.count(),
    )
    ranks = F[["size", "twice"]].rank(method="min").corr().iloc[0, 1]
    assert found.get(m.correlation("size", "twice")) == round(ranks, 4)
    assert found.get(m.correlation("size", "same")) is None
    assert found.get(m.conflicts("code", "site")) == [
        (F.groupby("code").site.nunique() > 1).sum(),
        150,
    ]


def test_rows_are_located(as_batch):
    large, rows = m.outside("size", None, 500), F[F["size"] > 500]
    searches = [
        RowSearch(large, labelled=["id", "site"], number="size"),
        RowSearch(m.duplicates(), shown=["id", "at", "size", "flag"]),
    ]
    with open_batch(as_batch(F)) as table:
        found, copies = locate(table, searches, Clock("at", "hour", timedelta(hours=-5)), 0.8)
        ordered = table.run(f"SELECT pos, {table['id'].alias} FROM {table.relation} ORDER BY pos")
        positions, ids = zip(*[row for row in ordered if row[1] < 100][7:9], strict=True)
        (picked,) = locate(table, [RowSearch(m.at(positions, "id"), shown=["id"])])
        last = F["at"][F["at"] >= "2024-03-11"]
        assert time_spans(table, "at", "week", 1) == [(last.min(), last.max(), len(last))]
        assert time_spans(table, "at", "month", 9) == [(F["at"].min(), last.max(), len(F))]
        assert table.during("at", parse("2024-03-10"), Calendar()).rows == 144
        assert table.counts[m.both(large, m.duplicates())] == sum(F.tail(3)["size"] > 500)

    assert found.count == len(rows)
    assert found.labels == {"site": ("East", len(rows), sum(F.site == "East"))}
    medians = (F["size"][(F["size"] > 500) == hit].quantile(0.5, "lower") for hit in (True, False))
    assert (found.median, found.median_of_others) == tuple(medians)
    hours = F.assign(hit=F["size"] > 500).groupby(F["at"].dt.floor("h")).hit.agg(["sum", "size"])
    hours.index -= pd.Timedelta(hours=5)
    assert found.over_time == list(hours.itertuples(name=None))
    shown = sorted(tuple(row[name] for name in searches[1].shown) for row in copies.examples)
    assert shown == [(row.id, str(row.at), row.size, row.flag) for row in F.tail(3).itertuples()]
    assert {type(row["flag"]) for row in copies.examples} == {bool}
    assert tuple(row["id"] for row in picked.examples) == ids


def test_a_measure_that_fails_stops_no_other(as_batch):
    with open_batch(as_batch(F[["site", "twice"]])) as table:
        found = profile(table, [BROKEN, m.null("twice"), m.null("gone")])
    assert found.errors.keys() == {BROKEN, m.null("gone")}
    assert found.values == {m.null("twice"): F.twice.isna().sum()}


@pytest.mark.parametrize(
    "as_batch", ["pandas", "parquet", "csv", "postgres", "clickhouse", "spark"], indirect=True
)
def test_a_large_batch_is_sampled_for_shape_and_counted_exactly(as_batch):
    frame = pd.DataFrame({"n": np.arange(300_000) % 299_998, "k": ["a", "ab", None] * 100_000})
    frame.loc[299_998, "k"] = "a"
    counts = {
        m.repeats("n"): 2,
        m.repeats("n", "k"): 1,
        m.both(m.duplicates(), m.outside("n", 1, None)): 1,
        m.outside("n", 1, None): 2,
        m.outside("n", 0, 299_997): 0,
        m.mismatch("k", "a|x"): 99_999,
        m.among("k", ["ab"], False): 100_001,
    }
    with open_batch(as_batch(frame)) as table:
        found = profile(table, [m.summary("n"), *list(counts)[3:]])
        repeats = profile(table, list(counts)[:3])
    assert found.values | repeats.values == counts
    assert found.sampled == pytest.approx(100_000, rel=0.02)
    assert found.summaries["n"].ends == (0, 299_997)
    assert found.summaries["n"].quantile(0.5) == pytest.approx(150_000, rel=0.02)


@pytest.mark.parametrize("step", [1, 2**40])
def test_keys_of_a_large_frame(step, monkeypatch):
    monkeypatch.setattr(keys, "_HASHES", 100_000)
    frame = pd.DataFrame({"n": np.arange(-150_000, 150_000) * step, "k": 0})
    for copies in (0, 3):
        with open_batch(pd.concat([frame, frame.head(copies)])) as table:
            found = profile(table, [m.repeats("n"), m.duplicates()])
        assert list(found.values.values()) == [copies, copies]


@pytest.mark.parametrize(
    "as_batch", ["arrow", "parquet", "postgres", "clickhouse", "spark"], indirect=True
)
def test_nan_is_null_and_huge_values_do_not_overflow(as_batch, monkeypatch):
    monkeypatch.setattr("batches.array_of", lambda values: pa.array(values.to_numpy()))  # keeps NaN
    frame = pd.DataFrame({"v": [np.nan, 1, 2], "w": [1.7e308, 1.7e308, 5e-324]})
    with open_batch(as_batch(frame)) as table:
        found = profile(table, [m.summary("v"), m.summary("w"), m.outside("v", 0, 1)])
    assert (found.columns["v"].nulls, found.summaries["v"].mean, *found.values.values()) == (
        1,
        1.5,
        1,
    )
    assert found.columns["w"].infinite == 2


def test_a_spark_frame_that_does_not_repeat_is_run_once(spark):  # noqa: F811
    frame = spark.range(2000).where("CAST(reflect('java.lang.Math', 'random') AS DOUBLE) < 0.5")
    with open_batch(frame) as table:
        assert len({table.run(f"SELECT sum(c0) FROM {table.relation}")[0] for _ in range(3)}) == 1
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()
