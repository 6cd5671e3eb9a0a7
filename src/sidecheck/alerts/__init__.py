"""Tell people when an incident opens and when it clears."""
