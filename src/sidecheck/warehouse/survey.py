"""Tell a log of events from a snapshot, and find the column that dates its rows.

No single sign is conclusive, so each adds to a score.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import log2

from sidecheck.engines import Table, epochs, open_batch, profile
from sidecheck.fitting import cadence
from sidecheck.fitting.past_batches import COPIED
from sidecheck.measures import Kind, Profile, Summary, measure
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Every, Period
from sidecheck.sources import Sql
from sidecheck.warehouse import late_columns

_HOUR, _DAY = 3600, 86400
_WEEK = 7  # days
_MOST_UNDATED = 0.2  # the share of rows that may have no time, or a time in the future
_SPARSE = 5  # rows a day
_TINY = 50  # rows in all
_GRID = 20  # rows for each distinct time


def _words(text: str) -> re.Pattern[str]:
    return re.compile("|".join(text.split()))


# Words in the names of columns.
_TIME = _words("time date stamp epoch (^|_)(ts|at|on|dt)$ created")
_EVENT = _words(
    "^(time|date|day|timestamp|datetime|ts|dt|ds)$ event occur creat start init order sold"
)
_AFTERWARDS = _words(
    "updat modif chang due clos (^|_)end ship deliver expir resol complet finish cancel delet "
    "birth dob valid_to last next"
)
_LOADING = _words("load sync ingest etl extract import")
_LIFE = _words(
    "creat insert added updat modif chang sign_?up signed regist join hire birth dob valid since "
    "first launch found load sync"
)
# an aggregate of other rows' times
_SUMMARY = _words("(^|_)(first|last|latest|earliest|recent|min|max)(_|$)")
_LABEL = _words("name$ e_?mail phone")
_KEY = _words("_(id|key|no|number|code)$")
_TELLING = re.compile(f"{_LABEL.pattern}|{_KEY.pattern}")
# Words in the names of tables.
_THINGS = _words(
    "^(dim|lookup|lkp|ref)_ _dim$ (^|_)(customer|client|user|member|account|employee|person|people"
    "|contact|product|sku|store|shop|supplier|vendor|seller|merchant|driver|compan|organi[sz]ation"
    "|categor|countr|currenc|region|location|station|device|plan|team|department"
    "|type|method|code|reason|channel)(y|s|ies)?(_?\\d+)?$"
)
_EVENTS = _words(
    "^(fct|fact)_ (^|_)(event|log|order|sale|payment|transaction|invoice|trip|click|visit|session"
    "|reading|request|booking|shipment|message|ticket|history|snapshot|daily)s?(_|\\d|$)"
)


@dataclass(frozen=True)
class Survey:
    time_column: str | None  # None for a snapshot
    every: Every | None  # None leaves it to the fit
    # The columns that are filled in after a row's period, and whether their newest rows have nulls.
    late_filled: Mapping[str, bool] = field(default_factory=dict)


def _folded(name: str) -> str:
    return re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower()


def _span(times: Summary) -> float:
    """The range of a time column in days, without outliers."""
    return (times.quantile(0.995) - times.quantile(0.005)) / _DAY + 1


def _candidates(found: Profile) -> dict[str, Summary]:
    now, usable = datetime.now(UTC).timestamp() + _DAY, {}
    for name, times in found.summaries.items():
        column = found.columns[name]
        if column.kind == "timestamp" and times.quantiles and times.distinct > 2:
            undated = (column.nulls + column.unreadable) / found.rows
            if max(undated, times.share_outside(None, now)) <= _MOST_UNDATED:
                usable[name] = times
    # Drop times that a load or a join stamped on all rows. They span only as long as that took.
    events = [times for name, times in usable.items() if not _AFTERWARDS.search(_folded(name))]
    least = _DAY if max(map(_span, events), default=0) > _WEEK else _HOUR
    return {name: times for name, times in usable.items() if (_span(times) - 1) * _DAY >= least}


def _time_column(found: Profile, indexed: Collection[str]) -> str | None:
    """The column most likely to be the event time.

    That is never null and has the shortest range, since other dates lie before or after it.
    """
    usable = _candidates(found)
    least = min(map(_span, usable.values()), default=1)

    def points(name: str) -> float:
        words, nulls = _folded(name), found.columns[name].nulls
        return (
            2 * (name in indexed)
            + bool(_EVENT.search(words))
            - 3 * bool(_AFTERWARDS.search(words))
            - 6 * bool(_LOADING.search(words))
            - 2 * (nulls > 0)
            - min(4, 4 * log2(_span(usable[name]) / least))
        )

    return max(usable, key=points, default=None)


def _is_a_log(table: str, found: Profile, column: str) -> bool:
    """Whether a table holds events.

    A dimension table has dates too, for when each row was created or changed.
    """
    name, times, summaries = _folded(table), found.summaries[column], found.summaries
    is_of_a_life = bool(_LIFE.search(_folded(column)))
    is_labelled = any(
        _LABEL.search(_folded(other)) and summary.distinct > 0.5 * summary.size
        for other, summary in summaries.items()
    )
    refers = any(
        _folded(other).endswith("_id") and summary.distinct < summary.size
        for other, summary in summaries.items()
    )
    has_a_row_a_thing = any(
        _KEY.search(_folded(other))
        and _THINGS.search(_KEY.sub("", _folded(other)))
        and summary.distinct == summary.size
        for other, summary in summaries.items()
    )
    for_a_log = (
        2.5
        + 3 * bool(_EVENTS.search(name))
        + 2 * (not is_of_a_life and times.size >= _GRID * times.distinct)
        + 0.5 * refers
        + 0.5 * any(own.kind == "decimal" for own in found.columns.values())
    )
    for_a_snapshot = (
        4 * bool(_THINGS.search(name))
        + 2 * is_of_a_life
        + 3 * (is_of_a_life and found.rows < _TINY)
        + 2 * is_labelled
        + 3 * has_a_row_a_thing
        + 3 * bool(_SUMMARY.search(_folded(column)))
        + 1.5 * (found.rows < _SPARSE * _span(times))
    )
    return for_a_log > for_a_snapshot


def _epoch_columns(table: Table) -> dict[str, Kind]:
    named = [
        name
        for name, own in table.fields.items()
        if own.kind in NUMBERS and _TIME.search(_folded(name))
    ]
    return {
        n: "timestamp" for n in named if epochs.unit_of(table.run, table.sample, table[n].alias)
    }


@contextmanager
def opened(source: Sql) -> Iterator[Table]:
    """Open the whole table, reading Unix epoch columns as times. A small one may be a local copy."""
    with open_batch(source, copy_rows=COPIED) as table:
        if not (types := _epoch_columns(table)):
            yield table
            return
    with open_batch(source, types, names=()) as table:
        yield table


def survey(table: Table, name: str, indexed: Collection[str], until: Period | None) -> Survey:
    """Find a table's time column, its cadence and its late-filled columns. `name` has no schema."""
    # A field of a nested object is not a database column, so it cannot be the time column.
    own = [n for n in table.fields if n in table.as_delivered.fields]
    telling = [n for n in own if table[n].kind == "timestamp" or _TELLING.search(_folded(n))]
    found = profile(table, map(measure.summary, telling))
    column = _time_column(found, indexed)
    if column is None or not _is_a_log(name, found, column):
        return Survey(None, "day")
    every = cadence.cadence_of(table, column, until)
    times = [n for n in own if table[n].kind == "timestamp" and not _LOADING.search(_folded(n))]
    others = [time for time in times if time != column]
    return Survey(column, every, late_columns.columns(table, column, others, every))
