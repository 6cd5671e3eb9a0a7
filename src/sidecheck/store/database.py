"""Connections to the store, which is made and upgraded on first use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sidecheck.errors import SidecheckError, first_line
from sidecheck.reports import Report
from sidecheck.sources.connections import with_driver
from sidecheck.sources.sql import database_url, describe_url

_MIGRATIONS = Path(__file__).parent / "migrations"
_REVISIONS = sorted(file.name[:4] for file in (_MIGRATIONS / "versions").glob("v*.py"))
_VERSION = sa.table("sidecheck_version", sa.column("version_num"))
_UPGRADE_MILLISECONDS = 24 * 3600 * 1000
_LOCK = 0x51DEC4EC
_OPEN: ContextVar[tuple["Store", sa.Connection]] = ContextVar("open")


class StoreError(SidecheckError):
    """The store cannot be used. `report` holds the verdict, if a batch was being validated."""

    report: Report | None = None


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


@lru_cache(maxsize=8)
def _engine(url: sa.URL) -> sa.Engine:
    """An engine for the URL, cached so that its compiled statements are reused."""
    timeouts: dict[str, dict[str, Any]] = {
        "sqlite": {"timeout": 120},
        # A pooler in transaction mode would hand a prepared statement to the wrong client.
        "postgresql": {
            "connect_timeout": 10,
            "prepare_threshold": None,
            "application_name": "sidecheck",
        },
    }
    # No pool: an idle connection would be shared with every process that Airflow forks.
    options = timeouts.get(url.get_backend_name(), {})
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options, hide_parameters=True)


class Store:
    """The database at `SIDECHECK_STORE`, or else a SQLite file in the project.

    Each other module in this package holds the queries on one subject, as functions that take a
    store.
    """

    def __init__(self, project: str | os.PathLike[str] = ".") -> None:
        self.project = Path(project).resolve()
        self._folder = self.project / ".sidecheck"
        self._url = os.environ.get("SIDECHECK_STORE")
        self._ready = False

    def __repr__(self) -> str:
        if not self._url:
            return str(self._folder / "reports.db")
        try:
            return describe_url(database_url(self._url))
        except SidecheckError:
            return "SIDECHECK_STORE"

    @property
    def is_shared(self) -> bool:
        return bool(self._url)

    @property
    def exists(self) -> bool:
        """Whether the store may exist. Readers ask first, so that reading never creates one."""
        return self.is_shared or (self._folder / "reports.db").exists()

    @cached_property
    def engine(self) -> sa.Engine:
        if self._url:
            try:
                url = database_url(self._url)
            except SidecheckError as error:
                raise StoreError(f"Cannot use the store at {self!r}: {error}") from None
        else:
            self._folder.mkdir(parents=True, exist_ok=True)
            if not (ignore := self._folder / ".gitignore").exists():
                ignore.write_text("*\n")
            url = sa.URL.create("sqlite", database=str(self._folder / "reports.db"))
        return _engine(with_driver(url))

    @contextmanager
    def _connect(self, write: bool, patient: bool = False) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            if patient and connection.dialect.name == "sqlite":  # another worker may be upgrading
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_UPGRADE_MILLISECONDS}")
            if write and connection.dialect.name == "sqlite":
                connection.exec_driver_sql("PRAGMA foreign_keys = ON")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif write and connection.dialect.name == "postgresql":
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
            yield connection

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sa.Connection]:
        """A transaction.

        Writers are serialised, so one may safely read a row and then act on it. A read transaction
        that is opened inside another joins it.
        """
        store, connection = _OPEN.get((None, None))
        if store is self and connection and not write:
            # A second connection would deadlock if waiting writers had filled the server's pool.
            yield connection
            return
        try:
            if not self._ready:
                self._upgrade()
                self._ready = True
            with self._connect(write) as connection:
                token = _OPEN.set((self, connection))
                try:
                    yield connection
                finally:
                    _OPEN.reset(token)
        except (sa.exc.SQLAlchemyError, OSError, ImportError) as error:
            cause = first_line(getattr(error, "orig", None) or error)
            raise StoreError(f"Cannot use the store at {self!r}: {cause}") from None

    def prepare(self) -> None:
        """Create or upgrade the store now, or raise if it cannot be used."""
        with self.transaction():
            pass

    def _upgrade(self) -> None:
        with self._connect(write=False, patient=True) as connection:
            names = set(sa.inspect(connection).get_table_names())
            revision = connection.scalar(sa.select(_VERSION)) if _VERSION.name in names else None
        if {"dag_run", "task_instance"} <= names:
            raise StoreError(f"{self!r} is Airflow's own database. Give Sidecheck another.")
        if revision == _REVISIONS[-1]:
            return
        if revision and revision not in _REVISIONS:
            raise StoreError(f"A newer Sidecheck wrote the store at {self!r}. Upgrade Sidecheck.")
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self._connect(write=True, patient=True) as settings.attributes["connection"]:
            command.upgrade(settings, "head")
