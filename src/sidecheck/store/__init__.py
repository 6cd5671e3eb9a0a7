"""Reports, metrics and decisions, in SQLite or PostgreSQL."""

from sidecheck.store.database import Store, StoreError

__all__ = ["Store", "StoreError"]
