"""The CPU time that Sidecheck adds to parsing a DAG file. Each sample is a fresh process."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SAMPLES = 9
DAG_FILE = """
import time
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
with DAG("d") as dag:
    stages = [BashOperator(task_id=name, bash_command="true") for name in "abc"]
start = time.process_time()
{}
print(1000 * (time.process_time() - start))
"""
WATCH = "from sidecheck.airflow import watch\nfor s in stages: watch(s, s.task_id, project='.', {})"
CASES = {
    "import and three watches": WATCH.format(""),
    "import and three isolated watches": WATCH.format("isolated=True"),
    "three watches from sidecheck.yaml": "import airflow.settings as s; s.dag_policy(dag)",
}

with tempfile.TemporaryDirectory() as home:
    declared = Path(home, "sidecheck.yaml")
    declared.write_text(f"watch: {[{'dag': 'd', 'task': n, 'contract': n} for n in 'abc']}")
    settings = os.environ | {"AIRFLOW_HOME": home, "SIDECHECK_WATCHES": str(declared)}
    settings.pop("PYTHONDONTWRITEBYTECODE", None)
    for title, code in CASES.items():
        command = [sys.executable, "-c", DAG_FILE.format(code)]
        times = [
            float(subprocess.check_output(command, env=settings).split()[-1])
            for _ in range(SAMPLES)
        ]
        print(f"{title}: {statistics.median(times):.0f} ms")
