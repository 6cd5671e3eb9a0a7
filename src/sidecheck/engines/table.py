"""An open batch, as every engine presents it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from sidecheck.errors import SidecheckError, suggest
from sidecheck.measures import Kind

SAMPLE_ABOVE = 200_000
SAMPLE_ROWS = 100_000
OUTPUTS = 1500  # PostgreSQL allows 1,664 in one query

Run = Callable[[str], list[tuple[Any, ...]]]
Place = Callable[[Sequence[int]], list[dict[str, Any]]]  # from pos to the file and the line


class Unavailable(SidecheckError):
    """The engine timed out or went away, so no other measure is worth trying."""


@dataclass(frozen=True)
class Engine:
    """All SQL is written in DuckDB's dialect. `keep` makes a query cheap to read again."""

    run: Run
    keep: Callable[[str], str]
    # A quick way from a relation, a key and a filter to the rows that may repeat, if there are any.
    narrow: Callable[[str, str, str], str | None] = lambda relation, key, filled: relation


@dataclass(frozen=True)
class Raw:
    """A column as its source has it. `stored` is None in a format that has no types."""

    name: str
    value: str  # SQL
    stored: Kind | None


@dataclass(frozen=True)
class Loaded:
    relation: str  # has pos, and whatever the columns' values refer to
    columns: list[Raw]
    form: dict[str, str] = field(default_factory=dict)
    rejected: list[str] = field(default_factory=list)
    place: Place | None = None


@dataclass(frozen=True)
class Field:
    """A column under an alias of ours, so that no name from the data becomes SQL."""

    alias: str
    kind: Kind
    stored: Kind | None
    raw: str | None = None  # alias of the text that could not be read as `kind`


@dataclass(frozen=True)
class Table:
    """`relation` holds each field's alias, and `pos`, which tells rows apart and orders them."""

    engine: Engine
    relation: str
    fields: dict[str, Field]
    repeated_names: list[str] = field(default_factory=list)
    form: dict[str, str] = field(default_factory=dict)
    rejected: list[str] = field(default_factory=list)
    place: Place | None = None

    def run(self, query: str) -> list[tuple[Any, ...]]:
        return self.engine.run(query)

    @cached_property
    def rows(self) -> int:
        return int(self.run(f"SELECT count(*) FROM {self.relation}")[0][0])

    @cached_property
    def sample(self) -> str:
        if self.rows <= SAMPLE_ABOVE:
            return self.relation
        stride = self.rows // SAMPLE_ROWS
        return self.engine.keep(f"SELECT * FROM {self.relation} WHERE hash(pos) % {stride} = 0")

    @cached_property
    def sample_rows(self) -> int:
        if self.rows <= SAMPLE_ABOVE:
            return self.rows
        return int(self.run(f"SELECT count(*) FROM {self.sample}")[0][0])

    @cached_property
    def extra_rows(self) -> dict[str, str]:
        """By key, the kept positions of the rows that repeat an earlier one."""
        return {}

    def __getitem__(self, column: str) -> Field:
        if column not in self.fields:
            advice = suggest(column, self.fields)
            raise SidecheckError(f'The batch has no column "{column}". {advice}')
        return self.fields[column]

    def between(self, column: str, start: datetime, end: datetime) -> "Table":
        if self[column].kind != "timestamp":
            raise SidecheckError(
                f'The time column "{column}" holds {self[column].kind}, not times.'
            )
        time = self[column].alias
        within = f"{time} >= TIMESTAMP '{start}' AND {time} < TIMESTAMP '{end}'"
        return replace(self, relation=f"(SELECT * FROM {self.relation} WHERE {within}) AS slice")
