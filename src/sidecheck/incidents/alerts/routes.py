"""Who hears of which contract: the project's alerts.yaml."""

from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, field_validator, model_validator

from sidecheck.contract import Header
from sidecheck.contract.model import Names, Severity, Zone
from sidecheck.yaml_files import STRICT, read_model


class Route(BaseModel):
    model_config = STRICT

    # An Apprise URL holds its secret, so the file only ever says where to find one.
    env: str | None = Field(None, pattern=r"^\w+$")
    connection: str | None = Field(None, pattern=r"^[\w.-]+$")
    owner: Names | None = None
    tags: Names | None = None
    severity: Severity = "low"
    only: Literal["serious"] | None = None
    digest: time | None = None  # when the incidents that are not serious are sent, once a day
    timezone: Zone = None  # the time zone of `digest`

    @model_validator(mode="before")
    @classmethod
    def _one_target(cls, values: object) -> object:
        if isinstance(values, dict) and ("url" in values or {"env", "connection"} <= values.keys()):
            raise ValueError(_TARGET)
        return values

    @field_validator("digest", mode="before")
    @classmethod
    def _is_a_time_of_day(cls, text: object) -> time | None:
        try:
            return None if text is None else datetime.strptime(str(text), "%H:%M").time()
        except ValueError:
            raise ValueError("not a time of day, such as 08:00") from None

    @model_validator(mode="after")
    def _some_target(self) -> "Route":
        if not (self.env or self.connection):
            raise ValueError(_TARGET)
        return self

    @property
    def name(self) -> str:
        return f"${self.env}" if self.env else f"connection {self.connection}"

    @property
    def takes_all(self) -> bool:
        """Whether the route is also told at once of incidents that are not serious."""
        return self.only is None and self.digest is None

    def last_digest(self, moment: datetime) -> datetime:
        """When the last digest before `moment` was due. Both times are in UTC."""
        assert self.digest is not None
        local = moment.replace(tzinfo=UTC).astimezone(ZoneInfo(self.timezone or "UTC"))
        day = local.date() - timedelta(days=local.time() < self.digest)
        return datetime.combine(day, self.digest, local.tzinfo).astimezone(UTC).replace(tzinfo=None)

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
