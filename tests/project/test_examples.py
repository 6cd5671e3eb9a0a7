"""The demo and the example pipelines, run as a user runs them."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

from programs import ROOT, shared_data
from sidecheck import DataContract, periods
from sidecheck.store import Store, batches, lineage, reports

ONE_PIPELINE = """
import demo, sys
project, archive = demo.Path(sys.argv[1]), demo.baseline.ARCHIVE
demo.baseline.fit_air_quality(project, archive)
demo.run_air_quality(project, sys.argv[2:])
"""


def python(*arguments, archive=""):
    settings = os.environ | {"AIR_QUALITY_DIR": str(archive)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)


def blamed(project, contract, period):
    report = reports.latest(Store(project), contract, periods.parse(period)).report
    assert report.rows
    return {finding.column for finding in report.failures}


def test_the_demo_finds_the_known_incidents(tmp_path):
    ended = python("-c", "import demo, sys; demo.main(demo.Path(sys.argv[1]), None)", tmp_path)
    assert ended.returncode == 0, ended.stderr
    for text in ("Simulated", "2013-02-08  flights_departures  FAILED", "1,048", "dashboard"):
        assert text in ended.stdout
    assert "FAILED  weather 2013-02-12" in ended.stdout
    assert "dep_time" in blamed(tmp_path, "flights_departures", "2013-02-08")
    assert "wind_speed" in blamed(tmp_path, "flights_weather", "2013-02-12")
    assert blamed(tmp_path, "stage1_bme", "2019-10") == set()
    assert blamed(tmp_path, "stage2_df", "2019-10") == set()
    assert blamed(tmp_path, "stage1_bme", "2019-11") == {"pressure"}
    assert blamed(tmp_path, "stage1_sds", "2019-11") == set()
    november = reports.latest(Store(tmp_path), "stage1_bme", periods.parse("2019-11")).report
    quoted = (ROOT / "docs/tutorial.md").read_text().split("```text\n")[1].partition("\n")[0]
    assert quoted in [finding.message for finding in november.failures]
    graph = lineage.graph(Store(tmp_path))
    assert graph.parents("stage2_df") == ["stage1_bme", "stage1_sds"]
    assert graph.parents("flights_joined") == ["flights_departures", "flights_weather"]
    assert len(batches.of(Store(tmp_path), "metric:flights_on_time_share")) == 59


def test_the_committed_contracts_load():
    names = [path.stem for path in (ROOT / "contracts").glob("*.yaml")]
    assert len([name for name in names if DataContract.load(ROOT, name).baseline.history]) == 6


def test_the_dag_runs_on_real_monthly_files(tmp_path):
    ended = python("-c", ONE_PIPELINE, tmp_path, "2019-12", archive=shared_data("air_quality"))
    assert ended.returncode == 0, ended.stderr
    assert "pressure" in blamed(tmp_path, "stage1_bme", "2019-12")
    assert lineage.delivered(Store(tmp_path), "stage2_df")[0].rows > 1000


def test_the_dag_runs_on_daily_files_of_one_kind_of_sensor(tmp_path):
    (tmp_path / "files").mkdir()
    with tarfile.open(shared_data("raw/stuttgart_sds011.tar.xz")) as packed:
        for member in filter(tarfile.TarInfo.isfile, packed):
            (tmp_path / "files" / Path(member.name).name).write_bytes(
                packed.extractfile(member).read()
            )
    ended = python("-c", ONE_PIPELINE, tmp_path, "2020-11", archive=tmp_path / "files")
    assert ended.returncode == 0, ended.stderr
    lines = sum(len(f.read_text().splitlines()) - 1 for f in tmp_path.glob("files/**/2020-11-*"))
    assert lineage.delivered(Store(tmp_path), "stage1_sds")[0].rows == lines
    assert lineage.delivered(Store(tmp_path), "stage2_df")[0].period == "2020-11"
    assert lineage.delivered(Store(tmp_path), "stage1_bme") == []


def test_readings_with_decimal_commas_are_refused(tmp_path):
    header = "sensor_id;location;lat;lon;timestamp;P1;P2"
    (tmp_path / "2020-10_sds011.csv").write_text(f"{header}\n1;2;48;9;2020-10-01T00:00:37;9,2;4\n")
    ended = python("baseline.py", tmp_path, "--project", tmp_path)
    assert "2020-10_sds011.csv is not as the archive writes it: P1 does not hold" in ended.stderr


def test_a_folder_without_readings_is_named(tmp_path):
    ended = python("baseline.py", tmp_path, "--project", tmp_path)
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"{tmp_path} holds no file named like")
