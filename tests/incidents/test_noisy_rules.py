"""Making an incident's rule quieter, a notice, or off."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from shop import day, failed
from sidecheck import DataContract
from sidecheck.checks.verdicts import widened
from sidecheck.cli import app
from sidecheck.contract.diff import compare
from sidecheck.contract.parser import parse
from sidecheck.incidents import by_id
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.views import actions
from sidecheck.views.actions import Submission

LEARNED = "table:\n  learned: [rows]\ncolumns:\n  x: {range: {min: 0}}\n"


def batch(rows):
    return pd.DataFrame({"x": range(rows)})


@pytest.fixture
def run(tmp_path):
    return lambda *words: CliRunner().invoke(app, [*words, "--project", str(tmp_path)])


@pytest.fixture
def noisy(tmp_path):
    """Incident 1 has rows a little above their band. Returns a count that is as far out."""
    for name, rules in {"eu": LEARNED, "us": LEARNED, "other": "table: {rows: {min: 1}}\n"}.items():
        write(tmp_path / f"contracts/{name}.yaml", f"name: {name}\n{rules}")
    contract = DataContract.load(tmp_path, "eu")
    for n in range(9):
        report = contract.validate(batch(1000 + n % 3 * 10), day(n))
    rows = int(report.findings[0].readings[0].high) + 30
    assert not contract.validate(batch(rows), day(9)).passed
    return rows


def verdict(folder, rows, name="eu"):
    report = DataContract.load(folder, name).validate(batch(rows), day(10), record=False)
    return report.findings[0].status


def texts(folder):
    return {path.stem: parse(path.read_text()).rules for path in folder.glob("contracts/*.yaml")}


@pytest.mark.parametrize(
    ("end", "centre", "unit", "expected"),
    [
        (1100, 1000, "number", 1200),
        (900, 1000, "number", 810),
        (100, 1000, "number", 10),
        (-5, 5, "number", -15),
        (0.9, 0.5, "share", 0.98),
    ],
)
def test_a_wider_band_never_reaches_nothing_or_all(end, centre, unit, expected):
    assert widened(end, centre, unit) == pytest.approx(expected)


def test_a_quieter_rule_spares_what_its_preview_says_and_still_catches_more(noisy, run, tmp_path):
    DataContract.load(tmp_path, "eu").validate(batch(10), day(11))
    before = texts(tmp_path)
    said = run("quieten", "1", "--why", "Noisy", "--dry-run").output
    assert "failed in 2 incidents. The change would have spared 1." in said
    assert (texts(tmp_path), verdict(tmp_path, noisy)) == (before, "failed")
    run("quieten", "1", "--why", "Noisy")
    assert [verdict(tmp_path, rows) for rows in (noisy, 9000, 10)] == ["notice", "failed", "failed"]
    assert "wider band already" in run("quieten", "1", "--why", "Again").output

    assert run("quieten", "1", "--why", "Still noisy", "--to", "notice").exit_code == 0
    assert verdict(tmp_path, 9000) == "notice"
    run("undo", "--decision", "1")
    assert verdict(tmp_path, 9000) == "notice"
    run("undo", "1")
    assert (texts(tmp_path), verdict(tmp_path, noisy)) == (before, "failed")


def test_all_that_match_are_quietened_and_undone_together(noisy, tmp_path):
    project = Project(tmp_path)
    for name in project.names():
        DataContract.load(tmp_path, name).validate(batch(1010), day(9))
    write(tmp_path / "contracts/new.yaml", f"name: new\n{LEARNED}")
    before = texts(tmp_path)
    seen = actions.look(project, Submission("quieten", "eu", 1, globs=("*",)))
    said = " ".join(seen.preview.effects)
    assert "gets a wider band in eu, us. Left out: new. No batch has been checked yet" in said
    assert "Left out: other. The rule has fixed limits." in said
    assert "You would have missed incident 1 of eu, which a rerun mended" in said
    actions.confirm(project, seen, "ann", "Noisy")
    severities = {name: rules[0].settings.severity for name, rules in texts(tmp_path).items()}
    assert severities == {"eu": "lenient", "us": "lenient", "other": "fail", "new": "fail"}
    actions.confirm(project, actions.look(project, Submission("undo", "eu", 1)), "ann", "")
    assert (texts(tmp_path), by_id(project.store, 1).decisions) == (before, [])


def test_only_the_rule_that_is_named_is_switched_off(run, tmp_path):
    write(tmp_path / "contracts/t.yaml", "name: t\ntable:\n  sql: [x > 0, x > 1, x < 9]\n")
    DataContract.load(tmp_path, "t").validate(batch(3), day(0))
    assert "a wider one would not help" in run("quieten", "1", "--why", "No").output
    assert "x > 1" in run("quieten", "1", "--why", "No", "--rule", "x").output
    said = run("quieten", "1", "--why", "Wrong", "--to", "off").output
    assert "failed in 1 incident. The change would have spared 0." in said
    assert "Someone has pinned this rule in t." in said
    assert len(texts(tmp_path)["t"]) == 2
    assert failed(DataContract.load(tmp_path, "t").validate(batch(3), day(1))) == {("sql", None)}
    run(*said.rpartition("sidecheck ")[2].split())
    assert len(texts(tmp_path)["t"]) == 3


@pytest.mark.parametrize(
    ("old", "new", "is_breaking"),
    [("fail", "lenient", True), ("lenient", "notice", True), ("lenient", "fail", False)],
)
def test_diff_calls_a_wider_band_a_loosening(old, new, is_breaking):
    contracts = (parse(f"name: t\ntable: {{rows: {{severity: {own}}}}}") for own in (old, new))
    assert [change.breaking for change in compare(*contracts)] == [is_breaking]
