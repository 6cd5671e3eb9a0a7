"""The example pipeline on Airflow, in a process of its own."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd

from pipeline_site import Site, sql
from programs import ROOT
from sidecheck import DataContract
from sidecheck.store import Store, lineage

ON_AIRFLOW = """
import json, sys, pendulum
from pathlib import Path
from airflow.sdk import DAG
before = set(sys.modules)
import declared
loaded = set(sys.modules) - before
from airflow.utils.db import initdb
initdb()
found = {"loaded": sorted(loaded), "dags": {d.dag_id: d.description for d in declared.dags}}
dag = declared.dags[-1]
for day, text in enumerate(sys.argv[1:], 1):
    if text:
        Path("pipelines/landing/student.csv").write_text(text)
    run = dag.test(logical_date=pendulum.datetime(2024, 1, day))
    found[day] = {"run": run.state} | {ti.task_id: ti.state for ti in run.get_task_instances()}
Path("found.json").write_text(json.dumps(found))
"""


def test_the_example_on_airflow(tmp_path, postgres, monkeypatch):
    shutil.copytree(
        ROOT / "pipelines", tmp_path / "pipelines", ignore=shutil.ignore_patterns("ready")
    )
    site, file = Site(tmp_path), tmp_path / "pipelines/university.yaml"
    site.write("pipelines/bad.yaml", "pipeline: bad\ndatasets: {a: {form: 1}}\n")
    file.write_text(
        file.read_text().replace("parquet: ready/programme", "connection: db, table: t")
    )
    site.write(
        "dags/declared.py",
        "# An Airflow DAG file\nfrom sidecheck.pipelines import pipeline_dags\n"
        f"dags = pipeline_dags({str(file.parent)!r}, project={str(tmp_path)!r})\n",
    )
    header = "student_id,student_name,major\n"
    first = pd.read_csv(tmp_path / "pipelines/landing/student.csv").drop_duplicates("student_id")
    DataContract("student", first.rename(columns={"student_name": "first_name"})).save(tmp_path)
    settings = {k: v for k, v in os.environ.items() if not k.startswith("AIRFLOW")} | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_DB": postgres.replace("postgresql+psycopg", "postgres"),
        "PYTHONPATH": str(tmp_path / "dags"),
    }
    days = [
        "",
        f"new,{header}x,1,Student A,Art\nx,2,Student B,Art\n",
        f"{header},Student A,Art\n",
        "",
    ]
    command = [sys.executable, "-c", ON_AIRFLOW, *days]
    ended = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-6000:] + ended.stderr[-3000:]
    found = json.loads((tmp_path / "found.json").read_text())
    assert {"pandas", "numpy", "pyarrow", "duckdb", "sqlalchemy"}.isdisjoint(found["loaded"])
    assert list(found["dags"]) == ["broken_bad.yaml", "university"]
    assert 'line 2: unknown setting "form"' in found["dags"]["broken_bad.yaml"]
    shown = ["run", "student.gate", "programme.publish", "enrollment_summary.publish"]
    assert [[found[day][task] for task in shown] for day in "123"] == [
        ["success", "success", "success", "success"],
        ["success", "success", "skipped", "success"],
        ["failed", "failed", "skipped", "upstream_failed"],
    ]
    assert [found["4"][task] for task in ("run", "student.publish", "student.owed")] == [
        "failed",
        "skipped",
        "failed",
    ]
    assert found["2"]["student.watch"] == "failed"
    summary = pd.read_parquet(tmp_path / "pipelines/ready/enrollment_summary")
    assert summary[["programme", "students"]].to_numpy().tolist() == [["Bachelor", 2]]
    monkeypatch.setenv("SIDECHECK_CONN_DB", postgres)
    assert sql("SELECT title FROM t ORDER BY 1") == [("Bachelor",), ("Master",)]
    assert lineage.delivered(Store(tmp_path), "enrollment_summary")[0].origin.dag == "university"
