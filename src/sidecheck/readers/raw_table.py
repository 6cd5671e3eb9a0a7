"""A table as its source has it, before any text is read as a number or a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection as Connection

from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind
from sidecheck.sources import limits

ROW_BITS = 40  # in a batch of files, `pos` has the file's index above these bits
Place = Callable[[Sequence[int]], list[dict[str, Any]]]  # from pos to the file and the line


@dataclass(frozen=True)
class RawColumn:
    name: str
    value: str  # SQL
    stored: Kind | None  # None in a format that has no types
    single: bool = False  # floats of single precision
    nanos: str | None = None  # SQL for a time's nanoseconds past the microsecond


@dataclass(frozen=True)
class RawTable:
    relation: str  # has pos, and whatever the columns' values refer to
    columns: list[RawColumn]
    form: dict[str, str] = field(default_factory=dict)  # how the files were written
    rejected: list[str] = field(default_factory=list)  # lines that are no row
    place: Place | None = None


def null_column(name: str) -> RawColumn:
    return RawColumn(name, "CAST(NULL AS VARCHAR)", None)


def _check_depth(type_: Any, depth: int = 0) -> None:
    if depth > limits.NESTING:
        raise SidecheckError(limits.TOO_DEEP)
    if getattr(type_, "id", None) in ("list", "array", "struct", "map", "union"):
        for _, child in type_.children:
            _check_depth(child, depth + 1)


def _column(name: str, alias: str, type_: Any) -> RawColumn:
    if type_.id.endswith(("int", "integer")):
        return RawColumn(name, alias, "integer")
    if type_.id in ("float", "double"):
        value = f"nullif(CAST({alias} AS DOUBLE), 'NaN')"
        return RawColumn(name, value, "decimal", single=type_.id == "float")
    if type_.id == "decimal" and not dict(type_.children)["scale"]:
        return RawColumn(name, f"CAST({alias} AS HUGEINT)", "integer")
    if type_.id == "decimal":
        return RawColumn(name, f"CAST({alias} AS DOUBLE)", "decimal")
    if type_.id in ("timestamp_ns", "timestamptz_ns"):  # a cast would round, even to the next day
        nanos = f"(epoch_ns({alias}) % 1000 + 1000) % 1000"
        time = f"make_timestamp((epoch_ns({alias}) - {nanos}) // 1000)"
        return RawColumn(name, time, "timestamp", nanos=nanos)
    if type_.id.startswith(("timestamp", "date")):
        return RawColumn(name, f"CAST({alias} AS TIMESTAMP)", "timestamp")
    if type_.id == "boolean":
        return RawColumn(name, alias, "boolean")
    return RawColumn(name, f"CAST({alias} AS VARCHAR)", "text")


def typed_columns(db: Connection, names: Sequence[str], relation: str) -> list[RawColumn]:
    """The relation's columns are r0, r1, ..."""
    limits.check_width(len(names))
    types = db.sql(f"FROM {relation}").types[: len(names)]
    for type_ in types:
        _check_depth(type_)
    return [_column(names[index], f"r{index}", type_) for index, type_ in enumerate(types)]
