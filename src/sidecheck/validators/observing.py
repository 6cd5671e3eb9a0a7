"""Turn the batches that a contract is fitted on into profiles."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from sidecheck import periods
from sidecheck.baselines import candidates, conceal
from sidecheck.baselines.fitting import set_up
from sidecheck.checks import Observation, Setup
from sidecheck.checks.history import ENOUGH, WINDOW
from sidecheck.engines import Table, locating, open_batch, profile
from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind, Measure, Profile, measure
from sidecheck.periods import Every, Period
from sidecheck.reports.words import EPOCH
from sidecheck.sources import ReadOptions

Track = Callable[[Sequence[Any], str], Iterable[Any]]
_FIRST_LOOK = 14
_SLICE_ROWS = 20
_MOST_SLICES = 62
_LARGE, _LARGE_SLICES = 1_000_000, 14


@dataclass(frozen=True)
class Batch:
    period: Period | None
    open: Callable[[Mapping[str, Kind]], AbstractContextManager[Table]]


def _summarise(table: Table, more: Iterable[Measure] = ()) -> Profile:
    return profile(table, [*map(measure.summary, table.fields), *more])


def time_column_of(found: Profile) -> str | None:
    """The filled time column that spans least: the time of the events, not of a birth."""
    spans = {
        name: (summary.distinct == 1, summary.quantile(0.95) - summary.quantile(0.05))
        for name, summary in found.summaries.items()
        if found.columns[name].kind == "timestamp"
        and summary.quantiles
        and found.columns[name].nulls <= found.rows / 10
    }
    return min(spans, key=lambda name: spans[name], default=None)


def _checked_time(table: Table, column: str) -> str:
    if table[column].kind != "timestamp":
        raise SidecheckError(f'The time column "{column}" holds {table[column].kind}, not times.')
    return column


def _period_of(table: Table, time_column: str | None) -> Period | None:
    """The shortest period that holds nearly all of a batch's times."""
    found = _summarise(table)
    column = _checked_time(table, time_column) if time_column else time_column_of(found)
    if column is None or column not in found.summaries:
        return None
    first, last = (
        EPOCH + timedelta(seconds=found.summaries[column].quantile(q)) for q in (0.05, 0.95)
    )
    units: list[Every] = ["day", "week", "month", "quarter", "year"]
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
                period = _period_of(table, time_column)
        if period is None and len(sources) > 1:
            raise SidecheckError(
                f"{name or 'A batch'} has no date in its name and no time column. Name its period, "
                "as in 2024-02-08=FILE, or in Python as {period: batch}."
            )
        yield period, source


@contextmanager
def batches_of(
    data: Any, time_column: str | None, every: Every | None, options: ReadOptions
) -> Iterator[tuple[list[Batch], Every | None]]:
    """The latest batches in `data`, oldest first, and their cadence."""
    if not isinstance(data, Mapping | list | tuple) and time_column and every:
        with open_batch(data, options=options) as table:
            column = _checked_time(table, time_column)
            starts = locating.period_starts(table, column, every, WINDOW)
            if not starts:
                raise SidecheckError(f'The time column "{column}" has no values.')
            found = [Period(start, every) for start in starts]
            parts = {period: table.between(column, period.start, period.end) for period in found}
            yield [Batch(p, partial(_as_it_is, part)) for p, part in parts.items()], every
        return
    if isinstance(data, Mapping):
        named = [(periods.parse(period), source) for period, source in data.items()]
    elif isinstance(data, list | tuple):
        named = list(_named(data, options, time_column))  # type: ignore[arg-type]
    else:
        named = [(None, data)]  # type: ignore[list-item]
    if not named:
        raise SidecheckError("There is no batch to fit on.")
    every = every or periods.cadence([period for period, _ in named if period])
    batches = [
        Batch(
            period and periods.parse(period, every),
            partial(
                open_batch, source, options=options, period=period and periods.parse(period, every)
            ),
        )
        for period, source in named
    ]
    for period, count in Counter(batch.period for batch in batches).items():
        if count > 1:
            raise SidecheckError(
                f"{count} batches have the period {period}. To read several files as one batch, "
                "give their glob in quotes."
            )
    yield sorted(batches, key=lambda batch: batch.period or 0)[-WINDOW:], every


def _as_it_is(table: Table, types: Mapping[str, Kind]) -> AbstractContextManager[Table]:
    return nullcontext(table)


def _slices(
    table: Table, whole: Profile, time_column: str | None, more: Sequence[Measure]
) -> Iterator[Observation]:
    column = _checked_time(table, time_column) if time_column else time_column_of(whole)
    units: tuple[Every, ...] = ("hour", "day", "week", "month", "quarter")
    for every in units if column else ():
        assert column is not None
        starts = locating.period_starts(table, column, every, _MOST_SLICES + 1)
        if 5 <= len(starts) <= min(_MOST_SLICES, whole.rows / _SLICE_ROWS):
            # Each slice of a large batch costs a scan, so a run from its middle must do.
            skip = max(0, len(starts) - _LARGE_SLICES) // 2 if whole.rows > _LARGE else 0
            for period in (Period(start, every) for start in starts[skip : len(starts) - skip]):
                part = table.between(column, period.start, period.end)
                yield Observation(period, _summarise(part, more), is_slice=True)
            return


def _types(seen: Sequence[Observation], known: Mapping[str, Kind]) -> dict[str, Kind]:
    """In a file of text, codes such as C12 make a column text, even where some days have none."""
    types: dict[str, Kind] = {}
    for name, latest in seen[-1].profile.columns.items():
        kinds = [c.kind for o in seen if (c := o.profile.columns.get(name)) and c.summary]
        if latest.stored is None and kinds:
            texts = kinds.count("text") > len(kinds) / 5 and kinds[-1] != "timestamp"
            types[name] = "text" if texts else next(k for k in reversed(kinds) if k != "text")
    return types | dict(known)


def observe(
    batches: Sequence[Batch],
    known: Setup,
    types: Mapping[str, Kind],
    time_column: str | None,
    track: Track,
) -> tuple[list[Observation], Setup]:
    """A first look at a few batches shows which measures are worth taking on all of them."""

    def look(chosen: Sequence[Batch], more: Sequence[Measure], title: str) -> list[Observation]:
        seen = []
        for batch in track(chosen, title):
            with batch.open(types) as table:
                seen.append(Observation(batch.period, _summarise(table, more)))
                if more and len(batches) < ENOUGH and batch is batches[-1]:
                    seen += _slices(table, seen[-1].profile, time_column, more)
        return seen

    first = look(batches[-_FIRST_LOOK:], [], "First look")
    types = _types(first, types)
    first = [seen for seen in first if seen.profile.rows]
    if not first:
        raise SidecheckError("There are no rows to fit on.")
    setup = set_up(first, known, segments=not known.segments)
    history = sorted(look(batches, candidates(first, setup), "Profiling"), key=lambda o: o.start)
    setup = set_up(history, replace(known, segments=setup.segments), segments=False)
    concealed = [
        Observation(o.period, conceal(o.profile, setup), is_slice=o.is_slice) for o in history
    ]
    return concealed, setup
