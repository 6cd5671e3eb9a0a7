"""The command quieten."""

import getpass
from pathlib import Path
from typing import Annotated, Literal

import typer

from sidecheck.cli.console import DryRun, Project, Who, app, existing
from sidecheck.cli.feedback import Why
from sidecheck.cli.selection import Names, Tags
from sidecheck.reports.outline import printable


@app.command()
def quieten(
    incident: Annotated[int, typer.Argument(metavar="ID", help="The incident whose rule it is.")],
    why: Why,
    names: Names = None,
    tags: Tags = None,
    to: Annotated[
        Literal["quieter", "notice", "off"],
        typer.Option(help="A wider band, only notices, or no check at all."),
    ] = "quieter",
    rule: Annotated[
        str | None, typer.Option(help="One of the incident's rules. By default, its headline's.")
    ] = None,
    who: Who = None,
    project: Project = Path(),
    dry_run: DryRun = False,
) -> None:
    """Loosen or switch off the rule that raised an incident.

    This changes the incident's own contract, and any others that you name.
    """
    from sidecheck.incidents import by_id, noisy_rules
    from sidecheck.project import Project as Home

    home = Home(existing(project))
    found = by_id(home.store, incident)
    proposal = noisy_rules.propose(home, found, to, rule, names or (), tags or ())
    for effect in noisy_rules.effects(proposal):
        typer.echo(printable(effect))
    if dry_run:
        typer.echo("Nothing was saved.")
        return
    made = noisy_rules.quieten(home, proposal, who or getpass.getuser(), why)
    numbers = " ".join(f"--decision {decision.id}" for decision in made)
    typer.echo(f"Commit contracts/. To take this back: sidecheck undo {numbers}")
