"""Stream the current rows of a Delta Lake or Iceberg table, from one version of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from sidecheck.errors import SidecheckError
from sidecheck.sources.formats.literals import literal
from sidecheck.sources.lake import iceberg_metadata

# A column and its ranges to read. Each range includes its start and excludes its end.
Window = tuple[str, Sequence[tuple[str, str] | tuple[int, int]]]
_EQUALITY_DELETES = (
    "it has equality deletes, which pyiceberg cannot apply. Compact the table, or check it through "
    "Spark or a warehouse that reads it."
)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class DeltaReader:
    """Reads through the query engine of deltalake, which handles deletion vectors and renames."""

    def __init__(self, table: Any) -> None:
        from deltalake import DeltaTable, QueryBuilder

        if not isinstance(table, DeltaTable):
            table = DeltaTable(table)
        self.schema = pa.schema(table.schema().to_arrow())
        in_order = {"datafusion.execution.target_partitions": "1"}  # keeps samples reproducible
        self._queries = QueryBuilder(in_order).register("t", table)

    def batches(self, window: Window | None, columns: Sequence[str]) -> Iterator[Any]:
        query = f"SELECT {', '.join(map(_quoted, columns))} FROM t"
        if window:
            name = _quoted(window[0])
            tests = (
                f"{name} >= {literal(low)} AND {name} < {literal(high)}" for low, high in window[1]
            )
            query += f" WHERE {' OR '.join(tests) or 'false'}"
        # Unlike deltalake's own reader, Arrow's lets other threads run while it waits.
        batches: Iterator[Any] = pa.RecordBatchReader.from_stream(self._queries.execute(query))
        return batches


class IcebergReader:
    def __init__(self, table: Any) -> None:
        from pyiceberg.table import StaticTable, Table

        if not isinstance(table, Table):
            # Through fsspec, an object store takes the same settings as for plain files.
            by_fsspec = {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
            table = StaticTable.from_metadata(
                iceberg_metadata(table), by_fsspec if "://" in table else {}
            )
        self._table = table
        self.schema = table.schema().as_arrow()

    def _scan(self, rows: Any, columns: Sequence[str]) -> Iterator[Any]:
        """Read one file at a time, since pyiceberg's own stream reads ahead without limit."""
        from pyiceberg.io.pyarrow import ArrowScan

        scan = self._table.scan(rows, tuple(columns))
        try:
            tasks = list(scan.plan_files())
        except (ValueError, NotImplementedError) as error:
            if "equality delete" not in str(error).lower():
                raise
            raise SidecheckError(_EQUALITY_DELETES) from None
        for task in tasks:
            files = ArrowScan(scan.table_metadata, scan.io, scan.projection(), scan.row_filter)
            yield from files.to_record_batches([task])

    def batches(self, window: Window | None, columns: Sequence[str]) -> Iterator[Any]:
        from pyiceberg.expressions import AlwaysFalse, AlwaysTrue, GreaterThanOrEqual, LessThan

        if not window:
            return self._scan(AlwaysTrue(), columns)
        (column, ranges), rows = window, AlwaysFalse()
        for low, high in ranges:
            rows |= GreaterThanOrEqual(column, low) & LessThan(column, high)
        return self._scan(rows, columns)
