"""All findings about one batch, and the verdict that they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sidecheck.reports import grouping, wording, words
from sidecheck.reports.finding import Finding, Status
from sidecheck.reports.outline import OutlineItem, as_html, as_text

_MOST_SHOWN = 8
_EXAMPLES_SHOWN = 3


@dataclass(frozen=True, repr=False)
class Report:
    contract: str
    period: str
    version: str  # the hash of the contract, baseline and validators that judged the batch
    rows: int | None  # None where the batch could not be read
    findings: tuple[Finding, ...]
    sampled: int | None = None  # the sample size behind estimates of shape, if sampled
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
    def status(self) -> Status:
        if self.failures:
            return "failed"
        return "not checked" if any(finding.blocks for finding in self.findings) else "passed"

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @cached_property
    def causes(self) -> list[list[Finding]]:
        """The findings that stop the batch, with one list for each cause."""
        return grouping.by_cause(self.findings)

    @property
    def incidents(self) -> dict[str, list[Finding]]:
        """The failures, gathered under one title for each cause."""
        titled: dict[str, list[Finding]] = {}
        for members in self.causes:
            if failures := [found for found in members if found.status == "failed"]:
                title = wording.headline(failures, is_public=True)
                titled.setdefault(title, []).extend(failures)
        return titled

    def blocking(self, pinned_only: bool = True) -> list[Finding]:
        """The findings that close a gate.

        They are of rules that failed or could not run, and by default only of pinned rules.
        """
        failed = [found for found in self.failures if found.pinned or not pinned_only]
        unsure = [
            found
            for found in self.unchecked
            if (found.pinned and found.waiting)
            or (found.blocks and (found.pinned or not pinned_only))
        ]
        return failed + unsure

    def to_dict(self) -> dict[str, Any]:
        incidents = self.incidents
        titles = {found.rule: title for title, own in incidents.items() for found in own}
        findings = [own.to_dict() | {"incident": titles.get(own.rule)} for own in self.findings]
        return {
            "contract": self.contract,
            "period": self.period,
            "version": self.version,
            "passed": self.passed,
            "status": self.status,
            "rows": self.rows,
            "sampled": self.sampled,
            "incidents": list(incidents),
            "failures": [found for found in findings if found["status"] == "failed"],
            "findings": findings,
        }

    def outline(self) -> Iterator[OutlineItem]:
        colour = {"passed": "green", "failed": "red"}.get(self.status, "yellow")
        size = "" if self.rows is None else f"{words.count(self.rows, 'row')}, "
        ran = f"{len(self.with_status('passed'))} of {len(self.findings)} rules passed"
        yield OutlineItem(
            0, colour, f"{self.status.upper()}  {self.contract} {self.period}  ({size}{ran})"
        )
        for findings in self.incidents.values():
            yield from _incident(findings)
        unchecked = self.unchecked
        if self.rows == 0:  # one line stands for all the rules that had nothing to run on
            yield from (OutlineItem(1, "dim", f.message) for f in self.findings if is_closure(f))
            unchecked = [f for f in unchecked if f.blocks and not (f.pinned and self.failures)]
        yield from _listed("not checked", "yellow", [f for f in unchecked if f.blocks])
        yield from _listed("notice", "dim", self.notices)
        yield from _listed("not checked", "dim", [f for f in unchecked if not f.blocks])
        if self.sampled:
            note = f"Shapes are estimated from {self.sampled:,} rows. Counts are exact."
            yield OutlineItem(1, "dim", note)

    def __repr__(self) -> str:
        return as_text(self.outline())

    def _repr_html_(self) -> str:
        return as_html(self.outline())


def is_closure(finding: Finding) -> bool:
    """Whether a finding says that the batch is empty, and is allowed to be."""
    return finding.status == "passed" and finding.cause == "empty" and finding.where is None


def _incident(findings: list[Finding]) -> Iterator[OutlineItem]:
    """The headline, and then what each finding adds to it."""
    yield OutlineItem(1, "red", f"✗ {wording.headline(findings, is_public=False)}")
    for text in wording.additions(findings):
        yield OutlineItem(2, "", text)
    examples = next((finding.examples for finding in findings if finding.examples), ())
    for row in examples[:_EXAMPLES_SHOWN]:
        yield OutlineItem(3, "dim", ", ".join(f"{name}={value}" for name, value in row.items()))


def _listed(mark: str, colour: str, findings: list[Finding]) -> Iterator[OutlineItem]:
    messages = list(dict.fromkeys(finding.message for finding in findings))
    for message in messages[:_MOST_SHOWN]:
        yield OutlineItem(1, colour, f"{mark}: {message}")
    if len(messages) > _MOST_SHOWN:
        yield OutlineItem(1, colour, f"{mark}: {len(messages) - _MOST_SHOWN} more")
