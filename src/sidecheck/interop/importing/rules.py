"""The native rules that one table's foreign rules come to, and what had to be left behind."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from math import inf
from typing import Any

import duckdb

from sidecheck.checks import CHECKS
from sidecheck.contracts.reading import Mistake, validated
from sidecheck.engines.table import literal
from sidecheck.errors import first_line
from sidecheck.measures.measure import quoted


class NoEquivalent(Exception):
    def __init__(self, why: str = "Sidecheck has no such rule") -> None:
        super().__init__(why)


def contract_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).lstrip(".-")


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
    rules: dict[tuple[str, str | None], list[dict[str, Any]]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)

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

    def add(self, check: str, column: str | None, /, **given: Any) -> None:
        """Rules that a section can hold once only are joined, or become their general form."""
        defaults = {"tolerate": 0, "severity": "fail"}
        new = {k: _plain(v) for k, v in given.items() if v is not None and defaults.get(k) != v}
        validated(CHECKS[check].settings, new, ())
        if column is not None:
            self.column(column)
        held = self.rules.setdefault((check, column), [])
        if new in held:
            return
        if not held or CHECKS[check].many:
            held.append(new)
            return
        old = held[0]
        alike = all(old.get(key) == new.get(key) for key in defaults) and "tolerate" not in new
        if check in ("range", "rows", "null_share") and alike:
            for end, stricter in (("min", max), ("max", min)):
                new |= {end: stricter(old[end], new[end])} if end in old and end in new else {}
            validated(CHECKS[check].settings, old | new, ())
            old |= new
        elif check == "range":
            self.add("bounds", column, **new)
        elif check == "type" and {old["is"], new["is"]} == {"integer", "decimal"}:
            held[0] = old if old["is"] == "integer" else new
        elif check == "allowed_values" and alike:
            old["values"] = [value for value in old["values"] if value in new["values"]]
        elif check == "pattern" and column:
            text = f"CAST({quoted(column)} AS VARCHAR)"
            test = f"regexp_full_match({text}, {literal(new.pop('regex'))})"
            self.add("sql", None, expect=test, **new)
        else:
            raise NoEquivalent(f"there is another {check} rule already")

    def add_bounds(self, column: str, ends: dict[str, Any], **options: Any) -> None:
        """`ends` has any of min, above, max and below."""
        ends = {name: _plain(_number(end)) for name, end in ends.items() if end is not None}
        ends = {n: e for n, e in ends.items() if e != (-inf if n in ("min", "above") else inf)}
        simple = set(ends) <= {"min", "max"} and all(type(e) in (int, float) for e in ends.values())
        if ends:
            self.add("range" if simple else "bounds", column, **ends, **options)

    def add_pattern(self, column: str, regex: str, **options: Any) -> None:
        try:
            duckdb.execute("SELECT regexp_full_match('', ?)", [regex]).fetchall()
        except duckdb.Error as error:
            raise NoEquivalent(f"the engines cannot run it ({first_line(error)})") from None
        self.add("pattern", column, regex=regex, **options)

    def add_values(self, check: str, column: str, values: Iterable[Any], **options: Any) -> None:
        if isinstance(values, str | dict):
            raise NoEquivalent("its values are not a list")
        known = [value for value in values if value is not None and value == value]
        kinds = [rule["is"] for rule in self.rules.get(("type", column), ())]
        if "timestamp" in kinds or any(isinstance(value, date) for value in known):
            raise NoEquivalent("a list of values cannot hold times")
        ordered = sorted(known, key=str) if isinstance(values, set | frozenset) else known
        self.add(check, column, values=ordered, **options)
