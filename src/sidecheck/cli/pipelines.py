"""The commands pipeline run, rebuild, discard and export."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidecheck.cli.console import FAILED, NOT_CHECKED, Project, app, show
from sidecheck.cli.pipeline_state import send_alerts

if TYPE_CHECKING:
    from sidecheck.pipelines.runner import DatasetOutcome

pipeline = typer.Typer(help="Load the datasets that a YAML file declares.", no_args_is_help=True)
app.add_typer(pipeline, name="pipeline")

File = Annotated[Path, typer.Argument(help="The pipeline's YAML file.")]
Only = Annotated[list[str] | None, typer.Argument(help="The datasets. By default, all.")]
_COLOURS = {"published": "green", "refused": "red", "failed": "red", "passed over": "yellow"}


def _told(outcomes: Iterable["DatasetOutcome"]) -> int:
    """Print each outcome as it comes, and return the exit code."""
    states = set()
    for outcome in outcomes:
        states.add(outcome.state)
        text = f"{outcome.dataset}: {outcome.state}. {outcome.remark}"
        typer.secho(text, fg=_COLOURS.get(outcome.state))
        if outcome.report:
            show(outcome.report)
    if "refused" in states:
        return FAILED
    return NOT_CHECKED if "failed" in states else 0


@pipeline.command()
def run(
    file: File,
    period: Annotated[str, typer.Option(help="Such as 2024-02 or 2024-02-08.")],
    datasets: Only = None,
    project: Project = Path(),
    fetch_again: Annotated[
        bool, typer.Option("--fetch-again", help="Take a new delivery in place of the kept one.")
    ] = False,
) -> None:
    """Load one period.

    Exits with 1 if a dataset's data is refused, and 2 on any other failure.
    """
    from sidecheck.incidents.alerts.announcements import together
    from sidecheck.pipelines import runner
    from sidecheck.project import Project as Home

    with together(Home(project)):
        code = _told(runner.run(runner.jobs(file, project, datasets), period, fetch_again))
    send_alerts(project)
    raise typer.Exit(code)


@pipeline.command()
def rebuild(file: File, datasets: Only = None, project: Project = Path()) -> None:
    """Make datasets again from their raw deliveries, in order."""
    from sidecheck.pipelines import runner

    raise typer.Exit(_told(runner.rebuild(runner.jobs(file, project, datasets))))


@pipeline.command()
def discard(
    file: File,
    dataset: Annotated[str, typer.Argument(help="The dataset's name.")],
    period: Annotated[str, typer.Option(help="The period of the delivery.")],
    project: Project = Path(),
) -> None:
    """Give up a delivery that was refused or has failed, so that later runs stop trying it."""
    from sidecheck.pipelines import runner

    runner.discard(runner.jobs(file, project, [dataset])[0], period)
    typer.echo(f"{dataset}: {period} is no longer owed.")


@pipeline.command()
def export(
    file: File,
    dataset: Annotated[str, typer.Argument(help="The dataset's name.")],
    output: Annotated[Path, typer.Argument(help="The Parquet file to write.")],
    period: Annotated[str | None, typer.Option(help="As of this period.")] = None,
    delivery: Annotated[int | None, typer.Option(min=1, help="As of this delivery.")] = None,
    project: Project = Path(),
) -> None:
    """Write a dataset as it stands, or as it once stood."""
    from sidecheck.pipelines import runner

    runner.export(runner.jobs(file, project, [dataset])[0], output, period, delivery)
    typer.echo(f"Wrote {dataset} to {output}.")
