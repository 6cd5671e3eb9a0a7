"""The checks, and judging a profile by rules. Each file in `catalog` is one check."""

from sidecheck.checks.catalog.metric import CHECK as METRIC
from sidecheck.checks.catalog.metric import as_batch
from sidecheck.checks.catalog.rows import CHECK as VOLUME
from sidecheck.checks.check import Case, Check, Evidence, Rule, Settings, Setup, Signal
from sidecheck.checks.judgement import (
    CHECKS,
    cases,
    examine,
    failures,
    history_of,
    judge,
    needs,
    read,
)

__all__ = [
    "CHECKS",
    "METRIC",
    "VOLUME",
    "Case",
    "Check",
    "Evidence",
    "Rule",
    "Settings",
    "Setup",
    "Signal",
    "as_batch",
    "cases",
    "examine",
    "failures",
    "history_of",
    "judge",
    "needs",
    "read",
]
