"""A user's own series. Each value is judged and recorded as a batch with one metric would be."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from math import isfinite
from typing import SupportsFloat

from sidecheck import periods
from sidecheck.baselines.tracked import judge_values
from sidecheck.errors import SidecheckError
from sidecheck.store import decisions, reports
from sidecheck.store.batches import TRACKED
from sidecheck.store.reports import Judged
from sidecheck.workflows.announce import announce
from sidecheck.workflows.project import Project
from sidecheck.workflows.recall import with_decisions


@dataclass(frozen=True)
class Point:
    period: periods.Period
    value: float
    low: float | None = None
    high: float | None = None
    anomalous: bool = False


def track_metric(
    name: str, values: Mapping[str | date, float], project: str | os.PathLike[str] = "."
) -> list[Point]:
    """Record values by period, in place of any earlier ones, and return them with their bands."""
    numbers = {}
    for period, value in values.items():
        if not isinstance(value, SupportsFloat) or not isfinite(value):
            raise SidecheckError(f"{name}, {period}: {value!r} is not a finite number.")
        numbers[periods.parse(period)] = float(value)
    if not numbers:
        return []
    home, contract = Project(project), TRACKED + name
    history = reports.history(home.store, contract, None, datetime.max)
    history = with_decisions(history, decisions.listed(home.store, contract))
    judged = [Judged(*parts) for parts in judge_values(contract, name, numbers, history)]
    reports.record(home.store, "", *judged)
    announce(home, contract)
    given = [one for one in judged if one.period in numbers]
    readings = [(one.period, one.report.findings[0].readings[0]) for one in given]
    return [Point(period, r.value, r.low, r.high, r.is_outside) for period, r in readings]
