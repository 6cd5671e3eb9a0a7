"""Turn phrases and their facts into the sentences of findings, and the headlines of incidents.

Checks and the diagnosis name a phrase and give its facts, as in `say("gaps.missing", last=period)`.
"""

from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from string import Formatter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sidecheck.measures.marks import is_mark
from sidecheck.periods import Period
from sidecheck.reports import words
from sidecheck.reports.guesses import guess_of
from sidecheck.reports.phrases import PHRASES

if TYPE_CHECKING:
    from sidecheck.reports.finding import Finding, Reading, RuleId

# Where the limits of a reading come from.
Basis = Literal["learned", "never seen", "allowed", "tolerated"]

_MOST_DIGITS = 12
_NEAR_0 = 0.05  # a usual share below this fraction of its limit is called "near 0"
_MOST_LABELS = 25  # with more new values, only their number is given
_MOST_STRETCHES = 12
_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine")


class Phrase(NamedTuple):
    key: str
    facts: Mapping[str, Any]

    def __str__(self) -> str:
        return _SPELLER.format(PHRASES[self.key], **self.facts).strip()

    def about(self, **more: Any) -> "Phrase":
        return Phrase(self.key, {**self.facts, **more})


def say(key: str, /, **facts: Any) -> Phrase:
    return Phrase(key, facts)


def _labels(labels: Iterable[str]) -> str:
    """A list of labels in words, in which withheld ones are only counted."""
    named, withheld = [], 0
    for label in labels:
        if is_mark(label):
            withheld += 1
        else:
            named.append(words.quoted(label))
    if withheld:
        named.append(words.count(withheld, "value that is withheld", "values that are withheld"))
    return words.listing(named)


def _like(period: Period | None) -> str:
    """The kind of batch that this one is compared with, such as "A Monday"."""
    if period is None or period.every not in ("day", "hour"):
        return "A batch"
    return f"{'This hour of a' if period.every == 'hour' else 'A'} {period.start:%A}"


def _headed(heading: str, labels: Sequence[str]) -> str:
    if len(labels) > _MOST_LABELS:
        return f"{heading}: {len(labels)} labels."
    return f"{heading}: {_labels(labels)}." if labels else ""


def _bounds(ends: Mapping[str, object]) -> str:
    names = {"min": "at least", "max": "at most"}
    return " and ".join(f"{names.get(side, side)} {end}" for side, end in ends.items())


def _days(days: Sequence[datetime]) -> str:
    """The first and the last day after a colon, or nothing if they are withheld."""
    ends = dict.fromkeys(str(day.date()) for day in (*days[:1], *days[-1:]))
    return f": {' to '.join(ends)}" if days else ""


_FORMATS: dict[str, Callable[[Any], str]] = {
    "number": words.number,
    "brief": lambda value: words.number(value, 2),
    "rough": lambda value: words.number(value, 3),
    "exact": lambda value: words.number(value, 9),
    "share": words.share,
    "hours": lambda value: words.amount(value, "hours"),
    "rows": lambda count: words.count(count, "row"),
    "between": lambda ends: words.between(*ends),
    "time": lambda time: f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00"),
    "days": _days,
    "bounds": _bounds,
    "list": words.listing,
    "few": lambda names: words.listing(names, most=3),
    "clauses": lambda phrases: "; ".join(map(str, phrases)),
    "quoted": words.quoted,
    "label": lambda label: "(withheld)" if is_mark(label) else words.quoted(label),
    "like": _like,
    "labels": _labels,
    "New": lambda labels: _headed("New", labels),
    "Lost": lambda labels: _headed("Lost", labels),
}


class _Speller(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            singular, plural = format_spec.split("|")
            return singular if value == 1 else plural
        if format_spec in _FORMATS:
            return _FORMATS[format_spec](value)
        return "" if value is None else format(value, format_spec)


_SPELLER = _Speller()


def stretches(periods: Sequence[Period], among: Sequence[Period]) -> str:
    """Periods in words, such as "9 days (2024-01-15 to 2024-01-21 and 2024-02-03)".

    A range is broken wherever another period of `among` lies within it.
    """
    if len(periods) == 1:
        return str(periods[0])
    others = sorted(set(among) - set(periods))
    spans = []
    for _, run in groupby(periods, lambda period: bisect(others, period)):
        first, *rest = map(str, run)
        spans.append(" to ".join([first, *rest[-1:]]))
    count = words.count(len(periods), periods[0].every)
    return f"{count} ({words.listing(spans, _MOST_STRETCHES)})"


def sentences(phrases: Sequence[Phrase], most: int = 6) -> str:
    rest = [say("history.more", count=len(phrases) - most)] if len(phrases) > most else []
    return " ".join(map(str, [*phrases[:most], *rest]))


def of_signal(check: str, signal: str) -> Phrase:
    """The phrase that is listed under a signal's name, or else a plain one."""
    key = f"{check}.{signal}"
    return say(key) if key in PHRASES else say("rule.signal", signal=signal)


def _spellings(reading: "Reading", spell: Callable[[float], str] | None) -> Callable[[float], str]:
    """A formatter with enough digits to tell the value from the limit that it has passed."""
    if spell:
        return spell
    ends = [end for end in (reading.low, reading.high) if end is not None]
    for digits in range(3 if reading.unit == "number" else 2, _MOST_DIGITS):
        value = words.amount(reading.value, reading.unit, digits)
        if all(words.amount(end, reading.unit, digits) != value for end in ends):
            break
    return lambda number: words.amount(number, reading.unit, digits)


def _expectation(key: str, reading: "Reading", basis: Basis) -> str:
    """The key of the phrase that says what was expected."""
    if basis == "allowed":
        return "expected.allowed"
    if basis == "tolerated":
        return "expected.tolerated" if reading.high else "expected.none allowed"
    if f"{key}.usual" in PHRASES:
        return f"{key}.usual"
    if basis == "never seen":
        return "expected.never seen"
    if reading.unit == "share" and reading.value in (0, 1):  # the limit is then a single row
        return "expected.only usual"
    is_rare = reading.unit == "share" and (reading.usual or 0) < _NEAR_0 * reading.limit
    return "expected.near 0" if is_rare else "expected.usual"


def complaint(
    clause: Phrase,
    reading: "Reading",
    basis: Basis,
    remark: Phrase | None = None,
    spell: Callable[[float], str] | None = None,
    is_notice: bool = False,
) -> str:
    """What was seen, what is usual, and what may have happened.

    `spell` gives a reading in the data's own units, where it is measured in others.
    """
    spelled, usual = _spellings(reading, spell), reading.usual or 0
    low, high = (end if end is None else spelled(end) for end in (reading.low, reading.high))
    side = "most" if reading.is_above else "least"
    facts = {
        "value": spelled(reading.value),
        "usual": spelled(usual),
        # A notice lies within the limit at which its rule fails, so it names no limit.
        "and_limit": "" if is_notice else f", and at {side} {spelled(reading.limit)}",
        "limits": words.span(low, high),
        "bound": spelled(reading.limit),
    }
    seen = clause.about(**facts)
    sentence = Phrase(_expectation(clause.key, reading, basis), seen.facts).about(seen=seen)
    guess = guess_of(clause.key, reading) if basis in ("learned", "never seen") else None
    return " ".join(filter(None, (str(sentence), str(remark or ""), guess)))


def message(finding: "Finding", details: Iterable[str], names_column: bool = True) -> str:
    subject = []
    if finding.column and names_column:
        subject.append(finding.column)
    if finding.where:
        subject.append(f"where {finding.where}")
    text = " ".join([finding.statement, *details])
    return f"{', '.join(subject)}: {text}" if subject else text


def rule(id_: "RuleId") -> str:
    name = f"{id_.check} of {id_.column or 'the table'}"
    return f"{name} ({id_.terms})" if id_.terms else name


def _columns(count: int) -> str:
    return f"{_NUMBERS[count - 2] if count < 10 else count} columns"


def _summary(findings: Sequence["Finding"]) -> str | None:
    """One sentence for a cause that lies in several columns alike."""
    lead = findings[0]
    if lead.cause == "swap" and lead.involves:
        pair = sorted([str(lead.column), lead.involves[-1]])
        return f"{words.listing(pair)} seem to have swapped places."
    alike = [found for found in findings if found.check == lead.check and found.status == "failed"]
    names = list(dict.fromkeys(found.column for found in alike if found.column))
    if len(names) < 2:
        return None
    columns, listed = _columns(len(names)), words.listing(names, 8)
    if lead.cause == "schema":
        return f"The schema has changed in {columns}: {listed}."
    shares = [found.seen[0].value for found in alike if found.seen]
    if lead.cause == "nulls" and shares:
        most = words.share(max(shares))
        return f"Nulls in {columns}, mostly in the same rows: {listed}. Up to {most} are null."
    return None


def headline(findings: Sequence["Finding"], is_public: bool) -> str:
    """The headline for findings with one cause, of which the first is the lead."""
    if summary := _summary(findings):
        return summary
    lead, others = findings[0], dict[str, None]()
    for found in findings:
        if found.column and found.column != lead.column and found.status == "failed":
            others[found.column] = None
    text = lead.shareable if is_public else lead.message
    return f"{text} It also shows in {words.listing(others)}." if others else text


def additions(findings: Sequence["Finding"], is_public: bool = False) -> list[str]:
    """What the findings with one cause add to their headline. No detail is said twice."""
    lines, said = [], set[str]()
    for found in findings:
        details = found.details_for(is_public)
        lines.append(message(found, [detail for detail in details if detail not in said]))
        said.update(details)
    return list(dict.fromkeys(lines if _summary(findings) else lines[1:]))
