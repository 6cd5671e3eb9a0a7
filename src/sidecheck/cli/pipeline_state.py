"""lineage and alerts."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sidecheck.cli.console import NOT_CHECKED, Name, Project, app
from sidecheck.errors import SidecheckError
from sidecheck.reports import words


@app.command()
def lineage(
    name: Name,
    project: Project = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """When a contract was last loaded, from which files, and its ancestors and descendants."""
    from sidecheck.workflows import DataContract

    found = DataContract.load(project, name).lineage()
    if as_json:
        typer.echo(json.dumps(asdict(found), default=str))
        return
    if last := found.last:
        rows = words.count(last.rows or 0, "row")
        when = f"{last.recorded_at:%Y-%m-%d %H:%M} UTC"
        typer.echo(f"Last loaded {when}: {last.period}, {rows}, {last.status}")
        if last.origin.dag:
            typer.echo(f"  by {last.origin.dag}.{last.origin.task}, run {last.origin.run}")
        for file in last.files:
            facts = f"  {file.size:,} bytes, {file.modified}, {file.fingerprint}"
            typer.echo(f"  from {file.name}{facts if file.fingerprint else ''}")
    else:
        typer.echo("Never loaded.")
    typer.echo(f"Ancestors: {', '.join(found.ancestors) or 'none'}")
    typer.echo(f"Descendants: {', '.join(found.descendants) or 'none'}")


def send_alerts(project: Path) -> list[str]:
    if not (project / "alerts.yaml").exists():
        return []
    from sidecheck.alerts import notify

    try:
        problems = notify(project)
    except SidecheckError as error:
        problems = [str(error)]
    for problem in problems:
        typer.secho(problem, fg="yellow", err=True)
    return problems


@app.command()
def alerts(project: Project = Path()) -> None:
    """Announce what opened, cleared or is late, and retry unsent alerts. Exits 2 on a problem."""
    if not (project / "alerts.yaml").exists():
        raise SidecheckError(
            f"There is no {project / 'alerts.yaml'}, so alerts have nowhere to go."
        )
    raise typer.Exit(NOT_CHECKED if send_alerts(project) else 0)
