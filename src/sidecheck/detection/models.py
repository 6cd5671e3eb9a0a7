"""What a check says of each of its signals: its family, which gives the scale, and its kind."""

from typing import Literal, NamedTuple

from sidecheck.detection.history import Series

Family = Literal["count", "share", "level", "ratio"]
Sides = Literal["both", "up", "down"]
LOGARITHMIC = 1e-9  # a knee below every ratio


class Model(NamedTuple):
    family: Family
    kind: str  # signals of one kind stray alike in good data, and share their parameters
    sides: Sides = "both"
    noise: float = 0  # the sampling error of a reading of one row, on the scale
    unit: float = 1  # in which its kind's floor is counted, such as the spread of a column
    knee: float = 0  # the scale is linear below this size, and logarithmic above; 0: always linear
    floor: float | None = None  # the smallest change that matters, where its meaning fixes that
    of_mix: bool = False  # a volume or a mix, which a holiday excuses
    is_defect: bool = False  # pipelines make it, however much the world moves
    zero_with: Series | None = None  # a missing reading is 0, wherever this series has one


def count(kind: str, sides: Sides = "both") -> Model:
    """Compared as a logarithm. An empty batch is a case of its own."""
    return Model("count", kind, sides, noise=1, knee=1, of_mix=True)


def share(
    kind: str, sides: Sides = "up", of_mix: bool = False, zero_with: Series | None = None
) -> Model:
    """Compared after the arcsine transform, which gives every share the same sampling error."""
    return Model("share", kind, sides, noise=0.5, of_mix=of_mix, zero_with=zero_with)


def defects(kind: str) -> Model:
    """A share of rows that are wrong."""
    return share(kind)._replace(is_defect=True)


def level(kind: str, sides: Sides = "both", noise: float = 0, unit: float = 1) -> Model:
    return Model("level", kind, sides, noise, unit)


def ratio(kind: str, sides: Sides = "both", noise: float = 0) -> Model:
    return Model("ratio", kind, sides, noise, knee=LOGARITHMIC)
