"""The data model of a contract."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from sidecheck.checks import CHECKS, Rule, Setup
from sidecheck.detection.thresholds import Sensitivity
from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind, Measure, Role
from sidecheck.periods import Calendar, Every, delay
from sidecheck.periods.holidays import look_up
from sidecheck.reports import RuleId
from sidecheck.sources import ReadOptions, Source, names
from sidecheck.yaml_files import STRICT

if TYPE_CHECKING:
    from sidecheck.contract.defaults import Defaults

FORMAT = 2
Severity = Literal["low", "normal", "critical"]
SECTIONS = ("table", "metrics", "columns")
Section = dict[str, Any]


def _as_a_list(value: object) -> list[object]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _as_names(value: object) -> object:
    """One name or several, as a list without blank names."""
    stripped = [name.strip() if isinstance(name, str) else name for name in _as_a_list(value)]
    return [name for name in stripped if name != ""]


def _is_a_zone(name: str | None) -> str | None:
    try:
        ZoneInfo(name or "UTC")
    except (KeyError, ValueError, OSError):
        raise ValueError("not a time zone, such as America/New_York or UTC") from None
    return name


Names = Annotated[list[str], BeforeValidator(_as_names)]
Zone = Annotated[str | None, AfterValidator(_is_a_zone)]


class Exposure(BaseModel):
    """Something outside the warehouse that reads the table, such as a dashboard."""

    model_config = STRICT

    name: str = Field(min_length=1)
    type: str | None = None
    owner: Names = []
    url: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_name(cls, value: object) -> object:
        return value if isinstance(value, dict | Exposure) else {"name": value}

    def __str__(self) -> str:
        about = ", ".join(filter(None, (self.type, *self.owner)))
        return f"{self.name} ({about})" if about else self.name


class DbtOrigin(BaseModel):
    """What `discover --dbt` needs in order to tell its own lines from a person's."""

    model_config = STRICT

    node: str  # the node's id in the manifest
    wrote: str = ""  # a checksum of each rule and value that came from dbt

    @property
    def checksums(self) -> frozenset[str]:
        return frozenset(self.wrote.split())


class Header(BaseModel):
    model_config = STRICT

    format: int = FORMAT
    name: str
    description: str | None = None
    owner: Names = []
    tags: Names = []
    severity: Severity = "normal"
    every: Every | None = None
    source: Source | None = None
    where: str | None = Field(None, min_length=1)  # the rows to check
    parents: list[str] = []  # the contracts just upstream
    exposures: Annotated[list[Exposure], BeforeValidator(_as_a_list)] = []
    timezone: Zone = None
    holidays: str | None = None
    closed: list[date] = []
    peaks: list[date] = []
    due: timedelta | None = None  # how long after the period's end a batch is due
    revisit: int = Field(3, ge=0, le=1000)  # how many past periods `run` looks at again
    sensitivity: Sensitivity = "normal"
    segments: list[str] = []
    read: ReadOptions = ReadOptions()
    dbt: DbtOrigin | None = None
    fitted: str | None = None  # a checksum of each rule that a fit wrote; other rules are pinned

    @field_validator("due", mode="before")
    @classmethod
    def _is_a_delay(cls, text: object) -> timedelta | None:
        return None if text is None else delay(text)

    @field_validator("holidays")
    @classmethod
    def _is_a_region(cls, region: str | None) -> str | None:
        if region:
            look_up(region)
        return region

    @property
    def is_snapshot(self) -> bool:
        return self.source is not None and self.source.is_snapshot

    @property
    def schema_name(self) -> str | None:
        """The schema of the source's table, if the table's name is qualified."""
        table = self.source and self.source.table
        return names.parse(table).schema if table else None

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, self.holidays, frozenset(self.closed), frozenset(self.peaks))


class Traits(BaseModel):
    """A column's settings, other than its rules."""

    model_config = STRICT

    role: Role = "empty"
    description: str | None = None
    sensitive: bool = False
    optional: bool = False
    may_be_empty: bool = False
    severity: Literal["fail", "notice"] = "fail"


@dataclass(frozen=True)
class Contract:
    text: str  # the YAML, from which all other fields are derived
    values: Section  # the YAML as plain values
    header: Header
    columns: dict[str, Traits | None]  # None for an excluded column
    rules: list[Rule]
    defaults: "Defaults | None" = None  # the project's defaults, kept for parsing an edited text
    # the header's settings that come from the defaults
    inherited: Section = field(default_factory=dict)

    @property
    def checksums(self) -> frozenset[str]:
        return frozenset((self.header.fitted or "").split())

    @property
    def types(self) -> dict[str, Kind]:
        kinds = ((rule.column, CHECKS[rule.check].kind(rule.settings)) for rule in self.rules)
        return {column: kind for column, kind in kinds if column and kind}

    @property
    def related(self) -> list[str]:
        """The other contracts that its rules name."""
        others = {name for rule in self.rules for name in rule.settings.contracts}
        return sorted(others - {self.header.name})

    @property
    def queries(self) -> dict[RuleId, Measure]:
        """The measure of each rule that is a whole SQL query."""
        found = ((rule.id, CHECKS[rule.check].query(rule.settings)) for rule in self.rules)
        return {id_: query for id_, query in found if query}

    @cached_property
    def setup(self) -> Setup:
        columns = {name: traits or Traits() for name, traits in self.columns.items()}
        source = self.header.source
        optional = frozenset(name for name, traits in columns.items() if traits.optional)
        return Setup(
            roles={name: traits.role for name, traits in columns.items()},
            optional=optional,
            may_be_empty=optional
            | {name for name, traits in columns.items() if traits.may_be_empty},
            excluded=frozenset(name for name, traits in self.columns.items() if traits is None),
            sensitive=frozenset(name for name, traits in columns.items() if traits.sensitive),
            segments=self.header.segments,
            sensitivity=self.header.sensitivity,
            calendar=self.header.calendar,
            is_snapshot=self.header.is_snapshot,
            is_log=bool(source and not source.is_snapshot and not source.is_template),
        )


def checksum(*parts: object) -> str:
    """A hash of six letters, which YAML can never mistake for a number."""
    digest = hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).digest()
    return "".join(chr(ord("a") + byte % 26) for byte in digest[:6])


def terms_of(rule: Rule) -> dict[str, Any]:
    return rule.settings.model_dump(exclude={"severity", "pinned"}, exclude_defaults=True)


def checksum_of(rule: Rule) -> str:
    return checksum(rule.check, rule.column, terms_of(rule))


def dbt_checksum(rule: Rule) -> str:
    """The checksum of a rule that came from dbt. It includes the severity, so any edit changes it."""
    return checksum(checksum_of(rule), rule.settings.severity, rule.settings.pinned)


def checked_name(name: str) -> str:
    """The name, if it is safe as a file name and cannot point outside its folder."""
    if not re.fullmatch(r"\w[\w.-]{0,199}", name):
        raise SidecheckError(
            f'"{name}" cannot name a contract. Use letters, digits, "_", "-" and ".".'
        )
    return name
