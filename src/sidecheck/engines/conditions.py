"""Conditions on rows, as SQL."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from math import isfinite
from typing import Any

from sidecheck.engines import comparisons
from sidecheck.engines.table import SAMPLE_ABOVE, Field, Table, Unavailable, Unmeasurable
from sidecheck.measures import Measure
from sidecheck.measures.measure import (
    NINES,
    PLACEHOLDER_DATES,
    PLACEHOLDER_NUMBERS,
    PLACEHOLDER_WORDS,
)
from sidecheck.measures.profile import NUMBERS
from sidecheck.sources.formats.literals import SPACES, literal

_FEW = 30  # labels, which DuckDB looks through faster as a list
_JOINTS = {"both": " AND ", "either": " OR "}
DAY = 86400
PLACEHOLDER_DAYS = tuple(
    (date.fromisoformat(day) - date(1970, 1, 1)).days for day in PLACEHOLDER_DATES
)

NUMBER_TRAITS = {
    "zero": "{v} = 0",
    "negative": "{v} < 0",
    "fractional": "{v} <> floor({v})",
    "nines": f"abs({{v}}) IN {NINES}",
}
NUMBER_PLACEHOLDER = f"abs({{v}}) IN ({', '.join(f'{n:.17e}' for n in PLACEHOLDER_NUMBERS)})"
TEXT_TRAITS = {
    "placeholder": f"lower(trim({{v}})) IN ({', '.join(map(literal, PLACEHOLDER_WORDS))})",
    "lower": "{v} <> upper({v})",
    "upper": "{v} <> lower({v})",
    "digit": "regexp_matches({v}, '[0-9]')",
    "symbol": r"regexp_matches({v}, '[!-/:-@\[-`{-~]')",
    "space": "trim({v}) LIKE '% %'",
    "padded": "regexp_matches({v}, '^[ \t\r\n\u00a0]|[ \t\r\n\u00a0]$')",
    "garbled": "regexp_matches({v}, '\ufffd|[ÃÂ][\u0080-\u00bf]|â€')",
    "quoted": "{v} LIKE '\"%\"' OR {v} LIKE '''%'''",
    "address": "{v} LIKE '%@%'",
}


def _may_start_a_placeholder(character: str) -> bool:
    firsts = {word[:1] for word in PLACEHOLDER_WORDS}
    return not "0" <= character < "~" or character.lower() in firsts  # includes any kind of space


# Runs of ASCII characters, as (the character after the run, whether a placeholder may start in it).
_FIRST_CHARACTERS = [
    (after, _may_start_a_placeholder(last))
    for last, after in pairwise(map(chr, range(128)))
    if _may_start_a_placeholder(last) != _may_start_a_placeholder(after)
]


def as_finite(field: Field) -> str:
    value = field.number
    if field.kind != "decimal" or field.ends:
        return value
    return f"CASE WHEN abs({value}) < 1e150 THEN {value} END"


def _is_ruled_out(field: Field, sign: str, bound: float | str) -> bool:
    """Whether the footers show that no value lies beyond a bound."""
    if field.ends is None or isinstance(bound, str):
        return False
    return {"<": bound <= field.ends[0], ">": bound >= field.ends[1]}.get(sign, False)


def _beyond(field: Field, bounds: Iterable[tuple[str, float | str | None]]) -> str:
    tests = []
    for sign, bound in bounds:
        if bound is None or not (isinstance(bound, str) or isfinite(bound)):
            continue
        if not _is_ruled_out(field, sign, bound):
            tests.append(comparisons.compare(field, sign, bound))
    return " OR ".join(tests) or "1 = 0"


def _among(field: Field, labels: Sequence[str]) -> str:
    if field.kind == "timestamp":
        return comparisons.among_times(field, labels)
    values = ", ".join(comparisons.listed(field, labels))
    if not values:
        return "1 = 0"
    if field.is_dictionary and field.kind == "text" and len(labels) <= _FEW:
        return f"list_position([{values}], {field.alias}) IS NOT NULL"
    return f"{field.alias} IN ({values})"


def has_trait(field: Field, name: str) -> str:
    if name == "placeholder" and field.kind == "timestamp":
        return f"floor({field.number} / {DAY}) IN {PLACEHOLDER_DAYS}"
    if name == "placeholder" and field.kind in NUMBERS:
        return NUMBER_PLACEHOLDER.replace("{v}", field.number)
    if field.kind in NUMBERS:
        return NUMBER_TRAITS[name].replace("{v}", field.number)
    return TEXT_TRAITS[name].replace("{v}", field.text)


def _is_placeholder_word(field: Field) -> str:
    value = field.alias
    if field.is_dictionary:
        words = f"(?i)^[{SPACES}]*({'|'.join(map(re.escape, PLACEHOLDER_WORDS))})[{SPACES}]*$"
        return f"regexp_extract({value}, {literal(words)}) = {value}"
    # The first character rules out most text, which is much faster than trim and lower.
    steps = " ".join(f"WHEN {value} < {literal(end)} THEN {may}" for end, may in _FIRST_CHARACTERS)
    return f"CASE WHEN CASE {steps} ELSE true END THEN {has_trait(field, 'placeholder')} END"


def _mismatch(field: Field, pattern: str) -> str:
    test = f"NOT regexp_full_match({field.text}, {literal(pattern)})"
    if not field.is_dictionary:
        return test
    anchored = literal(f"^(?:{pattern})$")
    return f"CASE WHEN regexp_extract({field.text}, {anchored}) = '' THEN {test} END"


def _both(outer: str | None, inner: str) -> str:
    return inner if outer is None else f"({outer}\n) AND ({inner}\n)"


def filtered(table: Table, where: str | None) -> Table:
    """The rows for which a hand-written condition is true."""
    if where is None:
        return table
    if (key := f"where {where}") not in table.kept:
        from sidecheck.engines.row_rules import bind

        def chosen(among: Table) -> Table:
            rows = f"(SELECT * FROM {among.relation} WHERE {bind(where, among)}) AS chosen"
            part = replace(among, relation=rows, where=_both(among.where, where))
            # a scan on a server costs money, so only check that the SQL is valid
            if among.engine.server:
                part.run(f"SELECT pos FROM {rows} LIMIT 0")
                return part
            part = replace(part, is_part=among.is_part or among.rows > SAMPLE_ABOVE)
            _ = part.rows  # counting runs the condition on every row
            return part

        try:
            table.kept[key] = chosen(table)
        except Unavailable:
            raise
        except Exception:  # each engine has its own errors
            raise Unmeasurable(f"where {where}: {table.why_not(chosen)}") from None
    return table.kept[key]  # type: ignore[no-any-return]


def condition(table: Table, measure: Measure, where: str | None = None) -> str:
    """SQL that is true for the rows a measure selects, over the relation that `marked` returns.

    It is valid only for the rows that meet `where`.
    """
    if measure.name == "within":
        from sidecheck.engines.row_rules import bind

        own, rows = measure.args
        return f"{bind(own, table)} AND ({condition(table, rows, _both(where, own))})"
    if measure.name in _JOINTS:
        parts = (f"({condition(table, part, where)})" for part in measure.args)
        return f"({_JOINTS[measure.name].join(parts)})"
    if measure.name == "at":
        return f"pos IN ({', '.join(map(literal, measure.args))})" if measure.args else "1 = 0"
    if measure.name == "violates":
        from sidecheck.engines.row_rules import bind

        return f"NOT ({bind(measure.args[0], table, *measure.args[1:])})"
    if measure.name in ("repeats", "duplicates"):
        return f"{_mark(measure, where)} IS NOT NULL"
    field = table[measure.columns[0]]
    match measure.name, measure.args:
        case "null", () if field.raw:
            return f"{field.alias} IS NULL AND {field.raw} IS NULL"
        case "null", ():
            return f"{field.alias} IS NULL"
        case "unreadable", ():
            return f"{field.raw} IS NOT NULL" if field.raw else "1 = 0"
        case "trait", ("fractional", True) if field.kind == "integer":
            return "1 = 0"
        case "trait", ("placeholder", True) if field.kind == "text":
            return _is_placeholder_word(field)
        case "trait", (name, present):
            test = has_trait(field, name)
            return test if present else f"NOT ({test})"
        case "outside", (low, high):
            return _beyond(field, [("<", low), (">", high)])
        case "beyond", bounds:
            return _beyond(field, bounds)
        case "among", (labels, inside):
            test = _among(field, labels)
            if not inside:
                test = f"NOT ({test})"
            return f"({test}) AND {field.alias} IS NOT NULL"
        case "mismatch", (pattern,):
            return _mismatch(field, pattern)
    raise ValueError(f"{measure.name} is not a condition")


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


def suspects(table: Table, measure: Measure) -> str | None:
    """A relation that includes every row whose key repeats, or None if certainly none does."""
    # Narrowing overlooks nulls.
    if table.engine.narrow is None or "never" in measure.args or table.rows <= SAMPLE_ABOVE:
        return table.whole
    known: dict[Measure, str | None] = table.kept.setdefault("suspects", {})
    narrowed = [key for key in known if key.columns and known[key]]
    if measure not in known and narrowed and not measure.columns:
        # A copy of a row repeats its key too, and a key is far cheaper to hash than a row.
        rows, filled = known[narrowed[0]], key_of(table, narrowed[0])[1]
        known[measure] = (
            f"(FROM {rows} WHERE {filled} UNION ALL FROM {table.whole} WHERE NOT {filled}) AS rows"
        )
    elif measure not in known:
        key = [table[column] for column in measure.columns or table.fields]
        known[measure] = table.engine.narrow(table, key, key_of(table, measure)[1])
    return known[measure]


def groups_of(table: Table, measure: Measure) -> str:
    """In DuckDB, a table of the keys that may repeat: each one's `first` position, and its `n` rows.

    It is kept, since finding a failure's rows needs it again.
    """
    name = f"groups of {measure}"
    if name not in table.kept:
        rows, (key, filled) = suspects(table, measure) or table.whole, key_of(table, measure)
        table.kept[name] = table.engine.keep(
            f"SELECT min(pos) AS first, count(*) AS n FROM {rows} WHERE {filled} GROUP BY {key}"
        )
    return str(table.kept[name])


def _mark(measure: Measure, where: str | None) -> str:
    return "x" + hashlib.sha256(f"{where} {measure}".encode()).hexdigest()[:12]


def _repeats_in(measures: Iterable[Measure], where: str | None) -> Iterator[tuple[Measure, Any]]:
    for measure in measures:
        if measure.name in _JOINTS:
            yield from _repeats_in(measure.args, where)
        elif measure.name == "within":
            yield from _repeats_in(measure.args[1:], _both(where, measure.args[0]))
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
    return f"CASE WHEN {filled} AND {rank} > 1 THEN 1 END AS {_mark(measure, where)}"


def _join(table: Table, measure: Measure, where: str | None) -> str:
    """A join that flags the repeated rows.

    DuckDB finds them once, among the few that may repeat.
    """
    mark = _mark(measure, where)
    if mark not in table.kept:
        part = filtered(table, where)
        rows, filled = suspects(part, measure) or part.whole, key_of(part, measure)[1]
        # The first row of each key is spared. With `count_first`, only if it is the only one.
        blameless = "n = 1" if counts_first(measure) else "true"
        table.kept[mark] = table.engine.keep(
            f"SELECT pos AS {mark} FROM {rows} WHERE {filled} "
            f"AND pos NOT IN (SELECT first FROM {groups_of(part, measure)} WHERE {blameless})"
        )
    return f" LEFT JOIN {table.kept[mark]} ON pos = {mark}"


def marked(table: Table, measures: Iterable[Measure], rows: str | None = None) -> str:
    """The table, or `rows`, with a flag column for each kind of repeat that these conditions test."""
    repeats, rows = dict.fromkeys(_repeats_in(measures, None)), rows or table.whole
    if not repeats:
        return rows
    if table.engine.is_local:
        return rows + "".join(_join(table, *repeat) for repeat in repeats)
    marks = ", ".join(_window(table, *repeat) for repeat in repeats)
    return f"(SELECT *, {marks} FROM {rows}) AS marked"
