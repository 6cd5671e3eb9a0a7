"""Export a contract as a Great Expectations 1.x suite."""

import json
from typing import Any

from sidecheck.interop.dtypes import WHOLE_NUMBER
from sidecheck.interop.exporters.rules import NO_SUCH_RULE, ExportedRules, FixedRule
from sidecheck.interop.regexes import to_python

_SIZES = (8, 16, 32, 64)
_NUMBERS = [
    *(f"{kind}{size}" for kind in ("int", "uint") for size in _SIZES),
    *(f"Int{size}Dtype" for size in _SIZES),
    *("float32", "float64", "Float32Dtype", "Float64Dtype", "int", "float"),
]
_TYPES = {"integer": _NUMBERS, "decimal": _NUMBERS, "boolean": ["bool", "BooleanDtype"]}
_ENDS = {"min": "min_value", "above": "min_value", "max": "max_value", "below": "max_value"}
_IGNORE = {"any": "any_value_is_missing", "all": "all_values_are_missing", "never": "never"}
_STRICT = {"above": "strict_min", "below": "strict_max"}


def _between(settings: dict[str, Any]) -> dict[str, Any]:
    strict = {flag: True for end, flag in _STRICT.items() if end in settings}
    return {_ENDS[end]: value for end, value in settings.items()} | strict


def write(source: ExportedRules) -> str:
    suite: list[dict[str, Any]] = []
    setup = source.contract.setup

    def expect(rule: FixedRule, name: str, **kwargs: Any) -> None:
        if rule.column is not None:
            kwargs = {"column": rule.column} | kwargs
        if rule.tolerate:
            kwargs["mostly"] = round(1 - rule.tolerate, 12)
        suite.append({"type": f"expect_{name}", "kwargs": kwargs, "meta": {}})
        if rule.notice:
            suite[-1]["severity"] = "warning"

    def translate(rule: FixedRule) -> str | None:
        given, skip_nulls = rule.settings, rule.settings.get("skip_nulls", "any")
        if rule.column in setup.optional:
            return "an expectation fails where an optional column is absent"
        match rule.check:
            case "schema" if setup.optional or setup.excluded:
                return "some columns may come or not, so only the others are required"
            case "schema":
                expect(rule, "table_columns_to_match_set", column_set=source.columns)
            case "rows":
                expect(rule, "table_row_count_to_be_between", **_between(given))
            case "unique" | "key" if rule.tolerate and not given.get("count_first"):
                return "Great Expectations counts repeats in another way"
            case "key" if len(given["columns"]) > 1:
                expect(
                    rule,
                    "compound_columns_to_be_unique",
                    column_list=given["columns"],
                    ignore_row_if=_IGNORE[skip_nulls],
                )
            case "key" | "unique":
                column = rule.column or given["columns"][0]
                expect(rule, "column_values_to_be_unique", column=column)
                if skip_nulls == "never":
                    return "the values must be unique, but nulls may repeat"
            case "type" if given["is"] not in _TYPES:
                return "no list of types covers text or times in every version of pandas"
            case "type":
                expect(rule, "column_values_to_be_in_type_list", type_list=_TYPES[given["is"]])
                if given["is"] == "integer":
                    expect(rule, "column_values_to_match_regex", regex=WHOLE_NUMBER)
            case "null_share":
                if "max" in given:
                    mostly = round(1 - min(given["max"], 1), 12)
                    expect(rule, "column_values_to_not_be_null", mostly=mostly)
                if "min" in given:
                    expect(rule, "column_values_to_be_null", mostly=given["min"])
            case "range" | "bounds":
                expect(rule, "column_values_to_be_between", **_between(given))
            case "mean":
                expect(rule, "column_mean_to_be_between", **_between(given))
            case "length":
                expect(rule, "column_value_lengths_to_be_between", **_between(given))
            case "allowed_values":
                expect(rule, "column_values_to_be_in_set", value_set=given["values"])
            case "forbidden_values":
                expect(rule, "column_values_to_not_be_in_set", value_set=given["values"])
            case "pattern":
                expect(rule, "column_values_to_match_regex", regex=to_python(**given))
            case _:
                return NO_SUCH_RULE
        if rule.tolerate and not (rule.of_values or source.never_null(rule.column)):
            return "it is exported, but mostly is a share of the values that are not null"
        return None

    source.each(translate)
    if source.required and not any(entry["type"].endswith("match_set") for entry in suite):
        whole = FixedRule("required_columns", None, {})
        expect(whole, "table_columns_to_match_set", column_set=source.required, exact_match=False)
    document = {"name": source.contract.header.name, "expectations": suite, "meta": {}}
    return json.dumps(document, indent=2) + "\n"
