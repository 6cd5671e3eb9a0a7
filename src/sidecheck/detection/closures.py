"""Whether a period may be empty, and whether its kind has been seen at all."""

from collections.abc import Collection, Mapping

import numpy as np

from sidecheck.detection import cycles, thresholds
from sidecheck.periods import Calendar, Period


def _silences(counts: Mapping[Period, float]) -> list[list[Period]]:
    """Each run of empty periods. The last is the one that still goes on, and may have none."""
    runs: list[list[Period]] = [[]]
    for period, count in counts.items():
        if not count:
            runs[-1].append(period)
        elif runs[-1]:
            runs.append([])
    return runs


def without_outages(
    counts: Mapping[Period, float], failed: Collection[Period | None]
) -> dict[Period, float]:
    """A long silence that failed, and is over, must not excuse the next."""
    outages: set[Period] = set()
    for run in _silences(counts)[:-1]:
        own = [period for period in run if period in failed]
        if own and (own[-1].start - own[0].start).days >= thresholds.LONG_WEEKEND:
            outages.update(run)
    return {period: count for period, count in counts.items() if period not in outages}


def may_be_empty(
    counts: Mapping[Period, float],
    accepted: Collection[Period | None],
    period: Period,
    calendar: Calendar,
) -> bool:
    """`counts` holds the earlier periods, oldest first. One outage closes nothing."""
    if calendar.closed_share(period) == 1:
        return True
    counts = {when: n for when, n in counts.items() if calendar.closed_share(when) < 1}
    if not counts:
        return False
    *ended, ongoing = _silences(counts)
    if any(counts.values()) and set(ongoing).isdisjoint(accepted):  # so it is no habit
        if len(ongoing) > thresholds.LONGEST_SILENCE * max(map(len, ended), default=0):
            return False
        counts = dict(list(counts.items())[: len(counts) - len(ongoing)])
    kinds, sizes = cycles.kinds([*counts, period]), np.array(list(counts.values()))
    alike = sizes[kinds[:-1] == kinds[-1]][-thresholds.ENOUGH_BATCHES :]
    if len(alike) and np.median(alike) < thresholds.SURE_ROWS:
        return True
    own = [when for when, kind in zip(counts, kinds, strict=False) if kind == kinds[-1]]
    if any(when in accepted and not counts[when] for when in own):
        return True
    # Of the kinds that are open, some tables leave one period in a few empty.
    is_open = np.array([np.median(sizes[kinds[:-1] == kind]) > 0 for kind in kinds[:-1]])
    outages = int((np.diff(1 * (sizes[is_open] == 0), prepend=0) > 0).sum())
    is_sporadic = outages >= max(thresholds.OUTAGES, thresholds.SPORADIC * is_open.sum())
    return is_sporadic or not is_open.any()
