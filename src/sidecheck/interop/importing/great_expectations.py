"""From a Great Expectations suite. The library itself is not needed."""

from typing import Any

from sidecheck.interop.documents import Document, Expectation
from sidecheck.interop.dtypes import WHOLE_NUMBER, kind_of
from sidecheck.interop.importing.rules import ImportedRules, NoEquivalent
from sidecheck.interop.regexes import full_match
from sidecheck.measures.measure import quoted


def _ends(given: dict[str, Any]) -> dict[str, Any]:
    return {
        "above" if given.get("strict_min") else "min": given.get("min_value"),
        "below" if given.get("strict_max") else "max": given.get("max_value"),
    }


def _counts(given: dict[str, Any]) -> dict[str, Any]:
    low, high = (given.get(key, given.get("value")) for key in ("min_value", "max_value"))
    return {
        "min": low + 1 if low is not None and given.get("strict_min") else low,
        "max": high - 1 if high is not None and given.get("strict_max") else high,
    }


def _of_column(
    to: ImportedRules, rule: str, column: str, given: dict[str, Any], **options: Any
) -> None:
    tolerate, severity = options["tolerate"], options["severity"]
    low, high = given.get("min_value"), given.get("max_value")
    match rule.removeprefix("expect_column_"):
        case "to_exist":
            to.require([column], severity)
            if "column_index" in given:
                raise NoEquivalent("the column is required, but not its place")
        case "values_to_not_be_null":
            to.add("null_share", column, max=tolerate, severity=severity)
        case "values_to_be_null":
            to.add("null_share", column, min=round(1 - tolerate, 12), severity=severity)
        case "proportion_of_non_null_values_to_be_between" if set(_ends(given)) == {"min", "max"}:
            least, most = (None if end is None else round(1 - end, 12) for end in (high, low))
            to.add("null_share", column, min=least, max=most, severity=severity)
        case "values_to_be_between":
            to.add_bounds(column, _ends(given), **options)
        case "min_to_be_between" if high is None:
            to.add_bounds(column, _ends(given), **options)
        case "max_to_be_between" if low is None:
            to.add_bounds(column, _ends(given), **options)
        case "mean_to_be_between" if set(_ends(given)) == {"min", "max"}:
            to.add("mean", column, min=low, max=high, severity=severity)
        case "values_to_be_in_set" | "distinct_values_to_be_in_set":
            to.add_values("allowed_values", column, given["value_set"], **options)
        case "values_to_not_be_in_set":
            to.add_values("forbidden_values", column, given["value_set"], **options)
        case "values_to_be_unique":
            to.add("unique", column, **options)
        case "value_lengths_to_be_between" | "value_lengths_to_equal":
            to.add("length", column, **_counts(given), **options)
        case "values_to_match_regex" if given["regex"] == WHOLE_NUMBER:
            to.add("type", column, **{"is": "integer"}, **options)
        case "values_to_match_regex":
            to.add_pattern(column, full_match(given["regex"]), **options)
        case "values_to_match_regex_list" if given.get("match_on", "any") == "any":
            to.add_pattern(column, full_match("|".join(given["regex_list"])), **options)
        case "values_to_be_of_type" | "values_to_be_in_type_list":
            kinds = {kind_of(name) for name in given.get("type_list") or [given["type_"]]}
            kind, *others = {"decimal"} if kinds == {"integer", "decimal"} else kinds
            if kind is None or others:
                raise NoEquivalent("it names no single one of Sidecheck's types")
            to.add("type", column, **{"is": kind}, **options)
        case _:
            raise NoEquivalent


def _of_table(to: ImportedRules, expectation: Expectation, **options: Any) -> None:
    given, columns, severity = expectation.kwargs, expectation.columns, options["severity"]
    match expectation.type.removeprefix("expect_"):
        case "table_row_count_to_be_between" | "table_row_count_to_equal":
            to.add("rows", None, **_counts(given), severity=severity)
        case "table_columns_to_match_set" | "table_columns_to_match_ordered_list" as rule:
            to.require(given.get("column_set") or given["column_list"], severity)
            if given.get("exact_match", True):
                to.add("schema", None, severity=severity)
            if rule.endswith("list"):
                raise NoEquivalent("the columns are required, but a new order is only a notice")
        case "compound_columns_to_be_unique":
            to.add("key", None, columns=columns, **options)
        case "column_pair_values_a_to_be_greater_than_b":
            sign = " >= " if given.get("or_equal") else " > "
            to.add("sql", None, expect=sign.join(map(quoted, columns)), **options)
        case "column_pair_values_to_be_equal":
            to.add("sql", None, expect=" = ".join(map(quoted, columns)), **options)
        case "multicolumn_sum_to_equal":
            total = f"{' + '.join(map(quoted, columns))} = {float(given['sum_total'])!r}"
            to.add("sql", None, expect=total, **options)
        case _:
            raise NoEquivalent


def read_rules(document: Document) -> list[ImportedRules]:
    to = ImportedRules(document.name)
    for expectation in document.content:
        given, columns = expectation.kwargs, expectation.columns
        # Any expectation fails where its column is missing.
        to.require(() if expectation.notice else columns)
        with to.trying(expectation.type, *columns):
            if given.get("row_condition"):
                raise NoEquivalent("it has a row_condition")
            if any(isinstance(value, dict) and "$PARAMETER" in value for value in given.values()):
                raise NoEquivalent("it takes a parameter at run time")
            options = {
                "tolerate": round(1 - given.get("mostly", 1), 12),
                "severity": "notice" if expectation.notice else "fail",
            }
            if "column" in given:
                _of_column(to, expectation.type, columns[0], given, **options)
            else:
                _of_table(to, expectation, **options)
    return [to]
