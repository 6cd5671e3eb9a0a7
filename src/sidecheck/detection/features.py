"""The features that a band's width depends on: how much a series and its table have varied."""

import numpy as np

from sidecheck.detection import thresholds
from sidecheck.detection.forecast import quotient
from sidecheck.detection.history import Numbers
from sidecheck.detection.sample import Sample
from sidecheck.detection.score import Features
from sidecheck.detection.variation import Variation
from sidecheck.periods import Period

# These features allow for real events, such as the weather, so they never widen a defect's band.
OF_THE_WORLD = (
    *("column overdispersed", "table overdispersed", "others moved", "rows moved"),
    *("tails", "column tails", "table tails", "column volatile", "table volatile"),
)
_LEAST_NOISE = 0.02  # in the model's unit, for a series without sampling error
_MOVED = 3  # a series has moved if it is this many deviations from its forecast
_MUCH_CALMER = 0.5  # the errors of one kind of period, over those of all kinds
_LATELY = 7  # batches
_STRAY = 0.25  # a defect in at most this share of batches counts as occasional
# The score is fitted on tables within these limits, and is not trusted beyond them.
_DISPERSIONS, _SIZES, _SERIES, _BATCHES_SEEN = (0.05, 8), (1, 10_000), (50, 2_000), (1, 130)
_BURSTS = (1, 5)


def _mean_by(groups: Numbers, values: Numbers, counts: Numbers) -> Numbers:
    """For each series, the mean of the values in its group, weighted by `counts`."""
    return quotient(np.bincount(groups, values * counts), np.bincount(groups, counts))[groups]


def _noise(sample: Sample, past: Variation) -> Numbers:
    return np.asarray(np.maximum(past.noise, _LEAST_NOISE * sample.of_models("unit")))


def _of_dispersion(sample: Sample, past: Variation, columns: Numbers) -> dict[str, Numbers]:
    """Features of overdispersion: variation beyond what sampling error explains.

    A few readings of one series can look calm by luck, so its column and its table count too.
    """
    # Steady weekdays are not overdispersed just because Sundays swing.
    spread = past.spread * np.where(past.stretch < _MUCH_CALMER, past.stretch, 1)
    dispersion = np.log(np.clip(quotient(spread, _noise(sample, past), 1), *_DISPERSIONS))
    over, is_telling = np.maximum(dispersion, 0), 1.0 * ((past.spread > 0) & (past.noise > 0))
    trust = np.maximum(sample.readings - 1, 0) / (sample.readings + 2)
    return {
        # as in a panel, which is not a random sample
        "underdispersed": np.minimum(dispersion, 0) * trust,
        "column overdispersed": _mean_by(columns, np.minimum(over, 1), is_telling),
        "table overdispersed": _mean_by(0 * columns, np.minimum(over, 1), is_telling),
    }


def _of_bursts(sample: Sample, past: Variation, columns: Numbers) -> dict[str, Numbers]:
    """Features of heavy tails and recent volatility, where the spread understates the next error."""
    spread, is_telling = np.hypot(past.spread, _noise(sample, past)), 1.0 * (past.spread > 0)
    largest = quotient(np.abs(past.errors).max(axis=0), spread, 1)
    tails = np.log(np.clip(largest / _MOVED, *_BURSTS))
    latest = past.errors[-_LATELY - 1 : -1]
    lately = np.hypot(np.sqrt((latest**2).sum(axis=0) / _LATELY), _noise(sample, past))
    growth = np.log(np.clip(quotient(lately, spread, 1), *_BURSTS))
    return {
        "tails": tails,
        "column tails": _mean_by(columns, tails, is_telling),
        "table tails": _mean_by(0 * columns, tails, is_telling),
        "column volatile": _mean_by(columns, growth, is_telling),
        "table volatile": _mean_by(0 * columns, growth, is_telling),
    }


def _of_strays(sample: Sample, columns: Numbers) -> dict[str, Numbers]:
    """Features of occasional defects.

    In a table that has some, a first one of a new kind is less alarming.
    """
    readings, is_share = np.maximum(sample.readings, 1), sample.family == "share"
    times_seen = (sample.values > 0).sum(axis=0)
    has_come = is_share & (times_seen > 0)
    is_stray = has_come & (times_seen <= _STRAY * readings) & (sample.of_models("sides") == "up")
    batches_seen = np.nansum(sample.sizes[:-1], axis=0) / sample.sizes[-1]
    return {
        "rare": has_come * (1 - times_seen / readings),
        "proven": np.log(np.clip(batches_seen, *_BATCHES_SEEN) / 30),
        "signal strays": 1.0 * np.isin(sample.signals, sample.signals[is_stray]),
        "table strays": np.full(len(columns), np.log1p(is_stray.sum())),
    }


def _of_the_batch(sample: Sample, past: Variation, columns: Numbers) -> dict[str, Numbers]:
    """Features of the batch being judged.

    Real events move several columns at once, and the volume with them, while a fault moves several
    signals of one column. If rows are missing, a gap in the times or labels is stronger evidence.
    """
    values = sample.to_scale(np.array([question.value for question in sample.questions], float))
    deviation = np.maximum(past.spread * past.stretch, _noise(sample, past)) * past.shakiness
    deviations = quotient(values - past.centre, deviation)
    is_far, is_count = np.abs(deviations) > _MOVED, sample.family == "count"
    far_signals = np.bincount(columns, is_far)
    has_moved = far_signals > 0
    of_rows = deviations[is_count & (sample.signals == "rows")][:1].sum()
    return {
        "others moved": (has_moved.sum() - has_moved[columns]) / (len(has_moved) + 3),
        "column moved": np.minimum(far_signals[columns] - is_far, 3),
        "rows moved": np.clip(abs(of_rows) - 1, 0, 4) * ~is_count,
        "rows short": np.clip(-of_rows, 0, 5) * (sample.of_mix & (sample.of_models("knee") == 0)),
        "size": np.log(np.clip(sample.sizes[-1], *_SIZES) / 100),
        "many series": np.full(len(columns), np.log(np.clip(len(columns), *_SERIES) / 100)),
    }


def features(sample: Sample, past: Variation, period: Period) -> Features:
    """All features of a batch's series.

    A snapshot mostly repeats its rows, so a short history and holidays do not widen its bands.
    """
    names = [str(question.series.column) for question in sample.questions]
    columns, is_log = np.unique(names, return_inverse=True)[1], not sample.is_snapshot
    named = {
        "young": is_log / np.maximum(sample.readings, 1),
        # uncertainty in its spread
        "unsure": is_log / np.maximum(sample.readings, thresholds.FEW_READINGS),
        "holiday": 1.0 * sample.of_mix * (is_log and sample.calendar.is_near_closed(period)),
        **_of_dispersion(sample, past, columns),
        **_of_bursts(sample, past, columns),
        **_of_strays(sample, columns),
        **_of_the_batch(sample, past, columns),
    }
    for name in OF_THE_WORLD:
        named[name] = named[name] * ~sample.of_models("is_defect")
    records = np.stack([-past.errors.min(axis=0), past.errors.max(axis=0)])
    scale, unit = past.shakiness * past.stretch, sample.of_models("unit")
    return Features(past.spread * scale, records * scale, past.noise * past.shakiness, unit, named)
