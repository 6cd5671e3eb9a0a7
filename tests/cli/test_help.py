"""What --help shows."""

import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from sidecheck.cli import app
from sidecheck.cli.help import SECTIONS

ROOT = typer.main.get_command(app)
COMMANDS = {name: command for name, command in ROOT.commands.items() if name != "pipeline"}
COMMANDS |= {f"pipeline {name}": own for name, own in ROOT.commands["pipeline"].commands.items()}


def shown(words):
    result = CliRunner().invoke(app, [*words.split(), "--help"], prog_name="sidecheck")
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_every_command_is_in_one_section():
    assert sorted(name for names in SECTIONS.values() for name in names) == sorted(ROOT.commands)
    assert "Check data: validate Check a batch" in shown("")
    assert "Commands: run Load one period" in shown("pipeline")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_parameter_is_explained_without_python_types(name):
    assert [parameter.name for parameter in COMMANDS[name].params if not parameter.help] == []
    assert "<" not in shown(name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("validate", "Usage: sidecheck validate [OPTIONS] NAME [SOURCE]"),
        ("fit", "One of: minute, hour, day,"),
        ("accept", "--dry-run Show the result"),
        ("accept", "--why TEXT The reason, for the record. Required."),
        ("accept", "--tag TAG The contracts with this tag. Can be repeated."),
        ("dashboard", "By default, 8501."),
    ],
)
def test_options_are_shown_as_they_are_typed(name, text):
    assert text in shown(name)


def test_a_reader_that_has_seen_enough_gets_no_error(tmp_path):
    command = [sys.executable, "-m", "sidecheck", "incidents", "--project", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 2)
