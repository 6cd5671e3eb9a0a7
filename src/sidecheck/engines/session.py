"""An open database: what its catalog says, and for a server, how queries reach it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidecheck.engines.queries import Rows
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError, suggest
from sidecheck.sources import Guide, Sql, names
from sidecheck.sources.names import TableName

if TYPE_CHECKING:
    from sidecheck.engines.dialects.dialect import Dialect

TAG = "sidecheck"
CONNECT_SECONDS = 30


@dataclass(frozen=True)
class Constraints:
    key: list[str] = field(default_factory=list)
    # Foreign keys, as {column: (parent table, parent column)}.
    references: dict[str, tuple[str, str]] = field(default_factory=dict)
    # The first column of each index, and those that the table is partitioned or sorted by.
    indexed: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class WriteTrace:
    """What the catalog shows of the writes to one table or view."""

    facts: object  # values that change with every write
    queries: Sequence[str] = ()  # queries that run on each read: a view's, or a computed column's


class Database(ABC):
    sqlglot = ""  # sqlglot's name for this dialect

    @abstractmethod
    def lookup(self, name: TableName) -> TableName | None:
        """The table or view as the catalog spells it, if there is one."""

    @abstractmethod
    def tables(self, schemas: Collection[str]) -> list[TableName]:
        """The tables and views of these schemas, or else of those that the URL covers."""

    @abstractmethod
    def constraints(self, name: TableName) -> Constraints:
        """The table's keys and indexes. Foreign keys of several columns are left out."""

    def limited(self) -> AbstractContextManager[None]:
        """Apply the time limit to everything in this block, unless each query has it already."""
        return nullcontext()

    def trace(self, name: TableName) -> WriteTrace | None:
        """The catalog's signs of writes to a table, or None if its rows could change without any."""
        return None

    def functions(self) -> Mapping[str, bool]:
        """Whether each function, by lower-case name, depends only on its arguments.

        Only those that the catalog knows about are listed. A user's own function may read anything.
        """
        return {}

    def resolve(self, name: TableName, view: TableName | None) -> TableName | None:
        """The table that a name stands for in this view's definition, or in a source's query."""
        if view is None:
            return self.lookup(name)
        beside = TableName(name.catalog or view.catalog, name.schema or view.schema, name.name)
        return self.lookup(beside) or self.lookup(name)

    def writes(self, source: Sql) -> list[WriteTrace] | None:
        """The traces of all that the source reads, or None if its rows may change without one."""
        traces: dict[TableName, WriteTrace] = {}

        def follow_table(name: TableName | None) -> bool:
            if name in traces:
                return True
            if name is None or (trace := self.trace(name)) is None:
                return False
            traces[name] = trace
            return all(follow_query(query, name) for query in trace.queries)

        def follow_query(query: str, view: TableName | None) -> bool:
            from sidecheck.engines.dependencies import tables_of

            read = tables_of(query, self.sqlglot, self.functions())
            return read is not None and all(follow_table(self.resolve(own, view)) for own in read)

        if source.table:
            is_known = follow_table(self.find(source.table))
        else:
            is_known = follow_query(source.query or "", None)
        return list(traces.values()) if is_known else None

    @abstractmethod
    def open_batch(self, source: Sql, guide: Guide, scratch: Path) -> AbstractContextManager[Table]:
        """The source's rows of the guide's period."""

    def find(self, table: str) -> TableName:
        for reading in names.readings(table):
            if found := self.lookup(reading):
                return found
        known = [str(own) if "." in table else own.name for own in self.tables(())]
        advice = suggest(table.upper() if all(map(str.isupper, known)) else table, known)
        raise SidecheckError(f'there is no table "{table}". {advice}'.strip())


def require_schemas(wanted: Collection[str], known: Collection[str]) -> None:
    for schema in set(wanted).difference(known):
        raise SidecheckError(f'there is no schema "{schema}". {suggest(schema, known)}')


@dataclass(frozen=True)
class ServerColumn:
    """A column as its server stores it."""

    name: str
    sql: str
    type: str  # the name by which the dialect knows it
    nullable: bool = True
    fields: tuple["ServerColumn", ...] = ()  # a struct's fields, named parent.field
    is_unique: bool = False  # by a constraint that the server enforces


@dataclass(frozen=True)
class Relation:
    sql: str  # the FROM clause
    columns: Sequence[ServerColumn]
    position: str | None = None  # SQL that tells rows apart, where the engine has any
    required: str | None = None  # a condition that is always true, but that every query must state


class Session(Database):
    """A server that measures its own rows. Each of its queries has a tag and a time limit."""

    dialect: "Dialect"

    def __init__(self, timeout: float, contract: str) -> None:
        self.timeout = timeout
        self.contract = re.sub(r"[^\w.-]", "_", contract)

    @property
    def tag(self) -> str:
        return f"{TAG} {self.contract}".strip()

    def tagged(self, query: str) -> str:
        return f"/* {self.tag} */ {query}"

    @abstractmethod
    def fetch(self, query: str) -> Rows:
        """Run a query and return the driver's rows.

        Errors are Sidecheck's own, and quote no value.
        """

    @abstractmethod
    def stream(self, query: str, size: int) -> Iterator[Rows]:
        """Run a query and yield its rows, about `size` at a time."""

    @abstractmethod
    def describe(self, rows: str, table: TableName | None, guide: Guide) -> Relation:
        """Describe the columns of `rows`, which is the table's name in SQL or a query in brackets."""

    def hold(self, probe: str) -> None:
        """Pin the batch to the tables that `probe` reads, so that a reload can be noticed."""

    def check_cost(self, query: str, times: int) -> None:
        """Raise if running the query this many times would cost too much."""

    def open_batch(self, source: Sql, guide: Guide, scratch: Path) -> AbstractContextManager[Table]:
        from sidecheck.engines import runner

        return runner.open_batch(self, source, guide)


def plain(value: Any) -> Any:
    """A driver's value as DuckDB would give it for a measure."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, date):
        return datetime.combine(value, time())
    return value


def without_values(cause: str) -> str:
    """An engine's error message with any quoted value removed."""
    return re.sub(r"""(["']).*\1|["'].*""", "…", cause)
