"""The two sides of a comparison: where they are, and which of their rows take part."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from sys import maxsize

from sidecheck import periods
from sidecheck.contract.baseline import Fit
from sidecheck.engines import Table, open_batch
from sidecheck.engines.matching import TOLERANCE
from sidecheck.errors import SidecheckError, mask
from sidecheck.periods import Period, Stretch
from sidecheck.reports import words
from sidecheck.sources import LakeTable, Sql, connections, resolve, sql, templates
from sidecheck.sources.formats.literals import literal
from sidecheck.validation.batch import mostly_null, source_of
from sidecheck.warehouse.compare.comparison import Names

_FILE = re.compile(
    r"[/\\*?{]|\.(csv|tsv|txt|parquet|pq|jsonl?|ndjson|xls[xmb]?|ods|gz|bz2|xz|zst|zip)$", re.I
)
_QUERY = "a query"
_HALF_A_MICROSECOND = 5e-7
# the end of the year 9999, which a placeholder could be rounded past
_LAST_SECOND = 253_402_300_799


@dataclass(frozen=True)
class Options:
    key: Sequence[str] = ()
    time_column: str | None = None
    period: str | None = None  # one period, or a range of them
    overlap: bool = False  # compare only the time that both sides cover
    tolerance: float = TOLERANCE
    expected: Names = field(default_factory=Names)
    ignored: Names = field(default_factory=Names)
    built: Mapping[str, Sql] = field(default_factory=dict)  # the candidates of other contracts


@dataclass(frozen=True)
class Side:
    source: object
    table: Table
    label: str
    # tables that its rules read in place of contracts' sources
    stand_ins: Mapping[str, Sql] = field(default_factory=dict)


@dataclass(frozen=True)
class Sides:
    base: Side
    candidate: Side
    time: str | None  # the column that dates the rows of both
    period: Period  # the period that an undated table stands for
    share_a_database: bool
    notes: Sequence[str] = ()
    is_cut: bool = False  # trimmed to the overlap, so the end periods may be partial
    has_lost_time: bool = False  # a time column was named, and one side has no times in it


def located(text: str, folder: Path, beside: object = None) -> object:
    """A source as on the command line, CONNECTION#TABLE, or a table of the database `beside`."""
    if named := re.fullmatch(r"(\w+)(#.*)", text, re.DOTALL):
        found = None if Path(named[1]).exists() else sql.parse(f"connection://{named[2]}")
        if found:
            return replace(found, connection=connections.find(named[1], folder))
    is_a_file = "://" in text or _FILE.search(text) or Path(text).exists()
    if isinstance(beside, Sql) and not is_a_file:
        return Sql(beside.connection, text)
    return text


def _one_period(fit: Fit, text: str | None) -> Period:
    """The period that fills in a path, and that a table without a time column stands for."""
    header = fit.contract.header
    if text is None:
        return fit.schedule.last_ended()
    return periods.parse(text.rpartition("..")[2], header.every, header.calendar.zone)


def _stretch(fit: Fit, text: str | None, time: str | None) -> Stretch | None:
    """The periods to which both sides are filtered, if any."""
    if text and time:
        found = fit.schedule.periods_in(text)
        return Stretch.of(found[0], found[-1])
    if text and ".." in text:
        raise SidecheckError(
            f"{text} is several periods, and no column dates the rows. Name one with --time-column."
        )
    return None


def _label(source: object) -> str:
    """A source's name without the server's address, which must not appear in a pull request."""
    if isinstance(source, Sql):
        return source.table or _QUERY
    return mask(str(source))


def _opened(
    stack: ExitStack, fit: Fit, source: object, time: str | None, period: Period | None, stays: bool
) -> Table:
    """Open one side. If it `stays`, it is measured on its server and not copied."""
    contract, setup = fit.contract, fit.setup
    if isinstance(source, Sql | LakeTable):
        source = replace(source, time_column=time if period else None)
    opening = open_batch(
        source,
        {**contract.types, time: "timestamp"} if time else contract.types,
        contract.header.read,
        period=period,
        names=list(setup.roles),
        may_be_empty=setup.may_be_empty | mostly_null(fit),
        calendar=setup.calendar,
        where=contract.header.where,
        copy_rows=0 if stays else maxsize,
        contract=fit.name,
        in_place=stays,
    )
    table = stack.enter_context(opening)
    if time and period and not isinstance(source, Sql | LakeTable):
        return table.cut(time, period, setup.calendar)
    return table


def _is_dated(table: Table, time: str) -> bool:
    return time in table.fields and table[time].kind == "timestamp"


def _to_overlap(sides: Sides) -> Sides:
    if sides.time is None:
        return sides
    ends = []
    for side in (sides.base, sides.candidate):
        seconds = side.table[sides.time].number
        outputs = [f"min({seconds})", f"max({seconds})"]
        found = side.table.aggregate(outputs)
        ends.append([found[output] for output in outputs])
    firsts, lasts = zip(*ends, strict=True)
    if None in firsts or max(firsts) > min(lasts):
        return replace(sides, notes=["The two sides share no time, so all rows are compared."])
    if ends[0] == ends[1]:
        return sides
    first, last = max(firsts), min(lasts)
    low, high = literal(first - _HALF_A_MICROSECOND), literal(last + _HALF_A_MICROSECOND)

    def cut(side: Side, time: str) -> Side:
        table, column = side.table, side.table[time]
        test = f"{column.number} BETWEEN {low} AND {high} OR {column.alias} IS NULL"
        rows = f"(SELECT * FROM {table.relation} WHERE {test}) AS shared_time"
        return replace(side, table=replace(table, relation=rows))

    zone = " UTC" if sides.base.table[sides.time].zone else ""
    span = f"from {words.moment(first)} to {words.moment(min(last, _LAST_SECOND))}{zone}"
    note = f"Only rows {span} are compared, which is the time that both sides cover."
    base, candidate = cut(sides.base, sides.time), cut(sides.candidate, sides.time)
    return replace(sides, base=base, candidate=candidate, notes=[note], is_cut=True)


@contextmanager
def open_sides(
    folder: Path, fit: Fit, base: str | None, candidate: str | Sql, options: Options
) -> Iterator[Sides]:
    """Open both sides. The base is the contract's source, unless `base` names another."""
    day, own = _one_period(fit, options.period), fit.contract.header.source
    if base is None and own is None:
        raise SidecheckError(
            f'{fit.name} has no "source" to compare with. Give it one, or name one with --against.'
        )
    if base is None:
        first = source_of(fit, None, day, folder)
    else:
        first = located(templates.fill(base, day), folder, own and own.batch(day, folder))
    old = resolve(first)
    second: object = candidate
    if isinstance(candidate, str):
        second = located(templates.fill(candidate, day), folder, old)
    new = resolve(second)

    times = [getattr(source, "time_column", None) for source in (old, new, own)]
    time = options.time_column or next(filter(None, times), None)
    period = _stretch(fit, options.period, time)
    stays = isinstance(old, Sql) and isinstance(new, Sql) and old.shares_database(new)
    if stays and _label(old) == _label(new) != _QUERY:
        raise SidecheckError(f"The candidate, {_label(new)}, is the base itself.")
    with ExitStack() as stack:
        tables = [_opened(stack, fit, source, time, period, stays) for source in (old, new)]
        if options.time_column and tables[0][options.time_column].kind != "timestamp":
            raise SidecheckError(f'The column "{time}" holds no times.')
        sides = Sides(
            Side(old, tables[0], _label(own.path if own and own.path and not base else first)),
            Side(new, tables[1], _label(second), options.built),
            time,
            day,
            stays,
        )
        if time and not all(_is_dated(table, time) for table in tables):
            note = f"One side has no times in {time}, so there are no periods for rules to judge."
            sides = replace(sides, time=None, notes=[note], has_lost_time=True)
        yield _to_overlap(sides) if options.overlap else sides
