"""Run a pandera schema. pandera reports only failures, so the rules are listed to tell what passed."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sidecheck.checks.catalog.validator import RuleResult
from sidecheck.errors import SidecheckError
from sidecheck.interop.documents import Document, index_levels
from sidecheck.interop.runners.frames import PandasBatch, crash

RuleKey = tuple[Any, str | int]  # a column or None, and a built-in rule's name or a check's number
_RULES = {
    "COLUMN_NOT_IN_DATAFRAME": "required",
    "ADD_MISSING_COLUMN_NO_DEFAULT": "required",
    "INVALID_COLUMN_NAME": "required",
    "WRONG_DATATYPE": "dtype",
    "DATATYPE_COERCION": "dtype",
    "SERIES_CONTAINS_NULLS": "not_nullable",
    "SERIES_CONTAINS_DUPLICATES": "unique",
    "DUPLICATES": "unique",
    "COLUMN_NOT_IN_SCHEMA": "strict",
    "COLUMN_NOT_ORDERED": "ordered",
    "DUPLICATE_COLUMN_LABELS": "unique_column_names",
}


def _reporting_everything(schema: Any) -> Any:
    """A copy of the schema that reports every failure, instead of dropping rows or only warning."""
    schema = copy.deepcopy(schema)
    for part in (schema, *schema.columns.values(), *index_levels(schema)):
        part.drop_invalid_rows = False
        for check in part.checks:
            check.raise_warning, check.n_failure_cases = False, None
    return schema


def _checks(part: Any, column: Any) -> Iterator[tuple[RuleKey, RuleResult]]:
    """A result for each check of a schema or column, with the status that a failure would get."""
    columns = () if column is None else (str(column),)
    for number, check in enumerate(part.checks):
        given = (check.statistics or {}).items() if column is not None else ()
        terms = ", ".join(f"{key}={value}" for key, value in given if type(value) in (int, float))
        name = str(check.name).replace("<lambda>", "check")
        status: Any = "notice" if check.raise_warning else "failed"
        yield (column, number), RuleResult(name, status, columns, terms)


def _rules(schema: Any, frame: pd.DataFrame) -> Iterator[tuple[RuleKey, RuleResult]]:
    for part in (*schema.columns.values(), *index_levels(schema)):
        names, present = [part.name or "index"], True
        if getattr(part, "regex", False):
            names = list(frame.columns[frame.columns.astype(str).str.match(part.name)])
        elif hasattr(part, "required"):
            present = part.name in frame.columns or schema.add_missing_columns
            if part.required:
                yield (part.name, "required"), RuleResult("required", "failed", (str(part.name),))
            elif not present:
                continue
        for name in names:
            own = {"dtype": part.dtype or schema.dtype, "not_nullable": not part.nullable}
            held = [rule for rule, on in (own | {"unique": part.unique}).items() if on]
            rules = [((name, rule), RuleResult(rule, "failed", (str(name),))) for rule in held]
            for key, outcome in (*rules, *_checks(part, name)):
                absent = replace(outcome, status="not checked", why="the column is missing")
                yield key, outcome if present else absent
    for rule in ("strict", "ordered", "unique_column_names", "unique"):
        if (value := getattr(schema, rule)) and value != "filter":
            columns = np.hstack([value]) if rule == "unique" else ()
            yield (None, rule), RuleResult(rule, "failed", tuple(map(str, columns)))
    yield from _checks(schema, None)


def _key(error: Any) -> RuleKey:
    reason, kind = error.reason_code.name, type(error.schema).__name__
    if reason == "COLUMN_NOT_IN_DATAFRAME":
        return error.failure_cases, "required"
    column = None
    if not kind.endswith("DataFrameSchema"):
        column = error.column_name or error.schema.name or "index"
    if reason in ("DATAFRAME_CHECK", "CHECK_ERROR") and error.check_index is not None:
        return column, error.check_index
    return column, _RULES.get(reason, reason.lower())


def _failing(error: Any, frame: pd.DataFrame) -> Any:
    """The numbers of the rows at fault, where the rule is about rows."""
    output, cases = error.check_output, error.failure_cases
    if isinstance(output, pd.DataFrame):
        output = output.all(axis="columns")
    if isinstance(output, pd.Series) and output.index.equals(frame.index):
        return np.flatnonzero(~output.to_numpy(bool))
    if isinstance(output, pd.Series):
        labels = output.index[~output.to_numpy(bool)]
        if output.index.names != frame.index.names:
            return None
    elif isinstance(cases, pd.DataFrame) and "index" in cases:
        labels = pd.Index(cases["index"].dropna())
    else:
        return None
    numbers = np.flatnonzero(frame.index.isin(labels))
    return numbers if len(numbers) else None


def _failed(outcome: RuleResult, error: Any, frame: pd.DataFrame, batch: PandasBatch) -> RuleResult:
    reason = error.reason_code.name
    if reason in ("CHECK_ERROR", "PARSER_ERROR"):
        raised = str(error.failure_cases).partition("(")[0]
        why = crash(error, raised if raised.isidentifier() else "an error")
        return replace(outcome, status="not checked", why=why)
    if (numbers := _failing(error, frame)) is not None:
        return batch.located(outcome, numbers)
    if reason == "WRONG_DATATYPE" and error.schema.name in frame:
        found = frame.dtypes[error.schema.name]
        return replace(outcome, why=f"the type is {found}, where {error.schema.dtype} is expected")
    if reason == "COLUMN_NOT_IN_SCHEMA":
        return replace(outcome, why=f"{error.failure_cases} is not in the schema")
    return replace(outcome, why="the column is missing") if outcome.rule == "required" else outcome


def run(document: Document, batch: PandasBatch) -> Iterator[RuleResult]:
    from pandera import config, errors

    settings, schema = config.get_config_context(), document.content
    if not settings.validation_enabled or settings.validation_depth.name != "SCHEMA_AND_DATA":
        raise SidecheckError(
            "pandera is switched off, by PANDERA_VALIDATION_ENABLED or PANDERA_VALIDATION_DEPTH."
        )
    frame = batch.frame(own_index=schema.index is not None)
    levels = [part.name for part in index_levels(schema)]
    if levels and frame.index.names == [None] and set(levels) <= set(frame):
        frame = frame.set_index(levels)  # a file or a table holds the index as columns
    strict_schema = _reporting_everything(schema)
    # outside a frame, an all-null column has no dtype
    if not isinstance(batch.source, pd.DataFrame):
        for name, part in strict_schema.columns.items():
            part.coerce |= part.nullable and name in frame and bool(frame[name].isna().all())
    failures: dict[RuleKey, list[Any]] = {}
    try:
        strict_schema.validate(frame, lazy=True)
    except errors.SchemaErrors as raised:
        for error in raised.schema_errors:
            failures.setdefault(_key(error), []).append(error)
    stopped = {column for column, rule in failures if rule == "parser_error"}
    for key, outcome in _rules(schema, frame):
        column, rule = key
        if outcome.status == "not checked":
            yield outcome
        elif found := failures.pop(key, None):
            yield _failed(outcome, found[0], frame, batch)
        elif column in stopped or None in stopped:
            yield replace(outcome, status="not checked", why="a parser crashed")
        else:
            by_row = rule not in ("required", "dtype") and bool(outcome.columns)
            yield replace(outcome, status="passed", count=0 if by_row else None)
    for (column, rule), found in failures.items():
        columns = () if column is None else (str(column),)
        yield _failed(RuleResult(str(rule), "failed", columns), found[0], frame, batch)
