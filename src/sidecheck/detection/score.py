"""The score of a reading is its distance from the forecast, over a width. Above 1, it fails.

The width has two parts. The *surprise* is a multiple of how far the series usually strays, and the
*floor* is the smallest change that matters. Each kind of signal has its own multiple and floor, which
the features then scale. `benchmarks/calibration` fits all these parameters.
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

    spread: Numbers  # the deviation of its forecasts' errors
    records: Numbers  # the largest of them, below and above
    noise: Numbers  # the sampling error of this batch's reading
    unit: Numbers
    named: Mapping[str, Numbers]


@dataclass(frozen=True)
class Parameters:
    record: float  # the weights of the largest error and of the noise, beside the spread
    noise: float
    notice: float  # the score from which a reading is a notice
    weights: Mapping[str, Mapping[str, float]]  # of the named features, for each part of a width
    kinds: Mapping[str, Sequence[float]]  # each one's multiple and floor


@cache
def parameters() -> Parameters:
    return Parameters(**json.loads(FILE.read_bytes()))


def widths(features: Features, kinds: Sequence[str], is_first: Numbers, floors: Numbers) -> Numbers:
    """Below and above each forecast.

    A share that has always been 0 or 1 `is_first`, and has weights of its own. `floors` are those
    that checks have fixed, and NaN elsewhere.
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
