"""The errors that blame a delivery, and not the pipeline."""

from sidecheck.errors import SidecheckError


class Refused(SidecheckError):
    """The gate is closed to a batch."""


class NoData(Refused):
    """What came holds none of the dataset's rows, so none is lost if it is never published."""
