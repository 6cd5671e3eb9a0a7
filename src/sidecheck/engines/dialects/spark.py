"""Measure a Spark DataFrame in Spark. Only aggregates and examples are collected."""

import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from sidecheck.engines import time_limits
from sidecheck.engines.conversion import cast_columns
from sidecheck.engines.dialects.dialect import ORDERED_SETS, Dialect, Template, translate
from sidecheck.engines.table import Engine, Table
from sidecheck.sources import Guide, limits
from sidecheck.sources.formats.literals import SPACES
from sidecheck.sources.formats.raw_table import RawColumn, RawTable, under_aliases

# Times are held without a zone, in UTC, so that the session's own zone plays no part.
_EPOCH = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"
_IN_UTC = f"{_EPOCH} + INTERVAL '0.000001' SECOND * unix_micros({{0}})"
_SECONDS = f"CAST({{0}} - {_EPOCH} AS DECIMAL(18, 6))"
_FUNCTIONS: dict[str, Template] = {
    **ORDERED_SETS,
    "timetounix": _SECONDS,
    "cast timestamptz": _IN_UTC.format("CAST({0} AS TIMESTAMP_LTZ)"),
    "time of micros": f"{_EPOCH} + INTERVAL '0.000001' SECOND * ({{0}})",
    "trunc minute": f"{_EPOCH} + INTERVAL 1 MINUTE * floor({_SECONDS} / 60)",
    "trunc hour": f"{_EPOCH} + INTERVAL 1 HOUR * floor({_SECONDS} / 3600)",
    "trunc day": "CAST({0} AS DATE)",
    **{
        f"trunc {unit}": f"trunc(CAST({{0}} AS DATE), '{unit}')"
        for unit in ("week", "month", "quarter", "year")
    },
    "regexpfullmatch": r"{0} RLIKE concat('\\A(?:', {1}, ')\\z')",
    "regexpreplace": None,  # Spark would replace every match
    "cast time": None,
    "week": "weekofyear({0})",
    # Spark's floor returns a BIGINT
    "floor": "CASE WHEN abs({0}) < 1e18 THEN floor({0}) ELSE {0} END",
    "trim": f"btrim({{0}}, '{SPACES}')",
    "corr": "try_divide(covar_pop({0}, {1}), sqrt(regr_sxx({0}, {1}) * regr_syy({0}, {1}))) "
    "* regr_count({0}, {1})",
    "hash": "xxhash64({0})",
    "arraycontainsall": "size(array_except({1}, {0})) = 0",
}
DIALECT = Dialect("Spark", "spark", _FUNCTIONS, is_strict=False)
# What Spark calls deterministic, though its rows may differ between runs.
_VOLATILE = re.compile(r"Limit |Sample |Deduplicate |Window |JDBCRelation|current_\w+\(|now\(")


def _column(name: str, alias: str, type_: Any) -> RawColumn:
    kind = type_.typeName()
    if kind in ("byte", "short", "integer", "long") or (kind == "decimal" and not type_.scale):
        return RawColumn(name, alias, "integer")
    if kind in ("float", "double", "decimal"):
        value = f"nanvl(CAST({alias} AS DOUBLE), NULL)"
        return RawColumn(name, value, "decimal", single=kind == "float")
    if kind in ("date", "timestamp_ntz"):
        return RawColumn(name, f"CAST({alias} AS TIMESTAMP_NTZ)", "timestamp")
    if kind == "timestamp":
        return RawColumn(name, _IN_UTC.format(alias), "timestamp", zone="UTC")
    if kind == "boolean":
        return RawColumn(name, alias, "boolean")
    text = RawColumn(name, f"CAST({alias} AS STRING)", "text")
    if kind == "daytimeinterval":  # a cast gives a number of the interval's smallest unit
        return replace(text, seconds=f"CAST({alias} + INTERVAL 0 SECOND AS DECIMAL(38, 6))")
    if kind == "array":
        return replace(text, items=alias)
    if kind == "struct":
        own = enumerate(type_.fields)
        fields = (_column(f"{name}.{f.name}", f"{alias}.f{n}", f.dataType) for n, f in own)
        return replace(text, fields=tuple(fields))
    return text


def _numbered(type_: Any) -> Any:
    """The type with struct fields renamed f0, f1, ..., so that no name from the data becomes SQL."""
    from pyspark.sql.types import StructField, StructType

    if not isinstance(type_, StructType):
        return type_
    return StructType([StructField(f"f{n}", _numbered(f.dataType)) for n, f in enumerate(type_)])


def _is_repeatable(frame: Any) -> bool:
    """Whether the frame's plan shows that every run gives the same rows.

    Spark Connect has no plan.
    """
    try:
        plan = frame._jdf.queryExecution().analyzed()
    except AttributeError:
        return False
    return bool(plan.deterministic()) and not _VOLATILE.search(plan.toString())


@contextmanager
def _limited(session: Any, seconds: float) -> Iterator[None]:
    """Cancel our jobs after so many seconds.

    Job tags are used outside Spark Connect, because the cancelling thread cannot see a session's
    tags.
    """
    tag = f"sidecheck_{uuid.uuid4().hex}"
    if type(session).__module__.startswith("pyspark.sql.connect"):
        add, remove, cancel = session.addTag, session.removeTag, session.interruptTag
    else:
        jobs = session.sparkContext
        add, remove, cancel = jobs.addJobTag, jobs.removeJobTag, jobs.cancelJobsWithTag
    add(tag)
    try:
        with time_limits.limited(seconds, lambda: cancel(tag)):
            yield
    finally:
        remove(tag)


@contextmanager
def open_batch(frame: Any, guide: Guide) -> Iterator[Table]:
    frame = frame.to_spark() if hasattr(frame, "to_spark") else frame  # pandas on Spark
    session, fields = frame.sparkSession, frame.schema.fields
    limits.check_width(len(fields))
    columns = [_column(field.name, f"r{n}", field.dataType) for n, field in enumerate(fields)]
    with ExitStack() as stack:

        def view(rows: Any) -> str:
            name = f"sidecheck_{uuid.uuid4().hex}"
            rows.createTempView(name)
            stack.callback(session.catalog.dropTempView, name)  # this also frees its cache
            return name

        def plan(query: str) -> Any:
            # Spark would replace ${env:NAME}, even in a string.
            return session.sql(translate(query, DIALECT).replace("${", r"$\u007b"))

        def run(query: str) -> list[tuple[Any, ...]]:
            with _limited(session, guide.options.timeout):
                return list(map(tuple, plan(query).collect()))

        aliased, values = under_aliases(columns)
        renamed = frame.toDF(*(f"r{index}" for index in range(len(fields))))
        structs = (field for field in renamed.schema if field.dataType.typeName() == "struct")
        renamed = renamed.withColumns(
            {field.name: renamed[field.name].cast(_numbered(field.dataType)) for field in structs}
        )
        rows = renamed.selectExpr("monotonically_increasing_id() AS pos", *values)
        if not _is_repeatable(frame):
            rows = rows.persist()
        engine = Engine(run, lambda query: view(plan(query).persist()))
        raw = RawTable(view(rows), aliased)
        yield cast_columns(engine, raw, guide, lambda query: view(plan(query)))
