"""Decisions on several contracts: by names, a glob, a tag or a group."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from shop import day
from sidecheck import DataContract
from sidecheck.cli import app
from sidecheck.project.files import write

NAMES = {"eu_orders": "x", "us_orders": "x", "stock": "y"}  # each with the column that fails


@pytest.fixture
def run(tmp_path):
    for name, column in NAMES.items():
        tags = "[sales]" if "orders" in name else "[]"
        rules = f"columns: {{{column}: {{range: {{max: 5}}}}}}"
        write(tmp_path / f"contracts/{name}.yaml", f"name: {name}\ntags: {tags}\n{rules}\n")
        DataContract.load(tmp_path, name).validate(pd.DataFrame({column: [9, 1]}), day(0))

    def run(line):
        return CliRunner().invoke(app, [*line.split(), "--project", str(tmp_path)])

    return run


def states(run):
    return {one["contract"]: one["state"] for one in json.loads(run("incidents --json").output)}


@pytest.mark.parametrize(
    "which",
    [
        "eu_orders us_orders",
        "*_orders",
        "--tag sales",
        "* --tag sales",
        "--group 2",
        "--incident 1 --incident 2",
    ],
)
def test_a_dismissal_takes_several(run, which):
    said = run(f"dismiss {which} --why Snow").output
    assert said == "Dismissed 2 incidents of eu_orders and us_orders.\n"
    assert states(run) == {"stock": "open"}


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("acknowledge --group 1", "acknowledged"),
        ("acknowledge 1 2", "acknowledged"),
        ("acknowledge *_orders", "acknowledged"),
        ("snooze --tag sales --until 2999-01-01", "snoozed"),
        ("retire *_orders", None),
    ],
)
def test_other_decisions_do_too_and_are_taken_back_together(run, line, state):
    assert run(line).exit_code == 0
    assert [states(run).get(name) for name in NAMES] == [state, state, "open"]
    assert run("undo --group 1").exit_code == 0
    assert states(run) == dict.fromkeys(NAMES, "open")


@pytest.mark.parametrize(
    ("which", "error"),
    [
        ("", "Give a contract's name, a glob, --tag, --incident or --group."),
        ("eu_orders us_order", 'There is no contract "us_order". Did you mean "us_orders"?'),
        ("asia_*", 'No contract matches "asia_*".'),
        ("--tag sale", 'No contract has the tag "sale". Did you mean "sales"?'),
        ("--group 9", "There is no incident 9."),
        ("*_orders --incident 1 --incident 3", "Incident 3 is one of stock."),
        ("* --period 2024-05-05", "None of these has an incident that waits for a decision."),
    ],
)
def test_a_mistake_in_the_choice_changes_nothing(run, which, error):
    result = run(f"dismiss {which} --why Snow")
    assert (result.exit_code, error in result.output) == (2, True), result.output
    assert states(run) == dict.fromkeys(NAMES, "open")


def test_a_group_is_one_entry_of_the_list(run):
    found = json.loads(run("incidents --json").output)
    assert {one["contract"]: one["group"] for one in found} == {
        "eu_orders": 1,
        "us_orders": 1,
        "stock": None,
    }
    assert run("incidents").output.count("x: 1 row") == 1
    assert run("incidents --group 2").output.count("x: 1 row") == 2
