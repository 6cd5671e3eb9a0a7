"""Import a Great Expectations suite. The library itself is not needed."""

import re
from math import ceil
from typing import Any

from sidecheck.interop.documents import Document, Expectation
from sidecheck.interop.dtypes import NEVER_NULL, WHOLE_NUMBER
from sidecheck.interop.importers.rules import ImportedRules, NoEquivalent
from sidecheck.measures.measure import quoted

# the words used for a pair of columns
_SYNONYMS = {"either": "any", "both": "all", "neither": "never"}
_PLACES = 10**12


def _tolerance(mostly: float) -> float:
    """1 - mostly without the noise of floats, and rounded up, so that 2/3 lets one in three fail."""
    return ceil(round((1 - mostly) * _PLACES, 2)) / _PLACES


def _skip_nulls(given: dict[str, Any]) -> str:
    word = str(given.get("ignore_row_if", "all_values_are_missing")).partition("_")[0]
    return _SYNONYMS.get(word, word)


def _comparison(test: str, names: list[str], skip_nulls: str) -> str:
    """A row comparison as SQL, in which a null fails unless the row is skipped."""
    nulls = []
    if skip_nulls == "never":
        nulls = [f"{name} IS NOT NULL" for name in names]
    elif skip_nulls == "all":
        nulls = [f"({names[0]} IS NULL) = ({name} IS NULL)" for name in names[1:]]
    return " AND ".join([test, *nulls])


def _ends(given: dict[str, Any]) -> dict[str, Any]:
    return {
        "above" if given.get("strict_min") else "min": given.get("min_value"),
        "below" if given.get("strict_max") else "max": given.get("max_value"),
    }


def _counts(given: dict[str, Any]) -> dict[str, Any]:
    low, high = (given.get(key, given.get("value")) for key in ("min_value", "max_value"))
    if low is not None and given.get("strict_min"):
        low += 1
    if high is not None and given.get("strict_max"):
        high -= 1
    return {"min": low, "max": high}


def _of_column(
    to: ImportedRules, rule: str, column: str, given: dict[str, Any], **options: Any
) -> None:
    tolerate, severity = options["tolerate"], options["severity"]
    low, high = given.get("min_value"), given.get("max_value")
    if "values_" in rule or "lengths_" in rule:  # these pass on a column without values
        to.allow_empty(column)
    elif rule.startswith(("expect_column_min", "expect_column_max")):
        to.allow_empty(column, severity == "notice")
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
        case "values_to_be_unique" if tolerate:
            to.add("key", None, columns=[column], count_first=True, **options)
        case "values_to_be_unique":
            to.add("unique", column, **options)
        case "value_lengths_to_be_between" | "value_lengths_to_equal":
            to.add("length", column, **_counts(given), **options)
        case "values_to_match_regex" if given["regex"] == WHOLE_NUMBER:
            to.add("type", column, **{"is": "integer"}, **options)
        case "values_to_match_regex":
            to.add_python_pattern(column, given["regex"], **options)
        case "values_to_match_regex_list" if given.get("match_on", "any") == "any":
            first, *others = given["regex_list"]
            if others and re.match(r"\(\?[a-z]+\)", first):
                raise NoEquivalent("its first pattern's flags would hold for the others too")
            to.add_python_pattern(column, "|".join([first, *others]), **options)
        case "values_to_be_of_type" | "values_to_be_in_type_list":
            dtypes = given.get("type_list") or [given["type_"]]
            to.add_dtype(column, dtypes, **options)
            # An object column is checked value by value, so a bool column may still hold nulls.
            if "bool" not in dtypes and all(re.fullmatch(NEVER_NULL, dtype) for dtype in dtypes):
                to.add("null_share", column, max=0, severity=severity)
        case _:
            raise NoEquivalent


def _of_table(to: ImportedRules, expectation: Expectation, **options: Any) -> None:
    given, columns, severity = expectation.kwargs, expectation.columns, options["severity"]
    names = list(map(quoted, columns))
    test = None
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
            nulls = _skip_nulls(given)
            to.add("key", None, columns=columns, skip_nulls=nulls, count_first=True, **options)
        case "column_pair_values_a_to_be_greater_than_b":
            sign = " >= " if given.get("or_equal") else " > "
            test = sign.join(names)
        case "column_pair_values_to_be_equal":
            test = " = ".join(names)
        case "multicolumn_sum_to_equal":
            test = f"{' + '.join(names)} = {float(given['sum_total'])!r}"
        case _:
            raise NoEquivalent
    if test:
        expect = _comparison(test, names, _skip_nulls(given))
        to.add("sql", None, expect=expect, exact=True, **options)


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
                "tolerate": _tolerance(given.get("mostly", 1)),
                "share_of": "values",
                "severity": "notice" if expectation.notice else "fail",
            }
            if "column" in given:
                _of_column(to, expectation.type, columns[0], given, **options)
            else:
                _of_table(to, expectation, **options)
    return [to]
