"""fit and validate."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from sidecheck.cli.console import FAILED, NOT_CHECKED, DryRun, Name, Project, app, show
from sidecheck.errors import SidecheckError
from sidecheck.periods import Every
from sidecheck.reports import words


def _batches(sources: list[str], cut: bool) -> Any:
    named = [re.fullmatch(r"(\d{4}[\d:T-]*)=(.+)", source) for source in sources]
    if cut and len(sources) == 1:
        return sources[0]
    if not any(named):
        return sources
    batches = {match[1]: match[2] for match in named if match}
    if len(batches) < len(sources):
        raise SidecheckError("Give every source its own PERIOD=, or none of them.")
    return batches


@app.command()
def fit(
    name: Name,
    sources: Annotated[list[str], typer.Argument(help="One for each batch, or PERIOD=SOURCE.")],
    project: Project = Path(),
    time_column: Annotated[str | None, typer.Option(help="The column that dates a row.")] = None,
    every: Annotated[
        Every | None, typer.Option(help="A period's length. With --time-column, it cuts one table.")
    ] = None,
    sensitive: Annotated[
        list[str] | None, typer.Option(help="A column whose values are never stored.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="Where periods begin, such as Europe/Berlin.")
    ] = None,
    holidays: Annotated[
        str | None, typer.Option(help="A country or region, such as US or US-NY.")
    ] = None,
) -> None:
    """Learn a contract from past batches. Edits in an existing contract are kept."""
    from sidecheck.workflows import DataContract

    data = _batches(sources, cut=bool(time_column and every))
    fitted = DataContract.fit(
        name,
        data,
        time_column=time_column,
        every=every,
        sensitive=sensitive or (),
        timezone=timezone,
        holidays=holidays,
        project=project,
    ).save(project)
    batches = len(fitted.baseline.history.batches)
    typer.echo(
        f"Fitted {words.count(len(fitted.contract.rules), 'rule')} on "
        f"{words.count(batches, 'batch', 'batches')}: {project / 'contracts' / name}.yaml"
    )


@app.command()
def validate(
    name: Name,
    source: Annotated[str, typer.Argument(help="A file, a folder, a glob or URL#table.")],
    period: Annotated[str, typer.Option(help="Such as 2024-02 or 2024-02-08.")],
    project: Project = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    dry_run: DryRun = False,
    parent: Annotated[
        list[str] | None, typer.Option(help="A contract just upstream of this one.")
    ] = None,
) -> None:
    """Judge a batch and record the report. Exits 0 on a pass, 1 on a failure, 2 if unchecked."""
    from sidecheck.store import StoreError
    from sidecheck.store.lineage import Origin
    from sidecheck.workflows import DataContract
    from sidecheck.workflows.project import Project as Home
    from sidecheck.workflows.validate import UnreadableBatch, record_broken

    report = None
    try:
        contract = DataContract.load(project, name)
    except SidecheckError as error:
        if not dry_run:
            record_broken(Home(project), name, period, str(error), Origin(parents=parent))
        raise
    try:
        report = contract.validate(source, period, not dry_run, Origin(parents=parent))
    except (StoreError, UnreadableBatch) as error:
        report = error.report
        raise
    finally:
        if report and as_json:
            typer.echo(json.dumps(report.to_dict(), allow_nan=False))
        elif report and report.rows is not None:
            show(report)
    raise typer.Exit({"passed": 0, "failed": FAILED}.get(report.status, NOT_CHECKED))
