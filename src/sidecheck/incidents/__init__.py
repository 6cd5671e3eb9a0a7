"""Incidents: what is open and since when, who has been alerted, and what people decided."""

from sidecheck.incidents.incident import LATE, Incident
from sidecheck.incidents.timelines import by_id, incidents

__all__ = ["LATE", "Incident", "by_id", "incidents"]
