"""The walk-through of docs/pull-requests.md, on a project that dbt builds."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
from ruamel.yaml import YAML

from programs import ROOT, program
from warehouse import sidecheck

PAGE = (ROOT / "docs/pull-requests.md").read_text()
# It stands in for GitHub's command, and notes its arguments.
GH = '#!/bin/sh\necho "$@" > posted.txt\n'


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def write(block):
    """The block's first line names its file."""
    path = Path(block.partition("\n")[0].split()[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(block)


def shell(script, **variables):
    dbt = Path(program("dbt", ROOT / ".venv/dbt/bin")).parent
    path = os.pathsep.join(map(str, (Path("bin").resolve(), Path(sys.executable).parent, dbt)))
    quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1"}
    settings = {**os.environ, **quiet, **variables, "PATH": f"{path}:{os.environ['PATH']}"}
    return subprocess.run(["bash", "-ec", script], env=settings, capture_output=True, text=True)


def step(name, description=""):
    """Runs one of the job's steps as GitHub would, for the pull request 42."""
    job = YAML().load(Path(".github/workflows/data.yml"))["jobs"]["compare"]
    (own,) = (own for own in job["steps"] if own.get("name") == name)
    facts = {
        "github.event.number": "42",
        "github.event.pull_request.body": description,
        "github.token": "none",
        "secrets.SIDECHECK_CONN_WAREHOUSE": "duckdb:///shop.duckdb",
    }
    variables = {}
    for variable, value in {**job["env"], **own.get("env", {})}.items():
        variables[variable] = re.sub(r"\$\{\{ (\S+) \}\}", lambda found: facts[found[1]], value)
    return shell(own["run"], **variables)


def test_a_pull_request_gets_its_comment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "docs/shop.py")["warehouse"]()
    *models, change = blocks("sql")
    for block in (*blocks("yaml"), *models):
        write(block)
    Path("bin").mkdir()
    Path("bin/gh").write_text(GH)
    Path("bin/gh").chmod(0o755)
    (setup,) = blocks("sh")
    ended = shell(setup.replace(" --until", " --workers 1 --until"))
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert ended.stdout.endswith(blocks("console")[0].removeprefix("...\n")), ended.stdout
    shutil.rmtree(".sidecheck", ignore_errors=True)

    write(change)
    assert step("Build").returncode == 0
    ended = step("Compare", "Adds tax. $(touch ran)")
    assert ended.returncode == 1, ended.stderr
    assert Path("comment.md").read_text() == blocks("markdown")[0], Path("comment.md").read_text()
    assert step("Comment").returncode == 0
    assert Path("posted.txt").read_text().startswith("pr comment 42 --body-file comment.md")
    assert step("Compare", blocks("text")[0]).returncode == 0
    assert not Path("ran").exists()
    assert not Path(".sidecheck").exists()

    # A model that cannot be compared stops no other, and nor does one without a contract.
    monkeypatch.setenv("SIDECHECK_CONN_WAREHOUSE", "duckdb:///shop.duckdb")
    with duckdb.connect("shop.duckdb") as db:
        db.execute("DROP TABLE analytics.sales")
    Path("contracts/revenue.yaml").unlink()
    said = sidecheck("compare --dbt . warehouse --schema pr_42", 2)
    assert "NOT COMPARED  sales  (Cannot read analytics.sales: " in said
    assert "NEW  revenue" in said
    assert "No model of . is built" in sidecheck("compare --dbt . warehouse --schema pr_4", 2)
