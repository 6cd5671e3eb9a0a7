"""Tell people when an incident opens, when later batches pass, and when it is resolved."""

from sidecheck.alerts.sending import notify, try_routes

__all__ = ["notify", "try_routes"]
