"""Who hears of which contract: the project's alerts.yaml."""

from pathlib import Path
from typing import get_args

from pydantic import BaseModel, Field, model_validator

from sidecheck.contract import Header
from sidecheck.contract.model import Names, Severity
from sidecheck.yaml_files import STRICT, read_model


class Route(BaseModel):
    model_config = STRICT

    # An Apprise URL holds its secret, so the file only ever says where to find one.
    env: str | None = Field(None, pattern=r"^\w+$")
    connection: str | None = Field(None, pattern=r"^[\w.-]+$")
    owner: Names | None = None
    tags: Names | None = None
    severity: Severity = "low"

    @model_validator(mode="before")
    @classmethod
    def _one_target(cls, values: object) -> object:
        if isinstance(values, dict) and ("url" in values or {"env", "connection"} <= values.keys()):
            raise ValueError(_TARGET)
        return values

    @model_validator(mode="after")
    def _some_target(self) -> "Route":
        if not (self.env or self.connection):
            raise ValueError(_TARGET)
        return self

    @property
    def name(self) -> str:
        return f"${self.env}" if self.env else f"connection {self.connection}"

    def takes(self, header: Header) -> bool:
        for wanted, given in ((self.owner, header.owner), (self.tags, header.tags)):
            if wanted is not None and set(wanted).isdisjoint(given):
                return False
        rank = get_args(Severity).index
        return rank(header.severity) >= rank(self.severity)


_TARGET = (
    'a route has either "env", the name of a variable that holds its URL, or "connection", '
    "the id of an Airflow connection"
)


class _File(BaseModel):
    model_config = STRICT

    routes: list[Route]


def read(project: Path) -> list[Route]:
    path = project / "alerts.yaml"
    return read_model(path, _File).routes if path.exists() else []
