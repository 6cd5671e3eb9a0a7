"""Measures on the rows of other contracts' tables or files: foreign keys, and whole queries."""

import sys
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from typing import TYPE_CHECKING

from sidecheck.contract import Contract
from sidecheck.engines import Table, open_batch
from sidecheck.engines.conditions import filtered
from sidecheck.errors import SidecheckError, suggest
from sidecheck.measures import Measure, query_text
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.scratch import scratch_folder
from sidecheck.sources import LakeTable, Sql, describe, resolve, sql
from sidecheck.sources.sql import Unmatched
from sidecheck.store import lineage
from sidecheck.validation.batch import Batch
from sidecheck.yaml_files import read_text

if TYPE_CHECKING:
    from sidecheck.engines.whole_queries import WholeQuery

MAX_KEYS = 5_000_000


class NotYet(Exception):
    """The other stage has not reported. Its measure then has neither a value nor an error."""


@dataclass(frozen=True)
class _Related:
    """Where a contract's rows are."""

    contract: Contract
    source: object
    period: Period | None  # None for all of a table

    def open(self, copy_rows: int = 0) -> AbstractContextManager[Table]:
        contract, header = self.contract, self.contract.header
        return open_batch(
            self.source,
            contract.types,
            header.read,
            period=self.period,
            names=list(contract.columns),
            calendar=header.calendar,
            copy_rows=copy_rows,
        )


def unchanged_files(delivery: lineage.Delivery) -> list[str]:
    names, known = [f.name for f in delivery.files], {f.fingerprint for f in delivery.files}
    if not all(known) or {file.fingerprint for file in describe(names)} != known:
        raise SidecheckError(
            f"the files of {delivery.contract} have changed since they were checked."
        )
    return names


def _last_delivered(project: Project, parent: str, batch: Batch) -> object:
    delivery = lineage.as_of(project.store, parent, batch.period.start)
    if delivery is None:
        raise NotYet
    names = [file.name for file in delivery.files]
    if names and all(file.fingerprint for file in delivery.files):
        return unchanged_files(delivery)
    # The record holds no password, so a table can only be reached where this batch is.
    own, theirs = resolve(batch.source), sql.parse(names[0]) if names else None
    if theirs and isinstance(own, Sql) and theirs.connection == sql.describe_url(own.url):
        return replace(theirs, connection=own.connection, time_column=None)
    raise SidecheckError(f'{parent} has delivered no files. Give it a "source".')


def _contract(project: Project, name: str) -> Contract:
    names = project.names()
    if name not in names:
        raise SidecheckError(f'there is no contract "{name}". {suggest(name, names)}')
    file = project.contract_path(name)
    return project.parse(read_text(file), str(file))


def _find(project: Project, contract: Contract, batch: Batch) -> _Related:
    """Where another contract's rows are.

    A table is read whole, since a matching row may be in any period.
    """
    declared = contract.header.source
    if contract.header.name in batch.stand_ins:
        return _Related(contract, batch.stand_ins[contract.header.name], None)
    if declared and not declared.is_template:
        return _Related(contract, declared.whole(project.folder), None)
    return _Related(contract, _last_delivered(project, contract.header.name, batch), batch.period)


def _spelled(name: str, known: Collection[str]) -> str:
    """The known name that matches this one, ignoring case as SQL does."""
    if name in known:
        return name
    return next((own for own in known if own.casefold() == name.casefold()), name)


def _key_counts(table: Table, column: str) -> dict[str, int]:
    value = table[_spelled(column, table.fields)].text
    keys = f"SELECT {value} AS v, count(*) AS n FROM {table.relation} WHERE {value} IS NOT NULL"
    found = table.run(f"{keys} GROUP BY {value} LIMIT {MAX_KEYS + 1}")
    if len(found) > MAX_KEYS:
        raise SidecheckError(f"{column} has more than the limit of {MAX_KEYS:,} keys.")
    return dict(found)


def orphans(project: Project, batch: Batch, table: Table, wanted: Measure) -> dict[str, int]:
    """The row count of each value that the parent table lacks. `table` is the open batch."""
    (column,), (name, key, path, where) = wanted.columns, wanted.args
    contract = _contract(project, name)
    if path:
        parent = _Related(contract, path if "://" in path else project.folder / path, batch.period)
    else:
        parent = _find(project, contract, batch)

    own = resolve(batch.source) if isinstance(parent.source, Sql) else None
    if (
        isinstance(own, Sql)
        and isinstance(parent.source, Sql)
        and own.shares_database(parent.source)
    ):
        key = _spelled(key, contract.columns)
        unmatched = Unmatched(**vars(own), column=column, parent=parent.source, key=key)
        # A database refuses to compare some types, such as text with numbers.
        with suppress(SidecheckError), replace(batch, source=unmatched).open() as rows:
            return _key_counts(filtered(rows, where), column)
    with parent.open() as other:
        known = _key_counts(other, key)
    counts = _key_counts(filtered(table, where), column)
    return {value: rows for value, rows in counts.items() if value not in known}


def _named_in_a_query(project: Project, name: str, batch: Batch) -> _Related:
    """The rows that a name in a query refers to.

    The batch's own name refers to the table or files that it was read from, which may not be its
    contract's source.
    """
    if name.casefold() == batch.fit.name.casefold():
        own = resolve(batch.source)
        is_a_table = isinstance(own, Sql | LakeTable)
        return _Related(batch.fit.contract, own, None if is_a_table else batch.period)
    contract = _contract(project, _spelled(name, project.names()))
    declared = contract.header.source
    if declared and declared.is_template:  # an earlier period's files would not match the batch's
        return _Related(contract, declared.batch(batch.period, project.folder), batch.period)
    return _find(project, contract, batch)


@contextmanager
def query(project: Project, batch: Batch, wanted: Measure) -> Iterator["WholeQuery"]:
    """Prepare a query rule.

    It runs in its tables' database if they share one, and otherwise on local copies.
    """
    from sidecheck.engines.whole_queries import WholeQuery, copied

    (text, dialect), related = wanted.args, {}
    for mention in query_text.mentions(text, dialect):
        related[mention.name.casefold()] = _named_in_a_query(project, mention.name, batch)
    if not related:
        raise SidecheckError("it names no contract's table")
    tables = {name: own.source for name, own in related.items() if isinstance(own.source, Sql)}
    is_together = len(tables) == len(related) and all(
        starmap(Sql.shares_database, pairwise(tables.values()))
    )
    with scratch_folder() as scratch:
        if not is_together:
            for number, (name, own) in enumerate(related.items()):
                with own.open(copy_rows=sys.maxsize) as table:
                    tables[name] = copied(table, scratch, number)
        yield WholeQuery(
            text, dialect, tables, batch.fit.contract.header.read.timeout, batch.fit.name
        )
