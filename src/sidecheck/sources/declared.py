"""A contract's `source`: where its batches are."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, model_validator

from sidecheck.errors import SidecheckError, mask
from sidecheck.periods import Period
from sidecheck.sources import connections, sql, templates
from sidecheck.sources.sql import Sql
from sidecheck.yaml_files import STRICT

NO_SECRET = (
    "A contract must hold no password. Name a connection, such as warehouse, and set "
    "SIDECHECK_CONN_WAREHOUSE to its URL. Give an object store its credentials in its usual way"
)


def holds_a_secret(place: str) -> bool:
    return mask(place) != place


class Source(BaseModel):
    """A table or a query on a connection, or a path.

    A plain string is parsed as on the command line.
    """

    model_config = STRICT

    connection: str | None = None
    table: str | None = None
    query: str | None = None
    time_column: str | None = None
    path: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if holds_a_secret(value.partition("#")[0]):
            raise ValueError(NO_SECRET)
        try:
            found = sql.parse(value)
        except SidecheckError as error:
            raise ValueError(str(error).rstrip(".")) from None
        return vars(found) if found else {"path": value}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.path and (self.connection or self.table or self.query or self.time_column):
            raise ValueError("a path stands alone. Put {period} in it, to say where a batch lies")
        if not self.path and (not self.connection or bool(self.table) == bool(self.query)):
            raise ValueError("a source is a path, or a connection with a table or a query")
        if holds_a_secret(self.path or self.connection or ""):
            raise ValueError(NO_SECRET)
        templates.check(self._text)
        return self

    def __str__(self) -> str:
        cut = f":{self.time_column}" if self.time_column else ""
        return self.path or f"{self.connection}#{self._text}{cut}"

    @property
    def _text(self) -> str:
        return self.path or self.table or self.query or ""

    @property
    def is_template(self) -> bool:
        return templates.is_template(self._text)

    @property
    def is_snapshot(self) -> bool:
        """Whether the source holds only its present state, and so has no earlier periods.

        A # in a path is followed by a lake table's time column.
        """
        return not (self.time_column or self.is_template or "#" in (self.path or ""))

    def whole(self, folder: Path) -> Sql | str:
        """The whole source, with any `{period}` unfilled.

        A relative path is relative to `folder`.
        """
        if self.connection:
            found = connections.find(self.connection, folder)
            return Sql(found, self.table, self.query, self.time_column)
        if "://" in self._text or Path(self._text).expanduser().is_absolute():
            return self._text
        return f"{folder.as_posix()}/{self._text}"

    def batch(self, period: Period, folder: Path) -> Sql | str:
        found = self.whole(folder)
        if isinstance(found, str):
            return templates.fill(found, period)
        table, query = (text and templates.fill(text, period) for text in (self.table, self.query))
        return replace(found, table=table, query=query)
