"""Find the rows whose key repeats, and flag them for the conditions that test for that."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from sidecheck.engines.conditions import JOINTS, conjunction, filtered, flag_of
from sidecheck.engines.table import SAMPLE_ABOVE, Table
from sidecheck.measures import Measure


class Suspects(NamedTuple):
    """A relation that includes every row whose key repeats, and how to compare its rows."""

    rows: str
    key: str
    filled: str = "true"  # the condition for a row to take part
    positions: str | None = None  # a faster query for the `pos` of those that do


def key_of(table: Table, measure: Measure) -> tuple[str, str]:
    """SQL for the columns that `repeats` or `duplicates` compares, and for which rows take part."""
    fields = [table[column] for column in measure.columns or table.fields]
    key = ", ".join(alias for field in fields for alias in (field.alias, field.nanos) if alias)
    if not measure.columns or "never" in measure.args:
        return key, "1 = 1"
    joint = " OR " if "all" in measure.args else " AND "
    filled = joint.join(f"{field.alias} IS NOT NULL" for field in fields)
    return key, f"({filled})"


def counts_first(measure: Measure) -> bool:
    return True in measure.args


def covers_all(table: Table, key: Measure) -> bool:
    """Whether every row takes part in a key."""
    return not table.run(f"SELECT 1 FROM {table.whole} WHERE NOT ({key_of(table, key)[1]}) LIMIT 1")


def _narrowed(
    table: Table, measure: Measure, known: dict[Measure, Suspects | None]
) -> Suspects | None:
    assert table.engine.narrow is not None
    key, filled = key_of(table, measure)
    for other, theirs in known.items() if not measure.columns else ():
        if theirs and other.columns and covers_all(table, other):
            # A copy of a row repeats its key too, and a key is far cheaper to hash than a row.
            positions = f"SELECT pos FROM {theirs.rows}"
            return Suspects(table.whole, key, f"pos IN ({positions})", positions)
    fields = [table[column] for column in measure.columns or table.fields]
    if (found := table.engine.narrow(table, fields, filled)) is None:
        return None
    if not measure.columns:
        return Suspects(found, key)
    # Keys are small enough to copy, which saves scanning the batch for them again.
    return Suspects(table.engine.keep(f"SELECT pos, {key} FROM {found} WHERE {filled}"), key)


def suspects(table: Table, measure: Measure) -> Suspects | None:
    """The rows that may repeat, or None if certainly none does."""
    # Narrowing overlooks nulls.
    if table.engine.narrow is None or "never" in measure.args or table.rows <= SAMPLE_ABOVE:
        return Suspects(table.whole, *key_of(table, measure))
    known: dict[Measure, Suspects | None] = table.kept.setdefault("suspects", {})
    if measure not in known:
        known[measure] = _narrowed(table, measure, known)
    return known[measure]


def groups_of(table: Table, among: Suspects) -> str:
    """In DuckDB, a table of the suspects' keys: each one's `first` position, and its `n` rows.

    It is kept, since finding a failure's rows needs it again.
    """
    rows, key, filled, _ = among
    query = f"SELECT min(pos) AS first, count(*) AS n FROM {rows} WHERE {filled} GROUP BY {key}"
    if query not in table.kept:
        table.kept[query] = table.engine.keep(query)
    return str(table.kept[query])


def _repeats_in(measures: Iterable[Measure], where: str | None) -> Iterator[tuple[Measure, Any]]:
    for measure in measures:
        if measure.name in JOINTS:
            yield from _repeats_in(measure.args, where)
        elif measure.name == "within":
            yield from _repeats_in(measure.args[1:], conjunction(where, measure.args[0]))
        elif measure.name in ("repeats", "duplicates"):
            yield measure, where


def _window(table: Table, measure: Measure, where: str | None) -> str:
    from sidecheck.engines.row_rules import bind

    key, filled = key_of(table, measure)
    parts = [f"as_key({alias})" for alias in key.split(", ")]
    if where:
        parts.append(f"CASE WHEN {bind(where, table)} THEN 1 ELSE 0 END")
    window = f"PARTITION BY {', '.join(parts)}"
    rank = f"count(*) OVER ({window})"
    if not counts_first(measure):
        rank = f"row_number() OVER ({window} ORDER BY pos)"
    return f"CASE WHEN {filled} AND {rank} > 1 THEN 1 END AS {flag_of(measure, where)}"


def _repeated_rows(table: Table, measure: Measure) -> str:
    """A query for the positions of the rows at fault."""
    among = suspects(table, measure)
    if among is None:
        return f"SELECT pos FROM {table.whole} LIMIT 0"
    # The first row of each key is spared. With `count_first`, only if it is the only one.
    blameless = "n = 1" if counts_first(measure) else "true"
    positions = among.positions or f"SELECT pos FROM {among.rows} WHERE {among.filled}"
    spared = f"SELECT first FROM {groups_of(table, among)} WHERE {blameless}"
    return f"FROM ({positions}) WHERE pos NOT IN ({spared})"


def _flags(table: Table, repeats: Collection[tuple[Measure, str | None]]) -> str:
    """A kept table of the repeated rows' positions, with a flag for each kind of repeat."""
    flags = {flag_of(*repeat): repeat for repeat in repeats}
    for known, name in table.kept.setdefault("flags", {}).items():
        if flags.keys() <= known:
            return str(name)
    parts = " UNION ALL BY NAME ".join(
        f"(SELECT pos AS repeated, 1 AS {flag} FROM ({_repeated_rows(filtered(table, where), own)}))"
        for flag, (own, where) in flags.items()
    )
    name = table.engine.keep(
        f"SELECT repeated, max(COLUMNS(* EXCLUDE repeated)) FROM ({parts}) GROUP BY repeated"
    )
    table.kept["flags"][frozenset(flags)] = name
    return name


def marked(table: Table, measures: Iterable[Measure], rows: str | None = None) -> str:
    """The table, or `rows`, with a flag column for each kind of repeat that these conditions test."""
    repeats, rows = dict.fromkeys(_repeats_in(measures, None)), rows or table.whole
    if not repeats:
        return rows
    if table.engine.is_local:
        return f"{rows} LEFT JOIN {_flags(table, repeats)} ON pos = repeated"
    marks = ", ".join(_window(table, *repeat) for repeat in repeats)
    return f"(SELECT *, {marks} FROM {rows}) AS marked"
