"""Import a pandera schema."""

import re
from typing import Any

from sidecheck.interop.documents import Document, index_levels
from sidecheck.interop.dtypes import NEVER_NULL, kind_of
from sidecheck.interop.importers.rules import ImportedRules, NoEquivalent, is_null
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
            values = given.get("allowed_values", [given.get("value")])
            to.add_values("allowed_values", column, values, **options)
        case "notin" | "not_equal_to":
            values = given.get("forbidden_values", [given.get("value")])
            to.add_values("forbidden_values", column, values, **options)
        case "str_matches" | "str_contains":
            at_start = check.name == "str_matches"
            to.add_python_pattern(column, _regex(given["pattern"]), at_start, **options)
        case "str_startswith":
            to.add_pattern(column, full_match(f"^{re.escape(given['string'])}"), **options)
        case "str_endswith":
            to.add_pattern(column, full_match(f"{re.escape(given['string'])}$"), **options)
        case "str_length":
            low, high = given.get("min_value"), given.get("max_value")
            if given.get("exact_value") is not None:
                low = high = given["exact_value"]
            to.add("length", column, min=low, max=high, **options)
        case _:
            raise NoEquivalent


def _on_nulls(to: ImportedRules, column: str, check: Any, severity: str) -> None:
    """Add the null rule that ignore_na=False implies, since most checks then fail on a null."""
    listed = check.statistics.get("allowed_values", check.statistics.get("forbidden_values", ()))
    if check.name == "not_equal_to" or any(map(is_null, listed)):
        raise NoEquivalent("nulls pass here, and in pandera that depends on the dtype")
    if check.name != "notin":
        to.add("null_share", column, max=0, severity=severity)


def _check(to: ImportedRules, column: str | None, check: Any) -> None:
    """Import one check. In a schema that Sidecheck exported, a check's name gives its rule."""
    with to.trying(check.name, column):
        options: dict[str, Any] = {"severity": "notice" if check.raise_warning else "fail"}
        if check.name == "sidecheck_tolerating":
            options |= check.statistics
            check = options.pop("check")
        if check.name.startswith("sidecheck_"):
            to.add(check.name.removeprefix("sidecheck_"), column, **check.statistics, **options)
        elif not check.statistics or check.groupby:
            raise NoEquivalent("it is Python code")
        elif column is None:
            raise NoEquivalent("it applies to every column at once")
        else:
            _of_column(to, column, check, **options)
            if not check.ignore_na:
                _on_nulls(to, column, check, options["severity"])


def _dtype(to: ImportedRules, column: str, dtype: str, coerce: bool, filled_in: bool) -> None:
    kind = kind_of(dtype)
    if coerce and kind in ("text", "boolean"):
        raise NoEquivalent("coercion lets any value pass")
    to.add_dtype(column, [dtype])
    if not filled_in and re.fullmatch(NEVER_NULL, dtype):
        to.add("null_share", column, max=0)
    if coerce:
        to.with_dtype.pop(column, None)
    if coerce and dtype.startswith(("int", "uint")):
        raise NoEquivalent("a fraction fails here, where coercion would cut it off")


def _key(to: ImportedRules, columns: list[str]) -> None:
    """Import a uniqueness rule. In pandera, a null equals another null."""
    with to.trying("unique", *columns):
        if any(to.column(name).get("optional") for name in columns):
            raise NoEquivalent("a key, in which nulls repeat, cannot hold an optional column")
        to.add("key", None, columns=columns, skip_nulls="never")


def _column(to: ImportedRules, schema: Any, name: str, part: Any) -> None:
    filled_in = not is_null(part.default)
    nullable = part.nullable or filled_in
    if getattr(part, "required", True) and not (schema.add_missing_columns and nullable):
        to.require([name])
    else:
        to.column(name)["optional"] = True
    if part.description:
        to.column(name)["description"] = part.description
    if part.parsers or schema.parsers:
        raise NoEquivalent("they apply to what a parser makes of the values")
    to.allow_empty(name, nullable)
    if dtype := part.dtype or schema.dtype:
        with to.trying(f"dtype {dtype}", name):
            _dtype(to, name, str(dtype), part.coerce or schema.coerce, filled_in)
    if not nullable:
        to.add("null_share", name, max=0)
    if part.unique and (not nullable or to.column(name).get("optional")):
        to.add("unique", name)
    if part.unique and nullable:
        _key(to, [name])
    for check in part.checks:
        _check(to, name, check)
    if filled_in and (part.checks or part.unique):
        to.skipped.append(f"{name}: default: the rules see nulls, and not what would fill them.")


def read_rules(document: Document) -> list[ImportedRules]:
    schema, to = document.content, ImportedRules(document.name)
    if schema.description:
        to.header["description"] = schema.description.strip()
    parts = [*index_levels(schema), *schema.columns.values()]
    for part in parts:
        with to.trying("all rules", str(part.name or "index")):
            if part.name is None or getattr(part, "regex", False):
                raise NoEquivalent("they name no one column")
            _column(to, schema, str(part.name), part)
    for check in schema.checks:
        _check(to, None, check)
    keys = schema.unique or []
    if isinstance(keys, str):
        keys = [keys]
    if keys and isinstance(keys[0], str):
        keys = [keys]
    for key in keys:
        _key(to, key)
    with to.trying("strict"):
        if schema.strict is True and any(getattr(part, "regex", False) for part in parts):
            raise NoEquivalent("not every column is named")
        if schema.strict is True:
            to.add("schema", None)
    if schema.ordered:
        to.skipped.append("table: ordered: a new order is only a notice.")
    return [to]
