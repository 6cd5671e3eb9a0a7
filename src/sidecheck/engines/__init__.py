"""Compute measures on a batch, wherever it lives."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from sidecheck.engines import embedded
from sidecheck.engines.profiling import profile
from sidecheck.engines.table import Table
from sidecheck.measures import Kind
from sidecheck.periods import Period
from sidecheck.sources import ReadOptions

__all__ = ["Table", "open_batch", "profile"]


def open_batch(
    source: object,
    types: Mapping[str, Kind] | None = None,
    options: ReadOptions | None = None,
    *,
    period: Period | None = None,
    names: Sequence[str] = (),
) -> AbstractContextManager[Table]:
    """Open a batch for measuring. `types` are the contract's, and guide how text is read."""
    return embedded.open_batch(source, types or {}, options or ReadOptions())
