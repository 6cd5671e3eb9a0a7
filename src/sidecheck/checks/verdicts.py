"""From a rule's signals and their bands to its finding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from sidecheck.checks.check import Case, Limits, Signal, Tolerant
from sidecheck.detection import Band, Series, thresholds
from sidecheck.reports import Finding, Reading, Status, say, wording
from sidecheck.reports.signal_names import signal_name

_ROUNDING = 1e-12  # the relative error of adding up floats


class _Judged(NamedTuple):
    signal: Signal
    reading: Reading
    band: Band | None


def _reading(signal: Signal, low: float | None, high: float | None) -> Reading:
    value = signal.value
    for end in (low, high):
        if end is not None and abs(value - end) <= _ROUNDING * abs(value):
            value = end
    low = None if low == -inf else low
    high = None if high == inf else high
    return Reading(signal.name, value, low, high, signal.unit, signal.segment, signal.size)


def widened(end: float, centre: float, unit: str) -> float:
    """An end of a lenient rule's band, about twice as far from the centre.

    Towards 0, or a share of 1, it moves by the same factor again. So it never gets there, and a
    number that has vanished still fails.
    """
    if 0 <= end < centre:
        return end * end / centre
    if unit == "share" and centre < end <= 1:
        return 1 - (1 - end) ** 2 / (1 - centre)
    return 2 * end - centre


def _judged(case: Case[Any], signal: Signal, bands: Mapping[Series, Band | None]) -> _Judged:
    if signal.limits:
        return _Judged(signal, _reading(signal, *signal.limits), None)
    band = bands.get(case.series(signal.name, signal.segment))
    if band is None or (band.low, band.high) == (-inf, inf):
        return _Judged(signal, _reading(signal, None, None), None)
    if case.settings.severity == "strict":
        band = band._replace(low=band.usual_low, high=band.usual_high)
    elif case.settings.severity == "lenient":
        low, high = (widened(end, band.centre, signal.unit) for end in (band.low, band.high))
        band = band._replace(low=low, high=high)
    return _Judged(signal, _reading(signal, band.low, band.high), band)


def _surprising(judged: Sequence[_Judged]) -> list[_Judged]:
    """The signals outside their usual range, each with that range as its limits."""
    found = []
    for signal, _, band in judged:
        if band and not band.usual_low <= signal.value <= band.usual_high:
            reading = _reading(signal, band.usual_low, band.usual_high)
            if reading.is_outside:
                found.append(_Judged(signal, reading, band))
    return found


def _basis(case: Case[Any], band: Band | None) -> wording.Basis:
    if band:
        return "never seen" if band.never_seen else "learned"
    return "tolerated" if isinstance(case.settings, Tolerant) else "allowed"


def _objection(case: Case[Any], status: Status, outside: Sequence[_Judged]) -> Finding:
    """The finding for signals outside their bands. It words the first, in its furthest segment."""
    furthest: dict[str, _Judged] = {}
    for one in outside:
        if one.band:
            one = one._replace(reading=one.reading._replace(usual=one.band.centre))
        rival = furthest.setdefault(one.signal.name, one)
        if one.reading.excess > rival.reading.excess:
            furthest[one.signal.name] = one
    signal, reading, band = next(iter(furthest.values()))
    basis = _basis(case, band)
    clause = signal.says or wording.of_signal(case.rule.check, signal.name)
    return case.finding(
        status,
        wording.complaint(clause, reading, basis, signal.remark, signal.spell, status == "notice"),
        seen=tuple(one.reading for one in furthest.values()),
        cause=(signal.cause_above if reading.is_above else None)
        or signal.cause
        or case.check.cause,
        involves=(*case.check.involves(case), *signal.involves),
        suspects=signal.suspects(reading) if signal.suspects else None,
    )


def _without_objection(case: Case[Any], judged: Sequence[_Judged]) -> Finding:
    check = case.rule.check
    compared = [one.signal.name for one in judged if one.band or one.signal.limits]
    if compared:
        names = dict.fromkeys(signal_name(check, name) for name in compared)
        return case.finding("passed", say("rule.as usual", signals=names))
    if judged and not any(one.signal.model for one in judged):
        return case.finding("passed", say("rule.unquestioned", check=check))
    reason = "rule.no past"
    if not judged:
        reason = "rule.no signal"
    elif any(
        case.history.knows(case.series(own.name, own.segment)) for own, *_ in judged if own.model
    ):
        reason = "rule.no band"
    elif len(case.history.batches) >= thresholds.ENOUGH_BATCHES:
        reason = "rule.no good past"
    return case.finding("not checked", say(reason, check=check), waiting=True)


def _is_borne_out(passed: Finding, judged: Sequence[_Judged]) -> bool:
    """Whether a check's own passing sentence is true: something was compared, or no row is at fault."""
    questioned = [one for one in judged if one.signal.model or one.signal.limits]
    is_compared = any(one.band or one.signal.limits for one in questioned)
    return is_compared or not questioned or passed.count == 0


def any_outside(
    case: Case[Any], signals: Sequence[Signal], bands: Mapping[Series, Band | None]
) -> bool:
    for signal in signals:
        band = bands.get(case.series(signal.name, signal.segment))
        if signal.limits or (band and not band.low <= signal.value <= band.high):
            return True
    return False


def findings_of(
    case: Case[Any],
    signals: Sequence[Signal],
    given: Sequence[Finding],
    bands: Mapping[Series, Band | None],
) -> list[Finding]:
    """A rule's findings.

    `given` are those that the check made itself, of which a pass supplies the wording.
    """
    if not signals and given:
        return list(given)
    judged = [_judged(case, signal, bands) for signal in signals]
    passed = next((finding for finding in given if finding.status == "passed"), None)
    others = [finding for finding in given if finding is not passed]
    has_limits = isinstance(case.settings, Limits) and case.settings.limits
    if has_limits and not others and not any(signal.limits for signal in signals):
        others.append(
            case.finding("not checked", say("rule.no such number", check=case.rule.check))
        )

    status: Status = "failed"
    outside = [one for one in judged if one.reading.is_outside]
    if not outside and not others:
        status, outside = "notice", _surprising(judged)
    if outside:
        own = replace(_objection(case, status, outside), count=passed.count if passed else None)
        others = [finding for finding in others if finding.status != "notice"]
    elif others and others[0].column == case.rule.column:
        own = others.pop(0)
    elif others:
        return others
    else:
        own = (
            passed if passed and _is_borne_out(passed, judged) else _without_objection(case, judged)
        )
    readings = (*own.readings, *(one.reading for one in judged))
    return [replace(own, readings=readings), *others]
