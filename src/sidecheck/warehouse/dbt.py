"""Works out how a contract should change to match its dbt models."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sidecheck.checks import CHECKS
from sidecheck.contract import Contract, draft, parser
from sidecheck.engines.whole_queries import WholeQuery
from sidecheck.interop.dbt.macros import NativeRule
from sidecheck.interop.dbt.manifest import DbtModel
from sidecheck.interop.dbt.merge import TABLE, DbtSetting, merge
from sidecheck.interop.dbt.rules import Converter
from sidecheck.interop.importers.rules import NoEquivalent
from sidecheck.measures import Kind, measure
from sidecheck.project import Project
from sidecheck.sources import Sql

_CHECKSUMS = re.compile(r"^(dbt: .*), wrote: .*\}", re.MULTILINE)


@dataclass(frozen=True)
class Update:
    name: str
    before: str
    after: str
    left_out: list[str] = field(default_factory=list)

    @property
    def diff(self) -> str:
        """The change as a diff, without the checksums."""
        path, texts = f"contracts/{self.name}.yaml", (self.before, self.after)
        old, new = (_CHECKSUMS.sub(r"\1}", text).splitlines(keepends=True) for text in texts)
        return "".join(difflib.unified_diff(old, new, path, path, n=2))


@dataclass(frozen=True)
class Warehouse:
    """The models of a manifest, with their contracts and their tables."""

    models: Mapping[str, DbtModel]  # by id
    names: Mapping[str, str]  # contract names, by model id
    tables: Mapping[str, Sql]  # by casefolded contract name
    dialect: str

    def query(self, sql: str, contract: Contract) -> WholeQuery:
        header = contract.header
        return WholeQuery(sql, self.dialect, self.tables, header.read.timeout, header.name)


def _settings(models: Sequence[DbtModel], name: str, warehouse: Warehouse) -> Iterator[DbtSetting]:
    yield DbtSetting(TABLE, warehouse.tables[name.casefold()].table)
    if description := next(filter(None, (model.description for model in models)), None):
        yield DbtSetting(("description",), description)
    for model in models:
        yield from (DbtSetting(("owner",), owner) for owner in model.owners)
        yield from (DbtSetting(("tags",), tag) for tag in model.tags)
        for parent in map(warehouse.names.get, model.parents):
            if parent not in (None, name):
                yield DbtSetting(("parents",), parent)
        yield from (DbtSetting(("exposures",), exposure) for exposure in model.exposures)


def _columns(contract: Contract, warehouse: Warehouse) -> dict[str, Kind | None]:
    """The table's columns, except those that the contract reads as another type than dbt."""
    everything = f'select * from "{contract.header.name}"'
    stored = replace(warehouse.query(everything, contract), dialect="duckdb").columns()
    found = {}
    for name, kind in stored.items():
        read_as = contract.types.get(name, kind)
        if kind == read_as or warehouse.dialect == "sqlite":  # SQLite's columns have no fixed types
            found[name] = read_as
    return found


def _flaw(contract: Contract, warehouse: Warehouse, sql: str) -> str | None:
    """Why a query cannot run, or None. A query that the contract already has is not tried again."""
    if measure.returned(sql, warehouse.dialect) in contract.queries.values():
        return None
    return warehouse.query(sql, contract).flaw()


def _item(rule: NativeRule, test: str) -> DbtSetting:
    settings = CHECKS[rule.check].settings.model_validate(rule.settings)
    given = settings.model_dump(exclude_defaults=True)
    values = {key: value for key, value in rule.settings.items() if key in given}
    return DbtSetting((*draft.section_of(rule.column), rule.check), values | {"pinned": True}, test)


def _is_the_same(table: str | None, other: str) -> bool:
    return f".{other}".casefold().endswith(f".{table}".casefold())


def without_a_contract(models: Sequence[DbtModel]) -> Iterator[str]:
    """A line for each test and exposure that is left out because its table has no contract."""
    for model in models:
        exposures = [f"the exposure {exposure['name']}" for exposure in model.exposures]
        for name in (*(test.name for test in model.tests), *exposures):
            yield f"{name}: its table has no contract in use."


def update(project: Project, name: str, models: Sequence[DbtModel], warehouse: Warehouse) -> Update:
    """The update for one contract.

    `models` are the nodes for its table, and are empty if dbt has dropped it.
    """
    fit = project.read(name)
    contract, wanted, left_out, unsure = fit.contract, list[DbtSetting](), list[str](), set[str]()
    columns = {}
    if models:
        wanted += _settings(models, name, warehouse)
        # This raises if the table cannot be read, so no contract follows a model that is not built.
        columns = _columns(contract, warehouse)
    flaw = partial(_flaw, contract, warehouse)
    for model in models:
        left_out += model.left_out
        converter = Converter(
            model, columns, warehouse.dialect, warehouse.models, warehouse.names, flaw
        )
        for test in model.tests:
            try:
                wanted += [_item(rule, test.name) for rule in converter.rules(test)]
            except NoEquivalent as reason:
                unsure.add(test.name)
                has_one = any(rule.terms == test.name for rule in contract.queries)
                left_out.append(f"{test.name}: {reason}.{' Its earlier query stays.' * has_one}")
    merged = merge(fit, models[0].id if models else None, wanted, unsure)
    source = parser.header_of(merged.text).source
    if models and source and not _is_the_same(source.table, table := wanted[0].value):
        left_out.append(f"its table {table}: the contract has a source of its own.")
    return Update(
        name, contract.text, merged.text, left_out + list(dict.fromkeys(merged.overruled))
    )
