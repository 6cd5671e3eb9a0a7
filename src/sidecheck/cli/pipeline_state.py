"""The commands lineage and alerts."""

import json
from dataclasses import asdict
from importlib.util import find_spec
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
    """Show a contract's last load, and what lies up- and downstream."""
    from sidecheck.validation import DataContract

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


def _airflow_url(connection_id: str) -> str:
    if find_spec("airflow") is None:
        raise SidecheckError("only Airflow can open it, and that is not installed here")
    from sidecheck.airflow.worker import apprise_url

    return apprise_url(connection_id)


def _try_routes(project: Path) -> bool:
    from sidecheck.alerts import try_routes

    outcomes = try_routes(project, _airflow_url)
    for name, trouble in outcomes.items():
        text = f"{name}: not sent, since {trouble}." if trouble else f"{name}: sent."
        typer.secho(text, fg="red" if trouble else "green")
    return not any(outcomes.values())


@app.command()
def alerts(
    project: Project = Path(),
    test: Annotated[
        bool, typer.Option("--test", help="Only send a trial message down each route.")
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Also try the alerts that were set aside.")
    ] = False,
) -> None:
    """Report late batches, and send the alerts that are waiting.

    Exits with 2 if there is a problem.
    """
    from sidecheck.store import Store, outbox

    if not (project / "alerts.yaml").exists():
        raise SidecheckError(
            f"There is no {project / 'alerts.yaml'}, so alerts have nowhere to go."
        )
    if test:
        raise typer.Exit(0 if _try_routes(project) else NOT_CHECKED)
    store, aside = Store(project), []
    if store.exists:
        with store.transaction(write=retry) as db:
            if retry:
                outbox.bring_back(db)
            aside = outbox.set_aside(db)
    problems = send_alerts(project)
    for message, reason in aside:
        when = f"{message.queued_at:%Y-%m-%d %H:%M} UTC"
        typer.echo(f'Set aside: "{message.title}" for {message.route}, of {when}: {reason}.')
    if aside:
        typer.echo("To try them again: sidecheck alerts --retry")
    raise typer.Exit(NOT_CHECKED if problems else 0)
