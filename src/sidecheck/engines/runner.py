"""Measure a batch inside its server, so that only aggregates and example rows leave it.

Nothing is created there. Each statement starts with two CTEs: the period's rows under our aliases,
in the server's own SQL, and those rows with their text converted to times.
"""

import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from sidecheck.engines import json_fields, period_filter, streams
from sidecheck.engines.conversion import cast_columns
from sidecheck.engines.dialects.dialect import VALUE, Dialect, in_dialect, translate
from sidecheck.engines.period_filter import TimeForm
from sidecheck.engines.queries import Rows
from sidecheck.engines.session import Relation, ServerColumn, Session, plain
from sidecheck.engines.table import SHARED, Engine, Table
from sidecheck.periods import Calendar, Period
from sidecheck.sources import Guide, Sql, limits
from sidecheck.sources.formats.raw_table import RawColumn, RawTable, under_aliases
from sidecheck.sources.sql import Unmatched

_RAW, _BATCH = "sidecheck_raw", "sidecheck_batch"
_OTHER_RAW, _OTHER_BATCH = "sidecheck_other_raw", "sidecheck_other_batch"
_NO_ROWS = "1 = 0"
_DRY_RUN_QUERIES: ContextVar[list[str] | None] = ContextVar("dry run", default=None)


@contextmanager
def dry_run() -> Iterator[list[str]]:
    """A dry run: within this block, each statement on a batch is recorded and run on no rows."""
    statements: list[str] = []
    token = _DRY_RUN_QUERIES.set(statements)
    try:
        yield statements
    finally:
        _DRY_RUN_QUERIES.reset(token)


def is_dry_run() -> bool:
    return _DRY_RUN_QUERIES.get() is not None


def _declared_scale(type_: str) -> int | None:
    declared = re.search(r"\(\d+, ?(\d+)\)", type_)
    return int(declared[1]) if declared else None


def raw_column(stored: ServerColumn, dialect: Dialect) -> RawColumn:
    type_ = dialect.type_of(stored.type)
    value = type_.value.format(stored.sql)
    return RawColumn(
        stored.name,
        value,
        type_.kind,
        single=type_.single,
        zone="UTC" if type_.zoned else None,
        seconds=type_.seconds and type_.seconds.format(stored.sql),
        items=type_.items and type_.items.format(stored.sql),
        original=(type_.exported or type_.value).format(stored.sql),
        # other types are rounded, so may repeat
        is_unique=stored.is_unique and type_.kind in ("integer", "text"),
        scale=_declared_scale(stored.type),
        fields=tuple(replace(raw_column(own, dialect), original=None) for own in stored.fields),
    )


@dataclass(frozen=True)
class SelectedRows:
    """Some rows of a source, in its server's own SQL."""

    session: Session
    relation: Relation
    tests: Sequence[str] = ()

    def where(self, *tests: str) -> "SelectedRows":
        return replace(self, tests=[*self.tests, *tests])

    @property
    def sql(self) -> str:
        """The FROM and WHERE clauses."""
        tests = list(filter(None, [self.relation.required, *self.tests]))
        conditions = " AND ".join(f"({test})" for test in tests)
        return f"FROM {self.relation.sql}{f' WHERE {conditions}' if tests else ''}"

    def fetch(self, before: str, after: str = "") -> Rows:
        """Run the statement that `before`, these rows' SQL and `after` make together."""
        rows, collected = self, _DRY_RUN_QUERIES.get()
        if collected is not None:
            collected.append(self.session.tagged(f"{before} {self.sql}{after}"))
            rows = self.where(_NO_ROWS)
        found = self.session.fetch(f"{before} {rows.sql}{after}")
        return [tuple(map(plain, row)) for row in found]

    def has_any(self) -> bool:
        return bool(self.fetch("SELECT 1", " LIMIT 1"))

    def _time(self, column: str) -> tuple[ServerColumn, str, TimeForm]:
        columns = self.relation.columns
        stored = columns[period_filter.column_index([own.name for own in columns], column)]
        type_ = self.session.dialect.type_of(stored.type)
        form = period_filter.form_of(column, type_.kind, type_.zoned, type_.is_date)
        return stored, type_.value.format(stored.sql), form

    def during(self, column: str, period: Period, calendar: Calendar) -> "SelectedRows":
        (stored, value, form), dialect = self._time(column), self.session.dialect
        ends = period_filter.ranges(form, period, calendar)
        if form == "instant":
            return self.where(period_filter.within(stored.sql, ends, dialect.instant.format))
        rows = self.where(period_filter.within(stored.sql, ends))
        if form == "text":
            exact = period_filter.exactly(VALUE, form, period, calendar)
            return rows.where(in_dialect(exact, value, dialect))
        return rows

    def require_times(self, column: str) -> None:
        """Refuses a column of numbers or text in which nothing is a time."""
        (stored, value, form), dialect = self._time(column), self.session.dialect
        if form not in ("number", "text"):
            return
        times = self.where(in_dialect(period_filter.is_a_time(VALUE, form), value, dialect))
        if not times.has_any() and self.where(f"{stored.sql} IS NOT NULL").has_any():
            raise period_filter.no_times(column, form)


def select(session: Session, source: Sql, guide: Guide) -> SelectedRows:
    """All of the source's rows."""
    dialect = session.dialect

    def written(of: Sql) -> str:
        return session.find(of.table).written(dialect.quote) if of.table else of.subquery

    table = session.find(source.table) if source.table else None
    rows = table.written(dialect.quote) if table else source.subquery
    relation = session.describe(rows, table, guide)
    limits.check_width(len(relation.columns))
    relation = replace(relation, columns=[own for own in relation.columns if guide.wants(own.name)])
    if not isinstance(source, Unmatched):
        return SelectedRows(session, relation)
    index = period_filter.column_index([own.name for own in relation.columns], source.column)
    value, key = relation.columns[index].sql, dialect.quote(source.key)
    is_absent = dialect.absent.format(parent=written(source.parent), key=key, value=value)
    return SelectedRows(session, relation, [f"{value} IS NOT NULL", is_absent])


def of_period(everything: SelectedRows, source: Sql, guide: Guide) -> SelectedRows:
    rows = everything
    if source.time_column and guide.period:
        rows = everything.during(source.time_column, guide.period, guide.calendar)
    columns = ", ".join(column.sql for column in rows.relation.columns)
    rows.session.hold(f"SELECT {columns} {rows.where(_NO_ROWS).sql}")
    if source.time_column and guide.period and not isinstance(source, Unmatched):
        everything.require_times(source.time_column)
    return rows


@dataclass(frozen=True)
class _Runner:
    """The `Server` of a batch's `Engine`."""

    rows: SelectedRows
    outputs: str  # the SELECT list of the raw CTE
    calendar: Calendar
    views: dict[str, str] = field(default_factory=dict)  # the CTEs that follow the raw one

    @property
    def _dialect(self) -> Dialect:
        return self.rows.session.dialect

    @property
    def lacks(self) -> frozenset[str]:
        return self._dialect.lacks

    @property
    def has_row_ids(self) -> bool:
        return self.rows.relation.position is not None

    def _around_rows(self, query: str, shared: str | None) -> tuple[str, str]:
        """The statement's text before the selection, and after it."""
        dialect = self._dialect
        start, end = dialect.view.replace("{name}", _RAW).split("{query}")
        views = [dialect.view.format(name=name, query=own) for name, own in self.views.items()]
        if shared:
            views.append(dialect.shared.format(name=SHARED, query=translate(shared, dialect)))
        before = f"{dialect.opening} {start}SELECT {self.outputs}"
        return before, f"{', '.join([end, *views])} {translate(query, dialect)}"

    def _statement(self, query: str) -> str:
        before, after = self._around_rows(query, None)
        return f"{before} {self.rows.sql}{after}"

    def run(self, query: str, shared: str | None = None) -> Rows:
        return self.rows.fetch(*self._around_rows(query, shared))

    def stream(self, query: str, columns: Sequence[RawColumn]) -> Iterator[Any]:
        size = streams.chunk_rows(len(columns))
        found = self.rows.session.stream(self._statement(query), size)
        return streams.from_rows(found, columns)

    def during(self, column: str, period: Period) -> Engine:
        return replace(self, rows=self.rows.during(column, period, self.calendar)).engine()

    def beside(self, other: Table) -> Table:
        theirs = other.engine.server
        assert isinstance(theirs, _Runner)
        views = {
            **self.views,
            _OTHER_RAW: f"SELECT {theirs.outputs} {theirs.rows.sql}",
            _OTHER_BATCH: theirs.views[_BATCH].replace(_RAW, _OTHER_RAW),
        }
        relation = other.relation.replace(_BATCH, _OTHER_BATCH, 1)
        return replace(other, engine=replace(self, views=views).engine(), relation=relation)

    def check_cost(self, query: str, times: int) -> None:
        self.rows.session.check_cost(self._statement(query), times)

    def store(self, query: str) -> str:
        self.views[_BATCH] = translate(query, self._dialect)
        return _BATCH

    def engine(self) -> Engine:
        numbers = itertools.count()
        return Engine(self.run, lambda query: f"({query}) AS kept{next(numbers)}", server=self)


def in_place(rows: SelectedRows, guide: Guide) -> Table:
    session, dialect, columns = rows.session, rows.session.dialect, []
    for stored in rows.relation.columns:
        column = raw_column(stored, dialect)
        if guide.copy_rows < sys.maxsize:  # no file of rows will be written
            column = replace(column, original=None)
        if objects := json_fields.objects_of(stored, dialect, guide):
            fields = json_fields.fields_of(session, rows.sql, stored.name, objects, guide)
            column = replace(column, fields=tuple(fields))
        columns.append(column)
    row_hash = str(dialect.functions["row_hash"])
    position = rows.relation.position or row_hash.format(all=", ".join(c.value for c in columns))
    aliased, outputs = under_aliases(columns)
    runner = _Runner(rows, ", ".join([f"{position} AS pos", *outputs]), guide.calendar)
    return cast_columns(runner.engine(), RawTable(_RAW, aliased), guide, runner.store)


@contextmanager
def open_batch(session: Session, source: Sql, guide: Guide) -> Iterator[Table]:
    yield in_place(of_period(select(session, source, guide), source, guide), guide)
