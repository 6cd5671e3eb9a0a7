"""Turn any frame into an Arrow table, without a copy where its memory allows."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from sidecheck.errors import SidecheckError
from sidecheck.sources import limits


def array_of(values: Any) -> Any:
    """An Arrow array of the values. Mixed types, such as numbers among words, become text."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        return pa.array(
            pd.Series(values, dtype=object).map(str, na_action="ignore"), from_pandas=True
        )


def _check_depth(values: Any) -> None:
    """Arrow would crash on objects that are nested very deep, or that hold themselves."""
    for _ in range(limits.NESTING + 1):
        nested = {id(value): value for value in values if isinstance(value, list | tuple | dict)}
        if not nested:
            return
        values = [v for n in nested.values() for v in (n.values() if isinstance(n, dict) else n)]
    raise SidecheckError(limits.TOO_DEEP)


def _of_pandas(frame: Any) -> tuple[list[str], list[Any]]:
    import pandas as pd

    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    arrays = []
    for _, values in frame.items():
        if isinstance(values.dtype, pd.SparseDtype):
            values = values.sparse.to_dense()
        elif isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        elif values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed"):
            _check_depth(values)
        arrays.append(array_of(values))
    return list(map(str, frame.columns)), arrays


def _widened(halves: Any) -> Any:
    """Convert half-precision floats, which DuckDB lacks. Going through text keeps 0.1 as 0.1."""
    return pa.array(halves.to_numpy(zero_copy_only=False).astype(str).astype("float32"))


def as_arrow(frame: Any) -> Any:
    """The frame as an Arrow table that DuckDB can read."""
    if "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame):
        limits.check_width(frame.shape[1])
        names, arrays = _of_pandas(frame)
    elif isinstance(frame, pa.Table):
        names, arrays = frame.column_names, frame.columns
    elif hasattr(frame, "__arrow_c_stream__") and len(getattr(frame, "shape", "ab")) == 2:
        table = pa.RecordBatchReader.from_stream(frame).read_all()
        names, arrays = table.column_names, table.columns
    else:
        raise SidecheckError(
            f"it is a {type(frame).__name__}. A batch is a frame, a path, a glob, a Sql or a LakeTable."
        )
    return pa.table([_widened(a) if a.type == pa.float16() else a for a in arrays], names=names)


def to_arrow(frame: Any) -> tuple[list[str], Any]:
    """The frame's names, and a table whose columns are r0, r1, ... and pos."""
    table = as_arrow(frame)
    aliases = [f"r{index}" for index in range(table.num_columns)]
    numbered = pa.table([*table.columns, np.arange(table.num_rows)], names=[*aliases, "pos"])
    return table.column_names, numbered
