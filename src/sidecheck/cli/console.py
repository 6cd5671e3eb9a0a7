"""What the commands share: options, output and exit codes."""

import io
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from sidecheck.cli.help import CommandGroup
from sidecheck.errors import SidecheckError, first_line, mask
from sidecheck.reports import Report
from sidecheck.reports.outline import OutlineItem, printable

FAILED, NOT_CHECKED = 1, 2
# The shell splits a password at its spaces, and nothing marks the pieces as secret.
_EXTRA_ARGUMENTS = re.compile(r"Got unexpected extra argument.*", re.DOTALL)
_QUOTE_THEM = "Got unexpected extra arguments. Put quotes around one that holds a space or a *."

Name = Annotated[str, typer.Argument(help="The contract's name.")]
Project = Annotated[Path, typer.Option(help="The folder that holds contracts/ and baselines/.")]
Who = Annotated[str | None, typer.Option(help="Who decides. By default, your login.")]
Until = Annotated[
    str | None, typer.Option(help="The last period to use. By default, the last that has ended.")
]
Timezone = Annotated[
    str | None, typer.Option(help="The time zone of periods, such as Europe/Berlin.")
]
Holidays = Annotated[str | None, typer.Option(help="Whose holidays apply, such as US or US-NY.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the result and change nothing.")]


class _Commands(CommandGroup):
    def invoke(self, ctx: Any) -> Any:
        """Run a command. Any error exits with 2, since exit code 1 means bad data."""
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack some characters
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SidecheckError as error:
            typer.secho(f"Error: {error}", fg="red", err=True)
        except BrokenPipeError:  # its reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except Exception as error:
            own = type(error).__module__.startswith(("typer", "click"))
            if own and hasattr(error, "message"):  # a usage error quotes what was typed
                error.message = _EXTRA_ARGUMENTS.sub(_QUOTE_THEM, mask(error.message))
            if own or os.environ.get("SIDECHECK_DEBUG"):
                raise
            problem = f"{type(error).__name__}: {first_line(error)}"
            typer.secho(f"Error: {problem} (SIDECHECK_DEBUG=1 shows where)", fg="red", err=True)
        raise typer.Exit(NOT_CHECKED)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"sidecheck {version('sidecheck')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learn rules from a table's past, and check each new batch of rows against them.

    A table's rules are its contract. To write your first, use fit for files or discover for a database.
    """


def existing(project: Path) -> Path:
    if not project.is_dir():
        raise SidecheckError(f"There is no folder at {project}.")
    return project


def exit_code(statuses: Iterable[str]) -> int:
    """The exit code for the worst of these statuses."""
    return max(({"passed": 0, "failed": FAILED}.get(s, NOT_CHECKED) for s in statuses), default=0)


def show(report: Report) -> None:
    show_outline(report.outline())


def show_outline(lines: Iterable[OutlineItem]) -> None:
    for depth, colour, text in lines:
        dim = colour == "dim"
        typer.secho(
            "  " * depth + printable(text),
            fg=None if dim else colour or None,
            dim=dim,
            bold=not depth,
        )


def show_diff(diff: str) -> None:
    for line in diff.splitlines():
        typer.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))
