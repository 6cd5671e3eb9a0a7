"""How a kind of number varies, and how large a change in it matters."""

from dataclasses import dataclass
from typing import Literal

from sidecheck.detection import thresholds
from sidecheck.detection.history import Series
from sidecheck.detection.thresholds import Rarity

Family = Literal["count", "share", "level", "ratio"]
Sides = Literal["both", "up", "down"]


@dataclass(frozen=True)
class Model:
    family: Family
    floor: float  # the smallest change that matters, on the family's scale
    sides: Sides = "both"
    noise: float = 0  # the sampling error of a reading of one row, on that scale
    knee: float = 0  # a level's scale is linear below this size, and logarithmic above; 0: never
    rarity: Rarity = thresholds.ORDINARY  # how many rows it takes, where a share was always 0
    of_mix: bool = False  # a volume or a mix, which a holiday excuses
    zero_with: Series | None = None  # a missing reading is 0, wherever this series has one


def count(sides: Sides = "both") -> Model:
    return Model("count", thresholds.COUNT_FLOOR, sides, noise=1, knee=1, of_mix=True)


def share(
    sides: Sides = "both",
    rarity: Rarity = thresholds.ORDINARY,
    *,
    floor: float = thresholds.SHARE_FLOOR,
    of_mix: bool = False,
    zero_with: Series | None = None,
) -> Model:
    """Shares are compared as angles, which evens out their sampling error."""
    return Model("share", floor, sides, 0.5, rarity=rarity, of_mix=of_mix, zero_with=zero_with)


def level(floor: float, sides: Sides = "both", noise: float = 0, knee: float = 0) -> Model:
    return Model("level", floor, sides, noise, knee)


def ratio(sides: Sides = "both", floor: float = thresholds.RATIO_FLOOR, noise: float = 0) -> Model:
    return Model("ratio", floor, sides, noise, knee=thresholds.LEAST_RATIO)
