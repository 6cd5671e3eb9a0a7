"""What one rule made of one batch.

A finding is a record. Its sentences are for people, and code reads only its other fields.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from sidecheck.measures import Measure
from sidecheck.reports import wording

Status = Literal["passed", "failed", "notice", "not checked"]
Dimension = Literal[
    "completeness", "timeliness", "validity", "consistency", "integrity", "accuracy"
]
Unit = Literal["number", "share", "hours", "fact"]  # a fact is remembered, and never charted

# Each cause can explain those listed after it, so the first one in an incident gives the headline.
Cause = Literal[
    "no contract",  # the contract or its baseline is missing, or cannot be read
    "no data",  # the batch is missing, or cannot be read
    "history lost",  # earlier periods have lost rows
    "history added",  # earlier periods have gained rows or repeated keys
    "restated",  # earlier periods' totals have changed
    "late",
    "stale",  # an earlier batch was delivered again
    "empty",
    "malformed",  # some lines of a file cannot be read as rows
    "schema",  # a column is missing, new or there twice
    "swap",  # two columns have changed places
    "retyped",
    "copies",  # rows are exact copies of others
    "repeats",  # a key comes twice
    "cut short",  # there are too few rows, or a part of the period has none
    "surplus",  # there are too many rows
    "misdated",  # rows belong to no period
    "nulls",
    "placeholder",
    "unit",  # values are off by a round factor
    "renamed",  # old labels have been replaced by new ones
    "new labels",
    "orphans",  # a foreign key has no match
    "outliers",
    "broken rule",  # a condition that a person wrote does not hold
    "format",
    "clock",  # times lie elsewhere in the period than usual
    "level",
    "rounding",
    "stuck",  # one value has taken over a column
    "mix",  # labels have other shares than usual
    "relation",  # two columns no longer go together
    "total",  # a sum, a metric or a ratio between stages has moved
    "not run",  # the rule could not run, for a reason of its own
]


class RuleId(NamedTuple):
    """What tells a rule from all others in its contract. Editing its limits does not change it."""

    check: str
    column: str | None
    terms: str = ""  # its `where`, and its subject (such as its SQL) if a section can hold several

    def __str__(self) -> str:
        return wording.rule(self)


def rule_ids(stored: Iterable[Any]) -> frozenset[RuleId]:
    """Rule ids from the lists that they are stored as in JSON."""
    return frozenset(RuleId(*parts) for parts in stored)


class Reading(NamedTuple):
    """A series' value in one period, and the band that it was expected in."""

    name: str
    value: float
    low: float | None = None
    high: float | None = None
    unit: Unit = "number"
    segment: tuple[str, str] | None = None
    size: float = 1  # the number of rows behind it
    usual: float | None = None  # its forecast, kept only for a reading outside its band

    @property
    def is_above(self) -> bool:
        return self.high is not None and self.value > self.high

    @property
    def is_outside(self) -> bool:
        return self.is_above or (self.low is not None and self.value < self.low)

    @property
    def numbers(self) -> list[float]:
        """Its value, and the ends that its band has."""
        return [number for number in (self.value, self.low, self.high) if number is not None]

    @property
    def limit(self) -> float:
        """The end of its band that it has crossed."""
        return (self.high if self.is_above else self.low) or 0

    @property
    def excess(self) -> float:
        """How far outside its band it lies, in widths of that band where it has one."""
        distance = abs(self.value - self.limit)
        if self.low is None or self.high is None or self.low == self.high:
            return distance
        return distance / (self.high - self.low)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "usual"}


@dataclass(frozen=True)
class Finding:
    check: str
    column: str | None
    status: Status
    statement: str  # what was seen and what was expected, in words
    dimension: Dimension = "validity"
    pinned: bool = False
    terms: str = ""  # the terms of its rule's id
    where: str | None = None
    involves: tuple[str, ...] = ()  # further columns that the rule reads
    cause: Cause | None = None

    readings: tuple[Reading, ...] = ()
    seen: tuple[Reading, ...] = ()  # the readings outside their limits, the clearest first
    waiting: bool = False  # not checked only because history or a parent's report is lacking
    blocks: bool = False  # not checked, though the batch cannot pass without it
    of_table: bool = False  # it is about a whole log, so a later check can clear it
    periods: tuple[str, ...] = ()  # the earlier periods whose rows have changed

    count: int | None = None  # rows at fault
    segment: tuple[str, str] | None = None  # the column and label where those rows lie
    span: tuple[str, str] | None = None  # the stretch of time where those rows lie
    factor: float | None = None  # the factor by which their values are off
    examples: tuple[dict[str, Any], ...] = ()
    # rules that fail in the same rows; None if not searched
    same_rows: frozenset[RuleId] | None = None
    details: tuple[str, ...] = ()  # the diagnosis, in sentences
    public_details: tuple[str, ...] | None = None  # `details` without identifiers, if they hold any
    suspects: Measure | None = field(default=None, compare=False, repr=False)

    @property
    def rule(self) -> RuleId:
        return RuleId(self.check, self.column, self.terms)

    @property
    def columns(self) -> frozenset[str]:
        own = () if self.column is None else (self.column,)
        return frozenset((*own, *self.involves))

    @property
    def stops(self) -> bool:
        """Whether this finding keeps its batch from passing."""
        return self.status == "failed" or self.blocks

    @property
    def message(self) -> str:
        return wording.message(self, self.details)

    @property
    def shareable(self) -> str:
        """The message as it may leave the store, for chat or mail."""
        return wording.message(self, self.details_for(is_public=True))

    def details_for(self, is_public: bool) -> tuple[str, ...]:
        if is_public and self.public_details is not None:
            return self.public_details
        return self.details

    def to_stored(self) -> dict[str, Any]:
        """The finding as JSON to store, without its readings or any field that has its default."""
        stored = {}
        for part in fields(self):
            value = getattr(self, part.name)
            if value != part.default and part.name not in ("readings", "suspects"):
                stored[part.name] = sorted(value, key=str) if part.name == "same_rows" else value
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Finding":
        values = dict(stored)
        for name, value in stored.items():
            if name == "seen":
                values[name] = tuple(map(_stored_reading, value))
            elif name == "same_rows":
                values[name] = rule_ids(value)
            elif isinstance(value, list):
                values[name] = tuple(value)
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        """The finding as `--json` prints it."""
        return {
            "check": self.check,
            "column": self.column,
            "terms": self.terms,
            "status": self.status,
            "message": self.message,
            "redacted": self.shareable if self.public_details is not None else None,
            "dimension": self.dimension,
            "pinned": self.pinned,
            "involves": list(self.involves),
            "cause": self.cause,
            "readings": [own.to_dict() for own in self.readings if own.unit != "fact"],
            "waiting": self.waiting,
            "blocks": self.blocks,
            "count": self.count,
            "segment": self.segment and list(self.segment),
            "span": self.span and list(self.span),
            "periods": list(self.periods),
            "factor": self.factor,
            "examples": list(self.examples),
        }


def _stored_reading(parts: list[Any]) -> Reading:
    reading = Reading(*parts)
    if reading.segment is None:
        return reading
    by, label = reading.segment
    return reading._replace(segment=(by, label))


def blamed(failures: Iterable[Finding]) -> frozenset[RuleId]:
    """The rules that failed. A person's rule on the table also fails each column that it tests."""
    rules = set()
    for finding in failures:
        rules.add(finding.rule)
        if finding.column is None and finding.pinned:
            rules.update(finding.rule._replace(column=name) for name in finding.involves)
    return frozenset(rules)
