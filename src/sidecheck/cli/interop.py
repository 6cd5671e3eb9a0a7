"""The commands import and export."""

import difflib
from pathlib import Path
from typing import Annotated, Literal

import typer

from sidecheck.cli.console import DryRun, Name, Project, app, show_diff
from sidecheck.errors import SidecheckError
from sidecheck.reports import words


def _list(title: str, lines: list[str]) -> None:
    if lines:
        typer.secho(title, fg="yellow", err=True)
    for line in lines:
        typer.echo(f"  {line if line.isprintable() else repr(line)[1:-1]}", err=True)


@app.command("import")
def import_(
    file: Annotated[str, typer.Argument(help="JSON, YAML, or Python as FILE.py[:NAME].")],
    name: Annotated[str | None, typer.Option(help="The contract. By default, as in FILE.")] = None,
    project: Project = Path(),
    dry_run: DryRun = False,
) -> None:
    """Take rules from Great Expectations, pandera or ODCS.

    They become pinned rules, which later fits leave alone.
    """
    from sidecheck.interop import importers
    from sidecheck.interop.adoption import adopt
    from sidecheck.project import Project as Home

    home = Home(project)
    tables = importers.read_rules(file)
    names = [table.name for table in tables]
    if name and len(tables) > 1:
        raise SidecheckError(f"--name fits one table, and {file} has {words.listing(names)}.")
    if len({name.casefold() for name in names}) < len(names):
        raise SidecheckError(f"Two tables of {file} would share a contract. Rename one.")
    adopted = [adopt(home, name or table.name, table) for table in tables]
    for new in adopted:
        if dry_run:
            before, after = (text.splitlines(keepends=True) for text in (new.before, new.text))
            show_diff(
                "".join(difflib.unified_diff(before, after, str(new.path), str(new.path), n=2))
            )
        else:
            new.save(home)
            typer.echo(f"Imported {words.count(new.rules, 'rule')}: {new.path}")
        _list("Not carried over:", new.left)


@app.command()
def export(
    name: Name,
    to: Annotated[Literal["gx", "pandera", "odcs"], typer.Option(help="The tool to write for.")],
    project: Project = Path(),
    data: Annotated[
        str | None, typer.Option(help="For odcs: a local file or glob, to name as its server.")
    ] = None,
) -> None:
    """Print a contract for Great Expectations, pandera or ODCS."""
    from sidecheck.interop import exporters
    from sidecheck.project.history import recall
    from sidecheck.validation import DataContract

    loaded = DataContract.load(project, name)
    fit, _ = recall(loaded.store, loaded.files)
    text, left = exporters.export(fit.contract, fit.baseline, to, data)
    typer.echo(text.encode(), nl=False)
    _list("No equivalent:", left)
