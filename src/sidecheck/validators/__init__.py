"""The one use case: profile, judge, explain, record."""

from sidecheck.validators.data_contract import DataContract
from sidecheck.validators.tracking import track_metric

__all__ = ["DataContract", "track_metric"]
