"""What a check is, and what it is handed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from sidecheck.detection import History, Model, Series, thresholds
from sidecheck.detection.history import Numbers
from sidecheck.detection.thresholds import Sensitivity
from sidecheck.measures import Kind, Measure, Profile, Role, Summary
from sidecheck.measures.profile import summaries_of
from sidecheck.periods import Calendar, Period
from sidecheck.reports import Cause, Dimension, Finding, Phrase, Reading, RuleId, Status
from sidecheck.reports.finding import Unit

Ends = tuple[float | None, float | None]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, populate_by_name=True
    )

    # A strict rule's notices fail too. A lenient rule has a wider band.
    severity: Literal["fail", "notice", "strict", "lenient"] = "fail"
    pinned: bool = False

    @property
    def contracts(self) -> list[str]:
        """Those that a rule between stages names."""
        other = vars(self).get("contract")
        return [other] if other else []


class Scoped(Settings):
    where: str | None = Field(None, min_length=1)  # the rows that it judges


class Tolerant(Scoped):
    tolerate: float = Field(0, ge=0, le=1, description="share of rows that may break the rule")
    share_of: Literal["rows", "values"] = "rows"  # "values" leaves nulls out of that share


class Unique(Tolerant):
    within: Literal["table", "period"] | None = Field(
        None, description="by default the whole table, unless its keys come in every period"
    )


class Limits(Scoped):
    min: float | None = None
    max: float | None = None

    @property
    def limits(self) -> Ends | None:
        return None if self.min is None and self.max is None else (self.min, self.max)


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Rule:
    check: str
    column: str | None
    settings: Settings
    pinned: bool = False
    terms: str = ""  # see `RuleId`

    @cached_property
    def id(self) -> RuleId:
        return RuleId(self.check, self.column, self.terms)

    @property
    def where(self) -> str | None:
        return vars(self.settings).get("where")


class Signal(NamedTuple):
    """A number that a check reads off a batch. With no model and no limits, it is only remembered."""

    name: str
    value: float
    size: float = 1  # the rows that it rests on
    model: Model | None = None
    suspects: Callable[[Reading], Measure | None] | None = None  # the rows at fault
    limits: Ends | None = None  # a person's, in place of the band
    segment: tuple[str, str] | None = None
    unit: Unit = "number"
    says: Phrase | None = None  # by default, the phrase that has its check's name and its own
    remark: Phrase | None = None
    spell: Callable[[float], str] | None = None  # in the data's own units, if it is in others
    cause: Cause | None = None  # by default, its check's
    cause_above: Cause | None = None  # where too much is another fault than too little
    involves: tuple[str, ...] = ()  # columns, beside those of its rule


@dataclass(frozen=True)
class Setup:
    """What a contract and its baseline say beside the rules."""

    roles: Mapping[str, Role] = field(default_factory=dict)  # every known column, in order
    optional: frozenset[str] = frozenset()
    may_be_empty: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()
    sensitive: frozenset[str] = frozenset()
    segments: Sequence[str] = ()
    sensitivity: Sensitivity = "normal"
    calendar: Calendar = field(default_factory=Calendar)
    is_snapshot: bool = False  # each batch is the whole table, as it then stands
    is_log: bool = False  # its source is one table that holds every period's rows
    reference: Mapping[str, Summary] = field(default_factory=dict)  # frozen distributions

    @cached_property
    def reference_rows(self) -> int:
        return max((summary.size for summary in self.reference.values()), default=0)

    @cached_property
    def segment_shares(self) -> dict[tuple[str, str], float]:
        """Of the reference's rows, by column and label."""
        shares = {}
        for name in self.segments:
            summary = self.reference.get(name)
            if summary and summary.complete:
                for label, count in summary.counts.items():
                    shares[name, label] = count / summary.size
        return shares

    @cached_property
    def measures(self) -> list[str]:
        return [name for name, role in self.roles.items() if role == "measure"]


@dataclass(frozen=True)
class Case(Generic[S]):
    """One rule about to meet one batch."""

    check: "Check[S]"
    rule: Rule
    settings: S
    setup: Setup
    period: Period | None  # None for a reference batch that came without one
    history: History
    is_slice: bool = False
    columns: Sequence[str] = ()  # the batch's and the contract's, once it has met the batch

    @property
    def column(self) -> str:
        assert self.rule.column is not None
        return self.rule.column

    def series(self, signal: str, segment: tuple[str, str] | None = None) -> Series:
        return Series.of(self.rule.id, signal, segment)

    def past(self, signal: str, segment: tuple[str, str] | None = None) -> Numbers:
        return self.history.past(self.series(signal, segment))

    def usual(self, signal: str, otherwise: float) -> float:
        """The median of a signal's recent readings."""
        recent = self.past(signal)[-thresholds.RECENT :].tolist()
        return float(median(recent)) if recent else otherwise

    def finding(self, status: Status, says: Phrase | str, **fields: Any) -> Finding:
        """`says` is a phrase, or what `wording` has made of one."""
        rule, severity = self.rule, self.settings.severity
        if status == "failed" and severity == "notice":
            status = "notice"
        elif status == "notice" and severity == "strict":
            status = "failed"
        own: dict[str, Any] = {"column": rule.column, "terms": rule.terms, "where": rule.where}
        if status == "not checked" and not fields.get("waiting"):
            own |= {"blocks": True, "cause": "not run"}
        elif status in ("failed", "notice"):
            own["cause"] = self.check.cause
        if status != "passed":
            own["involves"] = tuple(self.check.involves(self))
        return Finding(
            check=rule.check,
            status=status,
            statement=str(says),
            dimension=self.check.dimension,
            pinned=rule.pinned,
            **own | fields,
        )


@dataclass(frozen=True)
class Evidence:
    """What a check is fitted on: the batches that were not set aside, oldest first."""

    batches: Sequence[Profile]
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
    def summaries(self) -> list[Summary]:
        return summaries_of(self.batches, self.column)

    @cached_property
    def kind(self) -> Kind | None:
        filled = (batch for batch in reversed(self.batches) if self.column in batch.summaries)
        return next((batch.columns[self.column].kind for batch in filled), None)

    def values(self, measure: Measure) -> list[Any]:
        return [batch.get(measure) for batch in self.batches if batch.get(measure) is not None]

    def taken(self, name: str) -> list[Measure]:
        """The latest batch's measures of one name that concern this column, or the table."""
        found = (measure for measure in self.batches[-1].values if measure.name == name)
        return [measure for measure in found if self.name in (None, *measure.columns)]

    def holds(self, measure: Measure) -> bool:
        """The measure was taken on the latest batch, and has never counted a row."""
        return self.batches[-1].get(measure) == 0 and not any(self.values(measure))


Fitted = Iterable[tuple[S, str]]  # settings, and why the data supports them
Examined = Iterable[Signal | Finding]
Pin = tuple[str, dict[str, Any]]  # a check, and settings to lay over its rule's own


@dataclass(frozen=True)
class Check(Generic[S]):
    """Everything that other code may know of a check is one of these fields."""

    name: str
    dimension: Dimension
    about: str
    scope: Literal["table", "column", "metric"]
    settings: type[S]
    examine: Callable[[Case[S], Profile], Examined]
    needs: Callable[[Case[S]], Iterable[Measure]] = lambda case: ()
    fit: Callable[[Evidence], Fitted[S]] | None = None
    # Measures to take on every batch before fitting. A refit lacks them, and keeps such a rule.
    candidates: Callable[[Evidence], Iterable[Measure]] | None = None
    shorthand: str | None = None  # the setting that a bare YAML value stands for
    learns: bool = False  # it follows history, and needs no settings
    many: bool = False  # a section may hold several of these for the same rows
    terms: Callable[[S], str] = lambda settings: ""  # what tells those apart, other than limits
    cause: Cause = "broken rule"  # of its failures, unless a signal or the diagnosis knows better
    involves: Callable[[Case[S]], Iterable[str]] = lambda case: ()  # other columns that it reads
    needs_values: bool = True  # it cannot run on an empty batch, or on a column with no values
    blames_rows: bool = True  # its suspects are at fault, and not only where a total or level shows
    names_the_value: bool = False  # its finding gives the value at fault, so the diagnosis need not
    forbids: bool = False  # the values that it lists are the bad ones
    lasting: bool = False  # its series are remembered for years
    structural: bool = False  # it is about a column's presence or type, and is judged first
    relates: bool = False  # it needs another contract's report
    reads_tables: bool = False  # and its rows, so it can only be judged while the batch is there
    query: Callable[[S], Measure | None] = lambda settings: None  # whose rows are those at fault
    runs_files: bool = False  # of validators/, so they belong to a report's version
    kind: Callable[[S], Kind | None] = lambda settings: None  # the type that it gives its column
    is_distance: bool = False  # from the frozen baseline: it is charted apart, and can be accepted
    tells_values: Callable[[str], bool] = lambda signal: False  # the signal is one of the values
    blind_spot: Callable[[Finding], str | None] = lambda finding: None  # why its band is too wide
    follows_volume: bool = False  # where the number of rows fails, it would only say so again
    key: Callable[[Rule], Sequence[str]] = lambda rule: ()  # the columns by which to look a row up
    whole_key: Callable[[Rule], Measure | None] = lambda rule: None  # it may hold across periods
    latest: Callable[[Rule], Sequence[str]] = lambda rule: ()  # it needs their last time in a log
    # The rule that every log has, given the contract's rules and its time column.
    implied: Callable[[Sequence[Rule], str], Rule] | None = None
    renamed: Callable[[dict[str, Any], str, str], dict[str, Any]] | None = None  # its new settings
    pin: Callable[[Case[S], Finding], Pin | None] | None = None  # an exact rule for a notice
