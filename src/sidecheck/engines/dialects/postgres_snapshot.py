"""One read-only snapshot of PostgreSQL, whose locks give way to any writer that waits for them.

Rolling back to a savepoint frees the locks and keeps the snapshot. But TRUNCATE and its like ignore
snapshots, so reading goes on only if the tables are still in the same files.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from sidecheck.engines import time_limits
from sidecheck.engines.session import without_values
from sidecheck.engines.table import Reloaded, Unavailable
from sidecheck.errors import SidecheckError, first_line

_POLL_SECONDS = 0.2
_CANCELLED, _BAD_DATA = "57014", "22"  # a SQLSTATE, and a class of them
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "synchronize_seqscans": "off",
    "jit": "off",  # compiling a wide query takes longer than running it
    "cursor_tuple_fraction": "1",
    "work_mem": "64MB",
}
_HOLDS_UP = """
    SELECT 1 FROM pg_locks
    WHERE locktype = 'relation' AND NOT granted AND {pid} = ANY(pg_blocking_pids(pid)) LIMIT 1
"""
# The tables that we have locked, without the catalog's own and without indexes.
_LOCKED = """
    SELECT database, relation FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
    AND pg_index_has_property(relation, 'index_scan') IS NULL
"""
# pg_class shows each table as the snapshot has it, and pg_relation_filenode as it is now.
_FILES = f"""
    SELECT DISTINCT relation, relfilenode, coalesce(pg_relation_filenode(relation), 0)
    FROM ({_LOCKED}) AS locked LEFT JOIN pg_class ON oid = relation ORDER BY 1
"""
_WRITERS = f"""
    SELECT string_agg(quote_literal(virtualtransaction), ', ') FROM pg_locks
    WHERE mode = 'RowExclusiveLock' AND (database, relation) IN ({_LOCKED})
"""


class GaveWay(Reloaded):
    """The locks were freed for a writer, which closed every cursor."""


def _code(error: sa.exc.DBAPIError) -> str:
    return getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None) or ""


def explained(error: sa.exc.DBAPIError, timeout: float) -> SidecheckError:
    """A Sidecheck error with the driver's message, without our SQL and without the value at fault."""
    cause = first_line(error.orig or error)
    if _code(error) == _CANCELLED:
        return time_limits.exceeded(timeout, cause)
    if _code(error).startswith(_BAD_DATA):
        cause = without_values(cause)
    return Unavailable(cause) if error.connection_invalidated else SidecheckError(cause)


class Snapshot:
    def __init__(self, db: sa.Connection, timeout: float) -> None:
        self._db, self._timeout = db, timeout
        self._driver: Any = db.connection.dbapi_connection
        self._in_use = threading.Lock()  # held while the check or the watcher uses the connection
        self._signalling = threading.Lock()
        self._ended = threading.Event()
        self._pid = 0
        self._cancelled = self._released = False
        self._probe = ""
        self._locked: object = None
        self._writers: str | None = None

    def _execute(self, query: str) -> Any:
        return self._db.exec_driver_sql(query, execution_options={"no_parameters": True})

    def begin(self, parallel: bool = True) -> None:
        """Start a new snapshot.

        Its settings are local to the transaction, so a pool is not affected.
        """
        settings = _SETTINGS | {"statement_timeout": str(max(1, round(self._timeout * 1000)))}
        if not parallel:
            settings["max_parallel_workers_per_gather"] = "0"
        calls = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
        with self._in_use:
            self._db.rollback()
            self._db.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            self._pid = self._execute(f"SELECT pg_backend_pid(), {', '.join(calls)}").scalar()
            self._execute("SAVEPOINT unlocked; SAVEPOINT sound")
            self._probe, self._locked, self._released = "", None, False

    def lock(self, probe: str) -> None:
        """Lock the tables that `probe` reads, and note who is writing to them.

        It returns no rows.
        """
        self._probe, self._released = probe, True
        self._writers = self.fetch(_WRITERS)[0][0]

    def _take_locks(self) -> None:
        with self._execute(self._probe) as result:
            columns = [(column[0], column[1]) for column in result.cursor.description]
        files = list(map(tuple, self._execute(_FILES)))
        is_stale = any(seen != now for _, seen, now in files)
        if is_stale or self._locked not in (None, (columns, files)):
            self._release()
            raise Reloaded
        self._locked = columns, files

    def _release(self) -> None:
        self._execute("ROLLBACK TO unlocked; SAVEPOINT sound")
        self._released = True

    def _attempt(self, query: str, resumable: bool) -> Any:
        # the watcher may have no connection
        if self._execute(_HOLDS_UP.format(pid=self._pid)).scalar():
            self._release()
        if self._released and not resumable:
            raise GaveWay
        if self._released and self._probe:
            self._take_locks()
            self._execute("SAVEPOINT sound")
        self._released = False
        with self._execute(query) as result:
            if not result.returns_rows:
                return None
            return result.cursor.description, result.fetchall()

    def run(self, query: str, resumable: bool = True) -> Any:
        """Run a query, and return its columns and rows.

        If it gives way to a writer it is retried, unless it is not `resumable`, as a fetch from a
        cursor is not.
        """
        deadline = time.monotonic() + self._timeout
        with self._in_use:
            while True:
                try:
                    return self._attempt(query, resumable)
                except sa.exc.DBAPIError as error:
                    if error.connection_invalidated:
                        raise explained(error, self._timeout) from None
                    gave_way = self._cancelled and _code(error) == _CANCELLED
                    self._cancelled = False
                    self._execute("ROLLBACK TO sound")
                    if gave_way:
                        self._release()
                    elif self._released and self._locked:  # the table was dropped or altered
                        raise Reloaded from None
                    if not gave_way or time.monotonic() > deadline:
                        raise explained(error, self._timeout) from None

    def fetch(self, query: str) -> list[Any]:
        return list(self.run(query)[1])

    @property
    def has_writers(self) -> bool:
        return bool(self._writers)

    def await_writers(self) -> None:
        """Wait for the transactions that were writing to the tables when we locked them."""
        deadline = time.monotonic() + self._timeout
        self.begin()
        while self.fetch(f"SELECT 1 FROM pg_locks WHERE virtualtransaction IN ({self._writers})"):
            if time.monotonic() > deadline:
                raise Unavailable(f"it is empty, and still being loaded after {self._timeout:g} s.")
            time.sleep(_POLL_SECONDS)

    def _give_way(self) -> None:
        with self._signalling:
            if self._ended.is_set():
                return
            if not self._in_use.acquire(blocking=False):
                self._cancelled = True
                self._driver.cancel()
                return
            try:
                self._release()
            finally:
                self._in_use.release()

    def _watch(self) -> None:
        """Look for waiting writers, over a second connection that a short check never needs."""
        if self._ended.wait(_POLL_SECONDS):
            return
        pool = self._db.engine.pool.recreate()  # the caller's pool may be full
        # Without that connection, the check still gives way between its queries.
        with (
            suppress(Exception),
            closing(pool.connect()) as other,
            without_prepared_statements(other.dbapi_connection),
        ):
            while not self._ended.is_set():
                cursor = other.cursor()
                cursor.execute(_HOLDS_UP.format(pid=self._pid))
                holds_up = cursor.fetchall()
                other.rollback()
                if holds_up:
                    self._give_way()
                self._ended.wait(_POLL_SECONDS)
        pool.dispose()

    def __enter__(self) -> "Snapshot":
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._signalling:
            self._ended.set()


@contextmanager
def without_prepared_statements(driver: Any) -> Iterator[None]:
    """Stop psycopg preparing statements, which would stay on a connection that pgbouncer shares."""
    threshold = getattr(driver, "prepare_threshold", None)
    if threshold is None:
        yield
        return
    driver.prepare_threshold = None
    try:
        yield
    finally:
        driver.prepare_threshold = threshold
