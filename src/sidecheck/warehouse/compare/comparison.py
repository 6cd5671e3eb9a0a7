"""What a comparison has found. Every value in these records has passed the redactor."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from sidecheck.engines.matching import Way

Status = Literal["same", "as expected", "differs", "not compared", "new"]
CauseName = Literal[
    # Causes of rows that were added, lost or repeated.
    "empty", "was empty", "new keys", "starts later", "ends earlier", "starts earlier", "ends later",
    "repeats removed", "fan-out",
    # Causes of values that changed.
    "blanks", "nulls", "nulls filled", "swap", "factor", "unit", "sign", "offset", "rounding",
    "time zone", "time shift", "dates", "spaces", "case", "cut short", "replaced", "constant",
]  # fmt: skip
_EXPECTATION = re.compile(r"^[ \t>*`-]*sidecheck expect[ \t]+(.+?)[ \t`\r]*$", re.I | re.M)


@dataclass(frozen=True)
class DifferenceCause:
    name: CauseName
    amount: float | None = None  # a factor, an offset, seconds, decimal places or rows for a key
    column: str | None = None  # the other column, in a swap
    old: str | None = None
    new: str | None = None


@dataclass(frozen=True)
class DifferingSpan:
    """The periods in which rows differ."""

    first: str
    last: str
    share: float  # the share of the rows in the span that differ
    is_to_the_end: bool  # no later period has rows


@dataclass(frozen=True)
class DifferingSegment:
    """The label that most of the differing rows have."""

    column: str
    label: str | None  # None if it is withheld
    share: float  # the share of the differing rows that have it
    is_whole: bool  # every row with this label differs


@dataclass(frozen=True)
class ColumnChange:
    way: Literal["added", "removed", "renamed", "retyped"]
    column: str
    old: str | None = None  # its type, or its name
    new: str | None = None
    is_expected: bool = False

    @property
    def name(self) -> str:
        return self.column


@dataclass(frozen=True)
class Difference:
    """Rows that were added, lost or repeated, or those in which one column has changed."""

    way: Way
    column: str | None
    rows: int
    # relative to the base if lost, to the matched rows if changed, else to the candidate
    share: float
    is_expected: bool = False
    cause: DifferenceCause | None = None
    span: DifferingSpan | None = None
    segment: DifferingSegment | None = None
    now_null: int = 0
    were_null: int = 0
    totals: tuple[float, float] | None = None  # the column's total in the base and the candidate
    examples: Sequence[dict[str, Any]] = ()  # these show keys, so stay out of pull requests
    sampled: int | None = None  # the sample size behind the cause, segment and nulls, if sampled

    @property
    def name(self) -> str:
        """The name by which `--expect` refers to this difference."""
        return f"{self.way}-rows" if self.column is None else self.column


@dataclass(frozen=True)
class PeriodRows:
    period: str | None  # None for rows without a time
    base: int
    candidate: int
    added: int = 0
    lost: int = 0
    repeated: int = 0
    changed: int = 0

    @property
    def differing(self) -> int:
        return self.added + self.lost + self.repeated + self.changed


@dataclass(frozen=True)
class Failure:
    """A rule that the candidate fails, or that cannot run on it."""

    check: str
    column: str | None
    period: str | None  # None if all periods were judged at once
    message: str
    is_pinned: bool
    could_run: bool
    is_new: bool  # the base passes this rule, or fails it less


@dataclass(frozen=True)
class Comparison:
    name: str  # the contract's name, or else the base's
    base: str = ""
    candidate: str = ""
    base_rows: int = 0
    candidate_rows: int = 0
    changed_rows: int = 0  # rows that differ in any column
    key: Sequence[str] = ()  # without one, whole rows are matched
    columns: Sequence[ColumnChange] = ()
    differences: Sequence[Difference] = ()
    periods: Sequence[PeriodRows] = ()
    judged: Sequence[str] = ()  # the periods on which the contract's rules ran
    failures: Sequence[Failure] = ()
    tables: Sequence[str] = ()  # downstream
    exposures: Sequence[str] = ()
    notes: Sequence[str] = ()
    error: str | None = None
    is_new: bool = False  # a model without a contract, which has nothing to be compared with

    @property
    def changes(self) -> list[ColumnChange | Difference]:
        return [*self.columns, *self.differences]

    @property
    def status(self) -> Status:
        """The verdict.

        `--expect` cannot excuse a broken pinned rule, which must be changed in the contract.
        """
        if self.error is not None:
            return "not compared"
        if self.is_new:
            return "new"
        breaks_a_rule = any(own.is_pinned and own.is_new for own in self.failures)
        if breaks_a_rule or not all(change.is_expected for change in self.changes):
            return "differs"
        return "as expected" if self.changes else "same"

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "status": self.status, **asdict(self)}


@dataclass(frozen=True)
class Names:
    """Patterns from --expect or --ignore, each NAME or CONTRACT:NAME. Either part may be a glob."""

    patterns: Sequence[str] = field(default_factory=list)

    def matching(self, contract: str, name: str) -> list[str]:
        found = []
        for pattern in self.patterns:
            scope, _, rest = pattern.partition(":")
            is_scoped = bool(rest) and _fits(contract, scope) and _fits(name, rest)
            if is_scoped or _fits(name, pattern):
                found.append(pattern)
        return found

    def has(self, contract: str, name: str) -> bool:
        return bool(self.matching(contract, name))

    def unused(self, comparisons: Sequence[Comparison]) -> list[str]:
        used = set()
        for comparison in comparisons:
            for change in comparison.changes:
                used.update(self.matching(comparison.name, change.name))
        return [pattern for pattern in self.patterns if pattern not in used]


def _fits(name: str, pattern: str) -> bool:
    """Whether a name matches a glob. A name such as "size [m]" also matches itself literally."""
    name, pattern = name.casefold(), pattern.casefold()
    return name == pattern or fnmatchcase(name, pattern)


def expectations_in(text: str) -> list[str]:
    """The names in each line such as "sidecheck expect sales:total, sales:lost-rows"."""
    # ignore HTML comments, which a reviewer cannot see
    visible = re.sub(r"(?s)<!--.*?-->", "", text)
    found = []
    for line in _EXPECTATION.findall(visible):
        found += [name.strip(" `") for name in line.split(",")]
    return list(filter(None, found))
