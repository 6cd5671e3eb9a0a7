"""A SQLite file. A reader blocks writers, so the file is read in short statements."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sidecheck.engines.dialects.generic import Generic, connection_to
from sidecheck.engines.session import WriteTrace
from sidecheck.engines.table import Table
from sidecheck.measures.measure import quoted
from sidecheck.sources import Guide, Sql, stamps
from sidecheck.sources.names import TableName

_ROWID: Any = sa.literal_column("_rowid_")
_DETERMINISTIC = "SELECT name FROM pragma_function_list WHERE builtin AND flags & 0x800"
_STEP = 100_000  # rows that one statement may look through


class Sqlite(Generic):
    sqlglot = "sqlite"

    def functions(self) -> dict[str, bool]:
        names = self.db.scalars(sa.text(_DETERMINISTIC))
        return dict.fromkeys(names, True)

    def trace(self, name: TableName) -> WriteTrace | None:
        """A trace from the file's stamps.

        SQLite gives the real path, even for a link or an attached file.
        """
        schema = name.schema or "main"
        files = {own: file for _, own, file in self.db.exec_driver_sql("PRAGMA database_list")}
        listed = sa.text(
            f"SELECT type, rootpage, sql FROM {quoted(schema)}.sqlite_master "
            "WHERE type IN ('table', 'view') AND name = :name COLLATE NOCASE"
        )
        entry = self.db.execute(listed, {"name": name.name}).first()
        if entry is None or not files.get(schema):
            return None
        if entry.type == "view":
            return WriteTrace(None, [entry.sql])
        if not entry.rootpage:  # a virtual table
            return None
        return WriteTrace(stamps.of_database(Path(files[schema]), "-wal"))

    def _has_rowids(self, origin: Any) -> bool:
        if not isinstance(origin, sa.TableClause):
            return False
        if origin.name not in sa.inspect(self.db).get_table_names(origin.schema):
            return False
        with suppress(sa.exc.OperationalError):  # a WITHOUT ROWID table
            self.db.execute(sa.select(_ROWID).select_from(origin).limit(0))
            return True
        return False

    def _stretches(self, origin: Any, size: int) -> Iterator[Any]:
        """Conditions that each select the next `size` rows, so that the lock is free between them."""
        after: Any = sa.true()
        while True:
            following = sa.select(_ROWID).select_from(origin).where(after).order_by(_ROWID)
            last = self.db.scalar(following.offset(size - 1).limit(1))
            if last is None:
                yield after
                return
            yield sa.and_(after, last >= _ROWID)
            after = last < _ROWID

    def _blocks_writers(self) -> bool:
        return bool(self.db.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal")

    def chunks(self, query: Any, origin: Any, size: int) -> Iterator[Sequence[Any]]:
        if not self._blocks_writers():
            yield from super().chunks(query, origin, size)
        elif self._has_rowids(origin):
            for part in self._stretches(origin, min(size, _STEP)):
                yield self.db.execute(query.where(part)).all()
        else:  # SQLite fills a temporary table many times faster than Python takes the rows
            rows = query.compile(self.db, compile_kwargs={"literal_binds": True})
            self.db.exec_driver_sql("DROP TABLE IF EXISTS temp.sidecheck_rows")
            self.db.exec_driver_sql(f"CREATE TEMP TABLE sidecheck_rows AS {rows}")
            yield from super().chunks(sa.text("SELECT * FROM temp.sidecheck_rows"), origin, size)
            self.db.exec_driver_sql("DROP TABLE temp.sidecheck_rows")

    @contextmanager
    def open_batch(self, source: Sql, guide: Guide, scratch: Path) -> Iterator[Table]:
        """Open the batch, and treat text that holds times as a time type, since SQLite has none."""
        with super().open_batch(source, guide, scratch) as table:
            times = {
                name: replace(field, stored="timestamp")
                for name, field in table.fields.items()
                if field.kind == "timestamp" and not field.unit
            }
            yield replace(table, fields=table.fields | times)


@contextmanager
def connect(source: Sql, timeout: float, contract: str) -> Iterator[Sqlite]:
    with connection_to(source) as db:
        yield Sqlite(db, timeout)
