"""Give the findings and series of Sidecheck 0.1 and 0.2 the ids and causes that they lacked.

Those releases stored little except messages, so this is the only code that parses a message.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from sidecheck.checks import CHECKS, METRIC, VOLUME, Rule
from sidecheck.checks.expressions import mentioned
from sidecheck.contract import Contract, parser
from sidecheck.detection import Series
from sidecheck.errors import SidecheckError
from sidecheck.reports import Cause, Finding, Reading, RuleId
from sidecheck.store import tables

_AT_FAULT = "rows at fault"
_BROKEN = re.compile(r"rows that break (?:the key \((?P<key>.*)\) is unique|(?P<rule>.*))", re.S)
_NAMED_BY_THEIR_READING = ("validator", "upstream")
# These signals are now computed in another way, so their old readings must not set today's bands.
_REDEFINED = {
    ("timing", "midnight"): "share at exactly midnight in UTC",
    ("extremes", "reach down"): "distance of the lowest value",
}

# The signals whose cause differs from their check's.
_OF_SIGNALS: dict[tuple[str, str], Cause] = {
    ("labels", "variants"): "format",
    ("labels", "placeholders"): "placeholder",
    ("labels", "new labels"): "new labels",
    ("labels", "distinct"): "new labels",
    ("metric", "rows"): "mix",
    ("segments", "emptied"): "placeholder",
    ("special_share", "negative"): "outliers",
    ("timing", "first"): "cut short",
    ("timing", "last"): "cut short",
    ("timing", "missing times"): "cut short",
    ("timing", "reach back"): "outliers",
}
_OF_OBSTACLES: dict[str, Cause] = {
    r"the column is missing": "schema",
    r"[tT]he batch is empty": "empty",
    r"the column has no values": "nulls",
    r"the column has another type": "retyped",
    r".*\b(contracts|baselines)[/\\]": "no contract",
}


def contracts_of(db: sa.Connection, name: str) -> Iterator[Contract]:
    """A contract's recorded versions, oldest first."""
    query = sa.select(tables.versions.c.text).filter_by(contract=name)
    for text in db.scalars(query.order_by(tables.versions.c.recorded_at)).all():
        with suppress(SidecheckError):  # an unreadable version's reports are still kept
            yield parser.parse(text)


def _terms(own: str, where: str | None) -> str:
    return " ".join(f"{own} {f'where {where}' if where else ''}".split())


def _cause(finding: Finding, diagnosed: Any) -> Cause | None:
    if finding.status == "passed":
        return "empty" if diagnosed == "closed" else None
    if finding.status == "not checked":
        known = (
            cause for start, cause in _OF_OBSTACLES.items() if re.match(start, finding.statement)
        )
        otherwise: Cause = "no data" if finding.check == "source" else "not run"
        return None if finding.waiting else next(known, otherwise)
    seen = finding.seen[0] if finding.seen else None
    if diagnosed or finding.check not in CHECKS:
        return diagnosed or (None if finding.status == "notice" else "broken rule")
    if finding.check == VOLUME.name and (seen is None or not seen.value):
        return "empty"
    if finding.check == VOLUME.name and seen and seen.is_above:
        return "surplus"
    return _OF_SIGNALS.get((finding.check, seen.name if seen else ""), CHECKS[finding.check].cause)


def _seen(readings: Iterable[Reading]) -> tuple[Reading, ...]:
    """The readings that were outside their bands, under their current names."""
    found: dict[str, Reading] = {}
    for reading in filter(lambda own: own.is_outside, readings):
        name = (
            _AT_FAULT
            if reading.name.startswith("rows ") and reading.unit == "share"
            else reading.name
        )
        name = "mean" if name.startswith("mean, ") else name
        found.setdefault(name, reading._replace(name=name))
    return tuple(found.values())


def _split(message: str, redacted: str | None) -> dict[str, Any]:
    """Split an old message into a statement and details.

    The statement is the start that the message shares with its redacted form.
    """
    if redacted is None:
        return {"statement": message}
    private, public = message.split(" "), redacted.split(" ")
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(private, public, strict=False))))
    rests = [tuple(filter(None, [" ".join(own[same:])])) for own in (private, public)]
    return {"statement": " ".join(private[:same]), "details": rests[0], "public_details": rests[1]}


@dataclass
class OldRules:
    """All rules that a contract has had."""

    contracts: Sequence[Contract]

    def __post_init__(self) -> None:
        self._rules: dict[tuple[str, str | None], dict[RuleId, Rule]] = {}
        for contract in self.contracts:
            for rule in contract.rules:
                self._rules.setdefault((rule.check, rule.column), {})[rule.id] = rule

    def _like(self, check: str, column: str | None) -> list[Rule]:
        """The rules of this check on this column, or else on the table, newest first."""
        found = self._rules.get((check, column)) or self._rules.get((check, None), {})
        return list(reversed(found.values()))

    def id(self, check: str, column: str | None, *_: str) -> RuleId:
        """The id of the fitted or learned rule.

        Old releases had at most one for a check and a column.
        """
        fitted = [rule.terms for rule in self._like(check, column) if not rule.pinned]
        return RuleId(check, column, fitted[0] if fitted else "")

    def series(self, key: Series) -> Series:
        """Convert a series' key.

        A signal's name used to include the rule's `where`, and sometimes the rule.
        """
        if key.check in _NAMED_BY_THEIR_READING:
            return key._replace(terms=key.signal)
        signal, where = key.signal, ""
        if key.check in CHECKS and "where" in CHECKS[key.check].settings.model_fields:
            signal, _, where = key.signal.partition(" where ")
        own, broken = self.id(key.check, key.column).terms, _BROKEN.fullmatch(signal)
        if broken and key.column is None:
            signal, own = _AT_FAULT, broken["key"] or broken["rule"]
        signal = _REDEFINED.get((key.check, signal), signal)
        return key._replace(signal=signal, terms=_terms("" if where and not broken else own, where))

    def _rule(self, check: str, column: str | None, text: str) -> tuple[Rule | None, str]:
        """The rule that a message is about, and the message without its subject."""
        best, rest = None, text.removeprefix(f"{column}: ")
        for rule in self._like(check, column):
            subject = ", ".join(filter(None, [column, rule.where and f"where {rule.where}"]))
            is_named = CHECKS[check].terms(rule.settings) in text
            has_its_rows = not rule.where or text.startswith(f"{subject}: ")
            says_more = best is None or len(rule.terms.partition(" #")[0]) > len(best.terms)
            if is_named and has_its_rows and says_more:
                best, rest = rule, text.removeprefix(f"{subject}: ")
        return best, rest

    def finding(self, old: dict[str, Any], readings: Sequence[Reading] = ()) -> Finding:
        """Convert a stored finding. `readings` must already have the names that `series` gives them."""
        check, column = old["check"], old["column"]
        rule, message = self._rule(check, column, old["message"])
        redacted = old.get("redacted") and self._rule(check, column, old["redacted"])[1]
        terms = re.sub(r" ?#\d+$", "", rule.terms) if rule else ""
        if check in _NAMED_BY_THEIR_READING and readings:
            terms = readings[0].name
        involves = old.get("involves") or ()
        if rule and check == METRIC.name:
            involves = mentioned(vars(rule.settings)["sql"], self.contracts[-1].columns)
        kept = ("dimension", "pinned", "waiting", "blocks", "count", "segment", "span", "examples")
        stored = {name: old[name] for name in kept if old.get(name) is not None}
        stored |= {"check": check, "column": column, "status": old["status"], "terms": terms}
        stored |= {"where": rule.where if rule else None, "involves": list(involves)}
        finding = Finding.from_stored(stored | _split(message, redacted))
        seen = _seen(readings) if finding.status == "failed" else ()
        finding = replace(finding, readings=tuple(readings), seen=seen)
        return replace(finding, cause=_cause(finding, old.get("cause")))


def told_apart(findings: Sequence[Finding], titles: Sequence[str | None]) -> list[Finding]:
    """Number a report's findings that share a rule id, and link those that shared a title."""
    seen, numbered = Counter[RuleId](), []
    for finding in findings:
        seen[finding.rule] += 1
        if seen[finding.rule] > 1:
            finding = replace(finding, terms=f"{finding.terms} #{seen[finding.rule]}".strip())
        numbered.append(finding)
    pairs, found = list(zip(numbered, titles, strict=True)), []
    for finding, title in pairs:
        together = frozenset(other.rule for other, its in pairs if title and its == title)
        found.append(replace(finding, same_rows=together) if title else finding)
    return found
