"""Rules that read numbers off each profile, and hold them to the band of their own history."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import asin, asinh, exp, log, pi, sin, sinh, sqrt
from statistics import median
from typing import Any, Literal, cast

from sidecheck.checks import bands
from sidecheck.checks.check import Case, Check, Evidence, Fitted, Settings
from sidecheck.checks.history import Observation, day_number
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Dimension, Finding, Reading, words

Series = tuple[Sequence[Observation], list[float]]


class Limits(Settings):
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True)
class Scale:
    """Makes a number's ordinary variation about even, whatever its level."""

    forward: Callable[[float], float]
    back: Callable[[float], float]


LINEAR = Scale(lambda x: x, lambda y: y)
LOG = Scale(lambda x: log(max(x, 0.5)), lambda y: round(exp(min(y, 300))))
RATIO = Scale(lru_cache(2**14)(lambda x: log(max(x, 1e-12))), lambda y: exp(min(y, 300)))
ANGLE = Scale(
    lru_cache(2**14)(lambda x: asin(sqrt(min(x, 1)))), lambda y: sin(min(max(y, 0), pi / 2)) ** 2
)


def soft_log(unit: float) -> Scale:
    return Scale(lambda x: asinh(x / unit), lambda y: unit * sinh(min(max(y, -300), 300)))


@dataclass(frozen=True)
class Signal:
    name: str
    read: Callable[[Observation], float | None]
    says: str  # a clause, with {} for the value
    floor: float  # the smallest change that matters, on the scale
    scale: Scale = LINEAR
    unit: Literal["number", "share", "hours"] = "number"
    sides: Literal["both", "up", "down"] = "both"
    strict: bool = False  # if it has always been zero, it must stay so
    prior: float | None = None  # the band's half-width after one batch; by default twice the floor
    noise: float = 0  # sampling error on the scale, for one row
    # Scales the band: above 1 for what weather or people drive, whose tails are far heavier than
    # those of chance, and below 1 where `confirmed` asks for a second sign.
    caution: float = 1
    confirmed: Callable[[Reading, Profile], bool] = lambda reading, profile: True
    contextual: bool = False  # `read` looks beyond the one observation, so it cannot be remembered
    of_rows: bool = False  # it rests on all rows, not only on those with a value
    sliceable: bool = True  # a slice of a batch gives a comparable number
    suspects: Callable[[Reading], Measure | None] = lambda reading: None


def trait(column: str, name: str) -> Callable[[Observation], float | None]:
    def read(seen: Observation) -> float | None:
        summary = seen.profile.summaries.get(column)
        return summary.traits.get(name) if summary else None

    return read


def share_signal(
    name: str, read: Callable[[Observation], float | None], says: str, floor: float, **more: Any
) -> Signal:
    return Signal(name, read, says, floor, ANGLE, "share", noise=0.5, **more)


def trait_share(column: str, name: str, says: str, floor: float, **more: Any) -> Signal:
    def suspects(reading: Reading) -> Measure:
        return measure.trait(
            column, name, reading.high is not None and reading.value > reading.high
        )

    return share_signal(name, trait(column, name), says, floor, suspects=suspects, **more)


def expect(case: Case[Any], signal: Signal, series: Series, batch: Profile) -> tuple[float, float]:
    """The band for a batch, from the earlier readings in `series`."""
    key, (earlier, values) = case.rule.key, series
    changes = (
        [i for i, seen in enumerate(earlier) if i and key in seen.accepted]
        if key in case.digest.accepted
        else []
    )
    if signal.strict and case.setup.strict and not any(values[max(changes, default=0) :]):
        return 0, 0
    values = list(values if signal.scale is LINEAR else map(signal.scale.forward, values))
    for index in changes:
        # Carry the older variation over to the accepted level.
        jump = values[index] - median(values[max(0, index - 3) : index])
        values[:index] = [value + jump for value in values[:index]]
    times = case.digest.times if earlier is case.history else [seen.time for seen in earlier]
    prior = 2 * signal.floor if signal.prior is None else signal.prior
    floor = max(signal.floor, prior / len(values) ** 1.5) * bands.FLOOR[case.setup.sensitivity]
    cycles = bands.CYCLES.get(case.period.every, ())
    at = day_number(case.period.start)
    expected = bands.forecast(None if 0 in times else times, values, at, cycles, floor)
    usual_rows = median(seen.profile.rows for seen in earlier[-7:])
    rows, summary = batch.rows, None if signal.of_rows else batch.summaries.get(key[1] or "")
    noise = signal.noise / sqrt(
        max(min(summary.size if summary else rows, usual_rows * len(values)), 1)
    )
    caution = signal.caution
    if noise:  # a series that varies no more than sampling makes it needs no more caution
        caution = min(max(expected.deviation / noise - 0.5, 1), caution)
        caution *= sqrt(max(1, usual_rows / max(rows, 1)))
    caution *= 1 if case.setup.strict else 1.5
    alpha = bands.BUDGET[case.setup.sensitivity] / case.peers
    low, high = bands.band(expected, alpha, floor, noise, caution)
    return signal.scale.back(low), signal.scale.back(high)


def series_of(history: Iterable[Observation], signal: Signal) -> list[tuple[Observation, float]]:
    read, sliceable = signal.read, signal.sliceable
    return [
        (seen, value)
        for seen in history
        if (sliceable or not seen.is_slice) and (value := read(seen)) is not None
    ]


def _remembered(case: Case[Any], signal: Signal) -> Series:
    """Each observation keeps its readings, since every later batch asks for them again."""
    if signal.contextual or not signal.sliceable:
        pairs = series_of(case.past, signal)
        return [seen for seen, _ in pairs], [value for _, value in pairs]
    key = sys.intern(f"{case.rule.key}{signal.name}{signal.says}")
    try:
        values = [seen.readings[key] for seen in case.past]
    except KeyError:
        values = [o.readings[key] if key in o.readings else signal.read(o) for o in case.past]
        for seen, value in zip(case.past, values, strict=True):
            seen.readings[key] = value
    if None not in values:
        return case.past, cast(list[float], values)
    kept = [seen for seen, value in zip(case.past, values, strict=True) if value is not None]
    return kept, [value for value in values if value is not None]


def _complaint(signal: Signal, reading: Reading, fixed: bool) -> str:
    # Show enough digits to tell the value from the limit that it passed.
    for digits in range(2 if signal.unit != "number" else 4, 12):
        value, *ends = (
            x is not None and words.amount(x, signal.unit, digits)
            for x in (reading.value, reading.low, reading.high)
        )
        if value not in ends:
            break
    limits = words.between(reading.low, reading.high, signal.unit, digits)
    usual = f"{limits} is {'allowed' if fixed else 'expected'}"
    if signal.strict and reading.high == 0 and not fixed:
        usual = "that has never happened"
    return f"{signal.says.replace('{}', str(value), 1)}, where {usual}."


def judge_signals(case: Case[Any], profile: Profile, signals: Iterable[Signal]) -> Finding:
    """One finding for all of a rule's signals. Fixed limits, if set, hold the first signal only."""
    limits = case.settings if isinstance(case.settings, Limits) else None
    batch = Observation(case.period, profile)
    readings: list[Reading] = []
    faults: list[tuple[str, Measure | None]] = []
    for signal in signals:
        if (value := signal.read(batch)) is None:
            continue
        low: float | None
        high: float | None
        fixed = limits is not None and (limits.min, limits.max) != (None, None)
        if limits and fixed:
            low, high = limits.min, limits.max
        elif (series := _remembered(case, signal))[0]:
            low, high = expect(case, signal, series, profile)
            low = None if signal.sides == "up" else low
            high = None if signal.sides == "down" else high
        else:
            continue
        reading = Reading(signal.name, value, low, high, signal.unit)
        beyond = (low is not None and value < low) or (high is not None and value > high)
        if beyond and (fixed or signal.confirmed(reading, profile)):
            faults.append((_complaint(signal, reading, fixed), signal.suspects(reading)))
        elif beyond:
            reading = Reading(signal.name, value, unit=signal.unit)
        readings.append(reading)
        limits = None
    if not readings:
        return case.finding(
            "not checked", f"{case.rule.check} has nothing to compare with yet.", waiting=True
        )
    if not faults:
        names = words.listing((reading.name for reading in readings), most=3)
        return case.finding("passed", f"{names} as usual", readings=tuple(readings))
    text, suspects = faults[0]
    return case.finding("failed", text, readings=tuple(readings), suspects=suspects)


def seen_range(history: Iterable[Observation], signal: Signal) -> str:
    values = [value for _, value in series_of(history, signal)]
    return words.between(min(values), max(values), signal.unit) if values else ""


def banded(
    name: str,
    dimension: Dimension,
    about: str,
    signals: Callable[[Case[Limits]], Iterable[Signal]],
    why: Callable[[Evidence], str | None],
    **more: Any,
) -> Check[Limits]:
    """A column check made of signals. `why` is None for a column that it does not suit."""

    def fit(evidence: Evidence) -> Fitted[Limits]:
        return [] if (reason := why(evidence)) is None else [(Limits(), reason)]

    def judge(case: Case[Limits], profile: Profile) -> list[Finding]:
        return [judge_signals(case, profile, signals(case))]

    more.setdefault("scope", "column")
    more.setdefault("needs", lambda case: [measure.summary(case.column)])
    return Check(name, dimension, about, settings=Limits, judge=judge, fit=fit, learns=True, **more)
