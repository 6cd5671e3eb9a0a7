"""One function for each use: fit, validate, accept and the rest. `DataContract` only calls them."""

from sidecheck.workflows.data_contract import DataContract
from sidecheck.workflows.track import track_metric

__all__ = ["DataContract", "track_metric"]
