"""What a contract says."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from sidecheck.checks import Rule, Setup
from sidecheck.checks.check import Sensitivity
from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind, Role
from sidecheck.periods import Every
from sidecheck.sources import ReadOptions

FORMAT = 1
Severity = Literal["low", "normal", "critical"]
STRICT = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)


class Header(BaseModel):
    model_config = STRICT

    format: int = FORMAT
    name: str
    description: str | None = None
    owner: str | None = None
    severity: Severity = "normal"
    every: Every | None = None
    sensitivity: Sensitivity = "normal"
    segments: list[str] = []
    read: ReadOptions = ReadOptions()


class Traits(BaseModel):
    """What a column's section says beside its rules."""

    model_config = STRICT

    role: Role = "empty"
    description: str | None = None
    sensitive: bool = False
    optional: bool = False
    may_be_empty: bool = False
    severity: Literal["fail", "notice"] = "fail"


@dataclass(frozen=True)
class Contract:
    text: str  # the YAML, which is what people edit and so the one source of the rest
    header: Header
    columns: dict[str, Traits | None]  # None for an excluded column
    rules: list[Rule]

    @property
    def types(self) -> dict[str, Kind]:
        rules = (rule for rule in self.rules if rule.check == "type")
        return {rule.column: rule.settings.kind for rule in rules if rule.column}  # type: ignore[attr-defined]

    @property
    def setup(self) -> Setup:
        columns = {name: traits or Traits() for name, traits in self.columns.items()}
        return Setup(
            {name: traits.role for name, traits in columns.items()},
            frozenset(name for name, traits in columns.items() if traits.optional),
            frozenset(name for name, t in columns.items() if t.may_be_empty or t.optional),
            frozenset(name for name, traits in self.columns.items() if traits is None),
            frozenset(name for name, traits in columns.items() if traits.sensitive),
            self.header.segments,
            self.header.sensitivity,
        )


Section = dict[str, Any]


@dataclass(frozen=True)
class Draft:
    """A contract as fitting proposes it, in plain values. Whatever differs is a person's edit."""

    header: Section = field(default_factory=dict)
    table: Section = field(default_factory=dict)
    columns: dict[str, Section] = field(default_factory=dict)
    table_why: dict[str, str] = field(default_factory=dict)
    columns_why: dict[str, dict[str, str]] = field(default_factory=dict)


def checked_name(name: str) -> str:
    """A name becomes a file name, so it must not be able to leave its folder."""
    if not re.fullmatch(r"\w[\w.-]{0,199}", name):
        raise SidecheckError(
            f'"{name}" cannot name a contract. Use letters, digits, "_", "-" and ".".'
        )
    return name
