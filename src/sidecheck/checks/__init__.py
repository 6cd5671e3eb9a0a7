"""The checks, and judging a profile by rules. Each file in `catalog` is one check."""

from sidecheck.checks.check import Case, Check, Evidence, Rule, Settings, Setup
from sidecheck.checks.history import Observation
from sidecheck.checks.judging import CHECKS, cases, judge, needs

__all__ = [
    "CHECKS",
    "Case",
    "Check",
    "Evidence",
    "Observation",
    "Rule",
    "Settings",
    "Setup",
    "cases",
    "judge",
    "needs",
]
