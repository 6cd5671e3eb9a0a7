"""Profiles in, contract and baseline out. All of it is pure."""

from sidecheck.baselines.baseline import Amendment, Backtest, Baseline, Fit
from sidecheck.baselines.roles import Profiled

__all__ = ["Amendment", "Backtest", "Baseline", "Fit", "Profiled"]
