"""The columns of two tables side by side, and the key by which their rows are matched."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sidecheck.checks import CHECKS
from sidecheck.contract.baseline import Fit
from sidecheck.engines import Table
from sidecheck.engines.matching import KeyState, state_of
from sidecheck.engines.table import Field
from sidecheck.errors import SidecheckError, closest, suggest
from sidecheck.measures.profile import NUMBERS
from sidecheck.warehouse.compare.comparison import ColumnChange

_LIKE_A_KEY = re.compile(r"(?i:(^|[\W_])(id|key|uuid|no|number))$|[a-z]I[dD]$")
_MOST_GUESSES = 3  # each guess takes a scan of the base


def in_base_spelling(base: Table, candidate: Table) -> dict[str, str]:
    """For each of the candidate's columns its name in the base, where that differs only in case."""
    unmatched = {name.casefold(): name for name in base.fields if name not in candidate.fields}
    names = {}
    for name in candidate.fields:
        names[name] = name if name in base.fields else unmatched.pop(name.casefold(), name)
    return names


def _type(field: Field, is_declared: bool) -> str:
    kind = field.stored if is_declared and field.stored else field.kind
    if kind == "timestamp" and field.zone:
        return "timestamp with a time zone"
    return "decimal of single precision" if is_declared and field.single else kind


def _is_untyped(table: Table, field: Field) -> bool:
    """Whether a column is all null in a local table, and so has no reliable type."""
    if table.engine.server:
        return False
    return not table.run(f"SELECT 1 FROM {table.relation} WHERE {field.alias} IS NOT NULL LIMIT 1")


def _retyped(base: Table, candidate: Table, name: str) -> ColumnChange | None:
    old, new = base[name], candidate[name]
    are_declared = bool(old.stored and new.stored)
    types = _type(old, are_declared), _type(new, are_declared)
    if types[0] == types[1] or (not are_declared and {old.kind, new.kind} <= set(NUMBERS)):
        return None
    if _is_untyped(base, old) or _is_untyped(candidate, new):
        return None
    return ColumnChange("retyped", name, *types)


def changes(base: Table, candidate: Table, spelling: dict[str, str]) -> Iterator[ColumnChange]:
    """The changes to columns. The candidate's names must already be in the base's spelling."""
    for name, field in candidate.fields.items():
        if name not in base.fields:
            yield ColumnChange("added", name, new=_type(field, True))
    for name, field in base.fields.items():
        if name not in candidate.fields:
            yield ColumnChange("removed", name, old=_type(field, True))
        elif change := _retyped(base, candidate, name):
            yield change
    # Snowflake spells every name in capitals, so an all-capitals side is not a rename.
    if not any(all(name == name.upper() for name in names) for names in (spelling, base.fields)):
        for own, name in spelling.items():
            if own != name:
                yield ColumnChange("renamed", name, name, own)


class MatchKey(NamedTuple):
    columns: Sequence[str]
    in_base: KeyState


def _declared(fit: Fit, shared: Sequence[str], time: str | None) -> list[list[str]]:
    """The contract's keys, pinned ones first, and then each with the time column added."""
    keys = []
    for rule in sorted(fit.contract.rules, key=lambda rule: not rule.pinned):
        columns = list(CHECKS[rule.check].key(rule))
        if columns and rule.where is None and set(columns) <= set(shared) and columns not in keys:
            keys.append(columns)
    if time and time in shared:
        keys += [[*columns, time] for columns in keys if time not in columns]
    return keys


def _guessed(base: Table, shared: Sequence[str]) -> list[list[str]]:
    names = dict.fromkeys([*filter(_LIKE_A_KEY.search, shared), *shared[:1]])
    return [[name] for name in names if base[name].kind != "decimal"][:_MOST_GUESSES]


def _named(name: str, base: Table, candidate: Table) -> str:
    for side, table in {"base": base, "candidate": candidate}.items():
        close = closest(name, table.fields)
        if close is None or close.casefold() != name.casefold():
            advice = suggest(name, table.fields)
            raise SidecheckError(f'The {side} has no column "{name}" for the key. {advice}')
    return name if name in base.fields else str(closest(name, base.fields))


def key_of(
    fit: Fit,
    tables: tuple[Table, Table],
    shared: Sequence[str],
    time: str | None,
    given: Sequence[str],
) -> MatchKey | None:
    """The key to match by: the given one, or the first that is unique in the base, or the contract's."""
    base, candidate = tables
    if given:
        columns = list(dict.fromkeys(_named(name, base, candidate) for name in given))
        return MatchKey(columns, state_of(base, columns))
    declared, tried = _declared(fit, shared, time), []
    for columns in declared or _guessed(base, shared):
        tried.append(MatchKey(columns, state_of(base, columns)))
        if not tried[-1].in_base.repeats:
            return tried[-1]
    return tried[0] if declared else None


def respelled(candidate: Table, spelling: dict[str, str]) -> Table:
    return replace(candidate, fields={spelling[n]: own for n, own in candidate.fields.items()})
