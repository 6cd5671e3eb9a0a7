"""A batch as the pandas frame that the other libraries need, and the way back to its rows."""

import logging
import os
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from sidecheck.checks.catalog.validator import RuleResult
from sidecheck.engines.queries import chunks
from sidecheck.engines.table import Field, Table
from sidecheck.errors import SidecheckError
from sidecheck.measures import measure
from sidecheck.sources import Files, resolve
from sidecheck.sources.formats.frames import array_of

MAX_CELLS = 50_000_000
_CELLS_AT_ONCE = 2_000_000  # how many cells are held as Python objects at a time
_TYPES = {"decimal": pa.float64(), "text": pa.string(), "timestamp": pa.timestamp("us")}

log = logging.getLogger("sidecheck")


def crash(error: BaseException, kind: str = "") -> str:
    """Describe a validator's crash by its type and line only, since its text may quote the data."""
    if os.environ.get("SIDECHECK_DEBUG"):
        log.warning("A validator crashed", exc_info=error)
    places = [
        f" at {Path(frame.f_code.co_filename).name}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("sidecheck_validator_")
    ]
    kind = kind or type(error).__name__
    return f"it raised {kind}{''.join(places[-1:])} (SIDECHECK_DEBUG=1 shows why)"


def _series(field: Field, by_alias: Mapping[str, list[Any]]) -> Any:
    read = by_alias[field.alias]
    if field.raw:  # keep text that could not be converted, so that the validator sees it
        pairs = zip(read, by_alias[field.raw], strict=True)
        return pd.Series([value if text is None else text for value, text in pairs], dtype=object)
    array = array_of(read)
    return array.cast(_TYPES.get(field.kind, array.type), safe=False).to_pandas()


@dataclass(frozen=True)
class PandasBatch:
    source: Any
    table: Table
    most_located: int  # the most failing rows to locate, since each becomes a SQL literal

    @cached_property
    def _frame(self) -> pd.DataFrame:
        if isinstance(self.source, pd.DataFrame):
            return self.source.iloc[self._positions] if self.table.is_filtered else self.source
        rows, columns = self.table.rows, len(self.table.fields)
        if rows * columns > MAX_CELLS:
            raise SidecheckError(
                f"it needs the batch in memory, and {rows:,} rows by {columns:,} columns are over "
                f"the limit of {MAX_CELLS:,} cells. sidecheck import turns a suite or a schema "
                "into rules that have no limit."
            )
        typed = self._with_own_types()
        if typed is not None and len(typed) == rows:
            return typed
        return pd.DataFrame(self._fetched())

    def _with_own_types(self) -> pd.DataFrame | None:
        """The batch with its source's own dtypes, such as int32 or category, which the engines drop."""
        if hasattr(self.source, "__arrow_c_stream__") and hasattr(self.source, "shape"):
            return pd.DataFrame(pa.table(self.source).to_pandas())
        found = resolve(self.source)
        if not isinstance(found, Files) or found.format != "Parquet" or found.names:
            return None
        parts = []
        for file in found.members:
            with file.unpacked() as stream:
                parts.append(parquet.read_table(stream))
        whole = pa.concat_tables(parts, promote_options="permissive")
        partitions = [name for name in self.table.fields if name not in whole.column_names]
        fetched = self._fetched(partitions) if partitions else {}
        return pd.DataFrame(whole.to_pandas()).assign(
            **{name: part.array for name, part in fetched.items()}
        )

    def _fetched(self, names: Sequence[str] = ()) -> dict[str, "pd.Series[Any]"]:
        table, columns = self.table, dict[str, Any]()
        width = max(1, _CELLS_AT_ONCE // max(table.rows, 1))
        for chunk in chunks(list(names or table.fields), min(width, 500)):
            outputs = [alias for n in chunk for alias in (table[n].alias, table[n].raw) if alias]
            found = table.run(f"SELECT {', '.join(outputs)} FROM {table.relation} ORDER BY pos")
            values = {alias: [row[i] for row in found] for i, alias in enumerate(outputs)}
            columns |= {name: _series(table[name], values) for name in chunk}
        return columns

    def frame(self, own_index: bool = False) -> pd.DataFrame:
        """A copy, so that no validator can change the batch for the pipeline or for another."""
        frame = self._frame.copy(deep=int(pd.__version__.partition(".")[0]) < 3)
        if own_index:
            return frame
        named = [name for name in frame.index.names if name and name not in frame.columns]
        return (frame.reset_index(named) if named else frame).reset_index(drop=True)

    @cached_property
    def _positions(self) -> list[Any]:
        return [p for (p,) in self.table.run(f"SELECT pos FROM {self.table.relation} ORDER BY pos")]

    def located(self, outcome: RuleResult, numbers: Any) -> RuleResult:
        """The outcome with its failing rows, given by their numbers in the frame."""
        numbers = np.unique(np.asarray(numbers, dtype=int))
        outcome = replace(outcome, count=len(numbers))
        if outcome.status != "failed" or not len(numbers):
            return outcome
        if len(numbers) > self.most_located:
            numbers = np.sort(
                np.random.default_rng(0).choice(numbers, self.most_located, replace=False)
            )
        columns = tuple(name for name in outcome.columns if name in self.table.fields)
        positions = (self._positions[number] for number in numbers)
        return replace(outcome, rows=measure.at(positions, *columns))
