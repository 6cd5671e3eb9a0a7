"""What is open, since when, and what people decided."""

from sidecheck.incidents.incident import LATE, Incident
from sidecheck.incidents.listing import by_id, incidents

__all__ = ["LATE", "Incident", "by_id", "incidents"]
