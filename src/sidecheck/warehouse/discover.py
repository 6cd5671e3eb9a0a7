"""Write a contract for each table of a database, each model of dbt, or each series of folders."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from sidecheck.contract import Header, editor, parser
from sidecheck.engines import databases
from sidecheck.engines.whole_queries import WholeQuery
from sidecheck.errors import SidecheckError
from sidecheck.interop.dbt.manifest import DbtModel, package_of
from sidecheck.interop.importers.rules import contract_name
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.sources import ReadOptions, Source, Sql
from sidecheck.store import decisions
from sidecheck.warehouse import candidates, workers
from sidecheck.warehouse.candidates import Candidate, Listing
from sidecheck.warehouse.dbt import Update, Warehouse, update, without_a_contract
from sidecheck.warehouse.first_contract import Written, write_contract
from sidecheck.yaml_files import read_text

_LONGEST_NAME = 190


@dataclass(frozen=True)
class DiscoveryOptions:
    place: str  # a connection's name or URL, or a path
    schemas: Sequence[str] = ()
    globs: Sequence[str] = ()
    dbt: Path | None = None
    until: Period | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # for each new contract
    only_checks: bool = False  # report what would change, and write nothing

    def takes(self, *names: str) -> bool:
        matches = (fnmatchcase(n.casefold(), glob.casefold()) for n in names for glob in self.globs)
        return not self.globs or any(matches)

    def has_schema(self, schema: str | None) -> bool:
        return not self.schemas or (schema or "").casefold() in map(str.casefold, self.schemas)

    def wants(self, candidate: Candidate) -> bool:
        is_in_scope = all(self.has_schema(model.schema) for model in candidate.models)
        return is_in_scope and self.takes(candidate.name, candidate.label)


@dataclass(frozen=True)
class Discovery:
    written: list[Written]
    kept: int  # contracts that were there already, and stay as they are
    vanished: dict[str, Source]  # sources that no longer exist, by contract
    unread: dict[str, str]  # why a table could not be read, by table
    missing: list[str]  # tables that would get a contract without `only_checks`
    changed: Sequence[Update] = ()  # contracts that were out of date with dbt
    left_out: Sequence[tuple[str, str]] = ()  # a contract or table, and what is not carried over
    dropped: Sequence[str] = ()  # contracts whose node has gone from dbt
    # why a contract could not be compared with dbt
    unreached: Mapping[str, str] = field(default_factory=dict)


def _existing(project: Project) -> dict[str, Header]:
    """The headers of the contracts that have a source.

    An unreadable one raises, or its table would get a second contract.
    """
    found = {}
    for name in project.names():
        path = project.contract_path(name)
        is_bound = parser.mentions_a_source(read_text(path))
        if is_bound:
            found[name] = parser.read_header(path)
    return found


def _place_of(source: Source) -> tuple[str | None, ...]:
    table, path = (source.table or "").removeprefix("public."), (source.path or "").rstrip("/")
    return source.connection, table, path


def _named(new: Sequence[Candidate], taken: Collection[str]) -> Iterator[Candidate]:
    """Give each candidate a free name, adding its schema on a clash.

    Case is ignored, as on some file systems.
    """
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
    """Switch off a contract's foreign keys to tables that got no contract."""
    contract = project.read(name).contract
    links = [rule for rule in contract.rules if set(rule.settings.contracts) & set(missing)]
    write(project.contract_path(name), editor.set_rules(contract.text, links, None))


def _write_all(
    project: Project,
    search: DiscoveryOptions,
    new: Sequence[Candidate],
    names: Mapping[str, str],
    pool: workers.Pool,
) -> tuple[list[Written], dict[str, str]]:
    """Write the new contracts. Returns them, and the reason for each table that got none."""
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


def _contracts_of(listing: Listing, existing: Mapping[str, Header]) -> dict[str, str]:
    """Each candidate's existing contract, by its label.

    A model that dbt has moved keeps its contract.
    """
    by_place, by_node = {}, {}
    for name, header in existing.items():
        if header.source:
            by_place[_place_of(header.source)] = name
        if header.source and header.dbt:
            by_node[header.source.connection, header.dbt.node] = name
    found: dict[str, str] = {}
    for own in listing.candidates:
        for model in own.models:
            if (own.source.connection, model.id) in by_node:
                found.setdefault(own.label, by_node[own.source.connection, model.id])
    followed = set(found.values())
    for own in listing.candidates:
        if (on_it := by_place.get(_place_of(own.source))) and on_it not in followed:
            found.setdefault(own.label, on_it)
    return found


def _would_get_one(project: Project, candidate: Candidate) -> bool:
    """Whether a table would get a contract. An empty or unbuilt table would not."""
    table = candidate.source.whole(project.folder)
    if not isinstance(table, Sql):
        return True
    first_row = WholeQuery(
        "select 1 as n from t limit 1", "duckdb", {"t": table}, ReadOptions().timeout, ""
    )
    return first_row.flaw() is None and first_row.count() > 0


def _from_dbt(
    search: DiscoveryOptions, listing: Listing, existing: Mapping[str, Header]
) -> Iterator[str]:
    """The contracts in scope that came from this dbt project and connection."""
    for name, header in existing.items():
        if listing.manifest and header.dbt and header.source:
            is_ours = package_of(header.dbt.node) in listing.manifest.packages
            is_here = header.source.connection == listing.connection
            if is_ours and is_here and search.takes(name) and search.has_schema(header.schema_name):
                yield name


def _warehouse(project: Project, listing: Listing, names: Mapping[str, str]) -> Warehouse:
    models, ids, tables = dict[str, DbtModel](), dict[str, str](), dict[str, Sql]()
    for own in listing.candidates:
        models |= {model.id: model for model in own.models}
        if own.label in names and isinstance(table := own.source.whole(project.folder), Sql):
            ids |= {model.id: names[own.label] for model in own.models}
            tables[names[own.label].casefold()] = table
    dialect = databases.dialect(next(iter(tables.values()))) if tables else "duckdb"
    return Warehouse(models, ids, tables, dialect)


def _following_dbt(
    project: Project,
    search: DiscoveryOptions,
    listing: Listing,
    names: Mapping[str, str],
    found: Discovery,
) -> Discovery:
    """Update the contracts to match dbt. `names` maps each table's label to its contract."""
    warehouse, retired = _warehouse(project, listing, names), decisions.retired(project.store)
    nodes: dict[str, Sequence[DbtModel]] = dict.fromkeys(found.dropped, ())
    left_out = [("dbt", why) for why in listing.manifest.left_out] if listing.manifest else []
    for own in filter(search.wants, listing.candidates):
        if own.label in names and names[own.label] not in retired:
            nodes[names[own.label]] = own.models
        elif own.label not in found.missing:
            left_out += [(own.name, why) for why in without_a_contract(own.models)]
    changed, unreached, new = [], {}, {one.name for one in found.written}
    for name in sorted(nodes):
        try:
            change = update(project, name, nodes[name], warehouse)
        except SidecheckError as error:
            unreached[name] = str(error)
            continue
        left_out += [(name, why) for why in change.left_out]
        if not search.only_checks:
            write(project.contract_path(name), change.after)
        if change.after != change.before and name not in new:
            changed.append(change)
    kept = found.kept - sum(change.name not in found.dropped for change in changed)
    return replace(found, kept=kept, changed=changed, left_out=left_out, unreached=unreached)


def discover(project: Project, search: DiscoveryOptions, pool: workers.Pool) -> Discovery:
    """Write contracts for new tables.

    An existing contract changes only in what came from dbt, and a retired table is skipped.
    """
    project.parse(editor.set_header(editor.blank("new"), dict(search.settings)), "The options")
    listing = candidates.find(project.folder, search.place, search.schemas, search.dbt)
    existing, retired = _existing(project), decisions.retired(project.store)
    names, wanted = _contracts_of(listing, existing), list(filter(search.wants, listing.candidates))
    unowned = [own for own in wanted if own.label not in names]
    new = [own for own in _named(unowned, project.names()) if own.name not in retired]

    written, unread, missing = list[Written](), dict[str, str](), list[str]()
    if search.only_checks:
        missing = [own.label for own in new if _would_get_one(project, own)]
    else:
        planned = names | {own.label: own.name for own in new}
        written, unread = _write_all(project, search, new, planned, pool)
        names = {label: name for label, name in planned.items() if label not in unread}
    vanished = {}
    in_use = {names.get(own.label) for own in wanted if not listing.has_vanished(own.source)}
    for name in sorted(existing.keys() - retired - in_use):
        if (source := existing[name].source) and listing.has_vanished(source):
            vanished[name] = source
    found = Discovery(written, len(wanted) - len(unowned), vanished, unread, missing)
    if listing.manifest is None:
        return found
    dropped = set(_from_dbt(search, listing, existing)) - retired - set(names.values())
    return _following_dbt(project, search, listing, names, replace(found, dropped=sorted(dropped)))
