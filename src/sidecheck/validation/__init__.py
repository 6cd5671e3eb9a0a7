"""The workflows behind `DataContract`: fit, validate, accept and the rest, one function each."""

from sidecheck.validation.data_contract import DataContract
from sidecheck.validation.tracked_metrics import track_metric

__all__ = ["DataContract", "track_metric"]
