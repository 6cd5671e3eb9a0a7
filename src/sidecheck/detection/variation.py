"""What the past says of each series: where its next reading should lie, and how it has strayed."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from sidecheck.detection import cycles, thresholds
from sidecheck.detection.forecast import Timeline, by_slot, forecast, quotient
from sidecheck.detection.history import History, Numbers
from sidecheck.detection.sample import Sample, median
from sidecheck.periods import DAYS, Period

_DEVIATION = 1.25  # a bell curve's standard deviation, in mean absolute errors
_WILD = 2  # a kind of period that strays this many times the others is left out of their level


@dataclass(frozen=True)
class Variation:
    """Each array has a column for each series, on its scale. Errors are those of its forecasts."""

    centre: Numbers
    errors: Numbers  # for a batch of the usual size and kind; 0 where there is no reading
    spread: Numbers  # their deviation
    noise: Numbers  # the part of it that sampling would explain
    shakiness: Numbers  # how much more the batch in hand varies, for its size
    stretch: Numbers  # and for its kind of period, or for a gap before it
    is_unknown_kind: Numbers  # it has hardly been read in this kind of period
    is_new_kind: bool  # and nor has the table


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
    """For each row, how far its kind of period strays, in relation to all kinds.

    A few readings of one kind may be calm by luck, so the others have a say. For a volume, one wild
    kind, such as Sundays, has none.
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
    """A count is its own size. That of a snapshot is no matter of chance, but for a row or two."""
    is_count = sample.family == "count"
    size = np.where(is_count, np.sinh(np.clip(centre, 1, 40)), usual_size)
    return np.asarray(
        sample.of_models("noise") / size ** (0.5 + 0.5 * is_count * sample.is_snapshot)
    )


def variation(sample: Sample, period: Period) -> Variation:
    known, usual_size = 1.0 - np.isnan(sample.scaled), median(sample.sizes[:-1], otherwise=1)
    shakiness = np.sqrt((1 + usual_size / np.nan_to_num(sample.sizes, nan=1)) / 2)
    origin = median(sample.scaled)  # so that sums lose no digits where a level is far from 0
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
        is_unknown_kind &= ~sample.has_just_failed  # or the fault would pass, and be learned
        is_new_kind = (timeline.kinds[sample.history.with_rows] == timeline.kinds[-1]).sum() < 2
    centre = predicted[-1] + origin
    spread = _DEVIATION * quotient(np.abs(errors).sum(axis=0), sample.readings)
    noise = _noise(sample, centre, usual_size)
    return Variation(
        centre, errors, spread, noise, shakiness[-1], stretch, is_unknown_kind, is_new_kind
    )
