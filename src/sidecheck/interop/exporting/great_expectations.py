"""To a Great Expectations 1.x suite."""

import json
from typing import Any

from sidecheck.interop.dtypes import WHOLE_NUMBER
from sidecheck.interop.exporting.rules import NO_SUCH_RULE, ExportedRules, FixedRule
from sidecheck.interop.regexes import anchored

_SIZES = (8, 16, 32, 64)
_NUMBERS = [
    *(f"{kind}{size}" for kind in ("int", "uint") for size in _SIZES),
    *(f"Int{size}Dtype" for size in _SIZES),
    *("float32", "float64", "Float32Dtype", "Float64Dtype", "int", "float"),
]
_TYPES = {"integer": _NUMBERS, "decimal": _NUMBERS, "boolean": ["bool", "BooleanDtype"]}
_ENDS = {"min": "min_value", "above": "min_value", "max": "max_value", "below": "max_value"}
_STRICT = {"above": "strict_min", "below": "strict_max"}


def _between(settings: dict[str, Any]) -> dict[str, Any]:
    strict = {flag: True for end, flag in _STRICT.items() if end in settings}
    return {_ENDS[end]: value for end, value in settings.items()} | strict


def write(source: ExportedRules) -> str:
    suite: list[dict[str, Any]] = []
    setup = source.contract.setup

    def expect(term: FixedRule, rule: str, **kwargs: Any) -> None:
        column = {} if term.column is None else {"column": term.column}
        mostly = {"mostly": round(1 - term.tolerate, 12)} if term.tolerate else {}
        entry = {"type": f"expect_{rule}", "kwargs": column | kwargs | mostly, "meta": {}}
        suite.append(entry | ({"severity": "warning"} if term.notice else {}))

    def translate(term: FixedRule) -> str | None:
        given = term.settings
        if term.column in setup.optional:
            return "an expectation fails where an optional column is absent"
        match term.check:
            case "schema" if setup.optional or setup.excluded:
                return "some columns may come or not, so only the others are required"
            case "schema":
                expect(term, "table_columns_to_match_set", column_set=source.columns)
            case "rows":
                expect(term, "table_row_count_to_be_between", **_between(given))
            case "unique" | "key" if term.tolerate:
                return "Great Expectations counts repeats in another way"
            case "key" if len(given["columns"]) > 1:
                expect(
                    term,
                    "compound_columns_to_be_unique",
                    column_list=given["columns"],
                    ignore_row_if="any_value_is_missing",
                )
            case "key" | "unique":
                column = term.column or given["columns"][0]
                expect(term, "column_values_to_be_unique", column=column)
            case "type" if given["is"] not in _TYPES:
                return "no list of types covers text or times in every version of pandas"
            case "type":
                expect(term, "column_values_to_be_in_type_list", type_list=_TYPES[given["is"]])
                if given["is"] == "integer":
                    expect(term, "column_values_to_match_regex", regex=WHOLE_NUMBER)
            case "null_share":
                if "max" in given:
                    mostly = round(1 - min(given["max"], 1), 12)
                    expect(term, "column_values_to_not_be_null", mostly=mostly)
                if "min" in given:
                    expect(term, "column_values_to_be_null", mostly=given["min"])
            case "range" | "bounds":
                expect(term, "column_values_to_be_between", **_between(given))
            case "mean":
                expect(term, "column_mean_to_be_between", **_between(given))
            case "length":
                expect(term, "column_value_lengths_to_be_between", **_between(given))
            case "allowed_values":
                expect(term, "column_values_to_be_in_set", value_set=given["values"])
            case "forbidden_values":
                expect(term, "column_values_to_not_be_in_set", value_set=given["values"])
            case "pattern":
                expect(term, "column_values_to_match_regex", regex=anchored(given["regex"]))
            case _:
                return NO_SUCH_RULE
        return None

    source.each(translate)
    if source.required and not any(entry["type"].endswith("match_set") for entry in suite):
        whole = FixedRule("required_columns", None, {})
        expect(whole, "table_columns_to_match_set", column_set=source.required, exact_match=False)
    document = {"name": source.contract.header.name, "expectations": suite, "meta": {}}
    return json.dumps(document, indent=2) + "\n"
