"""A reading's score is its distance from the forecast, divided by a width.

Above 1, it fails. The width has two parts. The *surprise* is a multiple of the series' usual
forecast error, and the *floor* is the smallest change that matters. Each kind of signal has its own
multiple and floor, which the features then scale. `benchmarks/calibration` fits all these
parameters.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sidecheck.detection import thresholds
from sidecheck.detection.history import Numbers

FILE = Path(__file__).with_name("parameters.json")


@dataclass(frozen=True)
class Features:
    """Each array has a column for each series. All but `named` are on the series' own scales."""

    spread: Numbers  # the standard deviation of its forecast errors
    records: Numbers  # the largest errors, below and above
    noise: Numbers  # the sampling error of this batch's reading
    unit: Numbers
    named: Mapping[str, Numbers]


@dataclass(frozen=True)
class Parameters:
    # the weight of the largest error, relative to the spread; `noise` is that of the noise
    record: float
    noise: float
    notice: float  # the score from which a reading is a notice
    # each named feature's weight, for each part of a width
    weights: Mapping[str, Mapping[str, float]]
    kinds: Mapping[str, Sequence[float]]  # each kind's multiple and floor


@cache
def parameters() -> Parameters:
    return Parameters(**json.loads(FILE.read_bytes()))


def widths(features: Features, kinds: Sequence[str], is_first: Numbers, floors: Numbers) -> Numbers:
    """The widths below and above each forecast.

    `is_first` marks shares that have always been 0 or 1, which have weights of their own. `floors`
    are those that checks have fixed, and NaN elsewhere.
    """
    fitted = parameters()

    def factor(part: str) -> Numbers:
        weighted = (weight * features.named[name] for name, weight in fitted.weights[part].items())
        return np.asarray(np.exp(sum(weighted)))

    multiple, floor = np.array([fitted.kinds.get(kind, thresholds.UNFITTED) for kind in kinds]).T
    multiple *= np.where(is_first, factor("first surprise"), factor("surprise"))
    floor *= np.where(is_first, factor("first floor"), factor("floor")) * features.unit
    noise = features.noise * np.where(is_first, 1, fitted.noise * factor("noise"))
    strays = np.hypot(np.hypot(features.spread, noise), fitted.record * features.records)
    return np.asarray(np.hypot(multiple * strays, np.where(np.isnan(floors), floor, floors)))
