"""Find the columns of a log that are filled in after a row's period, such as an order's status.

A past period holds their final values and a new one does not, so the past gives them no band.
"""

from dataclasses import replace
from datetime import UTC, datetime
from math import sqrt

from sidecheck.engines import Table, profile
from sidecheck.measures import Profile, measure
from sidecheck.periods import DAYS, Every

_DAY = 86400
_LEAST_DELAY = 0.25  # as a share of a period
_LEAST_DELAYED = 0.05  # as a share of the rows
_PAST = 28  # periods that the newest rows are compared with
_FEW_LABELS = 20
_SHIFT, _NOISE = 0.15, 1.5  # a share must move by _SHIFT + _NOISE / sqrt(rows) to count


def _between(table: Table, time: str, start: float, end: float) -> Table:
    rows = f"SELECT * FROM {table.relation} WHERE {time} > {start} AND {time} <= {end}"
    return replace(table, relation=f"({rows}) AS part", is_part=True)


def _follows(rows: Table, time: str, name: str, length: float) -> bool:
    """Whether a time column records later updates.

    Its times come well after the rows' own but never after the newest row, unlike a due date.
    """
    later = rows[name].number
    ((overhang,),) = rows.run(f"SELECT max({later}) - max({time}) FROM {rows.relation}")
    delay = max(overhang or 0, _LEAST_DELAY * length)
    ((delayed,),) = rows.run(
        f"SELECT count(*) FROM {rows.relation} WHERE {later} - {time} > {delay}"
    )
    return bool(delayed > _LEAST_DELAYED * rows.rows)


def _shares(found: Profile, name: str) -> dict[str | None, float]:
    counts: dict[str | None, int] = {None: found.columns[name].nulls}
    if summary := found.summaries.get(name):
        counts.update(summary.counts.items())
    return {label: count / found.rows for label, count in counts.items()}


def _differs(new: Profile, old: Profile, name: str) -> bool:
    now, before = _shares(new, name), _shares(old, name)
    labels = now.keys() | before.keys() if len(before) <= _FEW_LABELS else {None}
    shift = max(abs(now.get(label, 0) - before.get(label, 0)) for label in labels)
    return shift > _SHIFT + _NOISE / sqrt(new.rows)


def columns(table: Table, column: str, others: list[str], every: Every) -> dict[str, bool]:
    """The late-filled columns, each with whether its newest rows have nulls.

    `column` dates the rows, and `others` are time columns that may record updates to them.
    """
    if not others:
        return {}
    time, length = table[column].number, DAYS[every] * _DAY
    soon = datetime.now(UTC).timestamp() + _DAY
    ((latest,),) = table.run(f"SELECT max({time}) FROM {table.relation} WHERE {time} < {soon}")
    end = float(latest)
    recent = _between(table, time, end - _PAST * length, end)
    times = [name for name in others if _follows(recent, time, name, length)]
    if not times:
        return {}
    wanted = [measure.summary(name) for name in table.fields]
    new = profile(_between(table, time, end - length, end), wanted)
    old = profile(_between(table, time, end - _PAST * length, end - length), wanted)
    late = list(times)
    if old.rows:
        late = [n for n in table.fields if n in times or (n != column and _differs(new, old, n))]
    return {name: new.columns[name].nulls > 0 for name in late}
