"""The four families of numbers. Each has one scale, on which its variation is about even."""

from typing import Literal, NamedTuple

from sidecheck.detection import thresholds
from sidecheck.detection.history import Series
from sidecheck.detection.thresholds import Margin, Rarity

Family = Literal["count", "share", "level", "ratio"]
Sides = Literal["both", "up", "down"]
LOGARITHMIC = 1e-9  # a knee below every ratio


class Model(NamedTuple):
    family: Family
    margin: Margin
    sides: Sides = "both"
    noise: float = 0  # the sampling error of a reading of one row, on the scale
    knee: float = 0  # the scale is linear below this size, and logarithmic above; 0: always linear
    rarity: Rarity = thresholds.ORDINARY
    of_mix: bool = False  # a volume or a mix, which a holiday excuses
    zero_with: Series | None = None  # a missing reading is 0, wherever this series has one


def count(sides: Sides = "both") -> Model:
    """Varies by a factor. Zero is a case of its own: see `closures`."""
    return Model("count", thresholds.COUNT, sides, noise=1, knee=1, of_mix=True)


def share(
    sides: Sides = "both",
    rarity: Rarity = thresholds.ORDINARY,
    margin: Margin = thresholds.MIX,
    of_mix: bool = False,
    zero_with: Series | None = None,
) -> Model:
    """Compared as an angle, whose sampling error is the same at every size of share."""
    return Model("share", margin, sides, 0.5, rarity=rarity, of_mix=of_mix, zero_with=zero_with)


def faults(rarity: Rarity, sides: Sides = "up") -> Model:
    """A share of rows that are wrong."""
    return share(sides, rarity, thresholds.FAULTS)


def level(
    margin: Margin, sides: Sides = "both", noise: float = 0, knee: float = 0, of_mix: bool = False
) -> Model:
    return Model("level", margin, sides, noise, knee, of_mix=of_mix)


def ratio(margin: Margin, sides: Sides = "both", noise: float = 0) -> Model:
    return Model("ratio", margin, sides, noise, LOGARITHMIC)
