import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from sidecheck.checks.check import Case, Check, Examined, Tolerant
from sidecheck.checks.signals import rows_at_fault
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import say

_BREAKS = {"min": "<", "above": "<=", "max": ">", "below": ">="}


def _read(end: object) -> object:
    """Normalise a bound. A time is kept as text, in UTC."""
    if not isinstance(end, str | datetime):
        return end
    try:
        time = datetime.fromisoformat(str(end))
    except ValueError:
        raise ValueError("a bound is a number, or a time such as 2024-02-08 14:00") from None
    if re.search(r"[.][0-9]{7}", str(end)):  # a datetime has no nanoseconds
        return str(end)
    return str(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time)


End = Annotated[int | float | str | None, BeforeValidator(_read)]


class Bounds(Tolerant):
    min: End = None
    above: End = Field(None, description="a lower bound that is itself not allowed")
    max: End = None
    below: End = Field(None, description="an upper bound that is itself not allowed")

    @property
    def ends(self) -> dict[str, float | str]:
        return {name: end for name in _BREAKS if (end := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _bounded(self) -> "Bounds":
        if not self.ends:
            raise ValueError("bounds need min, above, max or below")
        return self


def _needs(case: Case[Bounds]) -> list[Measure]:
    breaks = ((_BREAKS[name], end) for name, end in case.settings.ends.items())
    return [measure.beyond(case.column, *breaks)]


def _examine(case: Case[Bounds], profile: Profile) -> Examined:
    ends = case.settings.ends
    broken, holds = say("bounds.broken", ends=ends), say("bounds.holds", ends=ends)
    return rows_at_fault(case, profile, _needs(case)[0], broken, holds)


CHECK = Check(
    "bounds",
    "validity",
    "Numbers or times lie within fixed bounds, which may exclude their ends.",
    "column",
    Bounds,
    _examine,
    _needs,
    many=True,
)
