"""A signal's model: its family, which sets the scale, and its kind, which picks the parameters."""

from functools import cache
from typing import Literal, NamedTuple

from sidecheck.detection.history import Series

Family = Literal["count", "share", "level", "ratio"]
Sides = Literal["both", "up", "down"]
LOGARITHMIC = 1e-9  # a knee so small that the whole scale is logarithmic


class Model(NamedTuple):
    family: Family
    kind: str  # signals of one kind vary alike in good data, and share fitted parameters
    sides: Sides = "both"
    noise: float = 0  # the sampling error of a one-row reading, on the transformed scale
    unit: float = 1  # the unit of its kind's floor, such as a column's spread
    knee: float = 0  # the scale is linear below this size, and logarithmic above; 0: always linear
    floor: float | None = None  # the smallest change that matters, if fixed and not fitted
    of_mix: bool = False  # it is a volume or a mix of labels, which a holiday excuses
    is_defect: bool = False  # only a pipeline causes it, so real events do not excuse it
    zero_with: Series | None = None  # a missing reading counts as 0 wherever this series has one


@cache
def count(kind: str, sides: Sides = "both") -> Model:
    """A model for a count, which is compared on a log scale. An empty batch is judged separately."""
    return Model("count", kind, sides, noise=1, knee=1, of_mix=True)


def share(
    kind: str, sides: Sides = "up", of_mix: bool = False, zero_with: Series | None = None
) -> Model:
    """A model for a share. Its arcsine transform gives every share the same sampling error."""
    return Model("share", kind, sides, noise=0.5, of_mix=of_mix, zero_with=zero_with)


@cache
def defects(kind: str) -> Model:
    """A model for the share of rows that are wrong."""
    return share(kind)._replace(is_defect=True)


def level(kind: str, sides: Sides = "both", noise: float = 0, unit: float = 1) -> Model:
    return Model("level", kind, sides, noise, unit)


def ratio(kind: str, sides: Sides = "both", noise: float = 0) -> Model:
    return Model("ratio", kind, sides, noise, knee=LOGARITHMIC)
