"""The command sql."""

from pathlib import Path
from typing import Annotated

import typer

from sidecheck.cli.console import Name, Project, app, existing


@app.command()
def sql(
    name: Name,
    period: Annotated[
        str | None, typer.Option(help="The period. By default, the last that has ended.")
    ] = None,
    project: Project = Path(),
) -> None:
    """Print the queries that a check would send to the database."""
    from sidecheck.project import Project
    from sidecheck.warehouse.statements import statements

    for statement in statements(Project(existing(project)), name, period):
        typer.echo(f"{statement};\n")
