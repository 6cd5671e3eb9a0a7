"""Findings, and the report that holds them."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from sidecheck.measures import Measure

Status = Literal["passed", "failed", "notice", "not checked"]
Dimension = Literal[
    "completeness", "timeliness", "validity", "consistency", "integrity", "accuracy"
]
RuleKey = tuple[str, str | None]  # check, column


@dataclass(frozen=True)
class Reading:
    """One number that a rule looked at, and the band that it was expected in."""

    name: str
    value: float
    low: float | None = None
    high: float | None = None
    unit: Literal["number", "share", "hours"] = "number"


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
    suspects: Measure | None = field(default=None, compare=False, repr=False)

    @property
    def key(self) -> RuleKey:
        return self.check, self.column

    @property
    def shareable(self) -> str:
        """The message as it may leave the store, for chat or mail."""
        return self.redacted or self.message

    def to_dict(self) -> dict[str, Any]:
        plain = {part.name: getattr(self, part.name) for part in fields(self)}
        del plain["suspects"]
        return plain | {
            "readings": [dict(vars(reading)) for reading in self.readings],
            "examples": list(self.examples),
            "segment": self.segment and list(self.segment),
            "span": self.span and list(self.span),
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> "Finding":
        typed: dict[str, Any] = {
            "readings": tuple(Reading(**reading) for reading in plain["readings"]),
            "examples": tuple(plain["examples"]),
            "segment": plain["segment"] and tuple(plain["segment"]),
            "span": plain["span"] and tuple(plain["span"]),
        }
        return cls(**plain | typed)


@dataclass(frozen=True, repr=False)
class Report:
    contract: str
    period: str
    version: str  # the hash of the contract and baseline that judged the batch
    rows: int | None  # None where the batch could not be read
    findings: tuple[Finding, ...]
    sampled: int | None = None  # rows behind the estimates of shape, where not all
    id: int | None = None  # set once recorded

    def with_status(self, status: Status) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    @property
    def failures(self) -> list[Finding]:
        return self.with_status("failed")

    @property
    def notices(self) -> list[Finding]:
        return self.with_status("notice")

    @property
    def unchecked(self) -> list[Finding]:
        return self.with_status("not checked")

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def status(self) -> Status:
        if self.failures:
            return "failed"
        skipped = [finding for finding in self.unchecked if not finding.waiting]
        ran = len(self.findings) - len(self.unchecked)
        if ran <= len(skipped) or any(finding.pinned for finding in skipped):
            return "not checked"
        return "passed"

    @property
    def incidents(self) -> dict[str, list[Finding]]:
        """The failures, gathered under one title for each cause."""
        groups: dict[str, list[Finding]] = {}
        for finding in self.failures:
            groups.setdefault(finding.incident or finding.shareable, []).append(finding)
        return groups

    def to_dict(self) -> dict[str, Any]:
        return {
            "contract": self.contract,
            "period": self.period,
            "version": self.version,
            "passed": self.passed,
            "status": self.status,
            "rows": self.rows,
            "sampled": self.sampled,
            "incidents": list(self.incidents),
            "failures": [finding.to_dict() for finding in self.failures],
            "findings": [finding.to_dict() for finding in self.findings],
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any], id: int | None = None) -> "Report":
        findings = tuple(map(Finding.from_dict, plain["findings"]))
        head = (plain[name] for name in ("contract", "period", "version", "rows"))
        contract, period, version, rows = head
        return cls(contract, period, version, rows, findings, plain["sampled"], id)

    def __repr__(self) -> str:
        from sidecheck.reports.printing import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from sidecheck.reports.printing import as_html

        return as_html(self)
