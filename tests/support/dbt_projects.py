"""Run dbt on the project in dbt/, whose warehouse is shop.duckdb."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from programs import ROOT, program

EXAMPLE = ROOT / "tests" / "warehouse" / "dbt_project"


def write(name, content):
    """What is no text becomes JSON, which is also YAML."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def dbt(command, may_fail=False):
    tool = program("dbt", ROOT / ".venv" / "dbt" / "bin")
    for name in ("dbt_project.yml", "profiles.yml"):
        if not Path("dbt", name).exists():
            shutil.copy(EXAMPLE / name, "dbt")
    settings = os.environ | {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "TZ": "UTC"}
    ended = subprocess.run(
        [tool, *command.split()], cwd="dbt", env=settings, capture_output=True, text=True
    )
    assert ended.returncode in (0, int(may_fail)), ended.stdout
