"""Have the real library run a project's validator on a batch."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sidecheck.checks.catalog.validator import RuleResult
from sidecheck.errors import SidecheckError
from sidecheck.interop import documents
from sidecheck.interop.runners import functions, great_expectations, pandera
from sidecheck.interop.runners.frames import PandasBatch, crash

__all__ = ["PandasBatch", "run"]

_RUNNERS = {"gx": great_expectations.run, "pandera": pandera.run, "function": functions.run}


def _distinct(outcomes: Iterator[RuleResult]) -> Iterator[RuleResult]:
    """Number the rules that share a name and a column, so that each gets its own chart."""
    seen = Counter[object]()
    for outcome in outcomes:
        seen[outcome.rule, outcome.columns] += 1
        nth = seen[outcome.rule, outcome.columns]
        yield replace(outcome, rule=f"{outcome.rule} #{nth}") if nth > 1 else outcome


def run(file: str, project: Path, batch: PandasBatch) -> list[RuleResult]:
    if ".." in Path(file).parts:
        raise SidecheckError("a validator must lie inside validators/.")
    document = documents.read(file, project / "validators")
    if document.kind not in _RUNNERS:
        raise SidecheckError("an ODCS contract has no library to run it. Use sidecheck import.")
    try:
        with warnings.catch_warnings(action="ignore"):  # warnings can quote the data
            return list(_distinct(_RUNNERS[document.kind](document, batch)))
    except SidecheckError:
        raise
    except (Exception, SystemExit) as error:
        raise SidecheckError(f"{crash(error)}.") from None
