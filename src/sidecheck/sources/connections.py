"""Resolve a connection's name or URL to a database."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidecheck.errors import SidecheckError, require
from sidecheck.sources.sql import database_url

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine


@dataclass(frozen=True)
class Connector:
    """A warehouse's URL, with an optional function that opens its native client."""

    url: "URL"
    connect: Callable[[], Any] | None = None


Lookup = Callable[[str], "Engine | Connector | None"]
_LOOKUP: ContextVar[Lookup] = ContextVar("lookup", default=lambda name: None)
# For a URL that names no driver: the backend, the default driver, and the extra that installs it.
_DRIVERS = {
    "postgres": ("postgresql", "psycopg", "postgres"),
    "postgresql": ("postgresql", "psycopg", "postgres"),
    "mariadb": ("mariadb", "pymysql", "mariadb"),
    "mysql": ("mysql", "pymysql", "mysql"),
}


def variable_of(name: str) -> str:
    return "SIDECHECK_CONN_" + re.sub(r"\W", "_", name).upper()


def from_environment(name: str) -> "URL":
    if not (text := os.environ.get(variable_of(name))):
        raise SidecheckError(f'Set {variable_of(name)} to the SQLAlchemy URL of "{name}".')
    return database_url(text)


@contextmanager
def provided_by(lookup: Lookup) -> Iterator[None]:
    """Within this block, look connections up in a scheduler before trying the environment."""
    token = _LOOKUP.set(lookup)
    try:
        yield
    finally:
        _LOOKUP.reset(token)


def find(connection: str, folder: Path) -> "URL | Engine | Connector":
    """Resolve a connection's name or URL. A relative database file is looked for in `folder`."""
    if "://" not in connection:
        return _LOOKUP.get()(connection) or from_environment(connection)
    url = database_url(connection)
    return url.set(database=str(folder / (url.database or ""))) if is_a_file(url) else url


def is_a_file(url: "URL") -> bool:
    return url.get_backend_name() in ("sqlite", "duckdb") and "uri" not in url.query


def catalog_of(url: "URL") -> str | None:
    """The catalog in this connection's three-part table names, or None if they have no catalog."""
    if url.get_backend_name() == "bigquery":
        return url.host
    if url.get_backend_name() == "duckdb":
        return Path(url.database or "").name.partition(".")[0]
    if url.get_backend_name() in ("postgres", "postgresql", "snowflake"):
        return (url.database or "").partition("/")[0] or None
    return None


def default_schema(url: "URL") -> str | None:
    """The schema whose tables are listed without a schema prefix."""
    return "main" if url.get_backend_name() in ("sqlite", "duckdb") else url.database


def with_driver(url: "URL") -> "URL":
    if url.drivername not in _DRIVERS:
        return url
    backend, driver, extra = _DRIVERS[url.drivername]
    require(driver, extra)
    return url.set(drivername=f"{backend}+{driver}")
