"""Find the batches that a contract is to be fitted on, and their periods."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, timedelta
from functools import partial
from typing import Any

from sidecheck import periods
from sidecheck.baselines import Profiled
from sidecheck.detection import thresholds
from sidecheck.engines import Table, locating, open_batch, profile
from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind, Measure, Profile, measure
from sidecheck.measures.profile import time_column_of
from sidecheck.periods import Calendar, Every, Period
from sidecheck.reports.words import EPOCH
from sidecheck.sources import ReadOptions

_LEAST_SLICES = 5
_LONGEST_GAP = 120  # periods
_SLICE_ROWS = 20
_MOST_SLICES = 62
_LARGE, _LARGE_SLICES = 1_000_000, 14


@dataclass(frozen=True)
class PastBatch:
    period: Period | None
    open: Callable[[Mapping[str, Kind]], AbstractContextManager[Table]]


@dataclass(frozen=True)
class Past:
    batches: list[PastBatch]  # oldest first
    every: Every | None
    timezone: str | None = None


def summarised(table: Table, more: Iterable[Measure] = ()) -> Profile:
    return profile(table, [*map(measure.summary, table.fields), *more])


def _checked_time(table: Table, column: str) -> str:
    if table[column].kind != "timestamp":
        raise SidecheckError(f'The time column "{column}" holds {table[column].kind}, not times.')
    return column


def _period_of(table: Table, time_column: str | None, is_alone: bool) -> Period | None:
    """The shortest period that holds nearly all of a batch's times.

    A lone file whose times span more than a day is a snapshot or a whole log, and has no period.
    """
    found = summarised(table)
    column = _checked_time(table, time_column) if time_column else time_column_of(found)
    if column is None or column not in found.summaries:
        return None
    first, last = (
        EPOCH + timedelta(seconds=found.summaries[column].quantile(q)) for q in (0.05, 0.95)
    )
    units: list[Every] = ["day"] if is_alone else ["day", "week", "month", "quarter", "year"]
    if first != last:
        units.insert(0, "hour")
    return next((p for unit in units if last < (p := periods.containing(first, unit)).end), None)


def _named(
    sources: Sequence[Any], options: ReadOptions, time_column: str | None
) -> Iterator[tuple[Period | None, Any]]:
    names = [str(source) if isinstance(source, str | os.PathLike) else "" for source in sources]
    by_file = periods.in_names([os.path.basename(name) for name in names])  # noqa: PTH119
    by_folder = periods.in_names([os.path.basename(os.path.dirname(name)) for name in names])  # noqa: PTH119, PTH120
    for source, name, *found in zip(sources, names, by_file, by_folder, strict=True):
        if (period := next(filter(None, found), None)) is None:
            with open_batch(source, options=options) as table:
                period = _period_of(table, time_column, len(sources) == 1)
        if period is None and len(sources) > 1:
            raise SidecheckError(
                f"{name or 'A batch'} has no date in its name and no time column. Name its period, "
                "as in 2024-02-08=FILE, or in Python as {period: batch}."
            )
        yield period, source


def _cadence_of(table: Table, column: str) -> Every:
    """For a log of events that came as one table: days, unless those would hold next to nothing."""
    for every in ("day", "week"):
        periods = len(locating.period_starts(table, column, every, thresholds.LASTING_BATCHES))
        if table.rows >= _SLICE_ROWS * periods:
            return every
    return "month"


def _cut(table: Table, column: str, every: Every, calendar: Calendar) -> Past:
    """Every period from the first that has rows to the last, the empty ones too."""
    times = profile(table, [measure.summary(column)]).columns[column]
    if times.summary is None:
        raise SidecheckError(f'The time column "{column}" has no values.')
    if times.zone not in (None, "UTC") and not calendar.timezone:
        calendar = replace(calendar, timezone=times.zone)
    zone = calendar.zone if times.zone else UTC
    unit: Every = "minute" if zone is not UTC else every  # zones differ by fractions of an hour
    starts = locating.period_starts(table, column, unit, 60 * 24 * thresholds.LASTING_BATCHES)
    local = (start.replace(tzinfo=UTC).astimezone(zone).replace(tzinfo=None) for start in starts)
    monday = (t - timedelta(t.weekday()) if every == "week" else t for t in local)
    filled = sorted({periods.containing(moment, every) for moment in monday})
    found = [filled[0]]
    for period in filled[1:]:
        # A stray date long before the rest starts no history.
        gap = (period.start - found[-1].end) / timedelta(days=period.days)
        found = [period] if gap > max(_LONGEST_GAP, len(filled)) else found
        while found[-1] < period:
            found.append(found[-1].following)
    batches = [
        PastBatch(
            period,
            partial(_as_it_is, table.between(column, *calendar.bounds(period, bool(times.zone)))),
        )
        for period in found[-thresholds.LASTING_BATCHES :]
    ]
    return Past(batches, every, calendar.timezone)


def _listed(
    named: Sequence[tuple[Period | None, Any]], every: Every | None, options: ReadOptions
) -> Past:
    if not named:
        raise SidecheckError("There is no batch to fit on.")
    every = every or periods.cadence([period for period, _ in named if period])
    batches = []
    for given, source in named:
        period = given and periods.parse(given, every)
        batches.append(
            PastBatch(period, partial(open_batch, source, options=options, period=period))
        )
    for period, count in Counter(batch.period for batch in batches).items():
        if count > 1:
            raise SidecheckError(
                f"{count} batches have the period {period}. To read several files as one batch, "
                "give their glob in quotes."
            )
    batches.sort(key=lambda batch: batch.period or 0)
    return Past(batches[-thresholds.LASTING_BATCHES :], every)


@contextmanager
def find(
    data: Any,
    time_column: str | None,
    every: Every | None,
    options: ReadOptions,
    calendar: Calendar,
) -> Iterator[Past]:
    """`data` is {period: batch}, a list of batches, one batch, or one table to cut by time."""
    is_listed = isinstance(data, list | tuple)
    if isinstance(data, Mapping):
        named = [
            (periods.parse(period, zone=calendar.zone), batch) for period, batch in data.items()
        ]
    else:
        named = list(_named(data, options, time_column)) if is_listed else [(None, data)]  # type: ignore[arg-type, list-item]
    is_one_log = len(named) == 1 and named[0][0] is None and time_column and (every or is_listed)
    if not is_one_log:
        yield _listed(named, every, options)
        return
    with open_batch(named[0][1], options=options) as table:
        column = _checked_time(table, str(time_column))
        yield _cut(table, column, every or _cadence_of(table, column), calendar)


def _as_it_is(table: Table, types: Mapping[str, Kind]) -> AbstractContextManager[Table]:
    return nullcontext(table)


def slices(
    table: Table, whole: Profile, time_column: str | None, more: Sequence[Measure]
) -> Iterator[Profiled]:
    """Stretches of one batch, whose variation stands in for that between batches."""
    column = _checked_time(table, time_column) if time_column else time_column_of(whole)
    units: tuple[Every, ...] = ("hour", "day", "week", "month", "quarter")
    for every in units if column else ():
        assert column is not None
        starts = locating.period_starts(table, column, every, _MOST_SLICES + 1)
        if _LEAST_SLICES <= len(starts) <= min(_MOST_SLICES, whole.rows / _SLICE_ROWS):
            # Each slice of a large batch costs a scan, so a run from its middle must do.
            skip = max(0, len(starts) - _LARGE_SLICES) // 2 if whole.rows > _LARGE else 0
            for period in (Period(start, every) for start in starts[skip : len(starts) - skip]):
                part = table.between(column, period.start, period.end)
                yield Profiled(period, summarised(part, more), is_slice=True)
            return
