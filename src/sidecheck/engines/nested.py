"""Measure a struct by its fields, and a duration by its seconds."""

from collections.abc import Iterator, Sequence

from sidecheck.engines.table import Run
from sidecheck.engines.text_formats import SQL_TYPES
from sidecheck.sources import Guide, limits
from sidecheck.sources.formats.raw_table import RawColumn


def _is_empty(run: Run, relation: str, column: RawColumn) -> bool:
    return not run(f"SELECT 1 FROM {relation} WHERE {column.value} IS NOT NULL LIMIT 1")


def _absent(name: str, guide: Guide) -> RawColumn:
    """A field that no row has is all null, in the type that the contract expects."""
    kind = guide.types.get(name, "text")
    return RawColumn(name, f"CAST(NULL AS {SQL_TYPES[kind]})", kind)


def _parts(run: Run, relation: str, column: RawColumn, guide: Guide) -> Iterator[RawColumn]:
    """The columns to measure for one delivered column.

    A struct or a duration stays as it is stored if the contract already knows it in that form.
    """
    name, prefix = column.name, f"{column.name}."
    absent = [_absent(own, guide) for own in sorted(guide.may_be_empty) if own.startswith(prefix)]
    if column.seconds and guide.types.get(name) != column.stored:
        yield RawColumn(name, f"CAST({column.seconds} AS DOUBLE)", "decimal", unit="seconds")
    elif column.fields and guide.splits(name, len(column.fields)):
        if name in guide.names:
            yield column
        for field in column.fields:
            yield from _parts(run, relation, field, guide)
        yield from absent
    elif (
        name not in guide.names and guide.names_fields_of(name) and _is_empty(run, relation, column)
    ):
        # Where every row is null, nothing shows that it was a struct.
        yield from (_absent(own, guide) for own in guide.names if own.startswith(prefix))
    elif absent and name not in guide.names:  # none of its objects has a key in this batch
        yield from absent
    else:
        yield column


def measured(
    run: Run, relation: str, delivered: Sequence[RawColumn], guide: Guide
) -> list[RawColumn]:
    if guide.verbatim:
        return list(delivered)
    taken, columns = {column.name for column in delivered}, dict[str, RawColumn]()
    for column in delivered:
        for part in _parts(run, relation, column, guide):
            if part.name == column.name or part.name not in taken:
                columns.setdefault(part.name, part)
    limits.check_width(len(columns))
    return list(columns.values())
