"""Tell people when an incident opens and when it clears."""

from sidecheck.alerts.sending import notify

__all__ = ["notify"]
