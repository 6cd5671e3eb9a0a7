"""Collect the native rules that another tool's rules translate to, and what was skipped."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from math import inf
from typing import Any

import duckdb

from sidecheck.checks import CHECKS
from sidecheck.engines import embedded
from sidecheck.errors import first_line
from sidecheck.interop import regexes
from sidecheck.interop.dtypes import kind_of
from sidecheck.measures.measure import quoted
from sidecheck.sources.formats.literals import literal
from sidecheck.yaml_files import Mistake, validated

Settings = dict[str, Any]
_ROW_OPTIONS = {"tolerate": 0, "where": None, "severity": "fail"}
_DEFAULTS = _ROW_OPTIONS | {"skip_nulls": "any", "unicode": False, "share_of": "rows"}
_UNLIMITED = {"min": -inf, "above": -inf, "max": inf, "below": inf}


class NoEquivalent(Exception):
    def __init__(self, why: str = "Sidecheck has no such rule") -> None:
        super().__init__(why)


def contract_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).lstrip(".-")


def is_null(value: Any) -> bool:
    """Whether a value is None, NaN, NaT or the NA of pandas."""
    return value is None or str(value == value) != "True"


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, date):
        return value.isoformat()
    value = value.item() if hasattr(value, "item") else value  # a NumPy number
    whole_number = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if whole_number else value


def _number(end: Any) -> Any:
    """A bound may be a number in quotes, or a Decimal."""
    with suppress(ValueError):
        return float(end) if isinstance(end, str | Decimal) else end
    return end


@dataclass
class ImportedRules:
    name: str
    header: dict[str, str] = field(default_factory=dict)
    traits: dict[str, dict[str, Any]] = field(default_factory=dict)  # every column, in order
    required: dict[str, dict[str, None]] = field(default_factory=dict)  # names, by severity
    rules: dict[tuple[str, str | None], list[Settings]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    # columns with a dtype, whose storage is not checked
    with_dtype: dict[str, None] = field(default_factory=dict)

    @contextmanager
    def trying(self, rule: str, *columns: str | None) -> Iterator[None]:
        place = ", ".join(filter(None, columns)) or "table"
        try:
            yield
        except NoEquivalent as error:
            self.skipped.append(f"{place}: {rule}: {error}.")
        except Mistake as mistake:
            self.skipped.append(f"{place}: {rule}: {mistake.message}")
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            self.skipped.append(f"{place}: {rule}: its settings are not understood ({error!r}).")

    def column(self, name: str) -> dict[str, Any]:
        return self.traits.setdefault(name, {})

    def require(self, names: Iterable[str], severity: str = "fail") -> None:
        for name in map(str, names):
            self.column(name)
            self.required.setdefault(severity, {})[name] = None

    def allow_empty(self, name: str, allowed: bool = True) -> None:
        """A column may be all null unless one of its rules says otherwise."""
        traits = self.column(name)
        traits["may_be_empty"] = allowed and traits.get("may_be_empty", True)

    def add(self, check: str, column: str | None, /, **given: Any) -> None:
        """Add a rule. If a section can hold only one of its kind, it is merged with the existing one."""
        new = {k: _plain(v) for k, v in given.items() if v is not None and _DEFAULTS.get(k) != v}
        if "tolerate" not in new:  # these settings matter only with a tolerance
            new = {k: v for k, v in new.items() if k not in ("share_of", "count_first")}
        validated(CHECKS[check].settings, new, ())
        if column is not None:
            self.column(column)
            if (check, new) == ("null_share", {"max": 0}):
                self.allow_empty(column, False)
        held = self.rules.setdefault((check, column), [])
        if new in held:
            return
        on_the_same_rows = [old for old in held if old.get("where") == new.get("where")]
        if not on_the_same_rows or CHECKS[check].many:
            held.append(new)
        else:
            self._join(check, column, on_the_same_rows[0], new)

    def _join(self, check: str, column: str | None, old: Settings, new: Settings) -> None:
        alike = all(old.get(key) == new.get(key) for key in _ROW_OPTIONS) and "tolerate" not in new
        if check in ("range", "rows", "null_share") and alike:
            for end, stricter in (("min", max), ("max", min)):
                if end in old and end in new:
                    new[end] = stricter(old[end], new[end])
            validated(CHECKS[check].settings, old | new, ())
            old |= new
        elif check == "range":
            self.add("bounds", column, **new)
        elif check == "type" and {old["is"], new["is"]} == {"integer", "decimal"}:
            if new["is"] == "integer":
                self.rules[check, column] = [new]
        elif check == "allowed_values" and alike:
            old["values"] = [value for value in old["values"] if value in new["values"]]
        elif check == "pattern" and column and "unicode" not in new:
            text = f"CAST({quoted(column)} AS VARCHAR)"
            test = f"regexp_full_match({text}, {literal(new.pop('regex'))})"
            self.add("sql", None, expect=test, **new)
        else:
            raise NoEquivalent(f"there is another {check} rule already")

    def add_constraints(self, key: list[str], references: dict[str, tuple[str, str]]) -> None:
        """Add rules for a primary key, and for foreign keys given as {column: (contract, key)}."""
        if len(key) > 1:
            self.add("key", None, columns=key)
        elif key and ("unique", key[0]) not in self.rules:
            self.add("unique", key[0])
        for column, (contract, theirs) in references.items():
            if ("references", column) not in self.rules:
                self.add("references", column, contract=contract, column=theirs)

    def add_bounds(self, column: str, ends: dict[str, Any], **options: Any) -> None:
        """Add a rule for a column's bounds. `ends` has any of min, above, max and below."""
        ends = {name: _plain(_number(end)) for name, end in ends.items() if end is not None}
        ends = {n: e for n, e in ends.items() if e != _UNLIMITED[n]}
        simple = set(ends) <= {"min", "max"} and all(type(e) in (int, float) for e in ends.values())
        if ends:
            self.add("range" if simple else "bounds", column, **ends, **options)

    def add_dtype(self, column: str, dtypes: Collection[str], **options: Any) -> None:
        kinds = set(map(kind_of, dtypes))
        if kinds == {"integer", "decimal"}:
            self.add("type", column, **{"is": "decimal"}, **options)
            return
        kind, *others = kinds
        if kind is None or others:
            raise NoEquivalent("it names no single one of Sidecheck's types")
        self.add("type", column, **{"is": kind}, **options)
        if kind not in ("text", "boolean"):
            self.with_dtype[column] = None

    def add_pattern(self, column: str, regex: str, **options: Any) -> None:
        """Add a pattern rule from a regex that matches whole values."""
        pattern: Any = validated(CHECKS["pattern"].settings, {"regex": regex} | options, ())
        try:
            with embedded.for_small_tables() as (db, _):
                db.execute("SELECT regexp_full_match('', ?)", [pattern.for_engines]).fetchall()
        except duckdb.Error as error:
            raise NoEquivalent(f"the engines cannot run it ({first_line(error)})") from None
        self.add("pattern", column, regex=regex, **options)

    def add_python_pattern(
        self, column: str, regex: str, at_start: bool = False, **options: Any
    ) -> None:
        """Add a pattern rule from a Python regex, which may match anywhere or at the start."""
        escapes = set(re.findall(r"\\(.)", regex))
        if escapes & set("bB"):
            raise NoEquivalent("the engines do not find the edge of a word where Python does")
        regex = regexes.full_match(regexes.from_python(regex), at_start)
        self.add_pattern(column, regex, unicode=bool(escapes & set("dDwWsS")), **options)

    def add_values(self, check: str, column: str, values: Iterable[Any], **options: Any) -> None:
        if isinstance(values, str | dict):
            raise NoEquivalent("its values are not a list")
        known = [value for value in values if not is_null(value)]
        if isinstance(values, set | frozenset):
            known.sort(key=str)
        self.add(check, column, values=known, **options)
