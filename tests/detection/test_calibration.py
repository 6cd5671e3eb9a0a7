"""The script that fits the score must work out the very widths that the product does."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sidecheck.detection import score


def test_the_fit_and_the_product_agree_on_every_width():
    fit = runpy.run_path(Path(__file__).parents[2] / "benchmarks/calibration/fit.py")
    fitted, random = score.parameters(), np.random.default_rng(0)
    kinds, count = list(fitted.kinds), len(fitted.kinds)
    named = {name: random.uniform(0, 1, count) for _, name in fit["WEIGHTS"]}
    spread, record, noise, unit = random.uniform(0.01, 1, (4, count))
    is_first = np.array([kind.startswith("first ") for kind in kinds])
    floor = np.where(random.random(count) < 0.2, 0.5, np.nan)
    features = score.Features(spread, np.stack([record, record]), noise, unit, named)

    lengths = {"spread": spread, "record": record, "noise": noise, "unit": unit, "floor": floor}
    readings = pd.DataFrame(named | lengths).assign(kind=kinds, is_first=is_first, case=0, error=1)
    logs = np.log([*np.array(list(fitted.kinds.values())).T.flat, fitted.record, fitted.noise])
    numbers = np.r_[logs, [fitted.weights[part][name] for part, name in fit["WEIGHTS"]]]
    widths = np.exp(fit["Widths"](readings, kinds).logs(numbers)[0])
    assert score.widths(features, kinds, is_first, floor)[0] == pytest.approx(widths)
