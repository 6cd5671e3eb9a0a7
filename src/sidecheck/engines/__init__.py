"""Compute measures on a batch, wherever it lives."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from sidecheck.engines import embedded
from sidecheck.engines.conditions import filtered
from sidecheck.engines.profiles import profile
from sidecheck.engines.table import Reloaded, Table
from sidecheck.errors import reading
from sidecheck.measures import Kind
from sidecheck.periods import Calendar, Period
from sidecheck.scratch import scratch_folder
from sidecheck.sources import Files, Guide, LakeTable, ReadOptions, Sql, resolve

__all__ = ["Reloaded", "Table", "open_batch", "profile"]


def _open(source: object, guide: Guide, scratch: Path) -> AbstractContextManager[Table]:
    if isinstance(source, Sql):
        from sidecheck.engines import databases

        return databases.open_batch(source, guide, scratch)
    if isinstance(source, LakeTable):
        from sidecheck.engines import lake

        return lake.open_batch(source, guide, scratch)
    if type(source).__module__.startswith("pyspark."):
        from sidecheck.engines.dialects import spark

        return spark.open_batch(source, guide)
    return embedded.open_batch(source, guide, scratch)


@contextmanager
def open_batch(
    source: object,
    types: Mapping[str, Kind] | None = None,
    options: ReadOptions | None = None,
    *,
    period: Period | None = None,
    names: Sequence[str] | None = None,
    may_be_empty: Collection[str] = (),
    verbatim: bool = False,
    calendar: Calendar | None = None,
    whole: Collection[str] = (),
    where: str | None = None,
    copy_rows: int = 0,
    contract: str = "",
    only: Collection[str] = (),
    in_place: bool = False,
) -> Iterator[Table]:
    """Open a batch for measuring.

    The contract's `types` and `names` guide how text is read. In JSON, a column in `may_be_empty`
    that no record holds is a column of nulls. `Guide` explains the other options.
    """
    names = list((types or ()) if names is None else names)
    options, calendar = options or ReadOptions(), calendar or Calendar()
    guide = Guide(
        types or {},
        options,
        period,
        names,
        may_be_empty,
        verbatim,
        calendar,
        whole,
        copy_rows,
        contract,
        only,
        in_place,
    )
    found = resolve(source)
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        with reading(found if isinstance(found, Files | LakeTable | Sql) else "the batch"):
            table = stack.enter_context(_open(found, guide, scratch))
        yield filtered(table, where)
