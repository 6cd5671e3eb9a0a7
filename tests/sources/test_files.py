"""Folders, globs, packed files, object stores, frames and limits."""

import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa
from ruamel.yaml import YAML

from programs import ROOT
from sidecheck import DataContract, SidecheckError
from sidecheck.engines import open_batch, profile
from sidecheck.measures import measure
from sidecheck.sources import ReadOptions, describe, limits

FRAME = pd.DataFrame({"n": range(6), "site": ["a b", "c/d", "it's"] * 2, "code": ["01", "02"] * 3})


def summarised(source):
    with open_batch(source) as table:
        return profile(table, map(measure.summary, table.fields))


def same_as_frame(source):
    return summarised(source).fingerprint == summarised(FRAME).fingerprint


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip", "zst"])
def test_packed_files(tmp_path, packing):
    path = tmp_path / f"batch.CSV.{packing}"
    if packing == "zst":
        path.write_bytes(pa.compress(FRAME.to_csv(index=False).encode(), "zstd", asbytes=True))
    else:
        FRAME.to_csv(path, index=False)
    assert same_as_frame(path)


def test_a_partitioned_folder(tmp_path):
    folder = tmp_path / "day=2024-01-01" / "it's [new]"
    FRAME.to_parquet(folder, partition_cols=["site", "code"])
    (folder / "_SUCCESS").touch()
    (folder / "_temporary").mkdir()
    (folder / "_temporary" / "part.parquet").touch()
    assert same_as_frame(folder)
    assert same_as_frame(f"{tmp_path}/day=2024-01-01/it*/site=*")
    assert list(summarised(folder / "site=a%20b").columns) == ["n", "code"]


def test_globs_and_lists(tmp_path):
    paths = [tmp_path / f"part[{n}].csv" for n in (0, 1)]
    for path, part in zip(paths, (FRAME[:2], FRAME[2:]), strict=True):
        part.to_csv(path, index=False)
    (tmp_path / "part0.csv").write_text("not,meant\n")
    assert same_as_frame(f"{tmp_path}/part*].csv")
    assert same_as_frame(list(map(str, paths)))
    assert [facts.size for facts in describe(paths)] == [path.stat().st_size for path in paths]
    FRAME.to_parquet(tmp_path / "_draft.parquet")
    assert same_as_frame(tmp_path / "_draft.parquet")
    FRAME.to_parquet(tmp_path / "part.parquet")
    for source, cause in (
        (tmp_path, "mixes CSV and Parquet"),
        (tmp_path / "no*", "No file"),
        ([], "empty"),
    ):
        with pytest.raises(SidecheckError, match=cause):
            summarised(source)


def test_s3(bucket):
    FRAME.to_csv("s3://lake/one.csv.gz", index=False)
    assert same_as_frame("s3://lake/one.csv.gz")
    for count, (code, part) in enumerate(FRAME.groupby("code"), 1):
        bucket.pipe(f"lake/parts/code={code}/0.parquet", part.drop(columns="code").to_parquet())
        assert summarised("s3://lake/parts").rows == 3 * count
    assert same_as_frame("s3://lake/parts/")
    assert same_as_frame("s3://lake/parts/*/*.parquet")
    assert summarised(bucket.url("lake/parts/code=01/0.parquet")).rows == 3  # a signed URL
    (facts,) = describe("s3://lake/one.csv.gz")
    assert (facts.name, facts.size) == ("s3://lake/one.csv.gz", bucket.size("lake/one.csv.gz"))
    assert facts.modified.endswith("+00:00")
    with pytest.raises(SidecheckError, match="s3://lake/none"):
        summarised("s3://lake/none")


@pytest.mark.parametrize("marker", ["{}/", "{}", "{}_$folder$"])
def test_folder_markers_are_no_files(bucket, marker):
    bucket.pipe("lake/parts/a/0.parquet", FRAME.to_parquet())
    for folder in ("parts", "parts/a", "parts/empty"):
        bucket.call_s3("put_object", Bucket="lake", Key=marker.format(folder))
    for source in ("s3://lake/parts", "s3://lake/parts/", "s3://lake/parts/*"):
        assert same_as_frame(source)


def test_a_file_in_an_object_store_costs_one_request(bucket, caplog):
    bucket.pipe({f"lake/parts/{n}/0.csv": b"n,k\n1,a\n" for n in range(30)})
    caplog.set_level("DEBUG", "s3fs")
    for source in ("s3://lake/parts", "s3://lake/parts/*"):
        caplog.clear()
        facts = describe(source)
        assert (len(facts), summarised(source).rows) == (30, 30)
        assert 30 <= sum(record.msg.startswith("CALL") for record in caplog.records) < 45
    assert describe(facts[0].name) == facts[:1]


def test_frames_of_every_sort():
    assert same_as_frame(pl.from_pandas(FRAME).lazy())
    assert same_as_frame(pa.table(FRAME).to_reader(max_chunksize=2))
    assert same_as_frame(FRAME.set_index("n"))
    assert same_as_frame(FRAME.convert_dtypes(dtype_backend="pyarrow"))
    odd = pd.DataFrame(
        {
            "mixed": [1, "a"],
            "half": np.array([0.5, 1], "float16"),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "span": pd.to_timedelta([1, 2], "h"),
            "nested": [{"a": [1]}, {"a": []}],
            "bytes": [b"\xff", b"a"],
            7: pd.array([2**64 - 1, None], "UInt64"),
        }
    )
    kinds = [column.kind for column in summarised(odd).columns.values()]
    assert kinds == ["text", "decimal", "timestamp", "decimal", "text", "text", "integer"]
    for wrong in (FRAME.n, 7, None):
        with pytest.raises(SidecheckError, match="A batch is a frame"):
            summarised(wrong)


def test_batches_in_threads_stay_apart():
    frames = [pd.DataFrame({"n": range(size)}) for size in range(1, 17)]
    with ThreadPoolExecutor(4) as pool:
        assert [found.rows for found in pool.map(summarised, frames)] == list(range(1, 17))


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_process_can_measure():
    expected = summarised(FRAME)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(summarised, [FRAME]).get(120) == expected


def test_limits(tmp_path):
    wide = pd.DataFrame(np.zeros((1, limits.COLUMNS + 1))).rename(columns="c{}".format)
    wide.to_csv(tmp_path / "wide.csv", index=False)
    (tmp_path / "long.csv").write_text("a,b\n1," + "x" * (limits.LINE + 1))
    nested, endless = 1, {}
    endless["self"] = endless
    for _ in range(limits.NESTING + 1):
        nested = [nested]
    for source, limit in (
        (wide, "5,000"),
        (tmp_path / "wide.csv", "5,000"),
        (tmp_path / "long.csv", "16,000,000"),
        (pa.table({"a": [nested]}), "32"),
        (pd.DataFrame({"a": [1, endless]}), "32"),
    ):
        with pytest.raises(SidecheckError, match=f"limit.*{limit}|{limit}.*limit"):
            summarised(source)
    (tmp_path / "long.csv").write_text("a,b\n1," + "x" * 3_000_000)
    assert summarised(tmp_path / "long.csv").summaries["b"].traits["longest"] == 3_000_000


def test_two_thousand_columns(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2000))).rename(
        columns="c{}".format
    )
    contract = DataContract("wide", frame).save(tmp_path)
    frame["c1999"] = np.nan
    frame.to_csv(tmp_path / "wide.csv", index=False)
    report = contract.validate(tmp_path / "wide.csv", "2024-01", record=False)
    assert {found.column for found in report.failures} == {"c1999"}


def test_the_examples_in_the_docs(tmp_path, monkeypatch, postgres):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "sources.md").read_text(encoding="utf-8")
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)))  # the first of each
    settings = YAML(typ="safe").load(blocks["yaml"])["read"]
    assert ReadOptions(**settings).dates == "day first"
    assert all(f"| `{name}` |" in page for name in ReadOptions.model_fields)
    orders = FRAME.assign(ordered_at=pd.Timestamp("2024-02-08"))
    engine = sa.create_engine(postgres, poolclass=sa.NullPool)
    orders.to_sql("orders", engine, index=False)
    scope = {"contract": DataContract("orders", orders)}
    exec(blocks["python"].replace("postgresql://reader@localhost/shop", postgres), scope)
    assert (scope["report"].rows, scope["report"].passed) == (6, True)
