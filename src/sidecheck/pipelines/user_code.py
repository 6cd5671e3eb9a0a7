"""Run a transform that the user wrote in SQL, pandas or Spark."""

import os
import runpy
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from sidecheck.errors import SidecheckError, first_line, require
from sidecheck.measures.measure import quoted
from sidecheck.pipelines import parquet_files
from sidecheck.pipelines.config import Code
from sidecheck.pipelines.delivery_reader import check_names
from sidecheck.pipelines.parquet_files import scan
from sidecheck.sources.formats.frames import to_arrow
from sidecheck.yaml_files import read_text

Inputs = dict[str, Path]


def _sql(file: Path, inputs: Inputs, path: Path) -> None:
    with parquet_files.connect(path.parent) as db:
        for name, source in inputs.items():
            db.execute(f"CREATE VIEW {quoted(name)} AS FROM {scan(source)}")
        parquet_files.save(db, read_text(file), path)


def _pandas(file: Path, function: str, inputs: Inputs, path: Path) -> None:
    import pandas as pd

    # Use nullable dtypes, or a null would turn an integer column into floats.
    exact = {
        pa.int64(): pd.Int64Dtype(),
        pa.int32(): pd.Int32Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
    }
    tables = (parquet.read_table(source, partitioning=None) for source in inputs.values())
    frames = [table.to_pandas(types_mapper=exact.get) for table in tables]
    frame = runpy.run_path(str(file))[function](*frames)
    if frame is None:
        raise SidecheckError("it returned nothing. Return the frame.")
    names, table = to_arrow(frame)
    check_names(names)
    draft = path.with_name("frame")
    parquet.write_table(pa.table(table.columns[:-1], names=names), draft)
    # DuckDB rewrites categories and the like as plain types
    with parquet_files.connect(path.parent) as db:
        parquet_files.save(db, f"FROM {scan(draft)}", path)


def _spark(file: Path, function: str, inputs: Inputs, path: Path) -> None:
    """Run a Spark transform in a local session, since staging is on this machine's disk."""
    require("pyspark", "spark")
    from pyspark.sql import SparkSession

    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {
        "spark.master": "local[*]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    }
    session = SparkSession.getActiveSession()
    session = session or SparkSession.builder.config(map=settings).getOrCreate()
    frames = [session.read.parquet(f"file://{source}") for source in inputs.values()]
    parts = path.with_name("parts")
    runpy.run_path(str(file))[function](*frames).write.parquet(f"file://{parts}")
    parquet_files.join(sorted(parts.glob("*.parquet")), path)


def run(home: Path, code: Code, inputs: Inputs, path: Path) -> None:
    named = getattr(code, code.language)
    file, function = home / code.file, named.rpartition(":")[2]
    try:
        if code.sql:
            _sql(file, inputs, path)
        elif code.pandas:
            _pandas(file, function, inputs, path)
        else:
            _spark(file, function, inputs, path)
    except Exception as error:  # the user's own code
        raise SidecheckError(f"{named}: {type(error).__name__}: {first_line(error)}") from error
