"""The commands discover and run."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidecheck.cli.console import (
    FAILED,
    NOT_CHECKED,
    Holidays,
    Project,
    Timezone,
    Until,
    app,
    exit_code,
    show_diff,
)
from sidecheck.cli.selection import Tags
from sidecheck.errors import SidecheckError
from sidecheck.reports import words
from sidecheck.reports.outline import printable

if TYPE_CHECKING:
    from sidecheck.project import Project as Home
    from sidecheck.warehouse.discover import Discovery
    from sidecheck.warehouse.first_contract import Written
    from sidecheck.warehouse.workers import Pool

Workers = Annotated[
    int | None,
    typer.Option(min=1, max=64, help="How many tables to work on at once. By default, 2 to 4."),
]
_COLOURS = {
    "failed": "red",
    "late": "red",
    "not checked": "yellow",
    "unresolved": "yellow",
    "passed": "green",
}


@contextmanager
def _pool(workers: int | None, title: str, logs: bool) -> Iterator["Pool"]:
    """A worker pool that shows a progress bar on a terminal.

    Elsewhere it prints a line for each job if `logs` is set.
    """
    from rich.console import Console
    from rich.progress import Progress

    from sidecheck.warehouse.workers import Pool

    is_terminal = sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=not is_terminal) as bar:
        task = bar.add_task(title, total=None)

        def show(name: str, done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if logs and not is_terminal:
                typer.echo(f"{title}: {done} of {total}, {name}", err=True)

        yield Pool(workers, show)


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print a table without wrapping, so that it can be searched with grep."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        typer.secho(printable(line.rstrip()), bold=not number)


def _row(one: "Written") -> list[str]:
    kind = "folders" if one.source.path else "log"
    if one.source.is_snapshot:
        kind = "snapshot"
    fired = f"{one.fired} of {one.batches}" if one.batches else "-"
    fired += f" (no rows since {one.idle_since})" if one.idle_since else ""
    return [
        one.name,
        kind,
        one.source.time_column or "-",
        one.every or "day",
        ", ".join(one.key) or "-",
        fired,
    ]


def _notes(found: "Discovery") -> Iterator[str]:
    for one in found.written:
        if columns := ", ".join(one.late_filled):
            yield f"{one.name}: filled in later, so their changing shapes give notices: {columns}"
        if one.strays:
            rows = words.count(one.strays, "row")
            yield f"{one.name}: without a time or dated far off, and so never checked: {rows}"
    for table, why in found.unread.items():
        yield f"{table} has no contract: {why}"
    for name, what in found.left_out:
        yield f"{name}: left out: {what}"
    for name, why in found.unreached.items():
        yield f"{name} could not be compared with dbt: {why}"
    for name in found.dropped:
        yield f"dbt no longer has {name}. If it needs no checks now: sidecheck retire {name}"
    for table in found.missing:
        yield f"{table} has no contract yet."
    for name, source in found.vanished.items():
        yield f"{source.table or source.path} has vanished. If so meant: sidecheck retire {name}"


def _outcome(found: "Discovery", project: Path) -> str:
    updated = f", updated {len(found.changed):,}" if found.changed else ""
    kept = f", and left {found.kept:,} as they were" if found.kept else ""
    written = words.count(len(found.written), "contract")
    return f"Wrote {written} in {project / 'contracts'}{updated}{kept}."


def _outcome_of_check(found: "Discovery") -> str:
    behind = [*(change.name for change in found.changed), *found.missing]
    if behind:
        return f"Behind: {words.listing(behind)}. Run it again without --check."
    return f"Up to date: {words.count(found.kept - len(found.unreached), 'contract')}."


@app.command()
def discover(
    connection: Annotated[
        str, typer.Argument(help="A connection's name, or a path with dated folders.")
    ],
    schema: Annotated[list[str] | None, typer.Option(help="Only this schema's tables.")] = None,
    match: Annotated[list[str] | None, typer.Option(help="Only names that fit this glob.")] = None,
    dbt: Annotated[Path | None, typer.Option(help="A dbt project, whose models to take.")] = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Write nothing, and exit with 1 if contracts are out of date."
        ),
    ] = False,
    until: Until = None,
    timezone: Timezone = None,
    holidays: Holidays = None,
    workers: Workers = None,
    project: Project = Path(),
) -> None:
    """Write a contract for each table of a database.

    Existing contracts are left alone, except that --dbt updates what came from dbt.
    """
    from sidecheck.periods.holidays import advice_on_regions
    from sidecheck.project import Project as Home
    from sidecheck.warehouse.discover import DiscoveryOptions, discover
    from sidecheck.warehouse.run import last_to_use

    settings = {k: v for k, v in {"timezone": timezone, "holidays": holidays}.items() if v}
    search = DiscoveryOptions(
        connection, schema or (), match or (), dbt, last_to_use(until), settings, check
    )
    with _pool(workers, "Fitting", logs=True) as pool:
        found = discover(Home(project), search, pool)
    if found.written:
        headings = ["Contract", "Kind", "Time column", "Every", "Key", "Would have fired"]
        _print_table([headings, *map(_row, found.written)])
    for change in found.changed:
        show_diff("\n".join(map(printable, change.diff.splitlines())))
    notes = list(_notes(found))
    if found.written and (advice := advice_on_regions(holidays)):
        notes.append(advice)
    for note in notes:
        typer.secho(printable(note), fg="yellow")
    if not (found.written or found.kept or found.changed or notes):
        raise SidecheckError(
            f"{connection} holds no tables or dated folders{' that match' * bool(match)}."
        )
    typer.echo(_outcome_of_check(found) if check else _outcome(found, project))
    if check and (found.changed or found.missing):
        raise typer.Exit(FAILED)
    if found.unreached or not (found.written or found.kept or found.changed):
        raise typer.Exit(NOT_CHECKED)


def _warn_of_unused_defaults(home: "Home") -> None:
    from sidecheck.contract import defaults
    from sidecheck.project import headers

    with suppress(SidecheckError):  # each contract's check has already reported the error
        if given := defaults.read(home.folder):
            for note in given.unused([headers.of(home.store, name) for name in home.names()]):
                typer.secho(printable(note), fg="yellow", err=True)


@app.command()
def run(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Names, or globs in quotes. By default, all that have a source."),
    ] = None,
    tags: Tags = None,
    until: Until = None,
    workers: Workers = None,
    project: Project = Path(),
    as_json: Annotated[
        bool, typer.Option("--json", help="Print all batches as one line of JSON.")
    ] = False,
) -> None:
    """Check every table's new periods, and send the alerts.

    Exits with 0 if all pass, 1 if a batch fails, and 2 if one could not be checked.
    """
    from sidecheck.project import Project as Home
    from sidecheck.warehouse import summary
    from sidecheck.warehouse.run import last_to_use, run

    home = Home(project)
    with _pool(workers, "Checking", logs=False) as pool:
        ended = run(home, names or (), last_to_use(until), pool, tags or ())
    _warn_of_unused_defaults(home)
    if as_json:
        typer.echo(json.dumps(summary.records(ended)))
    else:
        for entry in summary.entries(ended):
            heading = f"{entry.state.upper()}  {printable(entry.subject)}"
            typer.secho(heading, fg=_COLOURS.get(entry.state), bold=True)
            for line in entry.lines:
                typer.echo(f"  {printable(line)}")
        typer.echo(summary.totals(ended))
    raise typer.Exit(exit_code(one.status for one in ended.outcomes if not one.is_held))
