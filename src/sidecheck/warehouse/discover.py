"""Write a contract for each table of a database, each model of dbt, or each series of folders."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from sidecheck.contract import editor, parser
from sidecheck.interop.importers.rules import contract_name
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.sources import Source
from sidecheck.store import decisions
from sidecheck.warehouse import candidates, workers
from sidecheck.warehouse.candidates import Candidate
from sidecheck.warehouse.first_contract import Written, write_contract
from sidecheck.yaml_files import read_text

_LONGEST_NAME = 190


@dataclass(frozen=True)
class Search:
    place: str  # a connection's name or URL, or a path
    schemas: Sequence[str] = ()
    globs: Sequence[str] = ()
    dbt: Path | None = None
    until: Period | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # for each new contract

    def takes(self, *names: str) -> bool:
        matches = (fnmatchcase(n.casefold(), glob.casefold()) for n in names for glob in self.globs)
        return not self.globs or any(matches)


@dataclass(frozen=True)
class Discovery:
    written: list[Written]
    kept: int  # contracts that were there already
    vanished: dict[str, Source]  # by contract
    unread: dict[str, str]  # why, by table


def _existing(project: Project) -> dict[str, Source]:
    """A contract that cannot be read stops all, or its table would get a second one."""
    found = {}
    for name in project.names():
        path = project.contract_path(name)
        is_bound = parser.mentions_a_source(read_text(path))
        if is_bound and (source := parser.read_header(path).source):
            found[name] = source
    return found


def _place_of(source: Source) -> tuple[str | None, ...]:
    table, path = (source.table or "").removeprefix("public."), (source.path or "").rstrip("/")
    return source.connection, table, path


def _named(new: Sequence[Candidate], taken: Collection[str]) -> Iterator[Candidate]:
    """Each by its own name, or with its schema where that is taken. Some disks ignore case."""
    used = {name.casefold() for name in taken}
    claims = Counter([*used, *(candidate.name.casefold() for candidate in new)])
    for candidate in new:
        wanted = candidate.name if claims[candidate.name.casefold()] == 1 else candidate.label
        stem = contract_name(wanted)[:_LONGEST_NAME] or "table"
        names = chain([stem], (f"{stem}_{number}" for number in count(2)))
        name = next(name for name in names if name.casefold() not in used)
        used.add(name.casefold())
        yield replace(candidate, name=name)


def _without_links(project: Project, name: str, missing: Collection[str]) -> None:
    """A rule or a line of lineage cannot rest on a table that got no contract."""
    contract = project.read(name).contract
    text = contract.text
    for rule in contract.rules:
        if rule.column and any(other in missing for other in rule.settings.contracts):
            text = editor.set_rule(text, rule.check, rule.column, None)
    parents = [parent for parent in contract.header.parents if parent not in missing]
    if parents != contract.header.parents:
        text = editor.set_header(text, {"parents": parents})
    write(project.contract_path(name), text)


def _write_all(
    project: Project,
    search: Search,
    new: Sequence[Candidate],
    names: Mapping[str, str],
    pool: workers.Pool,
) -> tuple[list[Written], dict[str, str]]:
    """The contracts, and for each other table why it got none."""
    jobs = {
        own.name: partial(write_contract, project.folder, own, names, search.until, search.settings)
        for own in new
    }
    results = dict(pool.each(jobs))
    written = [result for _, result in sorted(results.items()) if isinstance(result, Written)]
    missing = results.keys() - {one.name for one in written}
    for one in written:
        if not missing.isdisjoint(one.links):
            _without_links(project, one.name, missing)
    return written, {own.label: str(results[own.name]) for own in new if own.name in missing}


def discover(project: Project, search: Search, pool: workers.Pool) -> Discovery:
    """A contract that is there already is left as it is, and so is a table that was retired."""
    parser.parse(editor.set_header(editor.blank("new"), dict(search.settings)), "The options")
    listing = candidates.find(project.folder, search.place, search.schemas, search.dbt)
    existing, retired = _existing(project), decisions.retired(project.store)
    owners = {_place_of(source): name for name, source in existing.items()}
    wanted = [own for own in listing.candidates if search.takes(own.name, own.label)]
    unowned = [own for own in wanted if _place_of(own.source) not in owners]
    new = [own for own in _named(unowned, project.names()) if own.name not in retired]

    owners |= {_place_of(own.source): own.name for own in new}
    names = {}  # of contracts, by their table and by their model's id
    for own in listing.candidates:
        if name := owners.get(_place_of(own.source)):
            names[own.label] = name
            names[own.model.id if own.model else own.label] = name
    written, unread = _write_all(project, search, new, names, pool)
    vanished = {name: source for name, source in existing.items() if listing.has_vanished(source)}
    vanished = {name: source for name, source in vanished.items() if name not in retired}
    return Discovery(written, len(wanted) - len(unowned), vanished, unread)
