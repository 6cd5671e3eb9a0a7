"""Find the batches that a contract is to be fitted on, and their periods."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median
from typing import Any

from sidecheck import periods
from sidecheck.baselines import Profiled
from sidecheck.detection import thresholds
from sidecheck.engines import Table, locating, open_batch, profile
from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind, Measure, Profile, measure
from sidecheck.measures.profile import time_column_of
from sidecheck.periods import DAYS, Calendar, Every, Period
from sidecheck.reports.words import EPOCH
from sidecheck.sources import Files, LakeTable, ReadOptions, Sql, resolve

_LEAST_SLICES = 5
_LONGEST_GAP = 120  # periods
_STRAY = 0.05  # of a usual period's rows, or of the periods in the longest run
_SLICE_ROWS = 20
_MOST_SLICES = 62
_LARGE, _LARGE_SLICES = 1_000_000, 14

Span = tuple[datetime, datetime, int]  # a first time, a last time, and rows


@dataclass(frozen=True)
class Hints:
    """What a person has said of the batches."""

    options: ReadOptions
    calendar: Calendar
    time_column: str | None
    types: dict[str, Kind]
    hidden: Sequence[str]  # a struct among these is not split, so that its fields stay hidden
    where: str | None = None

    def open(
        self, source: object, types: Mapping[str, Kind], period: Period | None = None
    ) -> AbstractContextManager[Table]:
        names = list(types)
        if self.time_column:
            types = {self.time_column: "timestamp", **types}
        return open_batch(
            source,
            types,
            self.options,
            period=period,
            names=names,
            calendar=self.calendar,
            whole=self.hidden,
            where=self.where,
        )

    def in_zone_of(self, table: Table) -> "Hints":
        """With the zone of the batch's times, unless the contract names one."""
        zones = {name: field.zone for name, field in table.fields.items()}
        named = [name for name, zone in zones.items() if zone not in (None, "UTC")]
        if self.calendar.timezone or not named:
            return self
        column = self.time_column or time_column_of(summarised(table)) or named[0]
        if column not in named:
            return self
        return replace(self, calendar=replace(self.calendar, timezone=zones[column]))


@dataclass(frozen=True)
class PastBatch:
    period: Period | None
    open: Callable[[Mapping[str, Kind]], AbstractContextManager[Table]]


@dataclass(frozen=True)
class Past:
    batches: list[PastBatch]  # oldest first
    every: Every | None
    hints: Hints

    @property
    def timezone(self) -> str | None:
        return self.hints.calendar.timezone


def summarised(table: Table, more: Iterable[Measure] = ()) -> Profile:
    return profile(table, [*map(measure.summary, table.fields), *more])


def _checked_time(table: Table, column: str) -> str:
    if table[column].kind != "timestamp":
        raise SidecheckError(f'The time column "{column}" holds {table[column].kind}, not times.')
    return column


def _time_column(table: Table, found: Profile, hints: Hints) -> str | None:
    return _checked_time(table, hints.time_column) if hints.time_column else time_column_of(found)


def _period_of(table: Table, hints: Hints, is_alone: bool) -> Period | None:
    """The shortest period that holds nearly all of a batch's times.

    A lone file whose times span more than a day is a snapshot or a whole log, and has no period.
    """
    found = summarised(table)
    column = _time_column(table, found, hints)
    if column is None or column not in found.summaries:
        return None
    times = (EPOCH + timedelta(seconds=found.summaries[column].quantile(q)) for q in (0.05, 0.95))
    first, last = (hints.calendar.on_the_clock(time, bool(table[column].zone)) for time in times)
    units: list[Every] = ["day"] if is_alone else ["day", "week", "month", "quarter", "year"]
    if first != last:
        units.insert(0, "hour")
    return next((p for unit in units if last < (p := periods.containing(first, unit)).end), None)


def _named(sources: Sequence[Any], hints: Hints) -> Iterator[tuple[Period | None, Any]]:
    names = [str(source) if isinstance(source, str | os.PathLike) else "" for source in sources]
    by_file = periods.in_names([os.path.basename(name) for name in names])  # noqa: PTH119
    by_folder = periods.in_names([os.path.basename(os.path.dirname(name)) for name in names])  # noqa: PTH119, PTH120
    for source, name, *found in zip(sources, names, by_file, by_folder, strict=True):
        if (period := next(filter(None, found), None)) is None:
            with hints.open(source, hints.types) as table:
                period = _period_of(table, hints, len(sources) == 1)
        if period is None and len(sources) > 1:
            raise SidecheckError(
                f"{name or 'A batch'} has no date in its name and no time column. Name its period, "
                "as in 2024-02-08=FILE, or in Python as {period: batch}."
            )
        yield period, source


def _cadence_of(table: Table, column: str) -> Every:
    """For a log of events that came as one table: days, unless those would hold next to nothing."""
    days = locating.time_spans(table, column, "day", thresholds.LASTING_BATCHES)
    by_gaps = periods.cadence([periods.containing(first, "day") for first, _, _ in days]) or "day"
    units: tuple[Every, ...] = ("day", "week")
    for every in units:
        spans = locating.time_spans(table, column, every, thresholds.LASTING_BATCHES)
        rows = sum(rows for _, _, rows in spans)
        if DAYS[every] >= DAYS[by_gaps] and rows >= _SLICE_ROWS * len(spans):
            return every
    return max(by_gaps, "month", key=lambda every: DAYS[every])


def _without_strays(spans: Sequence[Span], every: Every) -> list[Span]:
    """A few wrong dates, long before or after the rest, neither start a history nor end it."""

    def gap(earlier: Span, later: Span) -> float:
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


def _containing(time: datetime, every: Every, calendar: Calendar, zoned: bool) -> Period:
    time = calendar.on_the_clock(time, zoned)
    if every == "week":
        time -= timedelta(days=time.weekday())
    return periods.containing(time, every)


def _cut(table: Table, column: str, every: Every, hints: Hints) -> Past:
    """Every period from the first that has rows to the last that has ended, the empty ones too."""
    spans = locating.time_spans(table, column, every, 2 * thresholds.LASTING_BATCHES)
    if not spans:
        raise SidecheckError(f'The time column "{column}" has no values.')
    spans = _without_strays(spans, every)
    calendar, zoned = hints.calendar, bool(table[column].zone)
    period, last = (_containing(t, every, calendar, zoned) for t in (spans[0][0], spans[-1][1]))
    found = []
    while period <= last:
        start, end = calendar.bounds(period, zoned)
        if start < end:  # else it is the hour that clocks skip
            found.append(period)
        period = period.following
    now = datetime.now(calendar.zone).replace(tzinfo=None)
    ended = [period for period in found if period.end <= now] or found
    batches = [
        PastBatch(period, partial(_as_it_is, table.during(column, period, calendar)))
        for period in ended[-thresholds.LASTING_BATCHES :]
    ]
    return Past(batches, every, hints)


def _comes_twice(period: Period | None, calendar: Calendar) -> bool:
    """It lies in the hour for which clocks go back."""
    if period is None:
        return False
    first, second = (period.start.replace(tzinfo=calendar.zone, fold=fold) for fold in (0, 1))
    return first.astimezone(UTC) < second.astimezone(UTC)


def _listed(named: Sequence[tuple[Any, Any]], every: Every | None, hints: Hints) -> Past:
    """`named` has each batch's period as it was given or found, and the batch."""
    if not named:
        raise SidecheckError("There is no batch to fit on.")
    zone = hints.calendar.zone
    every = every or periods.cadence([periods.parse(when, zone=zone) for when, _ in named if when])
    found = [(when and periods.parse(when, every, zone), source) for when, source in named]
    for period, count in Counter(period for period, _ in found).items():
        if count > 1 and not _comes_twice(period, hints.calendar):
            raise SidecheckError(
                f"{count} batches have the period {period}. To read several files as one batch, "
                "give their glob in quotes."
            )
    batches = [
        PastBatch(period, partial(hints.open, source, period=period))
        for period, source in dict(found).items()
    ]
    batches.sort(key=lambda batch: batch.period or 0)
    return Past(batches[-thresholds.LASTING_BATCHES :], every, hints)


def _may_name_a_zone(source: object) -> bool:
    if isinstance(source, Files):
        return source.format == "Parquet"
    return any(hasattr(source, name) for name in ("__arrow_c_stream__", "iloc", "sink_parquet"))


@contextmanager
def find(data: Any, every: Every | None, hints: Hints) -> Iterator[Past]:
    """`data` is {period: batch}, a list of batches, one batch, or one table to cut by time."""
    is_listed, is_dated = isinstance(data, list | tuple), isinstance(data, Mapping)
    sources = list(data.values() if is_dated else data if is_listed else [data])
    latest = resolve(sources[-1]) if sources else None
    is_alone = len(sources) == 1 and not is_dated
    own_column = latest.time_column if isinstance(latest, Sql | LakeTable) else None
    hints = replace(hints, time_column=hints.time_column or own_column)
    if not hints.calendar.timezone and _may_name_a_zone(latest):
        with hints.open(latest, hints.types) as table:
            hints = hints.in_zone_of(table)

    named: list[tuple[Any, Any]] = [(None, latest)]
    if is_dated:
        named = list(data.items())
    elif is_listed and not (is_alone and own_column):
        named = list(_named(sources, hints))
    is_one_log = is_alone and named[0][0] is None and (every or is_listed or own_column)
    if not is_one_log or not hints.time_column:
        yield _listed(named, every, hints)
        return
    with hints.open(latest, hints.types) as table:
        column = _checked_time(table, hints.time_column)
        yield _cut(table, column, every or _cadence_of(table, column), hints)


def _as_it_is(table: Table, types: Mapping[str, Kind]) -> AbstractContextManager[Table]:
    return nullcontext(table)


def slices(
    table: Table, whole: Profile, hints: Hints, more: Sequence[Measure]
) -> Iterator[Profiled]:
    """Stretches of one batch, whose variation stands in for that between batches."""
    column = _time_column(table, whole, hints)
    if column is None:
        return
    calendar, zoned = hints.calendar, bool(table[column].zone)
    units: tuple[Every, ...] = ("hour", "day", "week", "month", "quarter")
    for every in units:
        spans = locating.time_spans(table, column, every, _MOST_SLICES + 1)
        filled = sorted({_containing(t, every, calendar, zoned) for s in spans for t in s[:2]})
        if _LEAST_SLICES <= len(filled) <= min(_MOST_SLICES, whole.rows / _SLICE_ROWS):
            # Each slice of a large batch costs a scan, so a run from its middle must do.
            skip = max(0, len(filled) - _LARGE_SLICES) // 2 if whole.rows > _LARGE else 0
            for period in filled[skip : len(filled) - skip]:
                part = table.during(column, period, calendar)
                yield Profiled(period, summarised(part, more), is_slice=True)
            return
