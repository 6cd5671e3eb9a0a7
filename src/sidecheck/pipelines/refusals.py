"""The errors that blame a delivery, and not the pipeline."""

from sidecheck.errors import SidecheckError


class Refused(SidecheckError):
    """A batch may not be published."""


class NoData(Refused):
    """The delivery holds none of the dataset's rows, so nothing is lost if it is never published."""
