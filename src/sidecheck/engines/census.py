"""Count a whole log in one grouped query, and find its repeated keys in one more for each key."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, partial

from sidecheck.engines.conditions import as_finite
from sidecheck.engines.queries import Answers, Query, Rows
from sidecheck.engines.repeats import key_of
from sidecheck.engines.table import Field, Table
from sidecheck.measures import Measure
from sidecheck.measures.census import Census, Repeats, Tally
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import DAYS, Schedule
from sidecheck.reports.words import EPOCH

_DAY = 86_400
_QUARTER_HOUR = 900  # every time zone's offset is a multiple of this
# Times are clamped to these epoch seconds, so that wild dates cannot make the result large.
_EARLIEST, _LATEST = ((datetime(year, 1, 1) - EPOCH).days * _DAY for year in (1900, 2300))
# Repeated keys are grouped by the first and the last period in which they occur. At most this many
# groups are fetched.
_MOST_GROUPS = 20_000
_LATEST_DAYS = 60


def _offset(zone: tzinfo, seconds: int) -> int:
    return round((datetime.fromtimestamp(seconds, zone).utcoffset() or timedelta()).total_seconds())


@cache
def _offsets(zone: tzinfo, last_year: int) -> list[tuple[int, int]]:
    """Each time since 1970 at which the zone's UTC offset changed, with the new offset, in seconds."""
    found, week = [(0, _offset(zone, 0))], 7 * _DAY
    if zone.utcoffset(None) is not None:  # only a zone with a fixed offset, such as UTC, answers
        return found
    for start in range(0, round(datetime(last_year + 1, 1, 1, tzinfo=UTC).timestamp()), week):
        if _offset(zone, start + week) != found[-1][1]:
            moments = range(start, start + week + 1, _QUARTER_HOUR)
            change = next(own for own in moments if _offset(zone, own) != found[-1][1])
            found.append((change, _offset(zone, change)))
    return found


def _step(seconds: str, time: Field, schedule: Schedule, length: int) -> str:
    """SQL for the number of the local day, hour or minute that a time falls in.

    It has a branch for every clock change, so it is applied only to rows that are already grouped.
    """
    zone = schedule.calendar.zone if time.zone else UTC
    (_, earliest), *changes = _offsets(zone, datetime.now(UTC).year + 1)
    offset = str(earliest)
    if changes:
        tests = (f"WHEN {seconds} >= {since} THEN {own}" for since, own in reversed(changes))
        offset = f"CASE {' '.join(tests)} ELSE {earliest} END"
    within = (
        f"CASE WHEN {seconds} < {_EARLIEST} THEN {_EARLIEST} "
        f"WHEN {seconds} > {_LATEST} THEN {_LATEST} ELSE {seconds} + {offset} END"
    )
    return f"floor(({within}) / {length})"


def _time(seconds: float) -> datetime:
    return EPOCH + timedelta(seconds=min(max(seconds, _EARLIEST), _LATEST))


def _not_ahead(time: Field) -> str:
    """SQL for a time, or null if it lies in the future. A placeholder date must not look fresh."""
    tomorrow = (round(datetime.now(UTC).timestamp()) // _DAY + 2) * _DAY
    return f"CASE WHEN {time.number} < {tomorrow} THEN {time.number} END"


def by_day(
    table: Table, time: Field, schedule: Schedule, sums: Sequence[str], latest: Sequence[str]
) -> Rows:
    """One row for each local day: its number, its row count, the `sums`, and the maxima of `latest`."""
    grain = _QUARTER_HOUR if time.zone and schedule.calendar.timezone else _DAY
    aggregates = [*(("sum", value) for value in sums), *(("max", value) for value in latest)]
    values, inner, outer = "", "", ""
    for place, (function, value) in enumerate(aggregates):
        values += f", {value} AS v{place}"
        inner += f", {function}(v{place}) AS a{place}"
        outer += f", {function}(a{place}) AS b{place}"
    rows = f"SELECT floor({time.number} / {grain}) AS part{values} FROM {table.relation}"
    parts = f"SELECT part, count(*) AS n{inner} FROM ({rows}) AS r GROUP BY part"
    days = (
        f"SELECT *, {_step(f'(part * {grain})', time, schedule, _DAY)} AS step FROM ({parts}) AS p"
    )
    return table.run(f"SELECT step, sum(n) AS total{outer} FROM ({days}) AS d GROUP BY step")


def day_of(step: float) -> datetime:
    """The day that has this number in `by_day`."""
    return _time(step * _DAY)


def _repeats(table: Table, time: Field, schedule: Schedule, key: Measure, located: int) -> Repeats:
    """Count a key's repeats by period, and fetch the values of the latest `located` repeated keys."""
    first = table[key.columns[0]]
    if len(key.columns) == 1 and first.is_unique:
        return Repeats()
    columns, filled = key_of(table, key)
    repeated = (
        f"SELECT {columns}, count(*) AS n, min({time.number}) AS t0, max({time.number}) AS t1 "
        f"FROM {table.relation} WHERE {filled} AND {time.alias} IS NOT NULL "
        f"GROUP BY {columns} HAVING count(*) > 1"
    )
    length = round(min(DAYS[schedule.every], 1) * _DAY)
    earliest, latest = (_step(end, time, schedule, length) for end in ("t0", "t1"))
    steps = f"SELECT n, {earliest} AS s0, {latest} AS s1 FROM ({repeated}) AS k"
    found = table.run(
        f"SELECT s0, s1, sum(n - 1) AS total FROM ({steps}) AS s GROUP BY s0, s1 "
        f"ORDER BY s1 DESC LIMIT {_MOST_GROUPS}"
    )
    rows, across = Counter[datetime](), 0
    for *ends, count in found:
        start, end = (schedule.containing(_time(step * length)).start for step in ends)
        rows[end] += int(count)
        across += int(count) * (start != end)
    if not (across and located and len(key.columns) == 1):
        return Repeats(rows, across)
    values = f"SELECT {first.text} AS v FROM ({repeated}) AS k ORDER BY t1 DESC LIMIT {located}"
    return Repeats(rows, across, [value for (value,) in table.run(values)])


def take(
    table: Table,
    column: str,
    schedule: Schedule,
    totals: Sequence[str] = (),
    times: Sequence[str] = (),
    keys: Sequence[Measure] = (),
    located: int = 0,
) -> Census:
    """Take a census by the time `column`. Other columns are skipped if they are gone or retyped."""
    if not table.engine.server and not table.rows:  # an empty table's columns may have no types
        return Census({}, 0, {}, dict.fromkeys(keys, Repeats()))
    time, fields = table[column], table.fields
    totals = [name for name in totals if name in fields and fields[name].kind in NUMBERS]
    times = [name for name in times if name in fields and fields[name].kind == "timestamp"]
    signed = [as_finite(table[name]) for name in totals]
    sums = [*signed, *(f"abs({value})" for value in signed)]
    found = by_day(table, time, schedule, sums, [_not_ahead(table[name]) for name in times])

    days, undated = {}, 0
    latest: dict[str, dict[datetime, datetime]] = {name: {} for name in times}
    for step, rows, *cells in found:
        if step is None:
            undated = int(rows)
            continue
        day, numbers = day_of(step), [float(cell or 0) for cell in cells]
        sizes = numbers[len(totals) : len(sums)]
        days[day] = Tally(
            int(rows),
            dict(zip(totals, numbers, strict=False)),
            dict(zip(totals, sizes, strict=True)),
        )
        for name, seconds in zip(times, cells[len(sums) :], strict=True):
            if seconds is not None:
                zoned = bool(table[name].zone)
                latest[name][day] = schedule.calendar.local_time(_time(seconds), zoned)
    whole = [key for key in keys if fields.keys() >= set(key.columns)]
    repeats = {key: _repeats(table, time, schedule, key, located) for key in whole}
    return Census(dict(sorted(days.items())), undated, latest, repeats)


def _read_latest(measure: Measure, found: Rows) -> Answers:
    yield measure, sorted(seconds for (seconds,) in found)


def latest_times(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    for measure in measures:
        times = f"SELECT {_not_ahead(table[measure.columns[0]])} AS t FROM {table.whole}"
        dated = f"SELECT t, floor(t / {_DAY}) AS step FROM ({times}) AS a WHERE t IS NOT NULL"
        days = f"SELECT max(t) AS latest FROM ({dated}) AS b GROUP BY step ORDER BY step DESC"
        source = f"({days} LIMIT {_LATEST_DAYS}) AS c"
        yield Query([], ["latest"], source, partial(_read_latest, measure))
