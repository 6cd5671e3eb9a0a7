"""What is open, since when, and what people decided."""

from sidecheck.incidents.following import LATE, Incident, incidents

__all__ = ["LATE", "Incident", "incidents"]
