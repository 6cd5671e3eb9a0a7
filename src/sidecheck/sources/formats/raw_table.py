"""A table as its source has it, before any text is read as a number or a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sidecheck.measures import Kind

ROW_BITS = 40  # in a batch of files, `pos` has the file's index above these bits
RowLocator = Callable[[Sequence[int]], list[dict[str, Any]]]  # maps each `pos` to its file and line


@dataclass(frozen=True)
class RawColumn:
    name: str
    value: str  # a SQL expression
    stored: Kind | None  # None in a format that has no types
    single: bool = False  # floats of single precision
    nanos: str | None = None  # SQL for a time's nanoseconds past the microsecond
    zone: str | None = None  # the time zone, if the times have one
    unit: str | None = None  # the unit, if the number is a duration
    seconds: str | None = None  # SQL for a duration as a number
    original: str | None = None  # SQL for the value in the source's own type, if that differs
    fields: tuple["RawColumn", ...] = ()  # the fields of a struct or an object, named parent.field
    is_unique: bool = False  # the database enforces uniqueness
    scale: int | None = None  # the decimal places that its type declares
    items: str | None = None  # SQL for a list in the engine's own type. Its `value` is text
    is_dictionary: bool = False  # the file stores the column dictionary-encoded
    # the least and the greatest number, both finite, if the files' footers give them
    ends: tuple[float, float] | None = None


@dataclass(frozen=True)
class RawTable:
    relation: str  # a SQL relation with `pos` and the columns that the values refer to
    columns: list[RawColumn]
    form: dict[str, str] = field(default_factory=dict)  # how the files were written
    rejected: list[str] = field(default_factory=list)  # lines that could not be read as rows
    place: RowLocator | None = None
    # SQL that reads the same rows from their files in any DuckDB connection
    query: str | None = None


def null_column(name: str) -> RawColumn:
    return RawColumn(name, "CAST(NULL AS VARCHAR)", None)


def under_aliases(columns: Sequence[RawColumn]) -> tuple[list[RawColumn], list[str]]:
    """Give each column's SQL an alias, so that SQL in an engine's own dialect is not translated.

    Returns the columns, which now refer to the aliases, and the SELECT list that defines them.
    """
    outputs: list[str] = []

    def alias(value: str) -> str:
        name = f"n{len(outputs)}"
        outputs.append(f"{value} AS {name}")
        return name

    def aliased(column: RawColumn) -> RawColumn:
        return replace(
            column,
            value=alias(column.value),
            seconds=column.seconds and alias(column.seconds),
            original=column.original and alias(column.original),
            items=column.items and alias(column.items),
            fields=tuple(map(aliased, column.fields)),
        )

    return list(map(aliased, columns)), outputs
