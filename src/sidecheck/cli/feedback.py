"""The commands accept, dismiss, refit and diff."""

import getpass
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidecheck.cli.console import FAILED, DryRun, Project, Who, app, show_diff
from sidecheck.cli.selection import GroupId, Ids, Names, Selection, Tags, contracts, for_each
from sidecheck.reports import words
from sidecheck.reports.outline import printable

if TYPE_CHECKING:
    from sidecheck.incidents import Incident

Period = Annotated[
    str | None, typer.Option(help="Only this period. Without --incident, all incidents of it.")
]
Why = Annotated[str, typer.Option(help="The reason, for the record.")]


def _tables(found: Sequence["Incident"]) -> str:
    names = dict.fromkeys(incident.contract for incident in found)
    return f"{words.count(len(found), 'incident')} of {words.listing(names, 12)}"


def _say_what_is_left(project: Path, name: str, command: str) -> None:
    """Say which incidents are still unresolved in the groups that the last decision touched."""
    from sidecheck.incidents import decisions, triage
    from sidecheck.store import Store

    store = Store(project)
    made = decisions.last_decision(store, name)
    for item in triage.items(store):
        is_touched = any(made in incident.decisions for incident in item.group.incidents)
        if is_touched and not item.lead.has_ended and item.contracts != [name]:
            again = f"sidecheck {command} --group {item.group.id} --why REASON"
            typer.echo(
                printable(f"Its group still has {_tables(item.incidents)}. For all: {again}")
            )


@app.command()
def accept(
    why: Why,
    names: Names = None,
    tags: Tags = None,
    ids: Ids = None,
    group: GroupId = None,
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
    """Close an incident by making its change the new normal."""
    from sidecheck.incidents import by_id
    from sidecheck.incidents.alerts.announcements import together
    from sidecheck.incidents.choice import DecisionRequest
    from sidecheck.project import Project as Home
    from sidecheck.validation import DataContract

    def accepted(name: str, id_: int | None, dry_run: bool) -> str:
        which: dict[str, Any] = {"incident": id_, "columns": column or (), "check": check}
        contract = DataContract.load(project, name)
        return contract.accept(period, why=why, who=who, dry_run=dry_run, **which)

    chosen, home = Selection(project, names or (), tags or (), ids or (), group), Home(project)
    done = "Accepted. Commit contracts/ if it changed."
    if chosen.name:
        show_diff(accepted(chosen.name, next(iter(chosen.ids), None), dry_run))
        typer.echo("Nothing was saved." if dry_run else done)
        if not dry_run:
            _say_what_is_left(project, chosen.name, "accept")
        return
    call = DecisionRequest("", why, columns=column or (), check=check)
    found = [incident for incident, _ in chosen.incidents(call, period)]
    # Preview all first, so that nothing is accepted if one of them cannot be.
    previews = [accepted(incident.contract, incident.id, dry_run=True) for incident in found]
    with together(home):
        for incident, preview in zip(found, previews, strict=True):
            typer.secho(f"{incident.contract}, incident {incident.id}", bold=True)
            if dry_run:
                show_diff(preview)
            # an earlier acceptance may have resolved it
            elif not by_id(home.store, incident.id).has_ended:
                show_diff(accepted(incident.contract, incident.id, dry_run=False))
    typer.echo("Nothing was saved." if dry_run else done)


@app.command()
def dismiss(
    why: Why,
    names: Names = None,
    tags: Tags = None,
    ids: Ids = None,
    group: GroupId = None,
    period: Period = None,
    who: Who = None,
    project: Project = Path(),
) -> None:
    """Close an incident as a one-off that is not learned from."""
    from sidecheck.incidents import decisions
    from sidecheck.incidents.alerts.announcements import together
    from sidecheck.incidents.choice import DecisionRequest
    from sidecheck.project import Project as Home
    from sidecheck.validation import DataContract

    chosen, home = Selection(project, names or (), tags or (), ids or (), group), Home(project)
    if chosen.name:
        contract = DataContract.load(project, chosen.name)
        last = contract.dismiss(period, why=why, who=who, incident=next(iter(chosen.ids), None))
        typer.echo(f"Dismissed {last}." if period else f"Dismissed the incident, up to {last}.")
        return _say_what_is_left(project, chosen.name, "dismiss")
    found = chosen.incidents(DecisionRequest(who or getpass.getuser(), why), period)
    with together(home):
        for incident, call in found:
            decisions.dismiss(home, incident.contract, call)
    return typer.echo(printable(f"Dismissed {_tables([incident for incident, _ in found])}."))


@app.command()
def refit(
    names: Names = None,
    tags: Tags = None,
    why: Annotated[str, typer.Option(help="The reason, for the record.")] = "",
    who: Who = None,
    project: Project = Path(),
    dry_run: DryRun = False,
) -> None:
    """Update a contract from the batches that were checked since.

    This uses the statistics in the store, and reads no data. Your rules and comments are kept.
    """
    from sidecheck.validation import DataContract

    def refit_one(name: str) -> None:
        contract = DataContract.load(project, name)
        change, summary = contract.refit_with_summary(dry_run, why, who)
        show_diff(change or "The rules stay as they are.")
        typer.echo(summary)
        typer.echo("Nothing was saved." if dry_run else str(contract.backtest))

    for_each(contracts(project, names, tags, with_files=True), refit_one)


def _project_of(*contracts: Path) -> Path:
    """The project of the first file that is in one.

    A loose copy thus gets the other file's defaults.
    """
    folders = (path.absolute().parent for path in contracts)
    return next((folder.parent for folder in folders if folder.name == "contracts"), Path())


@app.command()
def diff(
    old: Annotated[Path, typer.Argument(help="The earlier contract file.")],
    new: Annotated[Path, typer.Argument(help="The later contract file.")],
) -> None:
    """Compare two versions of a contract.

    Exits with 1 if the new one promises less, which could break the table's consumers.
    """
    from sidecheck.contract.diff import compare
    from sidecheck.project import Project as Home
    from sidecheck.yaml_files import read_text

    before = Home(_project_of(old, new)).parse(read_text(old), str(old))
    after = Home(_project_of(new, old)).parse(read_text(new), str(new))
    changes = compare(before, after)
    for change in sorted(changes, key=lambda change: not change.breaking):
        mark, colour = ("BREAKING", "red") if change.breaking else ("safe    ", None)
        typer.secho(f"{mark}  {change.text}", fg=colour)
    if not changes:
        typer.echo("No change.")
    raise typer.Exit(FAILED if any(change.breaking for change in changes) else 0)
