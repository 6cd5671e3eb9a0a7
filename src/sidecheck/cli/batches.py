"""The commands fit, validate and rows."""

import glob
import json
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidecheck.cli.console import (
    DryRun,
    Holidays,
    Name,
    Project,
    Timezone,
    Until,
    app,
    exit_code,
    show,
)
from sidecheck.cli.selection import Tags, contracts, for_each
from sidecheck.errors import SidecheckError
from sidecheck.periods import Every
from sidecheck.periods.period import YESTERDAY
from sidecheck.reports import words
from sidecheck.reports.outline import printable

if TYPE_CHECKING:
    from sidecheck.validation import DataContract

Source = Annotated[
    str | None,
    typer.Argument(
        help="A file, a folder, a glob or URL#table. By default, the contract's source."
    ),
]


def _batches(sources: list[str], cut: bool) -> Any:
    named = [re.fullmatch(r"(\d{4}[\d:T-]*)=(.+)", source) for source in sources]
    if len(sources) == 1 and (cut or "{period" in sources[0]):
        return sources[0]
    if not any(named):
        return sources
    batches = {match[1]: match[2] for match in named if match}
    if len(batches) < len(sources):
        raise SidecheckError("Give every source its own PERIOD=, or none of them.")
    return batches


def _are_contracts(project: Path, name: str, others: list[str]) -> bool:
    """Whether the arguments after the first name more contracts, rather than the first one's batches."""
    from sidecheck.project import Project as Home

    known, found = Home(project).names(), False
    for word in others:
        if word == name or not any(fnmatchcase(contract, word) for contract in known):
            continue
        if not glob.glob(word):  # noqa: PTH207
            found = True
        elif word in known:
            raise SidecheckError(
                f'"{word}" is both a contract and a path. To fit {name} on that path, write '
                f"./{word}. To fit both contracts, name {word} first, or fit them in turn."
            )
    return found


def _with_sources(project: Path, names: list[str], tags: list[str] | None) -> list[str]:
    """The selected contracts.

    Those matched only by a glob or a tag are skipped if they have no source.
    """
    from sidecheck.project import headers
    from sidecheck.store import Store

    store, found = Store(project), []
    for name in contracts(project, names, tags, with_files=True):
        header = headers.known(store, name)
        if name in names or header is None or header.source:
            found.append(name)
    if not found:
        raise SidecheckError('None of these contracts has a "source" to fit on.')
    return found


@app.command()
def fit(
    name: Annotated[
        str | None, typer.Argument(help="The contract's name, or a glob in quotes.")
    ] = None,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            help="A file for each batch, or PERIOD=FILE. By default, the contract's source. "
            "Or name more contracts, to fit each on its source."
        ),
    ] = None,
    tags: Tags = None,
    project: Project = Path(),
    time_column: Annotated[str | None, typer.Option(help="The column that dates a row.")] = None,
    every: Annotated[
        Every | None, typer.Option(help="A period's length, into which --time-column cuts a table.")
    ] = None,
    sensitive: Annotated[
        list[str] | None, typer.Option(help="A column whose values are never stored.")
    ] = None,
    timezone: Timezone = None,
    holidays: Holidays = None,
    until: Until = None,
) -> None:
    """Learn a contract from past batches.

    If the contract exists, your edits in it are kept.
    """
    from sidecheck.project.selection import is_glob
    from sidecheck.validation import DataContract

    def fit_one(name: str, data: Any = None) -> None:
        fitted = DataContract.fit(
            name,
            data,
            time_column=time_column,
            every=every,
            sensitive=sensitive or (),
            timezone=timezone,
            holidays=holidays,
            until=until,
            project=project,
        ).save(project)
        batches = len(fitted.baseline.history.batches)
        typer.echo(
            f"Fitted {words.count(len(fitted.contract.rules), 'rule')} on "
            f"{words.count(batches, 'batch', 'batches')}: {project / 'contracts' / name}.yaml"
        )

    if name and sources and not (tags or is_glob(name) or _are_contracts(project, name, sources)):
        fit_one(name, _batches(sources, cut=bool(time_column and every)))
    else:
        names = [name, *(sources or ())] if name else []
        for_each(_with_sources(project, names, tags), fit_one)


def _periods(contract: "DataContract", source: str | None, text: str | None) -> list[Any]:
    from sidecheck.validation.batch import is_dated

    if text is None or (source and ".." not in text):
        return [text]
    found = contract.periods(text)
    if len(found) > 1 and not is_dated(contract.files, source):
        raise SidecheckError(
            f"{text} is several periods, and the source holds only one. "
            "Give it a time column or {period}."
        )
    return found


@app.command()
def validate(
    name: Name,
    source: Source = None,
    period: Annotated[
        str | None,
        typer.Option(help="Such as 2024-02, 2024-02-08, yesterday or 2024-02-01..2024-02-07."),
    ] = None,
    project: Project = Path(),
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each report as a line of JSON.")
    ] = False,
    dry_run: DryRun = False,
    parent: Annotated[
        list[str] | None, typer.Option(help="A contract just upstream of this one.")
    ] = None,
) -> None:
    """Check a batch against its contract, and record the result.

    Exits with 0 if it passes, 1 if it fails, and 2 if it could not be checked.
    """
    from sidecheck.incidents.alerts.announcements import together
    from sidecheck.project import Project as Home
    from sidecheck.store import StoreError
    from sidecheck.store.lineage import Origin
    from sidecheck.validation import DataContract
    from sidecheck.validation.validate import UnreadableBatch, record_broken

    origin, statuses = Origin(parents=parent), []
    try:
        contract = DataContract.load(project, name)
    except SidecheckError as error:
        if not dry_run:
            record_broken(
                Home(project), name, (period or YESTERDAY).split("..")[-1], str(error), origin
            )
        raise
    with together(contract.project):
        for when in _periods(contract, source, period):
            report, problem = None, None
            try:
                report = contract.validate(source, when, not dry_run, origin)
            except (StoreError, UnreadableBatch) as error:
                report, problem = error.report, error
            if report and as_json:
                typer.echo(json.dumps(report.to_dict(), allow_nan=False))
            elif report and report.rows is not None:
                show(report)
            if problem:
                typer.secho(f"Error: {problem}", fg="red", err=True)
            statuses.append(report.status if report and not problem else "not checked")
    raise typer.Exit(exit_code(statuses))


@app.command()
def rows(
    output: Annotated[Path, typer.Option(help="A .parquet or .csv file for the failing rows.")],
    name: Annotated[
        str | None, typer.Argument(help="The contract's name. --incident needs none.")
    ] = None,
    source: Source = None,
    period: Annotated[str | None, typer.Option(help="Such as 2024-02-08 or yesterday.")] = None,
    good: Annotated[Path | None, typer.Option(help="A second file, for all other rows.")] = None,
    incident: Annotated[int | None, typer.Option(help="Only the rows of this incident.")] = None,
    project: Project = Path(),
) -> None:
    """Write a batch's failing rows to a file.

    Each row lists the rules that it broke. Nothing is recorded.
    """
    from sidecheck.incidents import by_id
    from sidecheck.store import Store
    from sidecheck.validation import DataContract

    if name is None and incident is not None:
        name = by_id(Store(project), incident).contract
    if name is None:
        raise SidecheckError("Give a contract's name, or --incident.")
    contract = DataContract.load(project, name)
    found = contract.rows(source, period, output=output, good=good, incident=incident)
    typer.echo(f"Wrote {words.count(found.failing, 'failing row')} to {output}.")
    if found.returned:
        typer.echo(
            f"Queries returned {found.returned:,} of them. They take no row from the good ones."
        )
    if good:
        typer.echo(f"Wrote {words.count(found.good, 'good row')} to {good}.")
    for message in found.elsewhere:
        typer.secho(f"No row is to blame for: {printable(message)}", fg="yellow")
