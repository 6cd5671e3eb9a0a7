import os
import subprocess
import sys

from programs import ROOT


def python(tmp_path, *arguments):
    settings = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    settings |= {
        "AIRFLOW_HOME": str(tmp_path / "home"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "PYTHONPATH": str(ROOT / "dags"),
    }
    command = [sys.executable, *arguments]
    ended = subprocess.run(command, env=settings, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-9000:] + ended.stderr[-3000:]
    return ended.stdout


def test_attaching_inside_an_airflow_process(tmp_path):
    arguments = ["tests/airflow/in_process.py", f"--basetemp={tmp_path / 'tests'}"]
    assert " passed" in python(tmp_path, "-m", "pytest", "--show-capture=no", *arguments)


def test_parsing_loads_no_engine_and_no_store(tmp_path):
    script = """
import sys
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
with DAG("d"):
    stage = BashOperator(task_id="stage", bash_command="true")
before = set(sys.modules)
from sidecheck.airflow import *
watch(stage, "a", "a.csv", project=".")
watch(stage, "b", Table("db", "b"), project=".", isolated=True)
gate(stage, "c", project=".")
alerts_dag(".")
print(*set(sys.modules) - before)
"""
    loaded = set(python(tmp_path, "-c", script).split())
    assert "sidecheck.airflow.attaching" in loaded
    assert loaded.isdisjoint(
        {"pandas", "numpy", "pyarrow", "duckdb", "sqlalchemy", "sidecheck.store"}
    )
