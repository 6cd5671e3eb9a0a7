"""Write a contract for each table of a database, each model of dbt, or each series of folders."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from sidecheck import contracts
from sidecheck.contracts import writing
from sidecheck.engines import catalog
from sidecheck.errors import SidecheckError
from sidecheck.incidents import following
from sidecheck.interop import dbt
from sidecheck.interop.importing.rules import contract_name
from sidecheck.periods import Period
from sidecheck.sources import Source, Sql, connections, dated_folders, sql
from sidecheck.workflows import workers
from sidecheck.workflows.first_contract import Candidate, Written, write_contract
from sidecheck.workflows.project import Project, write
from sidecheck.yaml_files import Mistake, validated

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
    kept: list[str]  # contracts that were there already
    vanished: dict[str, Source]  # by contract
    unread: dict[str, str]  # why, by table


def _is_a_path(place: str) -> bool:
    if "://" in place:
        return sql.parse(f"{place}#table") is None
    is_named = connections.variable_of(place) in os.environ
    return not is_named and (
        Path(place).expanduser().exists() or not re.fullmatch(r"[\w-]+", place)
    )


def _from_project(project: Project, path: str) -> str:
    """A path as a contract has it: from the project, if it lies in there."""
    full = Path(path).expanduser().resolve()
    return (
        full.relative_to(project.folder) if full.is_relative_to(project.folder) else full
    ).as_posix()


def _as_source(given: Any) -> Source:
    try:
        return validated(Source, given, ())
    except Mistake as mistake:
        raise SidecheckError(mistake.message[0].upper() + mistake.message[1:]) from None


def _folders(project: Project, search: Search) -> tuple[list[Candidate], Callable[[Source], bool]]:
    _as_source(search.place)
    root = search.place if "://" in search.place else str(Path(search.place).expanduser().resolve())
    found = []
    for path, name in dated_folders.series(root).items():
        found.append(
            Candidate(
                name, name, Source(path=path if "://" in path else _from_project(project, path))
            )
        )
    listed = {candidate.source for candidate in found}

    def has_vanished(source: Source) -> bool:
        is_below = bool(
            source.path and str(source.whole(project.folder)).startswith(f"{root.rstrip('/')}/")
        )
        return is_below and source.is_template and source not in listed

    return found, has_vanished


def _tables(project: Project, search: Search) -> tuple[list[Candidate], Callable[[Source], bool]]:
    connection = search.place
    probe = _as_source({"connection": connection, "query": "SELECT 1"})
    if "://" in connection and connections.is_a_file(url := sql.database_url(connection)):
        file = _from_project(project, url.database or "")
        connection = f"{url.drivername}:///{file}"
        probe = Source(connection=connection, query=probe.query)
    database = probe.whole(project.folder)
    assert isinstance(database, Sql)
    models = dbt.read(search.dbt) if search.dbt else []
    listed = catalog.tables(database, search.schemas)
    found = [
        Candidate(n, table, Source(connection=connection, table=table))
        for table, n in listed.items()
    ]
    if search.dbt:
        found = []
        for model in models:
            qualified = f"{model.schema}.{model.table}"
            table = model.table if qualified not in listed and model.table in listed else qualified
            if not search.schemas or model.schema in search.schemas:
                source = Source(connection=connection, table=table)
                found.append(Candidate(model.name, table, source, model))

    def has_vanished(source: Source) -> bool:
        if source.connection != connection or not source.table or source.is_template:
            return False
        schema, dot, _ = source.table.partition(".")
        is_in_scope = not search.schemas or not dot or schema in search.schemas
        return is_in_scope and source.table not in (*listed, *listed.values())

    return found, has_vanished


def _existing(project: Project) -> dict[str, Source]:
    found = {}
    for name in project.names():
        with suppress(SidecheckError):
            if source := contracts.header_of(
                contracts.read_text(project.contract_path(name))
            ).source:
                found[name] = source
    return found


def _place_of(source: Source) -> tuple[str | None, ...]:
    return source.connection, source.table and source.table.removeprefix("public."), source.path


def _named(new: Sequence[Candidate], taken: Collection[str]) -> list[Candidate]:
    """Each by its own name, or with its schema where that is taken. Some disks ignore case."""
    used = {name.casefold() for name in taken}
    namesakes, named = Counter(candidate.name.casefold() for candidate in new), []
    for candidate in new:
        is_free = (
            namesakes[candidate.name.casefold()] == 1 and candidate.name.casefold() not in used
        )
        stem = (
            contract_name(candidate.name if is_free else candidate.label)[:_LONGEST_NAME] or "table"
        )
        name, number = stem, 1
        while name.casefold() in used:
            name = f"{stem}_{(number := number + 1)}"
        used.add(name.casefold())
        named.append(replace(candidate, name=name))
    return named


def _without_links(project: Project, name: str, missing: Collection[str]) -> None:
    """A rule or a line of lineage cannot rest on a table that got no contract."""
    contract = project.read(name).contract
    text = contract.text
    for rule in contract.rules:
        if rule.other in missing:
            text = writing.set_rule(text, rule.check, rule.column, None)
    parents = [parent for parent in contract.header.parents if parent not in missing]
    if parents != contract.header.parents:
        text = writing.set_header(text, {"parents": parents})
    write(project.contract_path(name), text)


def discover(
    project: Project,
    search: Search,
    at_a_time: int | None = None,
    progress: Callable[..., Iterable[tuple[str, Written | SidecheckError]]] = lambda x, n: x,
) -> Discovery:
    """A contract that is there already is left as it is, and so is a table that was retired."""
    text = writing.set_header(writing.blank("new"), {k: v for k, v in search.settings.items() if v})
    contracts.parse(text, "The options")
    find = _folders if _is_a_path(search.place) and not search.dbt else _tables
    everything, has_vanished = find(project, search)
    existing, retired = _existing(project), following.retired(project.store)
    owners = {_place_of(source): name for name, source in existing.items()}
    wanted = [c for c in everything if search.takes(c.name, c.label)]
    kept = [owners[place] for c in wanted if (place := _place_of(c.source)) in owners]
    new = _named([c for c in wanted if _place_of(c.source) not in owners], project.names())
    new = [candidate for candidate in new if candidate.name not in retired]

    owners |= {_place_of(candidate.source): candidate.name for candidate in new}
    names = {}  # of contracts, by their table and by their model's id
    for candidate in everything:
        if name := owners.get(_place_of(candidate.source)):
            names[candidate.label] = names[
                candidate.model.id if candidate.model else candidate.label
            ] = name
    job = partial(
        write_contract, project.folder, names=names, until=search.until, settings=search.settings
    )
    jobs = {candidate.name: partial(job, candidate) for candidate in new}
    results = dict(progress(workers.each(jobs, at_a_time), len(jobs)))
    written = [result for _, result in sorted(results.items()) if isinstance(result, Written)]
    missing = results.keys() - {one.name for one in written}
    for one in written:
        if not missing.isdisjoint(one.links):
            _without_links(project, one.name, missing)
    vanished = {
        name: own for name, own in existing.items() if name not in retired and has_vanished(own)
    }
    unread = {c.label: str(results[c.name]) for c in new if c.name in missing}
    return Discovery(written, kept, vanished, unread)
