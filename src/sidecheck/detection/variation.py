"""Each series' forecast for the next reading, and the size of its past forecast errors."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from sidecheck.detection import cycles, thresholds
from sidecheck.detection.forecast import Timeline, by_slot, forecast, quotient
from sidecheck.detection.history import History, Numbers
from sidecheck.detection.sample import Sample, median
from sidecheck.periods import DAYS, Period

DEVIATION = 1.25  # a normal distribution's standard deviation over its mean absolute error
_WILD = 2  # a kind of period that varies this many times more than others is down-weighted


@dataclass(frozen=True)
class Variation:
    """Forecasts and their errors. Each array has a column for each series, on that series' scale."""

    centre: Numbers
    errors: Numbers  # scaled to a batch of the usual size and kind; 0 without a reading
    spread: Numbers  # the errors' standard deviation
    noise: Numbers  # the part of the spread that sampling would explain
    shakiness: Numbers  # a factor on the error for this batch's size
    stretch: Numbers  # a factor for its kind of period, and for a gap before it
    is_unknown_kind: Numbers  # the series has hardly any readings in this kind of period
    is_new_kind: bool  # the whole table has hardly any batches of this kind


def _timeline(history: History, period: Period) -> Timeline | None:
    periods = [entry.period for entry in history.batches if entry.period]
    if len(periods) < len(history) or periods[-1] > period:
        return None
    periods.append(period)
    step = timedelta(days=DAYS[period.every])
    return Timeline(
        np.array([(when.start - period.start) / step for when in periods]),
        cycles.slots(periods),
        cycles.kinds(periods),
        cycles.length(period.every),
        np.log([when.days for when in periods]),
    )


def _by_kind(errors: Numbers, known: Numbers, timeline: Timeline, is_volume: Numbers) -> Numbers:
    """For each row, the size of its kind of period's errors relative to those of all kinds.

    A few readings of one kind may be calm by luck, so each is shrunk towards the others. For a
    volume, one very noisy kind, such as Sundays, is capped first.
    """
    sums, seen = by_slot(np.abs(errors), timeline.kinds), by_slot(known, timeline.kinds)
    overall = quotient(np.abs(errors).sum(axis=0), known.sum(axis=0))
    prior, own = overall.copy(), quotient(sums[:, is_volume], seen[:, is_volume], np.nan)
    if own.size:
        tamed = np.fmin(own, _WILD * median(own)) * known[:, is_volume]
        prior[is_volume] = quotient(tamed.sum(axis=0), known[:, is_volume].sum(axis=0))
    weight = thresholds.PRIOR_READINGS
    factors = quotient((sums + weight * prior) / (seen + weight), overall, 1)
    return np.maximum(factors, np.where(is_volume, 0.05, thresholds.CALMEST_KIND))


def _noise(sample: Sample, centre: Numbers, usual_size: Numbers) -> Numbers:
    """Each series' sampling error. A count has Poisson noise, but a snapshot's has only a row or two."""
    is_count = sample.family == "count"
    size = np.where(is_count, np.sinh(np.clip(centre, 1, 40)), usual_size)
    return np.asarray(
        sample.of_models("noise") / size ** (0.5 + 0.5 * is_count * sample.is_snapshot)
    )


def variation(sample: Sample, period: Period) -> Variation:
    known, usual_size = 1.0 - np.isnan(sample.scaled), median(sample.sizes[:-1], otherwise=1)
    shakiness = np.sqrt((1 + usual_size / np.nan_to_num(sample.sizes, nan=1)) / 2)
    origin = median(sample.scaled)  # centring keeps sums precise when a level is far from 0
    centred, timeline = np.nan_to_num(sample.scaled - origin), _timeline(sample.history, period)
    weights, counted = known / shakiness**2, known * (sample.readings > 1) / shakiness
    predicted, stretch = forecast(centred, weights, timeline)
    errors = (centred - predicted) * counted

    is_unknown_kind, is_new_kind = np.zeros(len(origin), dtype=bool), False
    if timeline:
        is_volume = sample.of_mix & (sample.family != "share")
        factors = _by_kind(errors, known, timeline, is_volume)
        wild = is_volume & (factors.max(axis=0) > _WILD * factors.min(axis=0))
        if wild.any():
            again = weights[:, wild] / factors[:, wild] ** 2
            predicted[:, wild], stretch[wild] = forecast(centred[:, wild], again, timeline)
            errors = (centred - predicted) * counted
            factors = _by_kind(errors, known, timeline, is_volume)
        errors, stretch = errors / np.where(is_volume, factors, 1), stretch * factors[-1]
        seen = known[timeline.kinds == timeline.kinds[-1]].sum(axis=0)
        is_unknown_kind = (seen < 2) & (-timeline.times[0] * DAYS[period.every] >= 14)
        # otherwise an ongoing fault would pass, and be learned
        is_unknown_kind &= ~sample.has_just_failed
        is_new_kind = (timeline.kinds[sample.history.with_rows] == timeline.kinds[-1]).sum() < 2
    centre = predicted[-1] + origin
    spread = DEVIATION * quotient(np.abs(errors).sum(axis=0), sample.readings)
    noise = _noise(sample, centre, usual_size)
    return Variation(
        centre, errors, spread, noise, shakiness[-1], stretch, is_unknown_kind, is_new_kind
    )
