"""A batch that lives in a database."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidecheck.errors import SidecheckError, mask, secret_words

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from sidecheck.sources.connections import Connector

_SCHEME = re.compile(r"([\w+]+)://")
_QUERY = re.compile(r"#(?=\s*(?:select|with)\s)", re.IGNORECASE)
# A password may contain a # too, but then an @ follows it.
_TABLE = re.compile(r"#(?P<table>[^#@:]*)(?::(?P<time_column>@?[^#@/]*))?\Z")


def database_url(connection: "str | URL | Engine | Connector") -> "URL":
    """Parse a database URL.

    If part of the password could be taken for the host, the URL is refused without being quoted.
    """
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(getattr(connection, "url", connection))  # type: ignore[arg-type]
    except (ArgumentError, ValueError):  # their text would repeat the password
        raise SidecheckError(
            "A connection is a SQLAlchemy Engine or URL, such as postgresql://user@host/name."
        ) from None
    place = re.findall(r"\w+", f"{url.host} {url.port} {url.database}")
    typed = str(connection)
    stray_at = "@" in (url.host or "") or (url.password and re.search(r"\?\w+=.*@", typed))
    if stray_at or secret_words(typed).intersection(place):
        raise SidecheckError(
            "It is unclear where the password in a database URL ends. Spell it as in "
            "postgresql://user@host/name, and write any other @ as %40."
        )
    return url


def describe_url(url: "URL") -> str:
    """The URL without its password, and without its options, which may hold a password too."""
    return mask(url.set(query={}).render_as_string(hide_password=True))


@dataclass(frozen=True, repr=False)
class Sql:
    """A table, with up to three parts to its name, or a query.

    `time_column` selects a period's rows.
    """

    connection: "str | URL | Engine | Connector"
    table: str | None = None
    query: str | None = None
    time_column: str | None = None

    def __post_init__(self) -> None:
        if bool(self.table) == bool(self.query):
            raise SidecheckError(
                "A database source names either a table or a query, as in URL#orders, "
                "URL#orders:TIME_COLUMN or 'URL#SELECT * FROM orders'."
            )

    @property
    def url(self) -> "URL":
        return database_url(self.connection)

    @property
    def has_engine(self) -> bool:
        return hasattr(self.connection, "connect")

    @property
    def subquery(self) -> str:
        """The query in brackets. As a subquery, it can only read."""
        return f"({(self.query or '').strip().rstrip(';')}\n)"

    def shares_database(self, other: "Sql") -> bool:
        """Whether both use the same database.

        Two engines with one URL may differ in their search path.
        """
        if self.has_engine or other.has_engine:
            return self.connection is other.connection
        return self.url == other.url

    def __repr__(self) -> str:
        """The source as it is written on the command line."""
        cut = f":{self.time_column}" if self.table and self.time_column else ""
        return f"{describe_url(self.url)}#{self.table or self.query}{cut}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Unmatched(Sql):
    """The source's rows whose `column` holds no `key` of a parent in the same database."""

    column: str
    parent: Sql
    key: str

    def rows(self, own: str, parent: str, quote: Callable[[str], str]) -> str:
        value = f"c.{quote(self.column)}"
        match = f"SELECT 1 FROM {parent} p WHERE p.{quote(self.key)} = {value}"
        return f"(SELECT c.* FROM {own} c WHERE {value} IS NOT NULL AND NOT EXISTS ({match}))"


def parse(text: str) -> Sql | None:
    """Read URL#TABLE, URL#TABLE:TIME_COLUMN or URL#QUERY. Any other URL is left to fsspec."""
    if not (scheme := _SCHEME.match(text)):
        return None
    import fsspec

    if scheme[1].lower() in fsspec.available_protocols():
        return None
    if query := _QUERY.search(text):
        return Sql(text[: query.start()], query=text[query.end() :])
    if table := _TABLE.search(text):
        return Sql(text[: table.start()], table["table"], time_column=table["time_column"] or None)
    return Sql(text)
