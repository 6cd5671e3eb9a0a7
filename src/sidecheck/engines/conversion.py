"""Present a source's columns, whatever their own types, as a `Table` of five kinds."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from sidecheck.engines import epochs, nested
from sidecheck.engines.queries import chunks
from sidecheck.engines.table import OUTPUTS, Engine, Field, Run, Table
from sidecheck.engines.text_formats import ISO, TextFormat, candidates, split_nanos
from sidecheck.engines.type_inference import Vote, cell, decide, infer, rivals
from sidecheck.errors import SidecheckError
from sidecheck.measures.profile import NUMBERS
from sidecheck.sources import Guide, limits
from sidecheck.sources.formats.raw_table import RawColumn, RawTable, null_column

_HEAD = 2000  # rows
_MOST_QUICK = 100  # with more columns, the quick casts take longer to plan than they save
_DELIVERED = "\0"  # prefixes the name of a column's original form, if it is measured in another


def _text(column: RawColumn) -> str:
    return column.value if column.stored else f"trim({column.value})"


def _epochs(
    run: Run,
    relation: str,
    columns: Sequence[RawColumn],
    chosen: Mapping[RawColumn, TextFormat],
    guide: Guide,
) -> Iterator[tuple[RawColumn, TextFormat]]:
    """The numeric columns that the contract declares as times, each with its epoch format."""
    for column in columns:
        way = chosen.get(column) or TextFormat(column.stored or "text", "{v}")
        is_wanted = way.kind in NUMBERS and guide.types.get(column.name) == "timestamp"
        if is_wanted and (unit := epochs.unit_of(run, relation, way.of(_text(column)))):
            yield column, epochs.as_format(way.sql, unit)


def _convert(column: RawColumn, index: int, way: TextFormat | None) -> tuple[Field, dict[str, str]]:
    """The column's field, and the SQL for each of its aliases."""
    field = Field(f"c{index}", column.stored or "text", column.stored, single=column.single)
    field = replace(field, zone=column.zone, unit=column.unit, is_dictionary=column.is_dictionary)
    field = replace(field, is_unique=column.is_unique and way is None)
    field = replace(field, ends=None if way else column.ends)
    value, nanos = column.value, column.nanos
    if way is not None:
        text = _text(column)
        field = replace(field, kind=way.kind, raw=f"u{index}", zone=way.zone, unit=way.unit)
        if way.name == ISO.name:
            text, nanos = split_nanos(text)
        elif way.nanos:
            nanos = way.nanos.replace("{v}", text)
        value = way.of(text)
        if way.quick:
            is_left = f"q{index} IS NULL AND {column.value} IS NOT NULL"
            value = f"CASE WHEN {is_left} THEN {value} ELSE q{index} END"
            nanos = nanos and f"CASE WHEN {is_left} THEN {nanos} ELSE 0 END"
    outputs = {field.alias: value}
    if nanos:
        field = replace(field, nanos=f"ns{index}")
        outputs[f"ns{index}"] = nanos
    if column.items:
        field = replace(field, items=f"li{index}")
        outputs[f"li{index}"] = column.items
    return field, outputs


def _select(
    relation: str,
    columns: Sequence[tuple[RawColumn, TextFormat | None]],
    carried: Sequence[str],
    unreadable: Collection[str] = (),
) -> tuple[str, dict[str, Field]]:
    """The query that converts the columns, and the fields that it gives.

    Text that cannot be converted is kept for the `unreadable` columns, and only flagged for the
    others. The `carried` columns pass through unchanged.
    """
    fields, inner, outer = {}, list(carried), list(carried)
    quick = "".join(
        f", {way.quick.replace('{v}', column.value)} AS q{index}"
        for index, (column, way) in enumerate(columns)
        if way and way.quick
    )
    if quick:  # a cast is several times faster than a pattern
        relation = f"(SELECT *{quick} FROM {relation}) AS quick"
    for index, (column, way) in enumerate(columns):
        field, outputs = _convert(column, index, way)
        fields[column.name] = field
        inner += [f"{value} AS {alias}" for alias, value in outputs.items()]
        outer += outputs
        if field.raw:
            inner.append(f"{column.value} AS t{index}")
            unread = cell(replace(column, value=f"t{index}"))
            # a text column takes much memory, even if it is all null
            if column.name not in unreadable:
                unread = f"CASE WHEN {unread} IS NOT NULL THEN true END"
            outer.append(f"CASE WHEN {field.alias} IS NULL THEN {unread} END AS {field.raw}")
    query = f"SELECT {', '.join(inner)} FROM {relation}"
    if any(way for _, way in columns):
        query = f"SELECT {', '.join(outer)} FROM ({query}) AS n"
    return query, fields


def _without_clean(engine: Engine, relation: str, fields: dict[str, Field]) -> dict[str, Field]:
    """The fields, with `raw` cleared for each column that has no unreadable text."""
    clean: dict[str, Field] = {}
    for names in chunks([name for name, field in fields.items() if field.raw], OUTPUTS):
        outputs = ", ".join(f"count({fields[name].raw})" for name in names)
        counts = zip(names, engine.run(f"SELECT {outputs} FROM {relation}")[0], strict=True)
        clean |= {name: replace(fields[name], raw=None) for name, count in counts if not count}
    return fields | clean


def _is_sure(vote: Vote | None) -> bool:
    if vote is None:
        return True
    return vote.best[0].plain and vote.read == vote.filled > 0 and not rivals(vote)


def _distinct_columns(loaded: RawTable, guide: Guide) -> list[RawColumn]:
    """The table's columns, keeping only the first of any that share a name."""
    limits.check_width(len(loaded.columns))
    firsts: dict[str, RawColumn] = {}
    for column in loaded.columns:
        firsts.setdefault(column.name, column)
    if not firsts and not guide.names and loaded.rejected:
        raise SidecheckError(f"{loaded.rejected[0]}, and no line is a row.")
    if not firsts and not guide.names:
        raise SidecheckError("it is empty, and has no columns.")
    # A failed export leaves an empty file, which is a batch without rows.
    return list(firsts.values()) or list(map(null_column, guide.names))


def cast_columns(
    engine: Engine, loaded: RawTable, guide: Guide, store: Callable[[str], str]
) -> Table:
    """Convert a raw table's columns to their types, and return the open batch.

    The first rows suggest the format of a text column. Wherever that is in doubt, all rows decide.
    `store` turns the converting query into the batch's relation.
    """
    delivered = _distinct_columns(loaded, guide)
    columns = nested.measured(engine.run, loaded.relation, delivered, guide)
    texts = [
        column
        for column in columns
        if column.stored in (None, "text")
        and not guide.verbatim
        and candidates(bool(column.stored), guide.types.get(column.name))
    ]
    carried = ["pos"]
    if engine.server:  # there `pos` may repeat, so the originals cannot be joined in later
        carried += [column.original for column in delivered if column.original]
    head = f"(SELECT * FROM {loaded.relation} LIMIT {_HEAD}) AS h"
    votes = infer(engine.run, head, texts, guide.types)
    # the columns to infer from all rows, and those already so inferred
    unsure, inferred = [], set(texts)
    may_be_typed = any(column in votes or column.name in guide.types for column in texts)
    if may_be_typed and engine.run(f"SELECT count(*) FROM {head}")[0][0] == _HEAD:
        unsure = [c for c in texts if not _is_sure(votes.get(c))]
        unsure += [c for c in texts if c.name in guide.types and c not in votes]
        inferred.clear()
    while True:
        votes = {column: vote for column, vote in votes.items() if column not in unsure}
        votes |= infer(engine.run, loaded.relation, unsure, guide.types)
        inferred.update(unsure)
        chosen, form = decide(engine.run, loaded.relation, votes, guide)
        times = dict(_epochs(engine.run, loaded.relation, columns, chosen, guide))
        unchanged, ways = set(columns) - times.keys(), chosen | times
        if len(ways) > _MOST_QUICK or not engine.is_local:
            ways = {column: replace(way, quick=None) for column, way in ways.items()}
        outputs = [(column, ways.get(column)) for column in columns]
        outputs += [
            (replace(column, name=_DELIVERED + column.name), chosen.get(column))
            for column in delivered
            if column not in unchanged
        ]
        query, fields = _select(loaded.relation, outputs, carried)
        relation = store(query)
        # To save a server a scan, trust the types that the contract gives.
        trusted = guide.types.keys() if engine.server else set()
        doubted = {name: field for name, field in fields.items() if name not in trusted}
        fields |= _without_clean(engine, relation, doubted)
        unsure = [
            c for c in texts if c.name in doubted and fields[c.name].raw and c not in inferred
        ]
        if not unsure:
            break
    if unreadable := [name for name, field in fields.items() if field.raw]:
        relation = store(_select(loaded.relation, outputs, carried, unreadable)[0])
    names = Counter(column.name for column in loaded.columns)
    repeated = [name for name, count in names.items() if count > 1]
    form = loaded.form | form
    before = {c.name: fields.get(_DELIVERED + c.name) or fields[c.name] for c in delivered}
    fields = {column.name: fields[column.name] for column in columns}
    table = Table(engine, relation, fields, repeated, form, loaded.rejected, loaded.place)
    now = datetime.now(guide.calendar.zone)
    return replace(table, delivered=before, raw=loaded, converted=relation, now=now)
