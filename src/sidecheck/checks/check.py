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
        """The other contracts that this rule names."""
        other = vars(self).get("contract")
        return [other] if other else []


class Scoped(Settings):
    where: str | None = Field(None, min_length=1)  # restricts the rule to some rows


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

    @cached_property
    def where(self) -> str | None:
        return vars(self.settings).get("where")


class Signal(NamedTuple):
    """A number that a check reads off a batch. With no model and no limits, it is only remembered."""

    name: str
    value: float
    size: float = 1  # the number of rows behind it
    model: Model | None = None
    suspects: Callable[[Reading], Measure | None] | None = None  # selects the rows at fault
    limits: Ends | None = None  # fixed limits, in place of the band
    segment: tuple[str, str] | None = None
    unit: Unit = "number"
    says: Phrase | None = None  # by default, the phrase listed as check.signal
    remark: Phrase | None = None
    spell: Callable[[float], str] | None = None  # formats a reading in the data's own units
    cause: Cause | None = None  # by default, its check's
    cause_above: Cause | None = None  # the cause of a value that is too high, if it differs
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
    def large_segments(self) -> set[tuple[str, str]]:
        """The segments that get a series of their own, as many as a baseline has room for."""
        large = []
        for name in self.segments:
            summary = self.reference.get(name)
            if summary and summary.complete:
                for label, count in summary.counts.items():
                    if count / summary.size >= thresholds.SEGMENT_SHARE:
                        large.append((name, label))
        columns = min(len(self.measures), thresholds.SEGMENTED_COLUMNS)
        return set(large[: thresholds.SEGMENT_SERIES // max(1, columns)])

    @cached_property
    def measures(self) -> list[str]:
        return [name for name, role in self.roles.items() if role == "measure"]


class Case(NamedTuple, Generic[S]):
    """One rule with everything needed to judge one batch by it."""

    check: "Check[S]"
    rule: Rule
    settings: S
    setup: Setup
    period: Period | None  # None for a reference batch that came without one
    history: History
    is_slice: bool = False
    # the batch's and the contract's columns, set once the batch is known
    columns: Sequence[str] = ()

    @property
    def column(self) -> str:
        assert self.rule.column is not None
        return self.rule.column

    def series(self, signal: str, segment: tuple[str, str] | None = None) -> Series:
        rule = self.rule
        return Series(rule.check, rule.column, signal, segment, rule.terms)

    def past(self, signal: str, segment: tuple[str, str] | None = None) -> Numbers:
        return self.history.past(self.series(signal, segment))

    def usual(self, signal: str, otherwise: float) -> float:
        """The median of a signal's recent readings."""
        recent = self.past(signal)[-thresholds.RECENT :].tolist()
        return float(median(recent)) if recent else otherwise

    def finding(self, status: Status, says: Phrase | str, **fields: Any) -> Finding:
        """A finding of this rule, with its severity applied.

        `says` is a phrase or a finished sentence.
        """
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

    def is_refuted(self, measure: Measure, supports: Callable[[Any], bool]) -> bool:
        """Whether a candidate has been measured, and so few batches support it that no rule can."""
        values = self.values(measure)
        return sum(map(supports, values)) < len(values) / 4

    def holds(self, measure: Measure) -> bool:
        """Whether the measure was taken on the latest batch, and has been 0 in every batch."""
        return self.batches[-1].get(measure) == 0 and not any(self.values(measure))


Fitted = Iterable[tuple[S, str]]  # settings, and why the data supports them
Examined = Iterable[Signal | Finding]
Pin = tuple[str, dict[str, Any]]  # a check's name, and settings that override its rule's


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
    # Measures to take on every batch before fitting. They are tried on the latest batches first,
    # and this is then asked again. A refit lacks them, so it leaves such a rule as it is.
    candidates: Callable[[Evidence], Iterable[Measure]] | None = None
    shorthand: str | None = None  # the setting that a bare YAML value stands for
    learns: bool = False  # it follows history, and needs no settings
    is_relation: bool = False  # it learns a band for its column and those that its settings name
    many: bool = False  # a section may hold several of these for the same rows
    # what tells several such rules apart, other than limits
    terms: Callable[[S], str] = lambda settings: ""
    # its failures' cause, unless a signal or the diagnosis overrides it
    cause: Cause = "broken rule"
    involves: Callable[[Case[S]], Iterable[str]] = lambda case: ()  # other columns that it reads
    needs_values: bool = True  # it cannot run on an empty batch, or on a column with no values
    blames_rows: bool = True  # its suspects are wrong rows, and not just where a change shows
    names_the_value: bool = False  # its finding already gives the value at fault
    forbids: bool = False  # the values that it lists are the bad ones
    lasting: bool = False  # its series are remembered for years
    structural: bool = False  # it is about a column's presence or type, and is judged first
    relates: bool = False  # it needs another contract's report
    # It reads the other table's rows, so it cannot be judged again from stored reports alone.
    reads_tables: bool = False
    # the query whose rows are those at fault
    query: Callable[[S], Measure | None] = lambda settings: None
    runs_files: bool = False  # it runs files in validators/, which count in a report's version
    kind: Callable[[S], Kind | None] = lambda settings: None  # the type that it gives its column
    # it measures drift from the baseline, which is charted apart and can be accepted
    is_distance: bool = False
    # whether a signal is in the column's own values, and so needs redaction
    tells_values: Callable[[str], bool] = lambda signal: False
    # why its band is too wide to be useful
    blind_spot: Callable[[Finding], str | None] = lambda finding: None
    follows_volume: bool = False  # it is left out when the row count fails, which would fail it too
    key: Callable[[Rule], Sequence[str]] = lambda rule: ()  # the columns by which to look a row up
    # its key, if that may have to be unique across periods
    whole_key: Callable[[Rule], Measure | None] = lambda rule: None
    # the columns whose latest time in a log it needs
    latest: Callable[[Rule], Sequence[str]] = lambda rule: ()
    # The rule that every log has, given the contract's rules and its time column.
    implied: Callable[[Sequence[Rule], str], Rule] | None = None
    # updates its settings for a renamed column
    renamed: Callable[[dict[str, Any], str, str], dict[str, Any]] | None = None
    # an exact rule that would fail on a notice
    pin: Callable[[Case[S], Finding], Pin | None] | None = None
