"""Score an incident's harm, which orders incidents and decides which are serious.

The score starts from the kind of fault. It grows with the share of the rows that the fault touches,
with how far a number lies from its band, with the periods that it lasts, and with what lies
downstream. It is only a ranking, and has no unit.
"""

from math import log2, log10, sqrt
from typing import NamedTuple

from sidecheck.contract.model import Severity
from sidecheck.incidents.causes import times_out
from sidecheck.incidents.incident import Fault, Incident
from sidecheck.reports import Cause, Finding, Reading, words

SERIOUS = 4.0

_BY_SCORE: dict[float, tuple[Cause, ...]] = {
    10: (
        *("no data", "late", "empty", "stale", "history lost", "history added", "restated"),
        *("swap", "retyped", "copies", "unit"),
    ),
    8: ("schema", "repeats", "cut short"),
    6: ("no contract", "malformed", "misdated", "nulls", "placeholder", "orphans", "broken rule"),
    5: ("surplus", "renamed", "stuck", "not run"),
    4: ("outliers", "format", "clock", "new labels"),
    2.5: ("level", "total", "relation"),
    2: ("rounding", "mix"),
}
_SCORES = {cause: score for score, causes in _BY_SCORE.items() for cause in causes}
_OF_THE_BATCH = ("no contract", "no data", "empty", "stale", "not run")
_OF_A_COLUMN = ("schema", "swap", "retyped")
# These say that a number has moved, and not that some rows are wrong.
MOVED = ("level", "total", "relation", "rounding", "mix", "clock", "stuck")

_ONE_ROW = 0.25  # a fault in one row scores this share of one in all rows
_FURTHEST = 2  # the most powers of ten that add to the score
_EACH_PERIOD, _MOST_PERIODS = 0.1, 4
_RECOVERED = 0.8
_EACH_DOUBLING = 0.1  # added for each doubling of what lies downstream
_SEVERITIES: dict[Severity, float] = {"low": 0.5, "normal": 1, "critical": 2}


class Harm(NamedTuple):
    score: float
    size: str  # in a few words, such as "34% of rows"

    @property
    def is_serious(self) -> bool:
        return self.score >= SERIOUS


def _against_the_usual(reading: Reading) -> str:
    """A reading's distance from its forecast in words, or from its limit if it has no forecast."""
    usual, name = reading.usual, "usual"
    if usual is None:
        usual, name = reading.limit, "limit"
    if reading.unit == "number" and reading.value * usual > 0:
        ratio = reading.value / usual
        if ratio >= 2:
            return f"{words.number(ratio, 2)} times the {name}"
        side = "above" if reading.value > usual else "below"
        return f"{words.share(abs(ratio - 1))} {side} the {name}"
    value, other = (words.amount(own, reading.unit) for own in (reading.value, usual))
    return f"{value} against {other}"


def _volume(reading: Reading) -> tuple[float, str]:
    """The share of the rows that are missing or surplus, and that in words."""
    fewer, more = sorted((reading.value, reading.usual or reading.limit))
    return 1 - fewer / more if more else 1, _against_the_usual(reading)


def _rows_at_fault(finding: Finding, rows: int | None) -> float | None:
    for reading in finding.seen[:1]:
        if reading.unit == "share" and reading.is_above:
            return reading.value
    return min(finding.count / rows, 1) if finding.count and rows else None


def _extent(finding: Finding, fault: Fault) -> tuple[float, str]:
    """The share of the table that a finding touches, and its size in words."""
    cause, reading = finding.cause, next(iter(finding.seen), None)
    if finding.periods:
        return 1, words.count(len(finding.periods), "earlier period")
    if finding.of_table and finding.count:  # the rows may lie in any period
        return min(finding.count / (fault.rows or 1), 1), words.count(finding.count, "row")
    if cause in _OF_THE_BATCH or cause == "late":
        return 1, "the whole batch"
    if cause in _OF_A_COLUMN and not finding.count:
        return 1, "the whole column"
    if reading and reading.unit == "number" and cause in ("cut short", "surplus"):
        return _volume(reading)
    share = _rows_at_fault(finding, fault.rows)
    if reading and (cause in MOVED or share is None):
        is_of_a_segment = reading.segment and reading.unit == "number" and fault.rows
        touched = min(reading.size / (fault.rows or 1), 1) if is_of_a_segment else 1
        return touched, _against_the_usual(reading)
    if share is None:
        return 1, "the whole batch"
    if reading and reading.unit == "number" and reading.value == finding.count:
        # a query's rows are not a share of the batch
        return share, words.count(finding.count, "row")
    return share, "all rows" if share == 1 else f"{words.share(share)} of rows"


def _of_finding(finding: Finding, fault: Fault) -> Harm:
    share, size = _extent(finding, fault)
    score = _SCORES[finding.cause or "broken rule"] * (_ONE_ROW + (1 - _ONE_ROW) * sqrt(share))
    if finding.cause in (*MOVED, "outliers"):
        numbers = [reading for reading in finding.seen if reading.unit == "number"]
        score *= 1 + min(log10(max(map(times_out, numbers), default=1)), _FURTHEST)
    # A pinned rule is always serious, since a person wrote that this must not happen.
    return Harm(max(score, SERIOUS) if finding.pinned else score, size)


def harm_of(incident: Incident, severity: Severity = "normal", downstream: int = 0) -> Harm:
    """The harm of an incident's worst period. `downstream` counts the tables and exposures below it."""
    faults, harms = incident.standing or list(incident.faults.values()), []
    for fault in faults:
        own = [_of_finding(found, fault) for found in fault.open_findings or fault.findings]
        # The lead shows the cause, so it gives the size even where a symptom scores higher.
        harms.append(Harm(max(harm.score for harm in own), own[0].size))
    score, size = max(harm.score for harm in harms), harms[-1].size
    if incident.status == "late":
        size = words.count(len(faults), "batch", "batches")

    score *= 1 + _EACH_PERIOD * (min(len(faults), _MOST_PERIODS) - 1)
    score *= 1 + _EACH_DOUBLING * log2(1 + downstream)
    if incident.passes:
        score *= _RECOVERED
    return Harm(score * _SEVERITIES[severity], size)
