"""The band in which each reading is expected.

A reading fails when it is both surprising for its series and large enough to matter. All of a
batch's series are worked out together, so the table's own errors show how heavy its tails are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from sidecheck.detection import cycles, thresholds
from sidecheck.detection.forecast import Timeline, by_slot, forecast, quotient
from sidecheck.detection.history import History, Numbers, Series
from sidecheck.detection.models import Model
from sidecheck.detection.thresholds import Sensitivity
from sidecheck.periods import DAYS, Calendar, Period


class Question(NamedTuple):
    series: Series
    size: float  # the rows that the reading rests on
    model: Model


class Band(NamedTuple):
    """Beyond `low` or `high` a reading fails. Beyond the usual ones it is only surprising."""

    low: float
    high: float
    usual_low: float
    usual_high: float
    never_seen: bool  # a share that has always been 0


@dataclass(frozen=True)
class _Scales:
    """Make each series' ordinary variation about even, whatever its level."""

    is_share: Numbers
    knees: Numbers

    def forward(self, values: Numbers) -> Numbers:
        angles = np.arcsin(np.sqrt(np.clip(values, 0, 1)))
        logs = np.arcsinh(values / np.where(self.knees, self.knees, 1))
        return np.where(self.is_share, angles, np.where(self.knees, logs, values))

    def back(self, values: Numbers) -> Numbers:
        shares = np.sin(np.clip(values, 0, np.pi / 2)) ** 2
        sizes = self.knees * np.sinh(np.clip(values, -300, 300))
        return np.where(self.is_share, shares, np.where(self.knees, sizes, values))


def _median(values: Numbers) -> Numbers:
    """Of each column, without its NaNs. NumPy's own is many times slower."""
    middle = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0) // 2
    return np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)[0]


def _past(
    history: History, questions: Sequence[Question], calendar: Calendar
) -> tuple[Numbers, ...]:
    """The values that each series may learn from, their sizes, and where a change was accepted."""
    blank = np.full((len(history), 1), np.nan)
    learned, sizes = (np.hstack([part, blank]) for part in (history.learned, history.sizes))
    own = [history.index.get(question.series, -1) for question in questions]
    siblings = [history.index.get(q.model.zero_with or q.series, -1) for q in questions]
    is_zero = np.isnan(sizes[:, own]) & ~np.isnan(learned[:, siblings])
    values = np.where(is_zero, 0, learned[:, own])
    sizes = np.where(is_zero, sizes[:, siblings], sizes[:, own])
    closed = [bool(e.period) and calendar.closed_share(e.period) == 1 for e in history.entries if e]  # type: ignore[arg-type]
    values[np.ix_(closed, [question.model.of_mix for question in questions])] = np.nan
    is_count = np.array([question.model.family == "count" for question in questions])
    values[is_count & (values == 0)] = np.nan  # an empty period is a case of its own
    accepted = np.hstack([history.accepted, np.zeros_like(blank, dtype=bool)])
    return values, sizes, accepted[:, own] | accepted[:, siblings]


def _carried_over(scaled: Numbers, accepted: Numbers, models: Sequence[Model]) -> Numbers:
    """Move a series' older readings to the level that was accepted, so that it keeps its width."""
    scaled = scaled.copy()
    for row, column in zip(*np.nonzero(accepted & ~np.isnan(scaled)), strict=True):
        older, now, model = scaled[:row, column], scaled[row, column], models[column]
        known = older[~np.isnan(older)][-thresholds.RECENT :]
        if not len(known) or known.min() <= now <= known.max():
            continue
        before = np.median(known[-thresholds.ENOUGH_BATCHES :])
        is_linear = model.family == "level" and not model.knee
        if is_linear and before * now > 0 and abs(np.log(now / before)) > thresholds.NEW_UNIT:
            older *= now / before
        else:
            older += now - before
    return scaled


def _timeline(history: History, period: Period) -> Timeline | None:
    periods = [entry.period for entry in history.batches if entry.period]
    if len(periods) < len(history) or periods[-1] > period:
        return None
    periods.append(period)
    step = timedelta(days=DAYS[period.every])
    return Timeline(
        np.array([(when.start - period.start) / step for when in periods]),
        cycles.slots(periods),
        cycles.length(period.every),
        np.log([when.days for when in periods]),
    )


def _kind_factor(history: History, period: Period, errors: Numbers, known: Numbers) -> Numbers:
    """How much more this kind of period varies than the others. One never seen may hold anything."""
    kinds = cycles.kinds([*(entry.period or period for entry in history.entries), period])
    sums, seen = (by_slot(part, kinds)[-1] for part in (errors, known))
    overall = quotient(errors.sum(axis=0), known.sum(axis=0))
    own = (sums + thresholds.PRIOR_READINGS * overall) / (seen + thresholds.PRIOR_READINGS)
    return np.maximum(quotient(own, overall, 1), thresholds.CALMEST_KIND)


def _is_unknown_kind(history: History, period: Period, known: Numbers) -> Numbers:
    """A Sunday, say, where two weeks or more have had hardly any."""
    kinds = cycles.kinds([*(entry.period or period for entry in history.entries), period])
    spanned = (period.start - history.entries[0].start) / timedelta(weeks=1)
    return (spanned >= 2) & (by_slot(known, kinds)[-1] < 2)


def _tails(errors: Numbers, known: Numbers, noise: Numbers, floors: Numbers) -> float:
    """The largest standardised error that an ordinary batch of this table has."""
    others = quotient(errors.sum(axis=0) - errors, known.sum(axis=0) - known) * 1.25
    spread = np.maximum(np.maximum(others, noise), floors / thresholds.SURPRISE)
    largest = quotient(errors, spread).max(axis=1, initial=0)
    return float(np.quantile(largest[:-1], thresholds.ORDINARY_BATCH))


def expect(
    history: History,
    questions: Sequence[Question],
    period: Period,
    calendar: Calendar,
    sensitivity: Sensitivity = "normal",
) -> list[Band | None]:
    """A band for each question, or None where its series has no past."""
    if not len(history) or not questions:
        return [None] * len(questions)
    models = [question.model for question in questions]
    family = np.array([model.family for model in models])
    floors, noises, knees = np.array([(m.floor, m.noise, m.knee) for m in models]).T
    of_mix = np.array([model.of_mix for model in models])
    scales = _Scales(family == "share", knees)

    values, sizes, accepted = _past(history, questions, calendar)
    scaled = _carried_over(scales.forward(values), accepted, models)
    scaled = np.vstack([scaled, np.full(len(questions), np.nan)])
    sizes = np.vstack([np.where(np.isnan(values), np.nan, sizes), [q.size for q in questions]])
    sizes = np.maximum(sizes, 1)
    known = 1.0 - np.isnan(scaled)
    readings = known.sum(axis=0)
    usual_size = np.nan_to_num(_median(sizes[:-1]), nan=1)
    # A reading that rests on fewer rows than usual varies more. A count is its own size.
    shaky = np.where(
        family == "count", 1, np.sqrt((1 + usual_size / np.nan_to_num(sizes, nan=1)) / 2)
    )
    origin = np.nan_to_num(_median(scaled))  # sums lose no digits where a level is far from 0
    centred = np.nan_to_num(scaled - origin)

    timeline = _timeline(history, period)
    expected = forecast(centred, known / shaky**2, timeline)
    errors = (centred - expected.predicted) / shaky * known * (readings > 1)
    centre = expected.predicted[-1] + origin
    noise = noises / np.sqrt(
        np.where(family == "count", np.sinh(np.clip(centre, 1, 40)), usual_size)
    )
    spread = 1.25 * quotient(np.abs(errors).sum(axis=0), readings)
    # What weather or people drive, beyond chance, has far heavier tails than chance has.
    beyond_chance = np.clip(quotient(spread, noise, 2) - 1, 0, 1)
    if timeline:
        spread *= _kind_factor(history, period, np.abs(errors), known) * expected.stretch

    surprise = thresholds.SURPRISE * (1 + thresholds.HEAVY_TAILS * beyond_chance)
    for name in set(family):
        own = family == name
        tails = _tails(np.abs(errors[:, own]), known[:, own], noise[own], floors[own])
        surprise[own] = np.maximum(surprise[own], thresholds.BEYOND_TAILS * tails)
    surprise *= 1 + thresholds.FEW_READINGS / np.maximum(readings, thresholds.FEW_READINGS)
    width = surprise * np.maximum(spread, noise)
    reach = thresholds.BEYOND_RECORD * np.stack([-errors.min(axis=0), errors.max(axis=0)])
    usual = np.maximum(width, reach) * shaky[-1] * thresholds.WIDTH[sensitivity]

    floors = floors * thresholds.WIDTH[sensitivity]
    priors = np.array([thresholds.FIRST_WIDTH[model.family] for model in models])
    first = np.where(family == "level", priors * floors, priors) / np.maximum(readings, 1) ** 1.5
    usual = np.maximum(
        usual, first * (beyond_chance > 0) + first * (readings < 3) * (beyond_chance == 0)
    )
    if calendar.is_near_closed(period):
        usual = np.where(of_mix, usual * thresholds.NEAR_HOLIDAY, usual)
        floors = np.where(of_mix, floors + thresholds.NEAR_HOLIDAY_FLOOR, floors)
    widths = np.maximum(usual, floors)
    ends = scales.back(centre + np.vstack([-widths[0], widths[1], -usual[0], usual[1]]))

    lowest, highest = (
        np.nan_to_num(f.reduce(scales.back(scaled), axis=0)) for f in (np.fmin, np.fmax)
    )
    never_seen = _mind_the_ends(ends, lowest, highest, sizes[-1], readings, models, sensitivity)
    is_excused = of_mix & (calendar.closed_share(period) == 1)
    if timeline:
        is_excused |= of_mix & _is_unknown_kind(history, period, known)
    ends[::2, is_excused | np.array([model.sides == "up" for model in models])] = -np.inf
    ends[1::2, is_excused | np.array([model.sides == "down" for model in models])] = np.inf
    return [
        Band(*own, bool(never)) if count else None
        for own, never, count in zip(ends.T.tolist(), never_seen, readings, strict=True)
    ]


def _mind_the_ends(
    ends: Numbers,
    lowest: Numbers,
    highest: Numbers,
    sizes: Numbers,
    readings: Numbers,
    models: Sequence[Model],
    sensitivity: Sensitivity,
) -> Numbers:
    """Where a share has always been 0 or 1, the shape of the fault says how many rows it takes."""
    is_share = np.array([model.family == "share" for model in models])
    rows, shares = np.array([model.rarity for model in models]).T
    allowed = np.maximum((rows - 0.5) / sizes, shares * thresholds.WIDTH[sensitivity])
    never, always = is_share & (highest < 1e-12), is_share & (lowest > 1 - 1e-12)
    ends[:, never] = np.stack([0 * allowed, allowed, 0 * allowed, 0 * allowed])[:, never]
    ends[:, always] = 1 - np.stack([allowed, 0 * allowed, 0 * allowed, 0 * allowed])[:, always]
    # What every batch has had plenty of does not vanish by chance.
    is_regular = (
        is_share & (lowest * sizes >= thresholds.SURE_ROWS) & (readings >= thresholds.REGULAR)
    )
    ends[0] = np.where(is_regular, np.maximum(ends[0], 0.5 / sizes), ends[0])
    # A number that has always been well above zero is not expected below it.
    is_positive = lowest > (highest - lowest) / thresholds.WELL_ABOVE_ZERO
    ends[::2] = np.where(is_positive, np.maximum(ends[::2], 0), ends[::2])
    return never
