"""Cut one log of events into periods."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import median, median_low

from sidecheck import periods
from sidecheck.detection import thresholds
from sidecheck.detection.history import memory
from sidecheck.engines import Table, locations
from sidecheck.errors import SidecheckError
from sidecheck.periods import DAYS, Every, Period, Schedule

_LONGEST_GAP = 120  # periods
_STRAY = 0.05  # below this share of a usual period's rows, or of the longest run, dates are strays
_PLENTY, _FEW = 20, 5  # rows in a period
_MOSTLY_FILLED = 0.6  # the share of periods with rows, which leaves room for weekends and holidays

TimeSpan = tuple[datetime, datetime, int]  # a first time, a last time, and rows


def _without_strays(spans: Sequence[TimeSpan], every: Every) -> list[TimeSpan]:
    """Drop a few wrong dates long before or after the rest, so that they do not stretch the history."""

    def gap(earlier: TimeSpan, later: TimeSpan) -> float:
        return (later[0] - earlier[1]) / timedelta(days=DAYS[every])

    runs = [[spans[0]]]
    for span in spans[1:]:
        if gap(runs[-1][-1], span) > max(_LONGEST_GAP, len(spans)):
            runs.append([])
        runs[-1].append(span)
    longest = max(reversed(runs), key=len)
    least = max(2, _STRAY * len(longest))
    run = next((run for run in reversed(runs) if len(run) >= least), longest)
    few = _STRAY * median(rows for _, _, rows in run)
    while len(run) > 1 and run[-1][2] < few and gap(run[-2], run[-1]) > 1:
        run.pop()
    while len(run) > 1 and run[0][2] < few and gap(run[0], run[1]) > 1:
        run.pop(0)
    return run


def _spans(table: Table, column: str, every: Every, until: Period | None) -> list[TimeSpan]:
    spans = locations.time_spans(table, column, every, 2 * thresholds.LASTING_BATCHES, until)
    if not spans:
        raise SidecheckError(
            f'The time column "{column}" has no values{f" by {until}" * bool(until)}.'
        )
    return spans


def cadence_of(table: Table, column: str, until: Period | None = None) -> Every:
    """Choose a log's period: a day, or a week or a month if days would hold too few rows."""
    days = _spans(table, column, "day", until)[-memory() :]
    by_gaps = periods.cadence([periods.containing(first, "day") for first, _, _ in days]) or "day"
    units: tuple[Every, ...] = ("day", "week")
    for every in units:
        schedule, counts = Schedule(every), dict[Period, int]()
        for first, _, rows in _without_strays(days, every):
            period = schedule.containing(first)
            counts[period] = counts.get(period, 0) + rows
        filled = len(counts) * timedelta(DAYS[every]) / (max(counts).end - min(counts).start)
        usual = median_low(counts.values())
        # A table of daily figures has few rows, but the same number each day.
        is_steady = usual >= _FEW or list(counts.values()).count(usual) > 0.9 * len(counts)
        is_worth_it = usual >= _PLENTY or (is_steady and filled >= _MOSTLY_FILLED)
        if DAYS[every] >= DAYS[by_gaps] and is_worth_it:
            return every
    return max(by_gaps, "month", key=lambda every: DAYS[every])


def rows_by_period(
    table: Table, column: str, schedule: Schedule, until: Period | None
) -> dict[Period, int]:
    """The row count of every period from the first with rows to the last that has ended.

    Rows are counted by periods in UTC, so in another time zone the counts are approximate.
    """
    spans = _without_strays(_spans(table, column, schedule.every, until), schedule.every)
    zoned = bool(table[column].zone)
    first, last = (schedule.of_time(time, zoned) for time in (spans[0][0], spans[-1][1]))
    counts = dict.fromkeys(schedule.between(first.start, last.end), 0)
    for start, end, rows in spans:
        counts[schedule.of_time(start + (end - start) / 2, zoned)] += rows
    latest = schedule.last_ended(until)
    ended = [period for period in counts if period <= latest] or list(counts)
    return {period: counts[period] for period in ended[-thresholds.LASTING_BATCHES :]}
