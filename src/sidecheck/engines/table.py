"""An open batch, as every engine presents it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from sidecheck.errors import SidecheckError, suggest
from sidecheck.measures import Kind

SAMPLE_ABOVE = 200_000
SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Field:
    """A column under an alias of ours, so that no name from the data becomes SQL."""

    alias: str
    kind: Kind
    stored: Kind | None
    raw: str | None = None  # alias of the text that could not be read as `kind`


@dataclass(frozen=True)
class Table:
    """`relation` holds each field's alias, and `pos`, a number that tells rows apart.

    All SQL is written in DuckDB's dialect. `keep` turns a query into a relation that is cheap to
    read again.
    """

    run: Callable[[str], list[tuple[Any, ...]]]
    keep: Callable[[str], str]
    relation: str
    fields: dict[str, Field]
    repeated_names: list[str] = field(default_factory=list)
    form: dict[str, str] = field(default_factory=dict)
    rejected: list[str] = field(default_factory=list)

    @cached_property
    def rows(self) -> int:
        return int(self.run(f"SELECT count(*) FROM {self.relation}")[0][0])

    @cached_property
    def sample(self) -> str:
        if self.rows <= SAMPLE_ABOVE:
            return self.relation
        stride = self.rows // SAMPLE_ROWS
        return self.keep(f"SELECT * FROM {self.relation} WHERE hash(pos) % {stride} = 0")

    def __getitem__(self, column: str) -> Field:
        if column not in self.fields:
            advice = suggest(column, self.fields)
            raise SidecheckError(f'The batch has no column "{column}". {advice}')
        return self.fields[column]

    def between(self, column: str, start: datetime, end: datetime) -> "Table":
        time = self[column].alias
        within = f"{time} >= TIMESTAMP '{start}' AND {time} < TIMESTAMP '{end}'"
        return replace(self, relation=f"(SELECT * FROM {self.relation} WHERE {within}) AS slice")
