"""Match the rows of two tables on one engine.

Rows are matched by a key. Where that repeats, its rows are sorted by their values and matched in
order, so two tables that hold the same rows never differ, whatever the key is.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from sidecheck.engines.profiles import profile
from sidecheck.engines.table import Field, Table
from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind, measure
from sidecheck.measures.profile import NUMBERS

Way = Literal["added", "lost", "repeated", "changed"]
TOLERANCE = 1e-12  # relative; adding floats in another order changes a sum by about this much
_SINGLE_TOLERANCE = 1e-6
_ALMOST_ZERO = "1e-12"  # what may be left of floats that cancel out
# Without a key, decimals are matched by bin. A bin is narrower than a cent, and its edges avoid
# round numbers, so that float noise does not cross one.
_BIN = "floor({} * 128e0 + 3183e-4)"


class DifferenceKind(NamedTuple):
    """One kind of difference between the tables. Only "changed" has a column."""

    way: Way
    column: str | None = None


ADDED, LOST, REPEATED = DifferenceKind("added"), DifferenceKind("lost"), DifferenceKind("repeated")
_OF_ROWS = {
    ADDED: "in_base IS NULL AND nth = 1",
    LOST: "in_candidate IS NULL",
    REPEATED: "in_base IS NULL AND nth > 1",
}


@dataclass(frozen=True)
class Pair:
    """A column of both tables, as SQL for values of one kind."""

    number: int
    kind: Kind
    in_base: str
    in_candidate: str
    tolerance: float = 0

    @property
    def old(self) -> Field:
        """The base's value in a matched row."""
        return Field(f"old{self.number}", self.kind, self.kind)

    @property
    def new(self) -> Field:
        return Field(f"new{self.number}", self.kind, self.kind)

    @property
    def differs(self) -> str:
        old, new = self.old.alias, self.new.alias
        unequal = f"{old} <> {new}"
        if self.kind == "decimal":
            unequal += f" AND abs({old} - {new}) > {_ALMOST_ZERO}"
        if self.tolerance:
            unequal += f" AND abs({old} - {new}) >= {self.tolerance:e} * abs({old})"
        one_is_null = f"{old} IS NULL AND {new} IS NOT NULL OR {old} IS NOT NULL AND {new} IS NULL"
        return f"({unequal} OR {one_is_null})"


def _value(field: Field, kind: Kind) -> str:
    if kind == "text":
        return f"coalesce({field.raw}, {field.text})" if field.raw else field.text
    if field.kind == "boolean":  # not every engine has max() for booleans
        flag = f"CASE WHEN {field.alias} THEN 1 WHEN NOT {field.alias} THEN 0 END"
        field = Field(flag, "integer", field.stored)
    return field.number if kind == "decimal" else field.alias


def _pair(number: int, base: Field, candidate: Field, tolerance: float) -> Pair:
    """A column that was retyped is compared as numbers if it can be, and otherwise as text."""
    kinds = {base.kind, candidate.kind}
    kind: Kind = "text"
    if not (base.raw or candidate.raw):
        if kinds <= {"boolean", *NUMBERS}:
            kind = "decimal" if "decimal" in kinds else "integer"
        elif kinds == {"timestamp"}:
            kind = "timestamp"
    if base.single or candidate.single:
        tolerance = max(tolerance, _SINGLE_TOLERANCE)
    values = _value(base, kind), _value(candidate, kind)
    return Pair(number, kind, *values, tolerance if kind == "decimal" else 0)


def pairs_of(
    base: Table, candidate: Table, names: Sequence[str], tolerance: float
) -> dict[str, Pair]:
    return {
        name: _pair(number, base[name], candidate[name], tolerance)
        for number, name in enumerate(names)
    }


class KeyState(NamedTuple):
    """Whether a key has repeats or nulls in one table."""

    repeats: bool = True
    has_nulls: bool = True


def state_of(table: Table, key: Sequence[str]) -> KeyState:
    repeats = measure.repeats(*key)
    # matching ignores nanoseconds
    fields = {name: replace(table[name], nanos=None) for name in key}
    found = profile(replace(table, fields=fields), [repeats])
    if repeats in found.errors:
        raise SidecheckError(f"Cannot count the key {', '.join(key)}: {found.errors[repeats]}")
    nulls = sum(own.nulls + own.unreadable for own in found.columns.values())
    # That count leaves out keys with a null, and two of those may be equal.
    return KeyState(bool(found.get(repeats)) or nulls > 1, nulls > 0)


@dataclass(frozen=True)
class Matching:
    base: Table
    candidate: Table
    columns: Mapping[str, Pair]  # all columns that are compared
    key: Sequence[str]  # the columns by which rows are matched
    states: tuple[KeyState, KeyState]
    is_by_whole_rows: bool = False
    time: str | None = None  # the column that dates a row

    @property
    def compared(self) -> list[str]:
        """The columns in which matched rows may differ."""
        names = []
        for name, pair in self.columns.items():
            if name not in self.key or (self.is_by_whole_rows and pair.kind == "decimal"):
                names.append(name)
        return names

    def test(self, subject: DifferenceKind) -> str:
        """SQL for whether a row of `rows()` has this kind of difference."""
        if subject.column is None:
            return _OF_ROWS[subject]
        return f"in_base = 1 AND in_candidate = 1 AND {self.columns[subject.column].differs}"

    def hash_of(self, values: Sequence[str]) -> str:
        return f"{'hash' if self.base.engine.is_local else 'row_hash'}({', '.join(values)})"

    @property
    def key_aliases(self) -> list[str]:
        return [f"k{place}" for place in range(len(self.key))]

    def _value(self, index: int, name: str) -> str:
        pair = self.columns[name]
        return pair.in_candidate if index else pair.in_base

    def key_values(self, index: int) -> list[str]:
        """SQL for the key in the base (0) or in the candidate (1)."""
        values = []
        for name in self.key:
            value = self._value(index, name)
            is_binned = self.is_by_whole_rows and self.columns[name].kind == "decimal"
            values.append(_BIN.format(value) if is_binned else value)
        return values

    def side(self, index: int, names: Collection[str], stride: int = 1) -> str:
        """A query for the rows of the base (0) or the candidate (1).

        It has the key, the row's number within that key as `nth`, the time as t, and each named
        column as v0, v1, ...
        """
        table, key = (self.base, self.candidate)[index], self.key_values(index)
        nth = "1"
        if self.states[index].repeats:
            parts = key if table.engine.is_local else [f"as_key({part})" for part in key]
            order = [self._value(index, name) for name in self.compared] or key
            nth = f"row_number() OVER (PARTITION BY {', '.join(parts)} ORDER BY {', '.join(order)})"
        outputs = [f"{part} AS {alias}" for part, alias in zip(key, self.key_aliases, strict=True)]
        outputs.append(f"CAST({nth} AS BIGINT) AS nth")
        outputs += [f"{self._value(index, name)} AS v{self.columns[name].number}" for name in names]
        if self.time:
            outputs.append(f"{table[self.time].alias} AS t")
        drawn = f" WHERE {self.hash_of(key)} % {stride} = 0" if stride > 1 else ""
        return f"SELECT {', '.join(outputs)} FROM {table.relation}{drawn}"

    def rows(self, names: Collection[str], stride: int = 1) -> str:
        """A query with a row for each match, and for each row without one.

        It has the key, `nth`, `in_base` and `in_candidate` (1 or null), the time as `dated`, and
        the old and the new value of the named columns. Only one key in `stride` is included.
        """
        sides = self.side(0, names, stride), self.side(1, names, stride)
        pairs = [self.columns[name] for name in names]
        server = self.base.engine.server
        if server is None:
            return self._joined(*sides, pairs, "IS NOT DISTINCT FROM")
        if "full joins" in server.lacks or any(state.has_nulls for state in self.states):
            return self._grouped(*sides, pairs)
        return self._joined(*sides, pairs, "=")

    def _joined(self, base: str, candidate: str, pairs: Sequence[Pair], equals: str) -> str:
        parts = [*self.key_aliases, "nth"]
        outputs = [f"coalesce(b.{part}, c.{part}) AS {part}" for part in parts]
        outputs += ["b.is_there AS in_base", "c.is_there AS in_candidate"]
        if self.time:
            outputs.append("coalesce(b.t, c.t) AS dated")
        for pair in pairs:
            outputs.append(f"b.v{pair.number} AS {pair.old.alias}")
            outputs.append(f"c.v{pair.number} AS {pair.new.alias}")
        if not any(state.repeats for state in self.states):
            parts.remove("nth")
        matches = " AND ".join(f"b.{part} {equals} c.{part}" for part in parts)
        marked = "(SELECT *, 1 AS is_there FROM ({}) AS s)"
        both = f"{marked.format(base)} AS b FULL JOIN {marked.format(candidate)} AS c ON {matches}"
        return f"SELECT {', '.join(outputs)} FROM {both}"

    def _grouped(self, base: str, candidate: str, pairs: Sequence[Pair]) -> str:
        """Match by GROUP BY. That is slower than a join, but works on every engine and matches nulls."""
        old, new = (f"max(CASE WHEN side = {side} THEN {{}} END)" for side in (0, 1))
        parts = ", ".join([*self.key_aliases, "nth"])
        outputs = [parts, f"{old.format(1)} AS in_base", f"{new.format(1)} AS in_candidate"]
        if self.time:
            outputs.append(f"coalesce({old.format('t')}, {new.format('t')}) AS dated")
        for pair in pairs:
            outputs.append(f"{old.format(f'v{pair.number}')} AS {pair.old.alias}")
            outputs.append(f"{new.format(f'v{pair.number}')} AS {pair.new.alias}")
        both = (
            f"SELECT *, 0 AS side FROM ({base}) AS b "
            f"UNION ALL SELECT *, 1 AS side FROM ({candidate}) AS c"
        )
        return f"SELECT {', '.join(outputs)} FROM ({both}) AS u GROUP BY {parts}"
