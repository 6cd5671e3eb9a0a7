"""Findings and reports: the results of judging a batch."""

from sidecheck.reports.finding import Cause, Dimension, Finding, Reading, RuleId, Status
from sidecheck.reports.report import Report
from sidecheck.reports.wording import Phrase, say

__all__ = [
    "Cause",
    "Dimension",
    "Finding",
    "Phrase",
    "Reading",
    "Report",
    "RuleId",
    "Status",
    "say",
]
