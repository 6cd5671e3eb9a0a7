"""The guides' commands run, and print what the guides show.

A `console` block holds commands after "$ ", each followed by its output, in which a line of "..."
stands for any lines. A `diff` block edits the file in its first line, and a `yaml` block that starts
with a file's name in a comment is written to that file. `make docs` renews output that has changed.
"""

import os
import re
import runpy
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from programs import ROOT
from sidecheck.cli import app
from sidecheck.incidents.alerts import routes

GUIDES = ["first-table", "first-warehouse", "on-call", "noisy-table", "marts"]
BLOCK = re.compile(r"```(console|diff|yaml)\n(.*?)```", re.S)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)


def run(line):
    """Runs a command in this process, which saves starting Python, and returns its output."""
    command, _, code = line.partition("  # exits ")
    program, *words = shlex.split(command)
    arguments = []
    for word in words:
        matches = sorted(map(str, Path().glob(word))) if "/*" in word else []
        arguments += matches or [word]
    match program, arguments:
        case "export", [assignment]:
            name, _, value = assignment.partition("=")
            os.environ[name] = value
        case "python", [script, command, *rest]:
            runpy.run_path(script)[command](*rest)
        case "head", ["-n", count, path]:
            return "".join(Path(path).read_text().splitlines(keepends=True)[: int(count)])
        case "sidecheck", _:
            if arguments[0] in ("discover", "run"):
                arguments += ["--workers", "1"]
            result = CliRunner().invoke(app, arguments)
            assert result.exit_code == int(code or 0), (line, result.output)
            return result.output
        case _:
            raise AssertionError(f"The test cannot run: {line}")
    return ""


def shows(shown, printed):
    lines = shown.splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, printed) is not None


def edit(diff):
    heading, *lines = diff.splitlines(keepends=True)
    path = Path(heading.removeprefix("--- ").strip())
    before = "".join(line[1:] for line in lines if not line.startswith("+"))
    after = "".join(line[1:] for line in lines if not line.startswith("-"))
    assert path.read_text().count(before) == 1, (diff, path.read_text())
    path.write_text(path.read_text().replace(before, after))


def follow(page):
    """Follows a guide in an empty folder, and returns its text with the true output."""

    def command(found):
        line, shown = found.groups()
        printed = run(line)
        return found[0] if shows(shown, printed) else f"$ {line}\n{printed}"

    def block(found):
        language, text = found.groups()
        if language == "console":
            text = COMMAND.sub(command, text)
        elif language == "diff":
            edit(text)
        elif name := re.match(r"# (\S+\.yaml)\n", text):
            Path(name[1]).write_text(text)
        elif text.startswith("routes:"):  # The guide's routes are read, and nothing is sent.
            with TemporaryDirectory() as other:
                Path(other, "alerts.yaml").write_text(text)
                assert routes.read(Path(other))
        return f"```{language}\n{text}```"

    with TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, LOGNAME="you"):
        os.environ.pop("SIDECHECK_STORE", None)
        shutil.copy(ROOT / "docs/shop.py", folder)
        return BLOCK.sub(block, page.read_text())


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_shows_what_its_commands_print(name):
    page = ROOT / f"docs/{name}.md"
    assert follow(page) == page.read_text(), "Run make docs, and read the guide's text again"


if __name__ == "__main__":
    for name in sys.argv[1:] or GUIDES:
        page = ROOT / f"docs/{name}.md"
        page.write_text(follow(page))
