"""From a rule's signals and their bands to its finding, in words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from sidecheck.checks.check import Case, Limits, Signal, Tolerant
from sidecheck.detection import Band, Series, thresholds
from sidecheck.reports import Finding, Reading, Status, words

_MOST_DIGITS = 12
_ROUNDING = 1e-12  # what adding up floats may lose


def _reading(signal: Signal, low: float | None, high: float | None) -> Reading:
    value = signal.value
    for end in (low, high):
        if end is not None and abs(value - end) <= _ROUNDING * abs(value):
            value = end
    ends = (None if end in (-inf, inf) else end for end in (low, high))
    return Reading(signal.name, value, *ends, signal.unit, signal.segment, signal.size)  # type: ignore[call-arg, arg-type]


def _excess(reading: Reading) -> float:
    """How far outside its band a reading lies, in widths of that band."""
    end = (reading.high if reading.is_above else reading.low) or 0
    if reading.low is None or reading.high is None or reading.low == reading.high:
        return abs(reading.value - end)
    return abs(reading.value - end) / (reading.high - reading.low)


def _complaint(case: Case[Any], signal: Signal, reading: Reading, band: Band | None) -> str:
    # Show enough digits to tell the value from the limit that it passed.
    for digits in range(4 if reading.unit == "number" else 2, _MOST_DIGITS):
        value = words.amount(reading.value, reading.unit, digits)
        ends = (end for end in (reading.low, reading.high) if end is not None)
        if all(words.amount(end, reading.unit, digits) != value for end in ends):
            break
    limits = words.between(reading.low, reading.high, reading.unit, digits)
    if band and band.never_seen:
        expected = "good batches have had none"
    elif band:
        expected = f"{limits} is expected"
    elif not isinstance(case.settings, Tolerant):
        expected = f"{limits} is allowed"
    elif reading.high:
        expected = f"{words.share(reading.high, digits)} is tolerated"
    else:
        expected = "none are allowed"
    return f"{signal.says.replace('{}', value, 1)}, where {expected}. {signal.remark}".strip()


def _telling(outside: Sequence[tuple[Signal, Reading]]) -> tuple[Signal, Reading]:
    """A check lists its clearest signal first. Among its segments, the furthest out tells most."""
    alike = [pair for pair in outside if pair[0].name == outside[0][0].name]
    return max(alike, key=lambda pair: _excess(pair[1]))


def any_outside(
    case: Case[Any], signals: Sequence[Signal], bands: Mapping[Series, Band | None]
) -> bool:
    for signal in signals:
        band = bands.get(case.series(signal.name, signal.segment))
        if signal.limits or (band and not band.low <= signal.value <= band.high):
            return True
    return False


def finding_of(
    case: Case[Any],
    signals: Sequence[Signal],
    given: Sequence[Finding],
    bands: Mapping[Series, Band | None],
) -> list[Finding]:
    """`given` are the findings that the check made itself. One that passed lends its words."""
    if not signals and given:
        return list(given)
    readings, judged = [], []
    outside: dict[Status, list[tuple[Signal, Reading]]] = {"failed": [], "notice": []}
    for signal in signals:
        band = None if signal.limits else bands.get(case.series(signal.name, signal.segment))
        if band and case.settings.severity == "strict":
            band = band._replace(low=band.usual_low, high=band.usual_high)
        reading = _reading(signal, *(signal.limits or (band or (None, None))[:2]))
        readings.append(reading)
        if band or signal.limits:
            judged.append(signal)
        if reading.is_outside:
            outside["failed"].append((signal, reading))
        elif band and not band.usual_low <= signal.value <= band.usual_high:
            usual = _reading(signal, band.usual_low, band.usual_high)
            outside["notice"] += [(signal, usual)] if usual.is_outside else []

    passed = next((finding for finding in given if finding.status == "passed"), None)
    others = [finding for finding in given if finding is not passed]
    has_limits = isinstance(case.settings, Limits) and case.settings.limits
    if has_limits and not others and not any(signal.limits for signal in signals):
        others.append(case.finding("not checked", f"{case.rule.check} has no such number."))
    status: Status = "failed" if outside["failed"] else "notice"
    if outside["failed"] or (outside["notice"] and not others):
        signal, reading = _telling(outside[status])
        text = _complaint(
            case, signal, reading, bands.get(case.series(signal.name, signal.segment))
        )
        suspects = signal.suspects(reading) if signal.suspects else None
        own = case.finding(status, text, suspects=suspects, cause=signal.cause)
        if passed:
            own = replace(own, count=passed.count, involves=passed.involves)
        others = [finding for finding in others if finding.status != "notice"]
    elif others and others[0].column == case.rule.column:
        own = others.pop(0)
    elif others:
        return others
    elif passed:
        own = passed
    elif judged:
        names = words.listing(dict.fromkeys(signal.name for signal in judged), most=3)
        own = case.finding("passed", f"{names} as usual")
    elif signals and not any(signal.model for signal in signals):
        own = case.finding("passed", f"{case.rule.check} has nothing to question")
    else:
        text = f"{case.rule.check} has nothing to compare with yet."
        if not signals:
            text = f"{case.rule.check} has nothing to judge in this batch."
        elif len(case.history.batches) >= thresholds.ENOUGH_BATCHES:
            text = f"{case.rule.check} has no earlier reading from a batch that passed."
        own = case.finding("not checked", text, waiting=True)
    return [replace(own, readings=(*own.readings, *readings)), *others]
