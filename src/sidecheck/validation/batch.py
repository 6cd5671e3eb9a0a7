"""One period of a source, opened with its contract's read settings."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from sidecheck.contract.baseline import Fit
from sidecheck.engines import Table, open_batch
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period
from sidecheck.sources import resolve, templates


def mostly_null(fit: Fit) -> set[str]:
    """The columns that were mostly null in the fit.

    Such a JSON key may be absent from a whole batch, which is left to its `null_share` rule.
    """
    return {
        name
        for name, column in fit.baseline.reference.columns.items()
        if column.nulls >= (column.summary.size if column.summary else 1)
    }


@dataclass(frozen=True)
class Batch:
    fit: Fit
    source: object
    period: Period
    located: int = 3_000  # the most failing rows or values that a query may list
    # replacements for other contracts' sources, by name
    stand_ins: Mapping[str, object] = field(default_factory=dict)

    def open(self, copy_rows: int = 0) -> AbstractContextManager[Table]:
        contract, setup = self.fit.contract, self.fit.setup
        return open_batch(
            self.source,
            contract.types,
            contract.header.read,
            period=self.period,
            names=list(setup.roles),
            may_be_empty=setup.may_be_empty | mostly_null(self.fit),
            calendar=setup.calendar,
            where=contract.header.where,
            copy_rows=copy_rows,
            contract=self.fit.name,
        )


def source_of(fit: Fit, given: object, period: Period, folder: Path) -> object:
    """The source that was given, or else the contract's own."""
    if isinstance(given, str):
        return templates.fill(given, period)
    if given is not None:
        return given
    if fit.contract.header.source is None:
        raise SidecheckError(f'There is no batch. Name one, or give {fit.name} a "source".')
    return fit.contract.header.source.batch(period, folder)


def is_dated(fit: Fit, given: str | None) -> bool:
    """Whether the source has different rows for each period."""
    if given is None:
        return not fit.setup.is_snapshot
    return templates.is_template(given) or bool(getattr(resolve(given), "time_column", None))
