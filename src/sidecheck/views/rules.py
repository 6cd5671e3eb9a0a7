"""A contract's versions, and its rules in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sidecheck.checks import CHECKS, Rule
from sidecheck.contract import Contract
from sidecheck.contract.diff import with_implied
from sidecheck.errors import SidecheckError, suggest
from sidecheck.privacy import purge
from sidecheck.project import Project
from sidecheck.reports import Reading, Report, words
from sidecheck.reports.signal_names import is_in_the_datas_units, signal_name
from sidecheck.store import batches
from sidecheck.store.batches import Version
from sidecheck.store.database import now
from sidecheck.views import changes
from sidecheck.yaml_files import read_text

CURRENT = "current"  # the version of files that have judged no batch yet
_MOST_VALUES = 12
_SEVERITIES = {
    "notice": "It only gives notices.",
    "lenient": "Its band is twice as wide.",
    "strict": "What would be a notice fails.",
}


@dataclass(frozen=True)
class RuleInWords:
    rule: Rule
    text: str
    origin: str  # pinned, learned or fitted


def versions(project: Project, name: str) -> dict[str, Version]:
    """A contract's versions, oldest first, and then the project's file if that has changed."""
    store = project.store
    known = {own.version: own for own in batches.versions_of(store, name)} if store.exists else {}
    last = batches.last_text(store, name) if known else ""
    if project.has(name) and read_text(project.contract_path(name)) != last:
        text = purge.storable_text(project.current(project.read(name)))
        if changes.between(last, text):
            known[CURRENT] = Version(CURRENT, text, now())
    return known


def predecessors(project: Project, name: str, version: str) -> list[str]:
    """The versions that this one replaced. A restored version has more than one."""
    in_turn = batches.versions_in_turn(project.store, name) if project.store.exists else []
    earlier = [was for was, then in pairwise([*in_turn, CURRENT]) if then == version]
    return list(dict.fromkeys(earlier))


def implied(contract: Contract) -> list[Rule]:
    """The rules that a log has without a line for them."""
    if not contract.setup.is_log:
        return []
    return [rule for rule in with_implied(contract).values() if rule not in contract.rules]


def require_version(project: Project, name: str, version: str) -> None:
    known = versions(project, name)
    if version not in known:
        raise SidecheckError(f'{name} has no version "{version}". {suggest(version, known)}')


def _exactly(value: object, unit: str = "number") -> str:
    if isinstance(value, list):
        return words.listing(map(_exactly, value), _MOST_VALUES)
    return words.amount(value, unit, 12) if isinstance(value, float) else str(value)


def _terms(rule: Rule, readings: Sequence[Reading]) -> Iterator[str]:
    """A rule's settings in words. A reading with the same limits names the number that they apply to."""
    check, apart = CHECKS[rule.check], {"pinned", "severity"}
    given = rule.settings.model_dump(by_alias=True, exclude_defaults=True, exclude=apart)
    low, high, tolerate = (given.pop(name, None) for name in ("min", "max", "tolerate"))
    for name, value in given.items():
        yield _exactly(value) if name == check.shorthand else f"{name} {_exactly(value)}"
    if (low, high) != (None, None):
        limited = (r for r in readings if check.learns and (r.low, r.high) == (low, high))
        reading = next(limited, Reading("", 0))
        ends = {"at least": low, "at most": high}
        limits = (
            f"{word} {_exactly(end, reading.unit)}" for word, end in ends.items() if end is not None
        )
        subject = f"{signal_name(rule.check, reading.name)} is " if reading.name else ""
        yield subject + " and ".join(limits)
    if tolerate:
        yield f"{_exactly(tolerate, 'share')} of rows may break it"


def _bands(check: str, readings: Sequence[Reading]) -> list[str]:
    bands = []
    for reading in readings:
        has_a_band = not reading.segment and (reading.low, reading.high) != (None, None)
        if has_a_band and is_in_the_datas_units(check, reading.name):
            ends = words.between(reading.low, reading.high, reading.unit)
            bands.append(f"{signal_name(check, reading.name)} is {ends}")
    return bands


def in_words(rules: Sequence[Rule], report: Report | None) -> Iterator[RuleInWords]:
    """The rules in words. `report` must come from these same rules, and supplies the learned bands."""
    readings = {found.rule: found.readings for found in report.findings} if report else {}
    for rule in rules:
        check, own = CHECKS[rule.check], readings.get(rule.id, ())
        sentences = [check.about, _SEVERITIES.get(rule.settings.severity)]
        if terms := "; ".join(_terms(rule, own)):
            sentences.append(f"Here: {terms}.")
        origin = "learned" if check.learns or check.scope == "metric" else "fitted"
        if rule.pinned:
            origin = "pinned"
        if report and origin == "learned" and (bands := _bands(rule.check, own)):
            sentences.append(f"To pass on {report.period}, {words.listing(bands, len(bands))}.")
        yield RuleInWords(rule, " ".join(filter(None, sentences)), origin)
