"""Profiles in, contract out."""

from sidecheck.baselines.baseline import Backtest, Baseline
from sidecheck.baselines.fitting import backtest, candidates, draft
from sidecheck.baselines.privacy import conceal

__all__ = ["Backtest", "Baseline", "backtest", "candidates", "conceal", "draft"]
