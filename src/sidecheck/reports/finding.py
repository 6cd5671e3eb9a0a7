"""What one rule made of one batch."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from sidecheck.measures import Measure

Status = Literal["passed", "failed", "notice", "not checked"]
Dimension = Literal[
    "completeness", "timeliness", "validity", "consistency", "integrity", "accuracy"
]
Unit = Literal["number", "share", "hours", "fact"]  # a fact is remembered, and never charted


class Reading(NamedTuple):
    """A series' value in one period, and the band that it was expected in."""

    name: str
    value: float
    low: float | None = None
    high: float | None = None
    unit: Unit = "number"
    segment: tuple[str, str] | None = None
    size: float = 1  # the rows that it rests on

    @property
    def is_above(self) -> bool:
        return self.high is not None and self.value > self.high

    @property
    def is_outside(self) -> bool:
        return self.is_above or (self.low is not None and self.value < self.low)


@dataclass(frozen=True)
class Finding:
    check: str
    column: str | None
    status: Status
    message: str
    dimension: Dimension = "validity"
    pinned: bool = False
    readings: tuple[Reading, ...] = ()
    count: int | None = None  # rows at fault
    segment: tuple[str, str] | None = None  # the column and the label that hold them
    span: tuple[str, str] | None = None  # the stretch of time that holds them
    cause: str | None = None
    examples: tuple[dict[str, Any], ...] = ()
    incident: str | None = None  # the title that failures with one cause share
    redacted: str | None = None  # the message without identifiers, where it names any
    waiting: bool = False  # not checked only for want of history, or of a parent's report
    blocks: bool = False  # not checked, though the batch cannot pass without it
    involves: tuple[str, ...] = ()  # the columns that a rule of the table tests
    suspects: Measure | None = field(default=None, compare=False, repr=False)

    @property
    def key(self) -> tuple[str, str | None]:
        return self.check, self.column

    @property
    def shareable(self) -> str:
        """The message as it may leave the store, for chat or mail."""
        return self.redacted or self.message

    def to_dict(self) -> dict[str, Any]:
        plain = {part.name: getattr(self, part.name) for part in fields(self)}
        del plain["suspects"]
        return plain | {
            "readings": [r._asdict() for r in self.readings if r.unit != "fact"],
            "examples": list(self.examples),
            "segment": self.segment and list(self.segment),
            "span": self.span and list(self.span),
            "involves": list(self.involves),
        }
