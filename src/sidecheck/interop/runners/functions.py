"""Run a plain function on a frame. It returns a boolean, one for each row, or a dict of those."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sidecheck.checks.catalog.validator import RuleResult
from sidecheck.interop.documents import Document
from sidecheck.interop.runners.frames import PandasBatch


def _outcome(name: str, answer: Any, index: Any, batch: PandasBatch) -> RuleResult:
    if isinstance(answer, bool | np.bool_):
        return RuleResult(name, "passed" if answer else "failed")
    if isinstance(answer, np.ndarray) and answer.shape == index.shape:
        answer = pd.Series(answer, index)
    if not isinstance(answer, pd.Series) or pd.api.types.infer_dtype(answer) != "boolean":
        why = f"it returned {type(answer).__name__}, not a boolean or a Series of them"
        return RuleResult(name, "not checked", why=why)
    broken = ~answer.astype("boolean").fillna(True).to_numpy(bool)
    columns = (str(answer.name),) if answer.name in batch.table.fields else ()
    outcome = RuleResult(name, "failed" if broken.any() else "passed", columns)
    if answer.index.names == [None] and answer.index.is_unique and answer.index.isin(index).all():
        return batch.located(outcome, answer.index[broken])
    return outcome  # the answers are about groups, so no rows can be located


def run(document: Document, batch: PandasBatch) -> Iterator[RuleResult]:
    frame = batch.frame()
    index = frame.index
    try:
        answer = document.content(frame)
    except AssertionError:
        answer = False
    if not isinstance(answer, Mapping):
        answer = {document.name: answer}
    for name, part in answer.items():
        yield _outcome(str(name), part, index, batch)
