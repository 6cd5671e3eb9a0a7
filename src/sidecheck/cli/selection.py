"""The options that select contracts and incidents for a decision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidecheck.cli.console import existing
from sidecheck.errors import SidecheckError
from sidecheck.reports import words

if TYPE_CHECKING:
    from sidecheck.incidents import Incident
    from sidecheck.incidents.choice import DecisionRequest
    from sidecheck.store import Store

Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME]...", help="Contracts, by name or by a glob in quotes."),
]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="The contracts with this tag.")]
Ids = Annotated[
    list[int] | None,
    typer.Option("--incident", help="An incident's ID. By default, the last that failed."),
]
GroupId = Annotated[int | None, typer.Option("--group", help="All incidents of this group.")]


def contracts(
    folder: Path, names: Sequence[str] | None, tags: Sequence[str] | None, with_files: bool = False
) -> list[str]:
    from sidecheck.project import Project, selection

    if not (names or tags):
        raise SidecheckError("Give a contract's name, a glob or --tag.")
    if selection.is_one(names or (), tags or ()):
        return list(names or ())
    project = Project(existing(folder))
    among = project.names() if with_files else selection.known_names(project)
    return selection.select(project, names or (), tags or (), among)


def for_each(names: Sequence[str], command: Callable[[str], object]) -> None:
    """Run a command for each contract. An error in one does not stop the others."""
    if len(names) == 1:
        command(names[0])
        return
    failed = []
    for name in names:
        typer.secho(name, bold=True)
        try:
            command(name)
        except SidecheckError as error:
            typer.secho(f"Error: {error}", fg="red", err=True)
            failed.append(name)
    if failed:
        raise SidecheckError(f"That was done for all but {words.listing(failed, 12)}.")


@dataclass(frozen=True)
class Selection:
    folder: Path
    names: Sequence[str]
    tags: Sequence[str] = ()
    ids: Sequence[int] = ()
    group: int | None = None

    @property
    def name(self) -> str | None:
        """The contract's name, if exactly one is named with at most one incident."""
        from sidecheck.project.selection import is_one

        is_plain = is_one(self.names, self.tags) and len(self.ids) < 2 and self.group is None
        return self.names[0] if is_plain else None

    def _picked(self, store: "Store") -> tuple[list[str], list["Incident"]]:
        """The selected contracts, and the incidents that were named by their ID or their group."""
        from sidecheck.incidents import by_id, triage

        picked = [by_id(store, id_) for id_ in self.ids]
        if self.group is not None:
            picked += triage.unresolved_in_group(store, self.group)
        names = [incident.contract for incident in picked]
        if self.names or self.tags:
            names = contracts(self.folder, self.names, self.tags)
        for stray in (own for own in picked if own.id in self.ids and own.contract not in names):
            raise SidecheckError(f"Incident {stray.id} is one of {stray.contract}.")
        return names, picked

    def incidents(
        self, call: "DecisionRequest", period: str | None = None
    ) -> list[tuple["Incident", "DecisionRequest"]]:
        """The selected incidents.

        All are found before any is decided on, so that a mistake changes nothing.
        """
        from sidecheck.incidents import incidents
        from sidecheck.incidents.choice import choose, is_meant
        from sidecheck.periods import parse
        from sidecheck.project import Project, headers

        if not (self.names or self.tags or self.ids or self.group is not None):
            raise SidecheckError("Give a contract's name, a glob, --tag, --incident or --group.")
        store = Project(existing(self.folder)).store
        names, picked = self._picked(store)
        found: dict[int, tuple[Incident, DecisionRequest]] = {}
        for name in dict.fromkeys(names):
            header, known = headers.of(store, name), incidents(store, name)
            when = parse(period, header.every, header.calendar.zone) if period else None
            own, meant = replace(call, period=when), []
            for incident in (incident for incident in picked if incident.contract == name):
                if incident.id in self.ids or is_meant(incident, own):
                    meant += choose(name, known, replace(own, incident=incident.id))
            waiting = [one for one in known if not one.has_ended and is_meant(one, own)]
            if not picked and any(period or one.status != "late" for one in waiting):
                meant = choose(name, known, own)
            found |= {one.id: (one, replace(own, incident=one.id)) for one in meant}
        if not found:
            raise SidecheckError("None of these has an incident that waits for a decision.")
        return list(found.values())
