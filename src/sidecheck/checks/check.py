"""What a check is, and what it is handed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from sidecheck.checks.history import Digest, Observation
from sidecheck.measures import Kind, Measure, Profile, Role, Summary
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Period
from sidecheck.reports import Dimension, Finding, Reading, RuleKey, Status, words

Sensitivity = Literal["low", "normal", "high"]
_SINGULAR = {"are": "is", "do": "does", "cannot": "cannot"}


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, populate_by_name=True
    )

    severity: Literal["fail", "notice"] = "fail"
    pinned: bool = False


class Tolerant(Settings):
    tolerate: float = Field(0, ge=0, le=1, description="share of rows that may break the rule")
    share_of: Literal["rows", "values"] = "rows"  # "values" leaves nulls out of that share


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Rule:
    check: str
    column: str | None
    settings: Settings
    pinned: bool = False

    @property
    def key(self) -> RuleKey:
        return self.check, self.column


@dataclass(frozen=True)
class Setup:
    """What a contract says beside its rules."""

    roles: Mapping[str, Role] = field(default_factory=dict)  # every known column, in order
    optional: frozenset[str] = frozenset()
    may_be_empty: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()
    sensitive: frozenset[str] = frozenset()
    segments: Sequence[str] = ()
    sensitivity: Sensitivity = "normal"
    strict: bool = True  # off, only changes of some size fail: those that set a batch aside
    reference: Callable[[str], Summary | None] = lambda column: None  # the frozen baseline


def family(kind: Kind) -> str:
    return "number" if kind in NUMBERS else kind


@dataclass(frozen=True)
class Case(Generic[S]):
    """One rule about to meet one batch."""

    rule: Rule
    settings: S
    dimension: Dimension
    setup: Setup
    period: Period
    history: Sequence[Observation]
    peers: int  # rules that share the report's false-alarm budget
    digest: Digest

    @property
    def column(self) -> str:
        assert self.rule.column is not None
        return self.rule.column

    @cached_property
    def past(self) -> Sequence[Observation]:
        """The history that this rule may learn from."""
        if (key := self.rule.key) not in self.digest.failed:
            return self.history
        return [seen for seen in self.history if key not in seen.failed]

    @cached_property
    def summaries(self) -> list[Summary]:
        which = self.column, None if self.past is self.history else self.rule.key
        if which not in self.digest.summaries:
            self.digest.summaries[which] = summaries_of(self.past, self.column)
        return self.digest.summaries[which]

    def finding(self, status: Status, text: str, **details: Any) -> Finding:
        column = details.pop("column", self.rule.column)
        if status == "failed" and self.settings.severity == "notice":
            status = "notice"
        message = text if column is None else f"{column}: {text}"
        return Finding(
            self.rule.check, column, status, message, self.dimension, self.rule.pinned, **details
        )

    def counted(
        self, profile: Profile, rows: Measure, fault: str, rule: str, nulls: int = 0
    ) -> Finding:
        """Judge a rule that a tolerated share of rows may break. `fault` follows "3 rows".

        A rule on the table says in `nulls` how many rows it skipped for their nulls.
        """
        if (count := profile.get(rows)) is None:
            return self.finding(
                "not checked", f"{rule}: {profile.errors.get(rows.key, 'not measured')}"
            )
        tolerate = self.settings.tolerate if isinstance(self.settings, Tolerant) else 0
        size = profile.rows
        if isinstance(self.settings, Tolerant) and self.settings.share_of == "values":
            size -= profile.columns[self.column].nulls if self.rule.column else nulls
        share = count / max(size, 1)
        readings = (Reading("rows at fault", share, None, tolerate, "share"),)
        if share <= tolerate:
            return self.finding("passed", rule, readings=readings, count=count)
        allowed = f"{words.share(tolerate)} is tolerated" if tolerate else "none are allowed"
        if count == 1:
            verb, _, rest = fault.partition(" ")
            fault = f"{_SINGULAR.get(verb, verb + 's')} {rest}"
        text = f"{words.count(count, 'row')} ({words.share(share)}) {fault}, where {allowed}."
        return self.finding("failed", text, readings=readings, count=count, suspects=rows)


def summaries_of(history: Iterable[Observation], column: str) -> list[Summary]:
    """A column's summaries, for as long as it has had its latest type."""
    found = [c for seen in history if (c := seen.profile.columns.get(column)) and c.summary]
    latest = family(found[-1].kind) if found else None
    kinds = NUMBERS if latest == "number" else (latest,)
    return [column.summary for column in found if column.kind in kinds and column.summary]


@dataclass(frozen=True)
class Evidence:
    """What a check is fitted on: the batches that were not set aside."""

    history: Sequence[Observation]
    setup: Setup
    name: str | None = None

    @property
    def column(self) -> str:
        assert self.name is not None
        return self.name

    @property
    def role(self) -> Role:
        return self.setup.roles[self.column]

    @cached_property
    def batches(self) -> list[Profile]:
        return [seen.profile for seen in self.history if not seen.is_slice]

    @cached_property
    def summaries(self) -> list[Summary]:
        return summaries_of(self.history, self.column)

    @cached_property
    def kind(self) -> Kind | None:
        found = (batch.columns.get(self.column) for batch in reversed(self.batches))
        return next((column.kind for column in found if column and column.summary), None)

    def values(self, measure: Measure) -> list[Any]:
        return [value for batch in self.batches if (value := batch.get(measure)) is not None]

    def partners(self, name: str) -> list[Measure]:
        """The measures of two columns, this one among them, that the latest batch has."""
        return self.batches[-1].pairs.get((name, self.column), [])

    def holds(self, measure: Measure) -> bool:
        """The measure was taken on the latest batch, and has never counted a row."""
        return self.batches[-1].get(measure) == 0 and not any(self.values(measure))


Fitted = Iterable[tuple[S, str]]  # settings, and why the data supports them


@dataclass(frozen=True)
class Check(Generic[S]):
    name: str
    dimension: Dimension
    about: str
    scope: Literal["table", "column"]
    settings: type[S]
    judge: Callable[[Case[S], Profile], Iterable[Finding]]
    needs: Callable[[Case[S]], Iterable[Measure]] = lambda case: ()
    fit: Callable[[Evidence], Fitted[S]] = lambda evidence: ()
    # Measures worth taking on every batch before fitting, given a first look at one.
    candidates: Callable[[Evidence], Iterable[Measure]] = lambda evidence: ()
    shorthand: str | None = None  # the setting that a bare YAML value stands for
    learns: bool = False  # it follows history, and needs no settings
    many: bool = False  # a section may hold a list of these
    needs_values: bool = True  # it cannot run on an empty batch, or on a column with no values
