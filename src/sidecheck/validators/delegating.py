"""Measures that a project's own validators answer, through their libraries."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sidecheck.engines import Table
from sidecheck.errors import SidecheckError
from sidecheck.measures import Measure, Profile

NAME = "outcomes"


def delegate(
    project: Path, batch: object, table: Table, own: Profile, wanted: Sequence[Measure]
) -> Profile:
    """The profile with each validator's outcomes. They are for judging, and are never stored."""
    if not wanted:
        return own
    from sidecheck.interop.running import PandasBatch, run

    rows, values, errors = PandasBatch(batch, table), dict(own.values), dict(own.errors)
    for item in dict.fromkeys(wanted):
        try:
            values[item.key] = run(item.args[0], project, rows)
        except SidecheckError as error:
            errors[item.key] = str(error)
    return replace(own, values=values, errors=errors)
