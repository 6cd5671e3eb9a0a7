"""What a fit has learned, and the revisions that have been made to it since."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple

from sidecheck.checks import Setup
from sidecheck.contract import draft as drafts
from sidecheck.contract.draft import Draft
from sidecheck.contract.model import Contract
from sidecheck.detection import History, Series
from sidecheck.measures import Profile
from sidecheck.measures.ledger import Ledger
from sidecheck.periods import Period, Schedule
from sidecheck.reports import words

# Listed among the checksums of a hand-written contract once a decision has changed it.
BY_HAND = "by-hand"


class Scale(NamedTuple):
    """How a series is stored: each value becomes the whole number `value * 10**places - origin`."""

    places: int
    origin: int


@dataclass(frozen=True)
class Backtest:
    batches: int = 0
    fired: dict[str, str] = field(default_factory=dict)  # the rules that failed, by period
    set_aside: list[str] = field(default_factory=list)
    coverage: list[str] = field(default_factory=list)  # which faults it would catch or miss

    def __str__(self) -> str:
        batches = words.count(self.batches, "batch", "batches")
        lines = [f"On its own history it would have fired on {len(self.fired)} of {batches}."]
        if not self.batches:
            lines = ["There are too few batches for a backtest."]
        for period, message in self.fired.items():
            lines.append(f"  {period}{' (set aside)' * (period in self.set_aside)}  {message}")
        return "\n".join([*lines, *self.coverage])


def _no_columns() -> Profile:
    return Profile(0, {})


def _renamed(profile: Profile, names: Mapping[str, str]) -> Profile:
    columns = {names.get(name, name): column for name, column in profile.columns.items()}
    return replace(profile, columns=columns)


@dataclass(frozen=True)
class Revision:
    """The changes that one decision makes to the contract and the baseline, from a date on."""

    id: str  # listed among the contract's checksums while the file includes this revision
    kind: Literal["accepted", "pinned", "refitted"]
    start: datetime
    lines: Draft = field(default_factory=dict)
    renames: Mapping[str, str] = field(default_factory=dict)
    # the new distributions of the columns that it changes
    reference: Profile = field(default_factory=_no_columns)
    # for rules that were added after the batch was judged
    readings: History = field(default_factory=History)
    fit_id: str = ""  # the baseline that it applies to

    @property
    def columns(self) -> set[str]:
        named = {drafts.column_of(path) for path in self.lines}
        return {name for name in (*named, *self.reference.columns) if name is not None}

    def renamed(self, names: Mapping[str, str]) -> "Revision":
        lines, reference = drafts.renamed(self.lines, names), _renamed(self.reference, names)
        return replace(self, lines=lines, reference=reference)

    def without(self, columns: Collection[str]) -> "Revision":
        lines = {p: own for p, own in self.lines.items() if drafts.column_of(p) not in columns}
        kept = {n: own for n, own in self.reference.columns.items() if n not in columns}
        return replace(self, lines=lines, reference=replace(self.reference, columns=kept))


@dataclass(frozen=True)
class Baseline:
    history: History = field(default_factory=History)
    first_draft: Draft = field(default_factory=dict)  # as the fit wrote it
    # pooled from the fit's good batches
    first_reference: Profile = field(default_factory=_no_columns)
    revisions: Sequence[Revision] = ()  # in the order in which they were made
    backtest: Backtest = field(default_factory=Backtest)
    withheld: frozenset[str] = frozenset()  # the sensitive columns whose values were removed
    fit_id: str = ""  # changes with each fit on data, which supersedes all revisions
    ledger: Ledger = field(default_factory=dict)  # the ledger of the log that it was fitted on
    ledger_scope: str = ""  # identifies that table, and how it was divided into periods
    scales: Mapping[Series, Scale] = field(default_factory=dict)  # as read from its file
    # the hash of its file, if it was read from one
    digest: str | None = field(default=None, init=False)

    @property
    def exists(self) -> bool:
        """False for the empty baseline of a hand-written contract."""
        return bool(self.first_draft or self.history.entries)

    @cached_property
    def draft(self) -> Draft:
        lines = dict(self.first_draft)
        for revision in self.revisions:
            lines.update(revision.lines)
        return lines

    @cached_property
    def reference(self) -> Profile:
        """The frozen distribution of each column."""
        rows, columns = self.first_reference.rows, dict(self.first_reference.columns)
        for revision in self.revisions:
            rows = revision.reference.rows or rows
            columns.update(revision.reference.columns)
        return Profile(rows, columns)

    @property
    def columns(self) -> list[str]:
        return drafts.columns(self.draft)

    def renamed(self, names: Mapping[str, str], until: datetime = datetime.max) -> "Baseline":
        """The baseline with columns renamed.

        Revisions that start after `until` are left alone, since they may use one of the names for
        another column.
        """
        revisions = [own.renamed(names) if own.start <= until else own for own in self.revisions]
        return replace(
            self,
            first_draft=drafts.renamed(self.first_draft, names),
            first_reference=_renamed(self.first_reference, names),
            revisions=revisions,
            withheld=frozenset(names.get(name, name) for name in self.withheld),
        )


@dataclass(frozen=True)
class Fit:
    """A contract with its baseline."""

    contract: Contract
    baseline: Baseline = field(default_factory=Baseline)

    @property
    def name(self) -> str:
        return self.contract.header.name

    @property
    def lacks_baseline(self) -> bool:
        was_fitted = self.contract.header.fitted is not None
        return was_fitted and BY_HAND not in self.contract.checksums and not self.baseline.exists

    @property
    def last_period(self) -> Period | None:
        """The last period that the contract was fitted on."""
        batches = self.baseline.history.batches
        return batches[-1].period if batches else None

    @property
    def schedule(self) -> Schedule:
        header, last = self.contract.header, self.last_period
        return Schedule(header.every or "day", header.calendar, last.start.weekday() if last else 0)

    @cached_property
    def shown(self) -> Draft:
        """The draft as the contract's file has it, including decisions that the baseline lacks."""
        lines = dict(self.baseline.draft)
        for path, line in drafts.fitted_lines(self.contract).items():
            if not lines.get(path, line).is_pin:
                lines[path] = lines.get(path, line)._replace(value=line.value)
        return lines

    @cached_property
    def setup(self) -> Setup:
        """The contract's setup, with the columns that a person has deleted from it excluded."""
        setup = self.contract.setup
        deleted = [name for name in self.baseline.columns if name not in setup.roles]
        return replace(
            setup,
            roles={**setup.roles, **dict.fromkeys(deleted, "empty")},
            excluded=setup.excluded.union(deleted),
            segments=[name for name in setup.segments if self.contract.columns.get(name)],
            reference=self.baseline.reference.summaries,
        )
