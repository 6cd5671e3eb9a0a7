"""The band in which each reading is expected.

All of a batch's series are worked out together, so that a table that varies a lot as a whole gets
wider bands.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sidecheck.detection import score, thresholds
from sidecheck.detection.features import OF_THE_WORLD, features
from sidecheck.detection.history import History, Numbers
from sidecheck.detection.sample import Sample
from sidecheck.detection.thresholds import Sensitivity
from sidecheck.detection.variation import Variation, variation
from sidecheck.periods import Period

TELLTALE = "telltale"  # the kind of defect that never occurs naturally, so that a single row fails
_LOW, _HIGH = slice(0, None, 2), slice(1, None, 2)  # positions among a band's four ends


class Band(NamedTuple):
    """A reading outside `low` to `high` fails. Outside the usual range, it only gives a notice."""

    low: float
    high: float
    usual_low: float
    usual_high: float
    centre: float
    never_seen: bool  # a share that has always been 0


class Outlook(NamedTuple):
    """Everything that a batch's bands are computed from, except the fitted parameters."""

    sample: Sample
    period: Period
    past: Variation
    features: score.Features
    kinds: list[str]
    kinds_below: list[str]  # counts have separate parameters for their lower end
    is_first: Numbers  # a share that has always been 0, or always 1
    is_excused: Numbers
    is_busy: Numbers  # on a peak day, anything is excused except too few rows
    is_young: Numbers  # the series has not seen this kind of period, though its table has


def outlook(sample: Sample, period: Period) -> Outlook:
    past = variation(sample, period)
    lowest, highest = sample.ends
    is_first = (sample.family == "share") & ((highest == 0) | (lowest == 1))
    own = sample.of_models("kind").tolist()
    kinds = [f"first {kind}" if first else kind for kind, first in zip(own, is_first, strict=True)]
    below = [
        f"{kind} down" if family == "count" else kind
        for kind, family in zip(kinds, sample.family, strict=True)
    ]
    is_young = past.is_unknown_kind & (sample.of_models("knee") > 0) & (not past.is_new_kind)
    is_special = (past.is_unknown_kind & ~is_young) | (sample.calendar.closed_share(period) == 1)
    # A panel has the same number of rows every day, even on a holiday.
    is_panel = (sample.family == "count") & (lowest == highest)
    is_panel &= sample.readings >= thresholds.RECENT // 2
    may_vary = sample.of_mix & ~is_panel & (not sample.is_snapshot)
    # One-sided signals here measure hours without rows, which a peak does not explain.
    is_busy = may_vary & (sample.of_models("sides") != "up") & sample.calendar.is_peak(period)
    is_excused = may_vary & is_special
    found = features(sample, past, period)
    # A count that is far steadier than chance allows is held as tightly above as below.
    is_fixed = found.named["underdispersed"] < thresholds.FIXED_COUNT
    kinds = np.where(is_fixed, below, kinds).tolist()
    return Outlook(
        sample,
        period,
        past,
        found,
        kinds,
        below,
        is_first,
        is_excused,
        is_busy,
        is_young & sample.of_mix,
    )


def _is_a_new_weekday(history: History, period: Period) -> bool:
    """In a table's first two weeks, whether no batch has shown what this weekday is like."""
    weekdays = {entry.start.weekday() for entry in history.batches if entry.period}
    is_short = period.every == "day" and len(history.batches) < thresholds.RECENT // 2
    return is_short and period.start.weekday() not in weekdays


def _widths(seen: Outlook) -> Numbers:
    """The band's width below and above each centre."""
    sample = seen.sample
    floors = sample.of_models("floor").astype(float)
    below, _ = score.widths(seen.features, seen.kinds_below, seen.is_first, floors)
    _, above = score.widths(seen.features, seen.kinds, seen.is_first, floors)
    widths = np.stack([below, above])
    widths[:, seen.is_young] += thresholds.UNKNOWN_KIND
    if sample.is_snapshot:  # a snapshot may be growing, at a pace not yet known
        is_growing = (sample.family == "count") & (
            sample.readings < thresholds.READINGS_FOR_A_TREND
        )
        widths[1, is_growing] = np.maximum(widths[1, is_growing], thresholds.FIRST_GROWTH)
    elif _is_a_new_weekday(sample.history, seen.period):
        is_volume = sample.of_mix & (sample.of_models("knee") > 0)
        widths[:, is_volume] = np.maximum(widths[:, is_volume], thresholds.NEW_WEEKDAY)
    widths[:, seen.is_first & (sample.of_models("kind") == TELLTALE)] = 0
    return widths


def kinds_at(limit: str, sample: Sample) -> list[str]:
    """The parameter kinds for a share that falls to 0 ("gone") or rises to 1 ("full").

    Few kinds ever reach 1, so those share their parameters.
    """
    kinds = sample.of_models("kind").tolist()
    if limit == "full":
        return ["full commonest" if kind == "commonest" else "full share" for kind in kinds]
    always_there = sample.ends[0] > 0
    return [
        "gone regular label" if kind == "label" and is_regular else f"gone {kind}"
        for kind, is_regular in zip(kinds, always_there, strict=True)
    ]


def _out_of_reach(seen: Outlook, width: float) -> tuple[Numbers, Numbers]:
    """Which shares must not fall to 0, and which must not rise to 1.

    Real events may move a share a long way, but only a fault takes it all the way.
    """
    sample, centre = seen.sample, seen.past.centre
    is_first, floors = np.zeros(len(centre), bool), np.full(len(centre), np.nan)
    named = {**seen.features.named, **dict.fromkeys(OF_THE_WORLD, np.zeros(len(centre)))}
    found = replace(seen.features, named=named)
    below, _ = score.widths(found, kinds_at("gone", sample), is_first, floors) * width
    _, above = score.widths(found, kinds_at("full", sample), is_first, floors) * width
    is_share = sample.family == "share"
    return is_share & (centre > below), is_share & (centre + above < np.pi / 2)


def _is_positive(sample: Sample, past: Variation) -> Numbers:
    """Which series' bands stop at 0: those that vary by a factor, or have stayed far above 0."""
    lowest, highest = sample.ends
    by_luck = thresholds.SURPRISE / np.sqrt(np.maximum(sample.readings, 1))
    is_far = past.centre > past.noise * np.maximum(thresholds.WELL_ABOVE_ZERO, by_luck)
    is_far &= lowest > (highest - lowest) / thresholds.WELL_ABOVE_ZERO
    return np.asarray(is_far | ((lowest > 0) & np.isin(sample.family, ("count", "ratio"))))


def bands_of(seen: Outlook, sensitivity: Sensitivity = "normal") -> list[Band | None]:
    """A band for each question, or None where its series has no past."""
    sample, width = seen.sample, thresholds.WIDTH[sensitivity]
    below, above = _widths(seen) * width
    # a first occurrence is always at least a notice
    usual = np.where(seen.is_first, 0, score.parameters().notice)
    ends = sample.unscaled(
        seen.past.centre + np.stack([-below, above, -usual * below, usual * above])
    )

    cannot_vanish, cannot_fill = _out_of_reach(seen, width)
    half_a_row, is_positive = 0.5 / sample.sizes[-1], _is_positive(sample, seen.past)
    ends[_LOW, is_positive] = np.maximum(ends[_LOW], 0)[:, is_positive]
    ends[_LOW, cannot_vanish] = np.maximum(ends[_LOW], half_a_row)[:, cannot_vanish]
    ends[_HIGH, cannot_fill] = np.minimum(ends[_HIGH], 1 - half_a_row)[:, cannot_fill]
    sides = sample.of_models("sides")
    ends[_LOW, seen.is_excused | (sides == "up")] = -np.inf
    ends[_LOW, seen.is_busy & (sample.family != "count")] = -np.inf
    ends[_HIGH, seen.is_excused | seen.is_busy | (sides == "down")] = np.inf
    is_count = sample.family == "count"  # counts get whole-number limits
    ends[_LOW, is_count], ends[_HIGH, is_count] = (
        np.ceil(ends[_LOW, is_count]),
        np.floor(ends[_HIGH, is_count]),
    )
    never_seen = seen.is_first & (sample.ends[1] == 0)
    centres = sample.unscaled(seen.past.centre)
    centres[is_count] = centres[is_count].round()
    bands = map(Band, *ends.tolist(), centres.tolist(), never_seen.tolist())
    return [
        band if readings else None for band, readings in zip(bands, sample.readings, strict=True)
    ]
