"""What judging a batch says."""

from sidecheck.reports.report import Dimension, Finding, Reading, Report, RuleKey, Status

__all__ = ["Dimension", "Finding", "Reading", "Report", "RuleKey", "Status"]
