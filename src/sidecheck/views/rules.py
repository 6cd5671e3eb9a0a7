"""A contract's rules in words, with the limits that they had in a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sidecheck.checks import CHECKS, Rule
from sidecheck.reports import Finding, Reading, Report, words

_MOST_LIMITS = 6
_MOST_VALUES = 12


@dataclass(frozen=True)
class RuleInWords:
    rule: Rule
    text: str
    settings: str
    origin: str  # pinned, learned or fitted


def _limit(reading: Reading) -> str:
    segment = f" for {reading.segment[0]} {reading.segment[1]}" if reading.segment else ""
    return f"{reading.name}{segment} {words.between(reading.low, reading.high, reading.unit)}"


def _text(rule: Rule, finding: Finding | None) -> str:
    """A fixed rule's passed finding says it best. Otherwise its check describes it."""
    check, text = CHECKS[rule.check], CHECKS[rule.check].about
    if finding and finding.status == "passed" and not check.learns:
        text = finding.message.removeprefix(f"{rule.column}: ") + "."
    readings = finding.readings if finding else ()
    limits = [_limit(r) for r in readings if r.low is not None or r.high is not None]
    if limits and (check.learns or not rule.pinned):
        text += f" Now: {words.listing(limits, _MOST_LIMITS)}."
    return text


def _settings(rule: Rule) -> Iterator[str]:
    given = rule.settings.model_dump(by_alias=True, exclude_defaults=True, exclude={"pinned"})
    for name, value in given.items():
        is_list = isinstance(value, list)
        yield f"{name}: {words.listing(map(str, value), _MOST_VALUES) if is_list else value}"


def in_words(rules: Sequence[Rule], report: Report | None) -> Iterator[RuleInWords]:
    """A report holds its findings in the order of the rules, which tells two of one check apart."""
    waiting = list(report.findings) if report else []
    for rule in rules:
        finding = next((found for found in waiting if found.key == rule.key), None)
        if finding:
            waiting.remove(finding)
        origin = "learned" if CHECKS[rule.check].learns else "fitted"
        settings = "; ".join(_settings(rule))
        yield RuleInWords(rule, _text(rule, finding), settings, "pinned" if rule.pinned else origin)
