"""The reference pages' snippets run, their list of checks is the code's, and the site builds."""

import glob
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from programs import ROOT
from shop import day, failed, orders
from sidecheck import DataContract
from sidecheck.checks import CHECKS, Settings
from sidecheck.cli import app
from sidecheck.contract import defaults
from sidecheck.contract.parser import parse
from sidecheck.detection import thresholds
from sidecheck.incidents.alerts import routes


def shell(line):
    command, _, code = line.partition("  # exits ")
    program, *words = shlex.split(command)
    arguments = [path for word in words for path in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
    if program == "cp":
        shutil.copy(*arguments)
    elif program == "sidecheck" and arguments[0] != "dashboard":
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == int(code or 0), (line, result.output)


@pytest.mark.parametrize(
    "page",
    [
        "README",
        *(
            f"docs/{name}"
            for name in (
                "checks",
                "contracts",
                "feedback",
                "store",
                "results",
                "stages",
                "alerts",
                "production",
                "whole-table",
            )
        ),
    ],
)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    batches = {f"past/{day(n)}": orders(n, 150) for n in range(14, 21)}
    batches[f"new/{day(21)}"] = orders(21, 150)
    batches["new/half_null"] = orders(21, 150).assign(
        amount=lambda f: f.amount.mask(f.index % 2 == 0)
    )
    batches["new/in_cents"] = orders(22, 150).assign(amount=lambda f: (f.amount * 100).round())
    for name, batch in batches.items():
        Path(name).parent.mkdir(exist_ok=True)
        batch.to_csv(f"{name}.csv", index=False)
    if page == "docs/production":  # it starts from a project that is there
        shell("sidecheck fit orders past/*.csv")
    blocks = re.findall(r"```(sh|python|yaml)\n(.*?)```", (ROOT / f"{page}.md").read_text(), re.S)
    assert blocks
    names = {}
    for language, code in blocks:
        if "sidecheck discover" in code:
            continue  # tests/warehouse runs it on a server
        if language == "sh":
            for line in filter(None, code.splitlines()):
                shell(line)
        elif language == "python" and "sidecheck.airflow" in code:
            compile(code, page, "exec")  # the Airflow page's tests run this form
        elif language == "python":
            exec(code, names)
        elif code.startswith("# defaults.yaml"):
            shop = parse("name: shop_orders", page, defaults.parse(code)).header
            assert (shop.owner, shop.severity) == (["data-platform"], "critical")
        elif code.startswith("routes:"):
            Path("alerts.yaml").write_text(code)
            assert routes.read(tmp_path)
        else:
            assert parse(code, page).rules


def table_of_checks():
    lines = [
        "| Check | Applies to | Dimension | What it checks | Settings |",
        "|---|---|---|---|---|",
    ]
    for check in sorted(CHECKS.values(), key=lambda check: (check.scope != "table", check.name)):
        settings = [
            (f"**`{name}`**" if name == check.shorthand else f"`{name}`")
            + (f": {field.description}" if field.description and key not in ("tolerate",) else "")
            for key, field in check.settings.model_fields.items()
            for name in [field.alias or key]
            if key not in (*Settings.model_fields, "share_of", "where")
        ]
        name = f"`{check.name}`" + " (learned)" * check.learns + " (list)" * check.many
        lines.append(
            f"| {name} | {check.scope} | {check.dimension} | {check.about} | {'; '.join(settings)} |"
        )
    return "\n".join(lines) + "\n"


def table_of_thresholds():
    lines = ["| Constant | Value | Reason |", "|---|---|---|"]
    for line in Path(thresholds.__file__).read_text().splitlines():
        if line.startswith("## "):
            lines.append(f"| **{line[3:]}** | | |")
        elif found := re.fullmatch(r"([A-Z_]+)(?::.*?)? = (.*?)  # (.*)", line):
            lines.append("| `{}` | `{}` | {} |".format(*found.groups()))
    return "\n".join(lines) + "\n"


TABLES = {"docs/checks.md": table_of_checks, "docs/thresholds.md": table_of_thresholds}


@pytest.mark.parametrize(("page", "table"), TABLES.items(), ids=TABLES)
def test_the_generated_tables_are_current(page, table):
    assert (ROOT / page).read_text().endswith(table()), "Run make docs"


def test_every_threshold_has_its_reason():
    listed = table_of_thresholds()
    assert [name for name in vars(thresholds) if name.isupper() and f"`{name}`" not in listed] == []


def test_the_example_check_works(tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    exec(code, names := {})
    monkeypatch.setitem(CHECKS, "spaces", names["CHECK"])
    contract = DataContract.fit("t", {day(n): orders(n) for n in range(3)}, project=tmp_path)
    spaced = orders(3).assign(order_no=lambda batch: batch.order_no.str.replace("-", " "))
    assert ("spaces", "order_no") in failed(contract.validate(spaced, day(3), record=False))


def test_the_site_has_no_broken_link_and_loads_nothing_from_other_hosts(tmp_path):
    options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "docs"]
    command = [sys.executable, "-m", "sphinx", *options, ROOT, tmp_path]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    assert (tmp_path / "index.html").exists()
    assert "docs/first-table" in (tmp_path / "searchindex.js").read_text()
    elsewhere = r"""(?:src=|<link [^>]*href=|url\(|@import )["']?(?:https?:)?//"""
    for file in [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]:
        assert not re.search(elsewhere, file.read_text()), file.name


if __name__ == "__main__":
    for name, table in TABLES.items():
        (ROOT / name).write_text((ROOT / name).read_text().partition("\n| ")[0] + "\n" + table())
