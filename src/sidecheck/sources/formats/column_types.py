"""The columns of a relation in DuckDB, by their types."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

from duckdb import DuckDBPyConnection as Connection

from sidecheck.errors import SidecheckError
from sidecheck.sources import Guide, limits
from sidecheck.sources.formats import json_files
from sidecheck.sources.formats.raw_table import RawColumn

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# Infinite times become the first or the last day that every engine supports.
_FINITE_TIME = (
    "CASE WHEN isfinite({0}) THEN CAST({0} AS TIMESTAMP) WHEN {0} = 'infinity' "
    "THEN TIMESTAMP '9999-12-31' WHEN {0} = '-infinity' THEN TIMESTAMP '0001-01-01' END"
)


def _check_depth(type_: Any, depth: int = 0) -> None:
    if depth > limits.NESTING:
        raise SidecheckError(limits.TOO_DEEP)
    if getattr(type_, "id", None) in ("list", "array", "struct", "map", "union"):
        for _, child in type_.children:
            _check_depth(child, depth + 1)


def _zone(type_: Any, arrow: Any) -> str | None:
    """The name of a time type's zone.

    An offset such as +02:00 gives "UTC", since it does not say when clocks change.
    """
    if "time zone" not in type_.id and "tz" not in type_.id:
        return None
    with suppress(AttributeError, TypeError, KeyError, ValueError, OSError):
        return ZoneInfo(arrow.tz).key
    return "UTC"


def _scalar(name: str, value: str, type_: Any, arrow: Any) -> RawColumn:
    if type_.id.endswith(("int", "integer", "bignum")):
        return RawColumn(name, value, "integer")
    if type_.id in ("float", "double"):
        number = f"nullif(CAST({value} AS DOUBLE), 'NaN')"
        return RawColumn(name, number, "decimal", single=type_.id == "float")
    if type_.id == "decimal" and not dict(type_.children)["scale"]:
        return RawColumn(name, f"CAST({value} AS HUGEINT)", "integer")
    if type_.id == "decimal":
        return RawColumn(name, f"CAST({value} AS DOUBLE)", "decimal")
    if type_.id in ("timestamp_ns", "timestamptz_ns"):  # a cast would round, even to the next day
        nanos = f"(epoch_ns({value}) % 1000 + 1000) % 1000"
        time = f"make_timestamp((epoch_ns({value}) - {nanos}) // 1000)"
        return RawColumn(name, time, "timestamp", nanos=nanos, zone=_zone(type_, arrow))
    if type_.id.startswith(("timestamp", "date")):
        return RawColumn(name, _FINITE_TIME.format(value), "timestamp", zone=_zone(type_, arrow))
    if type_.id == "boolean":
        return RawColumn(name, value, "boolean")
    return RawColumn(name, f"CAST({value} AS VARCHAR)", "text")


@dataclass(frozen=True)
class _Typing:
    db: Connection
    guide: Guide

    def column(self, name: str, value: str, type_: Any, arrow: Any) -> RawColumn:
        column = _scalar(name, value, type_, arrow)
        if type_.id == "interval":
            return replace(column, seconds=f"epoch({value})")
        if column.stored == "integer" and str(arrow).startswith("duration"):  # as in Parquet
            return replace(column, seconds=f"{value} / {_PER_SECOND[arrow.unit]}")
        if type_.id in ("list", "array"):
            return replace(column, items=value)
        if type_.id == "struct":
            return replace(column, fields=tuple(self._fields(name, value, type_, arrow)))
        if str(type_) == "JSON":
            objects = f"CASE WHEN json_type({value}) = 'OBJECT' THEN {value} END"
            fields = json_files.fields_of(self.db, name, objects, self.guide)
            return replace(column, fields=fields)
        return column

    def _fields(self, name: str, value: str, type_: Any, arrow: Any) -> Iterator[RawColumn]:
        own = {field.name: field.type for field in arrow} if str(arrow).startswith("struct") else {}
        for number, (key, child) in enumerate(type_.children, 1):
            inner = f"struct_extract_at({value}, {number})"
            yield self.column(f"{name}.{key}", inner, child, own.get(key))


def typed_columns(
    db: Connection, names: Sequence[str], arrow_types: Sequence[Any], guide: Guide
) -> list[RawColumn]:
    """Describe the columns r0, r1, ... of `raw`.

    The Arrow types add the zones and durations that DuckDB's types lack.
    """
    limits.check_width(len(names))
    types, typing = db.sql("FROM raw").types[: len(names)], _Typing(db, guide)
    for type_ in types:
        _check_depth(type_)
    return [
        replace(typing.column(name, f"r{n}", types[n], arrow_types[n]), original=f"r{n}")
        for n, name in enumerate(names)
    ]
