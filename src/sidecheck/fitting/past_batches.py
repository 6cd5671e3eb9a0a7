"""Find the batches that a contract is to be fitted on, and their periods."""

import os
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, timedelta
from functools import partial
from typing import Any

from sidecheck import periods
from sidecheck.detection import thresholds
from sidecheck.detection.history import memory
from sidecheck.engines import Table, locations, open_batch, profile, stacks
from sidecheck.errors import SidecheckError
from sidecheck.fitting import cadence
from sidecheck.fitting.roles import Profiled
from sidecheck.measures import Kind, Measure, Profile, measure
from sidecheck.measures.profile import time_column_of
from sidecheck.periods import Calendar, Every, Period, Schedule, Stretch
from sidecheck.reports.words import EPOCH
from sidecheck.sources import Files, LakeTable, ReadOptions, Sql, resolve, templates

_LEAST_SLICES = 5
_SLICE_ROWS = 20
_MOST_SLICES = 62
_SCANS = 2  # scans of each period that a server makes, for the cost estimate
_LARGE, _LARGE_SLICES = 1_000_000, 14
COPIED, _MOST_COPIED = 200_000, 2_000_000  # the most rows copied from a batch, and from a log


@dataclass(frozen=True)
class ReadSettings:
    """The settings that say how to read the past batches."""

    options: ReadOptions
    calendar: Calendar
    time_column: str | None
    types: dict[str, Kind]
    hidden: Sequence[str]  # a struct among these is not split, so that its fields stay hidden
    where: str | None = None
    until: Period | None = None
    # allow copying rows out of PostgreSQL, which makes a fit many times faster
    may_copy: bool = False
    is_brief: bool = False  # only count the rows of periods that are too old for full profiles
    # The whole source, if it is open already. It is used as it is, so no other setting may differ.
    copy: Table | None = None

    def open(
        self,
        source: object,
        types: Mapping[str, Kind],
        period: Period | None = None,
        copy_rows: int = COPIED,
    ) -> AbstractContextManager[Table]:
        if self.copy:
            return nullcontext(self.copy)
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
            copy_rows=copy_rows if self.may_copy else 0,
        )

    def in_zone_of(self, table: Table) -> "ReadSettings":
        """These settings with the time column's zone, unless the contract names a zone."""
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
    source: object = None  # what to open, unless it is cut from an open table
    rows: int = 0  # known only for a period of a log
    is_measured: bool = True  # otherwise only its rows are counted


@dataclass(frozen=True)
class Past:
    batches: list[PastBatch]  # oldest first
    every: Every | None
    hints: ReadSettings
    table: Table | None = None  # an open table to cut them from
    log: Sql | LakeTable | None = None  # the source that holds them all

    @property
    def timezone(self) -> str | None:
        return self.hints.calendar.timezone

    def open(self, batches: Sequence[PastBatch]) -> stacks.Tables:
        """Yield each of these batches, open until the next is asked for."""
        hints, types = self.hints, self.hints.types
        if self.table and hints.time_column:
            sizes = {batch.period: batch.rows for batch in batches if batch.period}
            return stacks.of_periods(self.table, hints.time_column, sizes, hints.calendar)
        if all(stacks.is_a_small_frame(batch.source) for batch in batches):
            sources = (batch.source for batch in batches)
            return stacks.of_frames(sources, types, partial(hints.open, types=types))
        return stacks.in_stacks([hints.open(own.source, types, own.period) for own in batches])


def summarised(table: Table, more: Iterable[Measure] = ()) -> Profile:
    return profile(table, [*map(measure.summary, table.fields), *more])


def _checked_time(table: Table, column: str) -> str:
    if table[column].kind != "timestamp":
        raise SidecheckError(f'The time column "{column}" holds {table[column].kind}, not times.')
    return column


def _time_column(table: Table, found: Profile, hints: ReadSettings) -> str | None:
    return _checked_time(table, hints.time_column) if hints.time_column else time_column_of(found)


def _period_of(table: Table, hints: ReadSettings, is_alone: bool) -> Period | None:
    """The shortest period that holds nearly all of a batch's times.

    A lone file whose times span more than a day is a snapshot or a whole log, and has no period.
    """
    found = summarised(table)
    column = _time_column(table, found, hints)
    if column is None or column not in found.summaries:
        return None
    times = (EPOCH + timedelta(seconds=found.summaries[column].quantile(q)) for q in (0.05, 0.95))
    first, last = (hints.calendar.local_time(time, bool(table[column].zone)) for time in times)
    units: list[Every] = ["day"] if is_alone else ["day", "week", "month", "quarter", "year"]
    if first != last:
        units.insert(0, "hour")
    return next((p for unit in units if last < (p := periods.containing(first, unit)).end), None)


def _named(sources: Sequence[Any], hints: ReadSettings) -> Iterator[tuple[Period | None, Any]]:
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


def _cut(
    source: object,
    table: Table,
    column: str,
    every: Every | None,
    hints: ReadSettings,
    stack: ExitStack,
) -> Past:
    """Split one table into a batch for each period.

    Rows in PostgreSQL are copied in one query, unless there are too many.
    """
    every = every or cadence.cadence_of(table, column, hints.until)
    counts = cadence.rows_by_period(table, column, Schedule(every, hints.calendar), hints.until)
    measured = list(counts)[-memory(every) if hints.is_brief else 0 :]
    is_few = sum(map(counts.__getitem__, measured)) <= _MOST_COPIED
    if isinstance(source, Sql):
        source = replace(source, time_column=column)
    batches = [PastBatch(own, source, counts[own], own >= measured[0]) for own in counts]
    if isinstance(source, Sql) and table.may_be_copied and hints.may_copy:
        if not is_few:
            return Past(batches, every, hints)
        stretch = Stretch.of(measured[0], measured[-1])
        table = stack.enter_context(hints.open(source, hints.types, stretch, sys.maxsize))
    latest = table.during(column, measured[-1], hints.calendar) if table.engine.server else None
    if latest and latest.engine.server:
        latest.engine.server.check_cost(f"SELECT * FROM {latest.relation}", _SCANS * len(measured))
    return Past(batches, every, hints, table)


def _in_folders(template: str, every: Every | None, hints: ReadSettings) -> Past:
    """The batches of a path with `{period}`.

    A period in between that has no files counts as empty.
    """
    found = templates.periods_in(template)
    every = every or periods.cadence(found) or (found[-1].every if found else "day")
    schedule = Schedule(every, hints.calendar, found[-1].start.weekday() if found else 0)
    if any(
        templates.fill(template, p) != templates.fill(template, schedule.containing(p.start))
        for p in found
    ):
        schedule = Schedule(found[-1].every, hints.calendar)  # the files do not come on a fixed day
    last = schedule.last_ended(hints.until)
    filled = {schedule.containing(period.start) for period in found if period.start < last.end}
    if not filled:
        raise SidecheckError(f"No file at {template}, for any period up to {last}.")
    most = memory(schedule.every) if hints.is_brief else thresholds.LASTING_BATCHES
    batches = []
    for period in deque(schedule.between(min(filled).start, max(filled).end), most):
        batches.append(PastBatch(period, templates.fill(template, period), 0, period in filled))
    return Past(batches, schedule.every, hints)


def _comes_twice(period: Period | None, calendar: Calendar) -> bool:
    """Whether the period lies in the hour that is repeated when daylight saving ends."""
    if period is None:
        return False
    first, second = (period.start.replace(tzinfo=calendar.zone, fold=fold) for fold in (0, 1))
    return first.astimezone(UTC) < second.astimezone(UTC)


def _listed(named: Sequence[tuple[Any, Any]], every: Every | None, hints: ReadSettings) -> Past:
    """The batches of a list of (period, batch) pairs."""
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
    batches = [PastBatch(period, source) for period, source in dict(found).items()]
    batches.sort(key=lambda batch: batch.period or 0)
    return Past(batches[-thresholds.LASTING_BATCHES :], every, hints)


def _may_name_a_zone(source: object) -> bool:
    if isinstance(source, Files):
        return source.format == "Parquet"
    return any(hasattr(source, name) for name in ("__arrow_c_stream__", "iloc", "sink_parquet"))


@contextmanager
def find(data: Any, every: Every | None, hints: ReadSettings) -> Iterator[Past]:
    """Find the past batches in `data`.

    That is {period: batch}, a list, one batch, or a table to split by time.
    """
    if isinstance(data, str) and templates.is_template(data):
        yield _in_folders(data, every, hints)
        return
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
    with hints.open(latest, hints.types) as table, ExitStack() as stack:
        column = _checked_time(table, hints.time_column)
        log = replace(latest, time_column=column) if isinstance(latest, Sql | LakeTable) else None
        yield replace(_cut(latest, table, column, every, hints, stack), log=log)


def slices(
    table: Table, whole: Profile, hints: ReadSettings, more: Sequence[Measure]
) -> Iterator[Profiled]:
    """Profile time slices of one batch.

    Their variation stands in for the variation between batches.
    """
    column = _time_column(table, whole, hints)
    if column is None:
        return
    calendar, zoned = hints.calendar, bool(table[column].zone)
    units: tuple[Every, ...] = ("hour", "day", "week", "month", "quarter")
    for every in units:
        spans = locations.time_spans(table, column, every, _MOST_SLICES + 1)
        filled = sorted({Schedule(every, calendar).of_time(t, zoned) for s in spans for t in s[:2]})
        if _LEAST_SLICES <= len(filled) <= min(_MOST_SLICES, whole.rows / _SLICE_ROWS):
            # Each slice of a large batch costs a scan, so only a run from the middle is used.
            skip = max(0, len(filled) - _LARGE_SLICES) // 2 if whole.rows > _LARGE else 0
            chosen = filled[skip : len(filled) - skip]
            sizes = dict.fromkeys(chosen, whole.rows // len(filled))
            parts = stacks.of_periods(table, column, sizes, calendar)
            for period, part in zip(chosen, parts, strict=True):
                yield Profiled(period, summarised(part, more), is_slice=True)
            return
