"""A batch that lives in a database."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidecheck.errors import SidecheckError

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

_SPELLED = re.compile(r"(?P<url>[\w+]+://(?:[^/\s]*@)?[^#]*)(?:#(?P<what>.*))?", re.DOTALL)
_QUERY = re.compile(r"\s*(select|with)\s", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Sql:
    """A table, which may be `schema.table`, or a query. `time_column` cuts it to the period."""

    connection: "str | URL | Engine"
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
        from sqlalchemy import make_url
        from sqlalchemy.exc import ArgumentError

        try:
            return make_url(getattr(self.connection, "url", self.connection))  # type: ignore[arg-type]
        except (ArgumentError, ValueError):  # their text would repeat the password
            raise SidecheckError(
                "A connection is a SQLAlchemy Engine or URL, such as postgresql://user@host/name."
            ) from None

    def __repr__(self) -> str:
        """As on the command line, without the password or the options, which may hold one."""
        place = self.url.set(query={}).render_as_string(hide_password=True)
        cut = f":{self.time_column}" if self.table and self.time_column else ""
        return f"{place}#{self.table or self.query}{cut}"


def parse(text: str) -> Sql | None:
    """Read URL#TABLE, URL#TABLE:TIME_COLUMN or URL#QUERY. Any other URL is left to fsspec."""
    if not (match := _SPELLED.fullmatch(text)):
        return None
    import fsspec

    if text.partition("://")[0].lower() in fsspec.available_protocols():
        return None
    what = match["what"] or ""
    if _QUERY.match(what):
        return Sql(match["url"], query=what)
    table, _, time_column = what.partition(":")
    return Sql(match["url"], table, time_column=time_column or None)
