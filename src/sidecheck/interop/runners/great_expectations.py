"""Run a Great Expectations suite."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from math import isfinite
from numbers import Real
from typing import Any
from unittest.mock import patch

from sidecheck.checks.catalog.validator import RuleResult
from sidecheck.errors import require
from sidecheck.interop.documents import Document, Expectation
from sidecheck.interop.runners.frames import PandasBatch, crash, log
from sidecheck.reports import Status

_SHOWN = ("min_value", "max_value", "value", "mostly", "type_")
_FORMAT = {"result_format": "COMPLETE", "exclude_unexpected_values": True}
_FROM_0_18 = ("parse_strings_as_datetimes", "allow_cross_type_comparisons", "include_config")


def imported() -> Any:
    """Import the library.

    It imports PySpark 4, which exits if there is neither a main file nor a prompt.
    """
    require("great_expectations", "gx")
    with patch.object(sys, "ps1", getattr(sys, "ps1", ""), create=True):
        return import_module("great_expectations")


@contextmanager
def _library() -> Iterator[tuple[Any, Any]]:
    """The module, and a context without telemetry or progress bars. The caller's is restored after."""
    gx = imported()
    from great_expectations.data_context import project_manager
    from great_expectations.data_context.types import base

    theirs = None
    with suppress(gx.exceptions.DataContextRequiredError):
        theirs = project_manager._project
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    try:
        yield gx, gx.get_context(config, mode="ephemeral")
    finally:
        project_manager.set_project(theirs)


def _built(gx: Any, expectation: Expectation, number: int) -> Any:
    kwargs = {
        key: value
        for key, value in expectation.kwargs.items()
        if key not in ("result_format", "catch_exceptions", *_FROM_0_18)
    }
    if kwargs.get("condition_parser") == "great_expectations__experimental__":
        kwargs["condition_parser"] = "great_expectations"
    configuration = gx.expectations.expectation_configuration.ExpectationConfiguration
    built = configuration(expectation.type, kwargs, meta={"number": number}).to_domain_obj()
    return built.copy(update={"catch_exceptions": True})


def _results(gx: Any, batch: Any, built: list[Any]) -> list[Any]:
    """Run the expectations. One bad expectation can stop a whole suite, so it is found by bisection."""
    try:
        suite = gx.ExpectationSuite("batch", built)
        return list(batch.validate(suite, result_format=_FORMAT).results)
    except Exception as error:
        if len(built) > 1:
            half = len(built) // 2
            return _results(gx, batch, built[:half]) + _results(gx, batch, built[half:])
        crash(error)
        return []


def _crashed(result: Any) -> bool:
    info = result.exception_info or {}
    parts = [info] if "raised_exception" in info else info.values()
    crashed = any(part["raised_exception"] for part in parts)
    if crashed and os.environ.get("SIDECHECK_DEBUG"):
        log.warning("An expectation crashed: %s", info)
    return crashed


def _judged(
    outcome: RuleResult, result: Any, expectation: Expectation, batch: PandasBatch
) -> RuleResult:
    if _crashed(result):
        return replace(outcome, why="it crashed (SIDECHECK_DEBUG=1 shows why)")
    found = result.result
    failed: Status = "notice" if expectation.notice else "failed"
    outcome = replace(outcome, status="passed" if result.success else failed, why="")
    if (numbers := found.get("unexpected_index_list")) is not None:
        outcome = batch.located(outcome, numbers)
    if "unexpected_count" in found:
        judged = 1 - (found.get("missing_count") or 0) / max(found["element_count"], 1)
        allowed = round((1 - result.expectation_config.kwargs.get("mostly", 1)) * judged, 12)
        return replace(outcome, count=int(found["unexpected_count"]), limits=(None, allowed))
    observed = found.get("observed_value")
    if isinstance(observed, Real) and isfinite(observed):
        given = expectation.kwargs
        ends = (given.get(key, given.get("value")) for key in ("min_value", "max_value"))
        low, high = (end if isinstance(end, int | float) else None for end in ends)
        return replace(outcome, observed=float(observed), limits=(low, high))
    if outcome.rule.endswith(("of_type", "type_list")) and isinstance(observed, str):
        return replace(outcome, why=f"the type is {observed}")
    return outcome


def run(document: Document, batch: PandasBatch) -> Iterator[RuleResult]:
    frame, suite = batch.frame(), document.content
    outcomes, built = [], []
    with _library() as (gx, context):
        for number, expectation in enumerate(suite):
            shown = (f"{k}={expectation.kwargs[k]}" for k in _SHOWN if k in expectation.kwargs)
            why = "Great Expectations could not run it (SIDECHECK_DEBUG=1 shows why)"
            if set(expectation.columns) - set(frame) and not expectation.type.endswith("to_exist"):
                why = "the column is missing"
            else:
                try:
                    built.append(_built(gx, expectation, number))
                except Exception as error:  # a suite would drop it, with only a line in the log
                    why = f"Great Expectations does not accept it ({type(error).__name__})"
            outcome = RuleResult(
                expectation.type, "not checked", expectation.columns, ", ".join(shown)
            )
            outcomes.append(replace(outcome, why=why))
        asset = context.data_sources.add_pandas("batch").add_dataframe_asset("batch")
        gx_batch = asset.add_batch_definition_whole_dataframe("batch").get_batch(
            {"dataframe": frame}
        )
        results = _results(gx, gx_batch, built)
    for result in results:
        number = result.expectation_config.meta["number"]
        outcomes[number] = _judged(outcomes[number], result, suite[number], batch)
    yield from outcomes
