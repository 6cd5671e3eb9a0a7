"""The commands dashboard, report, prometheus and prune."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from sidecheck.cli.console import DryRun, Name, Project, app, existing
from sidecheck.errors import SidecheckError, require, suggest
from sidecheck.reports import words


@app.command()
def dashboard(
    project: Project = Path(),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8501,
    address: Annotated[
        str,
        typer.Option(
            help="Where to listen. A public address needs a login, or --proxy-authenticates."
        ),
    ] = "127.0.0.1",
    proxy_authenticates: Annotated[
        bool,
        typer.Option("--proxy-authenticates", help="A proxy in front checks every visitor."),
    ] = False,
) -> None:
    """Serve the dashboard."""
    require("streamlit", "dashboard")
    from sidecheck.dashboard import serve

    serve(existing(project), port, address, proxy_authenticates)


@app.command()
def report(
    name: Name,
    period: Annotated[str | None, typer.Option(help="The period. By default, the latest.")] = None,
    output: Annotated[
        Path | None, typer.Option(help="The file. By default, NAME-PERIOD.html.")
    ] = None,
    project: Project = Path(),
) -> None:
    """Write a batch's report as one HTML file."""
    from sidecheck.project import Project as Home
    from sidecheck.project.files import write
    from sidecheck.store import batches
    from sidecheck.views import catalog, report_file

    home = Home(existing(project))
    store = home.store
    if name not in (known := batches.names(store)):
        advice = suggest(name, known) or "Record one with: sidecheck validate"
        raise SidecheckError(f"{name} has no report in {store!r}. {advice}")
    catalog.forget_sensitive(home, name)
    attempt = batches.attempts(store, name, period)[-1]
    default = f"{name}-{attempt.period}.html".replace(":", "")
    path = output / default if output and output.is_dir() else output or Path(default)
    write(path, report_file.as_html(store, attempt))
    typer.echo(path)


@app.command()
def prometheus(
    output: Annotated[
        Path | None,
        typer.Option(help="A .prom file, which is replaced whole. By default, it prints."),
    ] = None,
    project: Project = Path(),
) -> None:
    """Write the state of every contract as metrics for Prometheus.

    The file is for the textfile collector of node_exporter.
    """
    from sidecheck.project import Project as Home
    from sidecheck.project.files import write
    from sidecheck.warehouse.prometheus import exposition

    home = Home(existing(project))
    if not (home.names() or home.store.exists):
        raise SidecheckError(
            f"There is no contract in {home.folder}. Name a project with --project."
        )
    if output is None:
        typer.echo(exposition(home), nl=False)
    elif output.suffix == ".prom":
        write(output, exposition(home))
    else:
        raise SidecheckError(f"{output} must end in .prom, or node_exporter will not read it.")


@app.command()
def prune(
    keep_days: Annotated[
        int, typer.Option(min=0, max=36500, help="Periods that ended longer ago are removed.")
    ],
    project: Project = Path(),
    raw: Annotated[
        bool,
        typer.Option("--raw", help="Also remove pipelines' raw deliveries, which rebuilds need."),
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Remove old reports from the store.

    Reports that rules still learn from, and those of unresolved incidents, are kept.
    """
    from sidecheck.incidents import retention
    from sidecheck.store import Store
    from sidecheck.store.database import now

    before = now() - timedelta(days=keep_days)
    done = retention.prune(Store(existing(project)), before, dry_run)
    typer.echo(
        f"{'Would remove' if dry_run else 'Removed'} {words.count(done.reports, 'report')} and "
        f"{words.count(done.values, 'tracked value')}. Older reports that history or an incident "
        f"still needs: {done.spared:,}."
    )
    if raw:
        _prune_deliveries(project, before, dry_run)


def _prune_deliveries(project: Path, before: datetime, dry_run: bool) -> None:
    from rich.filesize import decimal

    from sidecheck.pipelines import retention

    verb = "would remove" if dry_run else "removed"
    datasets = list(retention.prune(project, before, dry_run))
    for pruned in datasets:
        count = words.count(pruned.deliveries, "raw delivery", "raw deliveries")
        text = f"{pruned.dataset}: {verb} {count} ({decimal(pruned.size)})."
        if pruned.periods:
            span = " to ".join(dict.fromkeys([pruned.periods[0], pruned.periods[-1]]))
            text += f" What is published stays, but {span} can no longer be rebuilt."
        typer.echo(text)
    if not datasets:
        typer.echo("No raw delivery is old enough to remove.")
