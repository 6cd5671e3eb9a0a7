"""What judging a batch says."""

from sidecheck.reports.finding import Dimension, Finding, Reading, Status
from sidecheck.reports.report import Report

__all__ = ["Dimension", "Finding", "Reading", "Report", "Status"]
