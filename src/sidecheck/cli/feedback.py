"""accept, dismiss, refit, diff and incidents."""

from pathlib import Path
from typing import Annotated

import typer

from sidecheck.cli.console import FAILED, DryRun, Name, Project, app, show_diff

Period = Annotated[str | None, typer.Option(help="By default, the last period that failed.")]
Why = Annotated[str, typer.Option(help="The reason, for the record.")]
Who = Annotated[str | None, typer.Option(help="By default, your login.")]


@app.command()
def accept(
    name: Name,
    why: Why,
    period: Period = None,
    column: Annotated[
        list[str] | None, typer.Option(help="Accept only this column's change.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(help="Accept only the incident in which this check failed.")
    ] = None,
    who: Who = None,
    project: Project = Path(),
    dry_run: DryRun = False,
) -> None:
    """Make a change the new normal."""
    from sidecheck.workflows import DataContract

    contract = DataContract.load(project, name)
    show_diff(
        contract.accept(
            period, why=why, who=who, columns=column or (), check=check, dry_run=dry_run
        )
    )
    typer.echo("Nothing was saved." if dry_run else "Accepted. Commit contracts/ if it changed.")


@app.command()
def dismiss(
    name: Name, why: Why, period: Period = None, who: Who = None, project: Project = Path()
) -> None:
    """Mark a batch as a one-off that is never learned from."""
    from sidecheck.workflows import DataContract

    typer.echo(f"Dismissed {DataContract.load(project, name).dismiss(period, why=why, who=who)}.")


@app.command()
def refit(name: Name, project: Project = Path(), dry_run: DryRun = False) -> None:
    """Fit again on the stored profiles. Pinned rules and comments are kept."""
    from sidecheck.workflows import DataContract

    contract = DataContract.load(project, name)
    show_diff(contract.refit(dry_run) or "The rules stay as they are.")
    typer.echo("Nothing was saved." if dry_run else str(contract.backtest))


@app.command()
def diff(old: Path, new: Path) -> None:
    """Compare two contract files. Exits 1 on a change that could break consumers."""
    from sidecheck.contracts import parse, read_text
    from sidecheck.contracts.comparing import compare

    changes = compare(*(parse(read_text(path), str(path)) for path in (old, new)))
    for change in sorted(changes, key=lambda change: not change.breaking):
        mark, colour = ("BREAKING", "red") if change.breaking else ("safe    ", None)
        typer.secho(f"{mark}  {change.text}", fg=colour)
    if not changes:
        typer.echo("No change.")
    raise typer.Exit(FAILED if any(change.breaking for change in changes) else 0)


@app.command()
def incidents(
    name: Annotated[str | None, typer.Argument(help="By default, every contract.")] = None,
    closed: Annotated[bool, typer.Option("--all", help="List closed incidents too.")] = False,
    project: Project = Path(),
) -> None:
    """List the open incidents."""
    from sidecheck.incidents import incidents
    from sidecheck.store import Store

    found = [i for i in incidents(Store(project), name) if closed or i.state == "open"]
    for incident in found:
        span = " to ".join(dict.fromkeys((incident.periods[0], incident.periods[-1])))
        typer.echo(f"{incident.state:9}  {incident.contract} {span}  {incident.title}")
        if decision := incident.decision:
            typer.echo(
                f"{'':11}by {decision.who}, {decision.recorded_at:%Y-%m-%d %H:%M} UTC: {decision.why}"
            )
    if not found:
        typer.echo("No incidents." if closed else "No open incidents.")
