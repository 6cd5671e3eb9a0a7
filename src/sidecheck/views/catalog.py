"""The contracts that a project or its store knows, and what they are grouped by."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from sidecheck.checks import CHECKS
from sidecheck.contract import Header, defaults, parser
from sidecheck.errors import SidecheckError, suggest
from sidecheck.incidents.incident import snoozes
from sidecheck.project import Project, headers
from sidecheck.store import Store, batches, decisions, purge, readings
from sidecheck.store.batches import Attempt
from sidecheck.store.database import now
from sidecheck.store.decisions import Decision
from sidecheck.views.pipeline import pipelines
from sidecheck.yaml_files import read_text

GROUPINGS = ("pipeline", "schema", "owner")
NONE = "(none)"


@dataclass(frozen=True)
class ContractSummary:
    name: str
    header: Header
    groups: dict[str, str]  # its group under each of the GROUPINGS
    is_checked: bool  # it has a report
    retirement: Decision | None

    def found_under(self, grouping: str) -> set[str]:
        """The filter values that match this contract: its group, and each of its owners separately."""
        owners = self.header.owner if grouping == "owner" else ()
        return {self.groups[grouping], *owners}

    def is_in(self, filters: Mapping[str, str]) -> bool:
        return all(value in self.found_under(grouping) for grouping, value in filters.items())

    def matches(self, search: str, columns: Collection[str] = ()) -> bool:
        """Whether each search word occurs in the contract's details, or matches a name as a glob."""
        header, source = self.header, self.header.source
        table = (source and (source.table or source.path)) or ""
        names = self.name, table, table.rpartition(".")[2], *header.tags, *header.owner, *columns
        about = self.name, table, header.description or "", *header.tags, *self.groups.values()
        text = " ".join(about).casefold()
        for word in search.casefold().split():
            is_a_name = any(fnmatchcase(name.casefold(), word) for name in names)
            if word not in text and not is_a_name:
                return False
        return True


def searched(store: Store, entries: Sequence[ContractSummary], search: str) -> set[str]:
    """The names of the contracts and tracked metrics that a search finds."""
    columns = defaultdict(list)
    if search and store.exists:
        # The store knows the columns, and is much faster than parsing every contract.
        of_columns = [name for name, check in CHECKS.items() if check.scope != "table"]
        for name, column in readings.rules_with_series(store, of_columns):
            columns[name].append(column)
    tracked = [_entry(store, name, None, True, None) for name in batches.names(store, tracked=True)]
    return {own.name for own in (*entries, *tracked) if own.matches(search, columns[own.name])}


def snoozed(store: Store, name: str | None = None) -> dict[str, list[Decision]]:
    """The snoozes that hold now, by contract."""
    found: dict[str, list[Decision]] = {}
    for made in snoozes(decisions.listed(store, name), now()):
        found.setdefault(made.contract, []).append(made)
    return found


def names(project: Project) -> list[str]:
    """All contracts' names, starting with those that have a report."""
    return list(dict.fromkeys([*batches.names(project.store), *project.names()]))


def require(project: Project, name: str) -> None:
    known = names(project)
    if name not in known and name not in batches.names(project.store, tracked=True):
        raise SidecheckError(f'There is no contract "{name}". {suggest(name, known)}')


def _entry(
    store: Store, name: str, pipeline: str | None, is_checked: bool, retirement: Decision | None
) -> ContractSummary:
    own = headers.of(store, name)
    schema = own.schema_name or name.rpartition(".")[0]
    values = pipeline, schema, ", ".join(own.owner)
    groups = {grouping: value or NONE for grouping, value in zip(GROUPINGS, values, strict=True)}
    return ContractSummary(name, own, groups, is_checked, retirement)


def entries(project: Project) -> list[ContractSummary]:
    store = project.store
    if not store.exists:
        return [_entry(store, name, None, False, None) for name in project.names()]
    with store.transaction() as db:
        checked, decided = set(batches.names(store)), defaultdict(list)
        pipeline = {name: own for own, members in pipelines(store).items() for name in members}
        for decision in decisions.read(db):
            decided[decision.contract].append(decision)
        retired = {name: decisions.retirement(db, own) for name, own in decided.items()}
        return [
            _entry(store, name, pipeline.get(name), name in checked, retired.get(name))
            for name in sorted(checked.union(project.names()))
        ]


def entry(project: Project, name: str) -> ContractSummary:
    """One contract's summary, without its pipeline."""
    store = project.store
    if name not in batches.names(store):
        return _entry(store, name, None, False, None)
    with store.transaction() as db:
        return _entry(store, name, None, True, decisions.retirement(db, decisions.read(db, name)))


@lru_cache(maxsize=2048)
def _mistake(store: Store, name: str, text: str) -> str | None:
    """The error in a contract's text, if any.

    A text that has judged a batch is not parsed again, since that is slow.
    """
    if store.exists and text == batches.last_text(store, name):
        return None
    try:
        said = parser.parse(text, f"contracts/{name}.yaml").header.name
    except SidecheckError as error:
        return str(error)
    return None if said == name else f'contracts/{name}.yaml says "name: {said}".'


def unreadable(project: Project, among: Collection[str]) -> dict[str, str]:
    """The contracts whose files cannot be read, each with the reason."""
    try:
        defaults.read(project.folder)
    except SidecheckError as error:  # every contract depends on that file
        return {name: str(error) for name in project.names() if name in among}
    found = {}
    for name in project.names():
        if name in among:
            try:
                mistake = _mistake(project.store, name, read_text(project.contract_path(name)))
            except SidecheckError as error:
                mistake = str(error)
            if mistake:
                found[name] = mistake
    return found


@lru_cache(maxsize=2048)
def _sensitive(text: str) -> frozenset[str]:
    if "sensitive" in text:
        with suppress(SidecheckError):  # a contract that cannot be read marks nothing
            return parser.parse(text).setup.sensitive
    return frozenset()


def is_blurred(store: Store, batch: Attempt) -> bool:
    """Whether the batch's numbers are blurred, because its contract had a sensitive column."""
    versions = batches.versions_of(store, batch.contract)
    return any(_sensitive(own.text) for own in versions if own.version == batch.version)


def forget_sensitive(project: Project, only: str | None = None) -> None:
    """Purge newly sensitive columns now, rather than show their values until the next check."""
    if not project.store.exists:
        return
    for name in project.names():
        if only not in (None, name):
            continue
        try:
            marked = _sensitive(read_text(project.contract_path(name)))
        except SidecheckError:
            continue
        if marked and marked - purge.purged(project.store, name):
            project.clean_store(project.read(name))
