"""DuckDB's memory limit is small, stays so on many cores, and stops no batch."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from sidecheck.engines import embedded, open_batch, profile
from sidecheck.measures import measure


def settings_on(cores, monkeypatch):
    monkeypatch.setitem(embedded.SAFE, "threads", cores)
    with open_batch(pd.DataFrame({"n": np.arange(2_000_000)}), {"n": "integer"}) as table:
        return table.run("SELECT current_setting('threads'), current_setting('memory_limit')")


def test_the_limit_does_not_grow_past_eight_cores(monkeypatch):
    assert settings_on(64, monkeypatch) == settings_on(8, monkeypatch) == [(8, "2.6 GiB")]


@pytest.mark.parametrize("rows", [50_000, 210_000])
def test_texts_that_do_not_fit_in_the_limit_are_measured(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(embedded, "_MEGABYTES_A_THREAD", 2)
    texts = f"SELECT repeat(md5(CAST(n AS VARCHAR)), 8) AS body FROM range({rows}) AS t(n)"
    duckdb.execute(f"COPY ({texts}) TO '{tmp_path}/a.parquet'")
    with open_batch(tmp_path / "a.parquet", {"body": "text"}) as table:
        found = profile(table, [measure.summary("body"), measure.duplicates()])
    assert found.summaries["body"].traits["length"] == 256
    assert found.get(measure.duplicates()) == 0
