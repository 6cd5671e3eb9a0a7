"""An open batch, as every engine presents it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, Protocol

from sidecheck.engines import period_filter
from sidecheck.engines.queries import Answers, Query, Rows, as_one, chunks
from sidecheck.errors import SidecheckError, first_line, suggest
from sidecheck.measures import Kind, Measure
from sidecheck.periods import Calendar, Period
from sidecheck.sources.formats.raw_table import RawColumn, RawTable, RowLocator

SAMPLE_ABOVE = 200_000
SAMPLE_ROWS = 100_000
WELL_SAMPLED = 200  # with this many rows in the sample, a share of them is right within 0.15
OUTPUTS = 1500  # PostgreSQL allows 1,664 in one query
SHARED = "shared_rows"  # in a statement of several queries, the rows that it reads only once
# outputs of one query; on a server, the widest query pads all the others
_WIDTH, _WIDTH_ON_A_SERVER = 900, 60
_QUERIES_A_STATEMENT = 48
# the limits within which a sample represents its batch
_SAMPLE_ERROR, _LEAST_DISTINCT = 0.05, 5_000

Run = Callable[[str], Rows]


class Unmeasurable(SidecheckError):
    """A measure cannot be computed. The message is our own, and quotes no value from the batch."""


class Unavailable(SidecheckError):
    """The engine timed out or went away, so no other measure is worth trying."""


class Reloaded(Unavailable):
    """The source was replaced while it was being measured. Opening it again gives the new rows."""

    def __init__(self, message: str = "The table was reloaded during the check. Check it again."):
        super().__init__(message)


class Server(Protocol):
    """A remote engine, in which each scan has a cost and nothing is kept between statements."""

    @property
    def lacks(self) -> frozenset[str]:
        """The features that the engine lacks, as listed in its `Dialect`."""

    @property
    def has_row_ids(self) -> bool:
        """Whether `pos` identifies a row. Otherwise it is a hash, which equal rows share."""

    def run(self, query: str, shared: str | None = None) -> Rows:
        """Run a query. `shared` defines the relation that it calls SHARED."""

    def stream(self, query: str, columns: Sequence[RawColumn]) -> Iterator[Any]:
        """The query's rows as Arrow tables that have these columns."""

    def during(self, column: str, period: Period) -> "Engine":
        """An engine on which the same queries read only that period."""

    def beside(self, other: "Table") -> "Table":
        """Another table of the same database, on an engine that can read both it and this batch."""

    def check_cost(self, query: str, times: int) -> None:
        """Raise if running the query this many times would cost too much."""


@dataclass(frozen=True)
class Engine:
    """Runs SQL that is written in DuckDB's dialect.

    `keep` makes a query's result cheap to reread.
    """

    run: Run
    keep: Callable[[str], str]
    # An optional fast path. Given a key and a filter, returns the rows that may repeat, or None.
    narrow: Callable[["Table", Sequence["Field"], str], str | None] | None = None
    # An optional fast path. Computes aggregates and samples the rows of a condition, in one scan.
    sweep: Callable[[str, Sequence[str], str], tuple[Sequence[Any], str]] | None = None
    arrow: Callable[[str], Any] | None = None  # runs a query, and returns an Arrow table
    server: Server | None = None

    @property
    def is_local(self) -> bool:
        """Whether this is DuckDB, running in this process."""
        return self.arrow is not None


@dataclass(frozen=True)
class Field:
    """A column under an alias of ours, so that no name from the data becomes SQL."""

    alias: str
    kind: Kind
    stored: Kind | None
    raw: str | None = None  # alias of the text that could not be read as `kind`
    single: bool = False  # the source stored single-precision floats
    nanos: str | None = None  # alias of a time's nanoseconds past the microsecond
    zone: str | None = None  # `zone` and `unit` are as in a Column
    unit: str | None = None
    is_unique: bool = False  # the database enforces uniqueness
    items: str | None = None  # alias of a list in the engine's own type; `alias` is its text
    # dictionary-encoded, so some functions run once for each distinct text
    is_dictionary: bool = False
    # the least and the greatest number before any rows were left out, if a footer gives them
    ends: tuple[float, float] | None = None

    @property
    def number(self) -> str:
        """SQL for its value as a double. A time is its seconds since 1970."""
        if self.kind == "decimal":
            return self.alias
        if self.kind == "integer":
            return f"CAST({self.alias} AS DOUBLE)"
        if self.kind == "timestamp":
            return f"CAST(epoch({self.alias}) AS DOUBLE)"
        raise SidecheckError(f"it holds {self.kind}, not numbers")

    @property
    def text(self) -> str:
        """SQL for its value as text. A whole number reads the same as 7 and as 7.0."""
        if self.kind == "text":
            return self.alias
        if self.kind == "boolean":
            return f"CASE WHEN {self.alias} THEN 'true' WHEN NOT {self.alias} THEN 'false' END"
        if self.kind == "timestamp":  # the inner cast tells a dialect that this is a time
            return f"CAST(CAST({self.alias} AS TIMESTAMP) AS VARCHAR)"
        plain = f"CAST({self.alias} AS VARCHAR)"
        if self.kind != "decimal":
            return plain
        whole = f"{self.alias} = floor({self.alias}) AND abs({self.alias}) < 9e18"
        return (
            f"CASE WHEN {whole} THEN CAST(CAST({self.alias} AS BIGINT) AS VARCHAR) ELSE {plain} END"
        )


@dataclass(frozen=True)
class Table:
    """An open batch.

    `relation` has each field's alias, and `pos`, which orders and samples the rows.
    """

    engine: Engine
    relation: str
    fields: dict[str, Field]
    repeated_names: list[str] = field(default_factory=list)
    form: dict[str, str] = field(default_factory=dict)
    rejected: list[str] = field(default_factory=list)
    place: RowLocator | None = None
    is_part: bool = False
    # the fields before any was split, or read as seconds or times
    delivered: dict[str, Field] | None = None
    raw: RawTable | None = None  # the table before any column was converted
    converted: str = ""  # the relation before `where` was applied
    may_be_copied: bool = False  # its rows can be copied out, up to `copy_rows`
    where: str | None = None  # the condition that filtered the rows
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # in the contract's time zone
    views: str | None = None  # a WITH clause after which any DuckDB can read `relation`

    @property
    def is_filtered(self) -> bool:
        return self.where is not None

    @property
    def as_delivered(self) -> "Table":
        return replace(self, fields=self.delivered or self.fields)

    @property
    def width(self) -> int:
        """The most outputs that a `Query` should have."""
        return _WIDTH_ON_A_SERVER if self.engine.server else _WIDTH

    def run(self, query: str) -> Rows:
        return self.engine.run(query)

    @cached_property
    def kept(self) -> dict[str, Any]:
        """A cache of relations and sizes that have been computed."""
        return {}

    @cached_property
    def counts(self) -> dict[Measure, int]:
        """A cache of conditions' row counts, also filled by scans that were made for something else."""
        return {}

    @property
    def rows(self) -> int:
        if "rows" not in self.kept:
            self.kept["rows"] = self.run(f"SELECT count(*) FROM {self.relation}")[0][0]
        return int(self.kept["rows"])

    @cached_property
    def whole(self) -> str:
        """The relation, or a copy where it is a small part of a large one."""
        if self.is_part and not self.engine.server and self.rows <= SAMPLE_ABOVE:
            return self.engine.keep(f"SELECT * FROM {self.relation}")
        return self.relation

    @property
    def _stride(self) -> int:
        """The sample has one row in this many."""
        return 1 if self.rows <= SAMPLE_ABOVE else self.rows // SAMPLE_ROWS

    @property
    def _is_drawn(self) -> str:
        """The condition for a row of the sample. Only DuckDB's hash is known to fill 64 bits."""
        if self.engine.is_local:
            return f"hash(pos) < {2**64 // self._stride}::UBIGINT"
        return f"hash(pos) % {self._stride} = 0"

    @property
    def sample(self) -> str:
        if self._stride == 1:
            return self.whole
        if "sample" not in self.kept:
            rows = f"SELECT * FROM {self.relation} WHERE {self._is_drawn}"
            self.kept["sample"] = self.engine.keep(rows)
        return str(self.kept["sample"])

    @property
    def has_a_local_sample(self) -> bool:
        """Whether the sample is far cheaper to read than the batch. On a server it costs a scan."""
        return not self.engine.server and self._stride > 1

    @property
    def sample_rows(self) -> int:
        """On a server this is an estimate, until a statement has read the sample."""
        if self._stride == 1:
            return self.rows
        if "sample rows" not in self.kept and not self.engine.server:
            self.kept["sample rows"] = self.run(f"SELECT count(*) FROM {self.sample}")[0][0]
        return int(self.kept.get("sample rows", self.rows // self._stride))

    def _from_footers(self) -> dict[str, Any]:
        """The aggregates that need no scan, by their SQL."""
        known = {}
        for own in self.fields.values() if self.relation == self.converted else ():
            if own.ends:
                known[f"min({own.alias})"], known[f"max({own.alias})"] = own.ends
        return known

    def aggregate(
        self, outputs: Sequence[str], rows: str | None = None, sampling: bool = False
    ) -> dict[str, Any]:
        """Compute aggregates over all rows, and return their values by their SQL.

        `sampling` draws the sample in the same scan. `rows` is the whole relation with further
        columns, if the outputs need any.
        """
        totals = self._from_footers()
        outputs = [output for output in outputs if output not in totals]
        rows, sweep = rows or self.whole, self.engine.sweep
        if outputs and "rows" not in self.kept:
            outputs = ["count(*)", *outputs]
        sampling = sampling and rows == self.relation
        for chunk in chunks(list(dict.fromkeys(outputs)), OUTPUTS):
            if sweep and sampling and self._stride > 1 and "sample" not in self.kept:
                values, self.kept["sample"] = sweep(self.relation, chunk, self._is_drawn)
            else:
                named = ", ".join(f"{output} AS a{place}" for place, output in enumerate(chunk))
                (values,) = self.run(f"SELECT {named} FROM {rows}")
            totals.update(zip(chunk, values, strict=True))
        if "count(*)" in totals:
            self.kept["rows"] = totals["count(*)"]
        return totals

    def answer_from(self, rows: str, plan: Callable[[str], Iterable[Query]]) -> Answers:
        """Compute the query `rows` once, and answer the queries that `plan` makes on its result."""
        server = self.engine.server
        if server is None:
            return self._one_by_one(plan(self.engine.keep(rows)))
        answers: list[tuple[Any, Any]] = []
        for queries in chunks(list(plan(SHARED)), _QUERIES_A_STATEMENT):
            if len(queries) == 1:  # a query on its own keeps its values' types
                found = [server.run(queries[0].sql, rows)]
            else:
                found = as_one(queries, lambda statement: server.run(statement, rows))
            for query, own in zip(queries, found, strict=True):
                answers += query.read(own)
        return answers

    def _one_by_one(self, queries: Iterable[Query]) -> Answers:
        return [answer for query in queries for answer in query.read(self.run(query.sql))]

    def answer(self, plan: Callable[["Table"], Iterable[Query]]) -> Answers:
        """Answer the queries that are planned on this table. A server draws its sample once."""
        server = self.engine.server
        if server is None:
            return self._one_by_one(plan(self))

        def on_shared(sample: str) -> list[Query]:
            engine = replace(
                self.engine, run=partial(server.run, shared=f"SELECT * FROM {self.sample}")
            )
            relation = sample if self._stride == 1 else self.relation
            table = replace(self, engine=engine, relation=relation)
            table.kept.update(rows=self.rows, sample=sample)
            queries = list(plan(table))
            if self._stride > 1 and any(sample in query.source for query in queries):
                distinct = "count(*)" if server.has_row_ids else "count(DISTINCT pos)"
                queries.append(Query([], ["count(*)", distinct], sample, self._note_sample))
            return queries

        answers = self.answer_from(f"SELECT * FROM {self.sample}", on_shared)
        if self.kept.pop("sample is skewed", False):
            drawn = f"random() * {self._stride} < 1"
            self.kept["sample"] = self.engine.keep(f"SELECT * FROM {self.relation} WHERE {drawn}")
            answers = self.answer_from(f"SELECT * FROM {self.sample}", on_shared)
            self.kept.pop("sample is skewed")
        return answers

    def _note_sample(self, found: Rows) -> Answers:
        """Record the sample's size, and whether it is skewed.

        Sampling by a row's hash is reproducible, but takes all copies of a row or none.
        """
        ((size, distinct),) = found
        is_off = abs(size * self._stride / self.rows - 1) > _SAMPLE_ERROR
        self.kept["sample is skewed"] = is_off or distinct < _LEAST_DISTINCT
        self.kept["sample rows"] = size
        return ()

    def why_not(self, work: Callable[["Table"], object]) -> str:
        """Say why `work` failed, without quoting a value.

        The engine's own error is used only if it also occurs on no rows.
        """
        try:
            work(replace(self, relation=f"(SELECT * FROM {self.relation} WHERE 1 = 0) AS nothing"))
        except Exception as harmless:
            return first_line(harmless)
        return "it fails on one of the batch's values"

    def __getitem__(self, column: str) -> Field:
        if column not in self.fields:
            advice = suggest(column, self.fields)
            raise SidecheckError(f'The batch has no column "{column}". {advice}')
        return self.fields[column]

    def _time(self, column: str) -> Field:
        return (self.delivered or {}).get(column) or self[column]

    def is_during(self, column: str, period: Period, calendar: Calendar) -> str:
        """The condition for a row of this period, in DuckDB."""
        time = self._time(column)
        form = period_filter.form_of(column, time.kind, bool(time.zone))
        return period_filter.exactly(time.alias, form, period, calendar)

    def during(self, column: str, period: Period, calendar: Calendar) -> "Table":
        if self.engine.server:
            self._time(column)  # names a missing column
            return replace(self, engine=self.engine.server.during(column, period))
        within = self.is_during(column, period, calendar)
        part = f"(SELECT * FROM {self.relation} WHERE {within}) AS slice"
        return replace(self, relation=part, is_part=self.rows > SAMPLE_ABOVE)

    def cut(self, column: str, period: Period, calendar: Calendar) -> "Table":
        """Filter a local copy, which may hold the days around a period too, to that period."""
        part = self.during(column, period, calendar) if self.rows else self
        raw = self.raw
        if raw:  # filter the raw rows too, so that exports leave out the other days
            own = f"(SELECT * FROM {raw.relation} WHERE pos IN (SELECT pos FROM {part.relation}))"
            raw = replace(raw, relation=own)
        return replace(part, raw=raw)
