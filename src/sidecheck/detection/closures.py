"""Whether a period may be empty, and whether its kind has been seen at all."""

from collections.abc import Collection, Mapping

import numpy as np

from sidecheck.detection import cycles, thresholds
from sidecheck.periods import Calendar, Period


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
    kinds, sizes = cycles.kinds([*counts, period]), np.array(list(counts.values()))
    alike = sizes[kinds[:-1] == kinds[-1]][-thresholds.ENOUGH_BATCHES :]
    if len(alike) and np.median(alike) < thresholds.SURE_ROWS:
        return True
    own = [when for when, kind in zip(counts, kinds, strict=False) if kind == kinds[-1]]
    if any(when in accepted and not counts[when] for when in own):
        return True
    # Of the kinds that are open, some tables leave one period in a few empty.
    is_open = np.array([np.median(sizes[kinds[:-1] == kind]) > 0 for kind in kinds[:-1]])
    outages = int((sizes[is_open] == 0).sum())
    is_sporadic = outages >= max(thresholds.OUTAGES, thresholds.SPORADIC * is_open.sum())
    return is_sporadic or not is_open.any()
