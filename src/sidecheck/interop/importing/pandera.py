"""From a pandera schema."""

import re
from typing import Any

from sidecheck.interop.documents import Document
from sidecheck.interop.dtypes import kind_of
from sidecheck.interop.importing.rules import ImportedRules, NoEquivalent
from sidecheck.interop.regexes import full_match

_ENDS = {
    "greater_than": ("above", "min_value"),
    "greater_than_or_equal_to": ("min", "min_value"),
    "less_than": ("below", "max_value"),
    "less_than_or_equal_to": ("max", "max_value"),
}


def _regex(pattern: Any) -> str:
    if isinstance(pattern, str):
        return pattern
    if pattern.flags & ~(re.UNICODE | re.IGNORECASE):
        raise NoEquivalent("its pattern has flags")
    return f"{'(?i)' if pattern.flags & re.IGNORECASE else ''}{pattern.pattern}"


def _of_column(to: ImportedRules, column: str, check: Any, **options: Any) -> None:
    given = check.statistics
    match check.name:
        case name if name in _ENDS:
            to.add_bounds(column, {_ENDS[name][0]: given[_ENDS[name][1]]}, **options)
        case "in_range":
            low = "min" if given.get("include_min", True) else "above"
            high = "max" if given.get("include_max", True) else "below"
            to.add_bounds(column, {low: given["min_value"], high: given["max_value"]}, **options)
        case "isin" | "equal_to":
            values = given["allowed_values"] if check.name == "isin" else [given["value"]]
            to.add_values("allowed_values", column, values, **options)
        case "notin" | "not_equal_to":
            values = given["forbidden_values"] if check.name == "notin" else [given["value"]]
            to.add_values("forbidden_values", column, values, **options)
        case "str_matches" | "str_contains":
            to.add_pattern(
                column, full_match(_regex(given["pattern"]), check.name == "str_matches"), **options
            )
        case "str_startswith":
            to.add_pattern(column, full_match(f"^{re.escape(given['string'])}"), **options)
        case "str_endswith":
            to.add_pattern(column, full_match(f"{re.escape(given['string'])}$"), **options)
        case "str_length":
            exact = given.get("exact_value")
            low, high = (
                given.get(k) if exact is None else exact for k in ("min_value", "max_value")
            )
            to.add("length", column, min=low, max=high, **options)
        case _:
            raise NoEquivalent


def _check(to: ImportedRules, column: str | None, check: Any) -> None:
    """An exported schema's own checks name the rule that they stand for."""
    with to.trying(check.name, column):
        options = {"severity": "notice" if check.raise_warning else "fail"}
        if check.name == "sidecheck_tolerating":
            options["tolerate"], check = check.statistics["tolerate"], check.statistics["check"]
        if check.name.startswith("sidecheck_"):
            to.add(check.name.removeprefix("sidecheck_"), column, **check.statistics, **options)
        elif not check.statistics or check.groupby:
            raise NoEquivalent("it is Python code")
        elif column is None:
            raise NoEquivalent("it applies to every column at once")
        else:
            _of_column(to, column, check, **options)


def _column(to: ImportedRules, schema: Any, name: str, part: Any) -> None:
    if getattr(part, "required", True) and not schema.add_missing_columns:
        to.require([name])
    else:
        to.column(name)["optional"] = True
    if part.description:
        to.column(name)["description"] = part.description
    if part.parsers or schema.parsers:
        raise NoEquivalent("they apply to what a parser makes of the values")
    if dtype := part.dtype or schema.dtype:
        with to.trying(f"dtype {dtype}", name):
            kind = kind_of(str(dtype))
            if kind is None:
                raise NoEquivalent("Sidecheck has no such type")
            if (part.coerce or schema.coerce) and kind in ("text", "boolean"):
                raise NoEquivalent("coercion lets any value pass")
            to.add("type", name, **{"is": kind})
    if not part.nullable and part.default is None:
        to.add("null_share", name, max=0)
    if part.unique:
        to.add("unique", name)
    for check in part.checks:
        _check(to, name, check)


def read_rules(document: Document) -> list[ImportedRules]:
    schema, to = document.content, ImportedRules(document.name)
    if schema.description:
        to.header["description"] = schema.description.strip()
    levels = getattr(schema.index, "indexes", [schema.index] if schema.index else [])
    parts = [*levels, *schema.columns.values()]
    for part in parts:
        with to.trying("all rules", str(part.name or "index")):
            if part.name is None or getattr(part, "regex", False):
                raise NoEquivalent("they name no one column")
            _column(to, schema, str(part.name), part)
    for check in schema.checks:
        _check(to, None, check)
    keys = [schema.unique] if isinstance(schema.unique, str) else schema.unique or []
    for key in [keys] if keys and isinstance(keys[0], str) else keys:
        to.add("key", None, columns=key)
    with to.trying("strict"):
        if schema.strict is True and any(getattr(part, "regex", False) for part in parts):
            raise NoEquivalent("not every column is named")
        if schema.strict is True:
            to.add("schema", None)
    if schema.ordered:
        to.skipped.append("table: ordered: a new order is only a notice.")
    return [to]
