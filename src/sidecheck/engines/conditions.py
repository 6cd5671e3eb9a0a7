"""Conditions on rows, as SQL."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from math import isfinite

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
JOINTS = {"both": " AND ", "either": " OR "}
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


def conjunction(outer: str | None, inner: str) -> str:
    return inner if outer is None else f"({outer}\n) AND ({inner}\n)"


def filtered(table: Table, where: str | None) -> Table:
    """The rows for which a hand-written condition is true."""
    if where is None:
        return table
    if (key := f"where {where}") not in table.kept:
        from sidecheck.engines.row_rules import bind

        def chosen(among: Table) -> Table:
            rows = f"(SELECT * FROM {among.relation} WHERE {bind(where, among)}) AS chosen"
            part = replace(among, relation=rows, where=conjunction(among.where, where))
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
    """SQL that is true for the rows a measure selects, over the relation of `repeats.marked`.

    It is valid only for the rows that meet `where`.
    """
    if measure.name == "within":
        from sidecheck.engines.row_rules import bind

        own, rows = measure.args
        return f"{bind(own, table)} AND ({condition(table, rows, conjunction(where, own))})"
    if measure.name in JOINTS:
        parts = (f"({condition(table, part, where)})" for part in measure.args)
        return f"({JOINTS[measure.name].join(parts)})"
    if measure.name == "at":
        return f"pos IN ({', '.join(map(literal, measure.args))})" if measure.args else "1 = 0"
    if measure.name == "violates":
        from sidecheck.engines.row_rules import bind

        return f"NOT ({bind(measure.args[0], table, *measure.args[1:])})"
    if measure.name in ("repeats", "duplicates"):
        return f"{flag_of(measure, where)} IS NOT NULL"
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


def flag_of(repeats: Measure, where: str | None) -> str:
    """The name of the column in which `repeats.marked` flags such rows."""
    return "x" + hashlib.sha256(f"{where} {repeats}".encode()).hexdigest()[:12]
