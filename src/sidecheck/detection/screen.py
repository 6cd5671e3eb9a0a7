"""Find the few batches of a history that may lie outside their bands, for all batches at once.

A batch's bands need a forecast of every series, so judging each past batch costs the square of the
history. One forecast already gives the error of every past reading. The screen compares those
errors with bands that are much too narrow, and only the batches that stand out need a real verdict.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sidecheck.detection import score, thresholds
from sidecheck.detection.bands import TELLTALE, Outlook, kinds_at, outlook
from sidecheck.detection.forecast import quotient
from sidecheck.detection.history import Numbers
from sidecheck.detection.sample import Sample
from sidecheck.detection.variation import DEVIATION
from sidecheck.periods import Period

# A fault would raise these features itself, and so hide behind a wider band.
_LEFT_OUT = (
    *("tails", "column tails", "table tails", "column volatile", "table volatile"),
    *("others moved", "column moved", "rows moved", "rows short", "holiday"),
    *("signal strays", "table strays"),
)


def _of_others(values: Numbers) -> Numbers:
    """For each row, the sum over the earlier rows. An early row gets that over all other rows."""
    sums = np.cumsum(values, axis=0, dtype=float)
    sums[: thresholds.EARLY_BATCHES] = sums[-1]
    return np.asarray(sums - values)


def _is_unique(state: Numbers) -> Numbers:
    """The readings that are in a state which none of the others has been in."""
    return np.asarray(state & (_of_others(state) == 0))


def _on_a_calm_day(seen: Outlook) -> score.Features:
    """The features of each past reading's band, with a row for each batch in `spread`."""
    errors, is_known = np.abs(seen.past.errors[:-1]), ~np.isnan(seen.sample.values)
    calm = {name: np.zeros_like(seen.features.named[name]) for name in _LEFT_OUT}
    return replace(
        seen.features,
        spread=DEVIATION * quotient(_of_others(errors), _of_others(is_known)),
        records=np.zeros(1),
        noise=seen.past.noise,
        named={**seen.features.named, **calm},
    )


def stands_out(sample: Sample, period: Period, width: float) -> Numbers:
    """A mask of the past readings that may lie outside their bands. `period` follows the history."""
    seen = outlook(sample, period)
    features, errors, values = _on_a_calm_day(seen), seen.past.errors[:-1], sample.values
    is_share, kinds = sample.family == "share", sample.of_models("kind")
    floors = sample.of_models("floor").astype(float)

    def is_far(kinds: Sequence[str], floors: Numbers = floors, is_first: bool = False) -> Numbers:
        widths = score.widths(features, kinds, np.full(len(kinds), is_first), floors)
        return np.asarray(np.abs(errors) > widths * width * thresholds.SCREEN)

    is_low = (errors < 0) & is_far(seen.kinds_below) | _is_unique(values < 0)
    is_high = (errors > 0) & is_far(seen.kinds)
    # A share that leaves 0 or 1 for the first time has a band of its own, as has one that gets there.
    is_news = is_far([f"first {kind}" for kind in kinds], is_first=True) | (kinds == TELLTALE)
    is_high |= is_share & is_news & _is_unique(values > 0)
    is_low |= is_share & is_news & _is_unique(values < 1)
    unset = np.full(len(kinds), np.nan)
    is_low |= is_share & (values == 0) & is_far(kinds_at("gone", sample), unset)
    is_high |= is_share & (values == 1) & is_far(kinds_at("full", sample), unset)
    # A shortage of rows narrows the bands of times and labels.
    is_volume = (sample.family == "count") & (sample.signals == "rows")
    is_low |= is_volume & (errors < -thresholds.SHORT * features.spread)
    sides = sample.of_models("sides")
    return np.asarray(is_low & (sides != "up") | is_high & (sides != "down"))
