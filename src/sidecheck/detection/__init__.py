"""Work out the band in which a series' next reading is expected. This package knows no check."""

from sidecheck.detection.bands import Band, expect
from sidecheck.detection.history import Entry, History, Series
from sidecheck.detection.models import Model
from sidecheck.detection.sample import Question

__all__ = ["Band", "Entry", "History", "Model", "Question", "Series", "expect"]
