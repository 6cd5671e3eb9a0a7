"""Work out the band in which a series' next reading is expected. This package knows no check."""

from sidecheck.detection.bands import Band, Outlook, bands_of, outlook
from sidecheck.detection.history import Entry, History, Series
from sidecheck.detection.models import Model
from sidecheck.detection.sample import Question, Sample

__all__ = [
    "Band",
    "Entry",
    "History",
    "Model",
    "Outlook",
    "Question",
    "Sample",
    "Series",
    "bands_of",
    "outlook",
]
