"""What is watched, as plain records."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sidecheck.airflow.templates import is_template


@dataclass(frozen=True)
class Table:
    """A table or a query on an Airflow connection. `time_column` selects a period's rows."""

    connection: str
    table: str | None = None
    query: str | None = None
    time_column: str | None = None


Place = Table | list[str] | None  # where a batch was read: a table, files, or neither


@dataclass(frozen=True)
class Returned:
    """What some tasks pushed to XCom."""

    tasks: tuple[str, ...]
    key: str = "return_value"
    is_default: bool = False  # no source was named, so the contract's own is preferred


@dataclass(frozen=True)
class Watch:
    id: str
    contract: str
    source: str | Table | Returned
    project: str
    dag: str
    stages: tuple[str, ...] = ()
    period: str | None = None
    before: bool = False
    parents: tuple[str, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def templates(self) -> list[str]:
        source = self.source
        texts = (source.table, source.query) if isinstance(source, Table) else (source,)
        return [text for text in texts if isinstance(text, str) and is_template(text)]


def identifier(*parts: str) -> str:
    """A valid id for a task or a DAG."""
    return re.sub(r"[^\w.-]", "_", "_".join(parts))[-240:]


def on(dag: Any) -> list[Watch]:
    """The watches and gates attached to a DAG so far."""
    return vars(dag).setdefault("_sidecheck_watches", [])  # type: ignore[no-any-return]
