"""What guides the reading of a batch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from sidecheck.measures import Kind
from sidecheck.periods import Calendar, Period
from sidecheck.sources import limits


class ReadOptions(BaseModel):
    """A contract's `read` section: what a source cannot tell about itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    separator: str | None = Field(None, pattern=r'^[^"\n\r]$')
    escape: Literal["\\"] | None = None
    encoding: str | None = None
    header: int | None = Field(None, ge=1, le=1000)
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day first", "month first"] | None = None
    sheet: str | None = None
    timeout: float = Field(600, gt=0, le=86400)

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("not an encoding, such as utf-8 or cp1252") from None
        return encoding


@dataclass(frozen=True)
class Guide:
    """What the contract expects of a batch. Before the first fit, that is nothing."""

    types: Mapping[str, Kind]
    options: ReadOptions
    period: Period | None
    names: Sequence[str]
    may_be_empty: Collection[str] = ()
    verbatim: bool = False  # keep text as it is written, and do not read "" as null
    calendar: Calendar = field(default_factory=Calendar)
    whole: Collection[str] = ()  # structs that are not to be split
    copy_rows: int = 0  # a PostgreSQL batch of up to this many rows is measured from a local copy
    contract: str = ""  # the contract's name, with which each query is tagged
    only: Collection[str] = ()  # read only these columns, ignoring case; if empty, read all
    in_place: bool = False  # measure in PostgreSQL even if the query may give other rows each time

    def wants(self, name: str) -> bool:
        """Whether to read this column. A struct is read if any of its fields is needed."""
        own = name.casefold()
        needed = [other.casefold() for other in self.only]
        return not needed or any(other == own or other.startswith(f"{own}.") for other in needed)

    def names_fields_of(self, name: str) -> bool:
        return any(other.startswith(f"{name}.") for other in self.names)

    def splits(self, name: str, fields: int = 0) -> bool:
        """Whether a column of so many fields is measured field by field."""
        if self.verbatim or name in self.whole:
            return False
        return self.names_fields_of(name) or (name not in self.names and fields <= limits.FIELDS)
