"""The commands incidents, acknowledge, snooze, retire, decisions and undo."""

import getpass
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidecheck.cli.console import Project, Who, app, existing
from sidecheck.cli.selection import GroupId, Names, Selection, Tags, contracts, for_each
from sidecheck.errors import SidecheckError
from sidecheck.reports import words
from sidecheck.reports.outline import printable

if TYPE_CHECKING:
    from sidecheck.incidents import Incident
    from sidecheck.incidents.triage import Item
    from sidecheck.project import Project as Home
    from sidecheck.store.decisions import Decision

Note = Annotated[str, typer.Option("--why", help="The reason, for the record.")]
Back = Annotated[bool, typer.Option("--undo", help="Take it back.")]
_COLOURS = {"open": "red", "acknowledged": "yellow", "needs backfill": "yellow"}
_MOST_TABLES = 12  # the most tables that are named for a group


def _chosen(home: "Home", names: list[str] | None, tags: list[str] | None) -> list[str]:
    from sidecheck.project import selection

    return selection.select(home, names or (), tags or (), selection.known_names(home))


def _show(item: "Item", incident: "Incident", timeline: bool, indent: str = "") -> None:
    from sidecheck.incidents.incident import span, standing

    about = f"{incident.contract} {span(incident.periods)} ({item.harms[incident.id].size})"
    head = f"{indent}{incident.state:14}  {incident.id:>3}  {about}"
    typer.echo(typer.style(printable(head), fg=_COLOURS.get(incident.state)), nl=False)
    typer.echo(f"  {printable(incident.message)}")
    lines = [standing(incident)]
    for entry in incident.to_dict()["timeline"] if timeline else ():
        by = ": ".join(filter(None, [entry.get("who"), entry.get("why")]))
        parts = entry["at"], entry["event"], span(entry["periods"]), by and f"by {by}"
        lines.append(" ".join(filter(None, parts)))
    for line in filter(None, lines):
        typer.secho(f"{indent}{'':21}{printable(line)}", dim=True)


def _show_group(item: "Item", is_whole: bool, timeline: bool) -> None:
    head = f"{'group':14}  {item.group.id:>3}  {item.summary} in {item.periods}"
    typer.secho(printable(head), fg=_COLOURS.get(item.lead.state), bold=True)
    for incident in item.incidents if is_whole else [item.lead]:
        _show(item, incident, timeline, indent="  ")
    if not is_whole:
        tables = words.listing(item.contracts, _MOST_TABLES)
        line = f"{len(item.incidents):,} incidents in {tables}."
        typer.secho(
            f"  {printable(line)} See: sidecheck incidents --group {item.group.id}", dim=True
        )


@app.command()
def incidents(
    names: Names = None,
    tags: Tags = None,
    group: GroupId = None,
    ended: Annotated[bool, typer.Option("--all", help="Also the resolved and retired.")] = False,
    timeline: Annotated[bool, typer.Option("--timeline", help="Show what happened when.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    project: Project = Path(),
) -> None:
    """List the incidents that are not resolved, the worst first."""
    from sidecheck.incidents import triage
    from sidecheck.project import Project as Home

    home = Home(existing(project))
    store, chosen = home.store, set(_chosen(home, names, tags))
    wanted = None if group is None else triage.item_of(store, group).group.id
    listed = []
    for item in triage.items(store):
        own = [incident for incident in item.incidents if incident.contract in chosen]
        if own and (ended or not item.lead.has_ended) and wanted in (None, item.group.id):
            listed.append((item, own))
    if as_json:
        found = [one.to_dict() | item.facts(one) for item, own in listed for one in own]
        typer.echo(json.dumps(found))
        return
    for item, own in listed:
        if len(own) > 1:
            _show_group(item.only(own), timeline or group is not None, timeline)
        else:
            _show(item, own[0], timeline)
    if not store.exists:
        typer.echo(f"Nothing is on record in {store!r}.")
    elif not listed:
        typer.echo("No incidents." if ended else "No open incidents.")


@app.command()
def acknowledge(
    what: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]...",
            help="Incidents, or the names of contracts to take all of their incidents.",
        ),
    ] = None,
    tags: Tags = None,
    group: GroupId = None,
    owner: Annotated[
        str | None, typer.Option("--owner", "--who", help="Who takes it. By default, your login.")
    ] = None,
    why: Note = "",
    project: Project = Path(),
) -> None:
    """Say who is working on incidents."""
    from sidecheck.incidents import decisions as decide
    from sidecheck.incidents import incidents
    from sidecheck.incidents.choice import DecisionRequest
    from sidecheck.project import Project as Home

    home, owner = Home(existing(project)), owner or getpass.getuser()
    ids = [int(word) for word in what or () if word.isdecimal()]
    names = [word for word in what or () if not word.isdecimal()]
    if names or tags:
        chosen = _chosen(home, names, tags)
        ids += [i.id for i in incidents(home.store) if i.contract in chosen and not i.has_ended]
        if not ids and group is None:
            raise SidecheckError("None of these has an incident that waits for a decision.")
    found = Selection(project, (), (), ids, group).incidents(DecisionRequest(owner, why))
    for incident, _ in found:
        decide.acknowledge(home, incident.id, owner, why)
    listed = words.listing((str(incident.id) for incident, _ in found), _MOST_TABLES)
    typer.echo(f"{owner} has {'incidents' if found[1:] else 'incident'} {listed}.")


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise SidecheckError("Give --until a date or a time, such as 2024-02-08T06:00.") from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


@app.command()
def snooze(
    names: Names = None,
    tags: Tags = None,
    until: Annotated[str, typer.Option(help="A date or a time, in UTC unless it says.")] = "",
    column: Annotated[str | None, typer.Option(help="Only this column's incidents.")] = None,
    back: Back = False,
    why: Note = "",
    who: Who = None,
    project: Project = Path(),
) -> None:
    """Hold a contract's alerts until a date.

    Its batches are still checked.
    """
    from sidecheck.incidents import decisions as decide
    from sidecheck.incidents.alerts.announcements import together
    from sidecheck.project import Project as Home

    home, who = Home(project), who or getpass.getuser()
    end = None if back else _moment(until)

    def snooze_one(name: str) -> None:
        if end is None:
            made = decide.end_snooze(home, name, column, who, why)
            subject = f"{made.column} of {name}" if made.column else name
            typer.echo(printable(f"The snooze of {subject} is over."))
        else:
            decide.snooze(home, name, end, column, who, why)
            subject = f"{column} of {name}" if column else name
            typer.echo(printable(f"No alerts for {subject} until {end:%Y-%m-%d %H:%M} UTC."))

    with together(home):
        for_each(contracts(project, names, tags), snooze_one)


@app.command()
def retire(
    names: Names = None,
    tags: Tags = None,
    back: Back = False,
    why: Note = "",
    who: Who = None,
    project: Project = Path(),
) -> None:
    """Expect no more batches of a contract, and end its incidents."""
    from sidecheck.incidents import decisions as decide
    from sidecheck.incidents.alerts.announcements import together
    from sidecheck.project import Project as Home

    home, who = Home(project), who or getpass.getuser()

    def retire_one(name: str) -> None:
        if back:
            decide.undo(home, decide.last_decision(home.store, name, "retired"), who, why)
            typer.echo(f"{name} is back.")
        else:
            decide.retire(home, name, who, why)
            typer.echo(
                f"{name} is retired, until its next batch or: sidecheck retire {name} --undo"
            )

    with together(home):
        for_each(contracts(project, names, tags), retire_one)


@app.command("decisions")
def list_decisions(names: Names = None, tags: Tags = None, project: Project = Path()) -> None:
    """List what people have decided, and why.

    To take one back, give its number to undo --decision.
    """
    from sidecheck.incidents.incident import deed
    from sidecheck.project import Project as Home
    from sidecheck.store import decisions

    home = Home(existing(project))
    chosen = set(_chosen(home, names, tags))
    decided = [made for made in decisions.listed(home.store) if made.contract in chosen]
    holding = {made.id for made in decisions.in_force(decided)}
    for made in (made for made in decided if made.kind != "undone"):
        what = deed(made) if made.id in holding else f"{deed(made)} (undone)"
        when = f"{made.recorded_at:%Y-%m-%d %H:%M} UTC"
        note = " ".join(filter(None, [made.why, made.summary]))
        line = f"{made.id:>3}  {when}  {made.contract} {made.period}  {what} by {made.who}"
        typer.echo(printable(f"{line}: {note}" if note else line))
    if not decided:
        typer.echo("No decisions.")


def _to_undo(
    home: "Home", what: list[str], tags: list[str], group: int | None, numbers: list[int]
) -> list["Decision"]:
    from sidecheck.incidents import decisions as decide
    from sidecheck.incidents import triage

    if bool(what or tags) + (group is not None) + bool(numbers) != 1:
        raise SidecheckError(
            "Give incidents' IDs, contracts' names, --group or --decision, and only one of these."
        )
    store, found = home.store, [decide.numbered(home.store, number) for number in numbers]
    if group is not None:
        found = decide.last_of_several(triage.item_of(store, group).group.incidents)
        if not found:
            raise SidecheckError(f"Group {group} has no decision to undo.")
    found += [decide.last_decision(store, int(word)) for word in what if word.isdecimal()]
    names = [word for word in what if not word.isdecimal()]
    if names or tags:
        found += [decide.last_decision(store, name) for name in contracts(home.folder, names, tags)]
    return list({made.id: made for made in found}.values())


@app.command()
def undo(
    what: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Incidents, or contracts' names.")
    ] = None,
    tags: Tags = None,
    group: GroupId = None,
    decision: Annotated[
        list[int] | None, typer.Option(help="Any decision, by its number in: sidecheck decisions")
    ] = None,
    why: Note = "",
    who: Who = None,
    project: Project = Path(),
) -> None:
    """Take back a decision.

    By default, this is the last decision on the incident or contract that you name.
    """
    from sidecheck.incidents import decisions as decide
    from sidecheck.incidents.alerts.announcements import together
    from sidecheck.project import Project as Home

    home = Home(project)
    with together(home):
        for made in _to_undo(home, what or [], tags or [], group, decision or []):
            decide.undo(home, made, who or getpass.getuser(), why)
            _say_undone(home, made)


def _say_undone(home: "Home", made: "Decision") -> None:
    when = f"{made.recorded_at:%Y-%m-%d %H:%M} UTC"
    typer.echo(printable(f"Undone: {made.contract}, {made.kind} by {made.who} on {when}."))
    if made.kind == "accepted":
        typer.echo(f"Validate the batches after {made.period} again, and commit what has changed.")
    revision = made.revision if made.kind != "refitted" and home.has(made.contract) else None
    if revision and revision.fit_id != home.read(made.contract).baseline.fit_id:
        typer.echo("The contract has been fitted on data since, and so stays as it is.")
